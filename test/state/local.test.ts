import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdtemp, readdir, readFile, rename, rm, stat, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { LockedDirectory } from '../../state/local/locked-directory.ts';
import { openLocalStore } from '../../state/local.ts';
import { acquireTestLease, anyJsonFormat, commitEntries, createEntry } from './support.ts';

const execFileAsync = promisify(execFile);
const script = join(import.meta.dirname, 'local-process.ts');
const getCount = (snapshot) => snapshot.objects.get('counter.main').object.attributes.count;

let root;
let directory;
let store;

beforeEach(async () => {
  root = await mkdtemp(join(tmpdir(), 'sailplane-local-'));
  directory = join(root, '.sailplane');
  store = openLocalStore(directory);
});

afterEach(() => rm(root, { recursive: true, force: true }));

test('reading creates no directory', async () => {
  const stack = store.stack('default');
  await Promise.all([
    stack.read(),
    store.getSummaries(['default']),
    stack.listStatuses(),
    stack.unlock(),
    store.listStackNames(),
  ]);
  await Promise.all([store.control.get('a', anyJsonFormat), store.control.delete('a'), store.secrets.get('a', 'b')]);
  expect(existsSync(directory)).toBe(false);
});

test('the directory is private, and Git does not see it', async () => {
  await execFileAsync('git', ['init', '--quiet', root]);
  await commitEntries(store.stack('default'), [createEntry('a')]);
  await store.secrets.update('default', 'db', () => ({ password: 'p' }));

  expect((await execFileAsync('git', ['status', '--porcelain'], { cwd: root })).stdout).toBe('');
  const paths = ['', ...(await readdir(directory, { recursive: true }))];
  const modes = await Promise.all(paths.map(async (path) => (await stat(join(directory, path))).mode & 0o777));
  expect(new Set(modes)).toEqual(new Set([0o700, 0o600]));
});

test('a directory that cannot be read is an error, not an empty store', async () => {
  await writeFile(directory, '');
  await expect(store.stack('default').read()).rejects.toMatchObject({ code: 'ENOTDIR' });
  await expect(store.stack('default').getLockInfo()).rejects.toMatchObject({ code: 'ENOTDIR' });
  await expect(store.listStackNames()).rejects.toMatchObject({ code: 'ENOTDIR' });
});

test('competing processes are serialized, and no update is lost', async () => {
  await Promise.all(Array.from({ length: 5 }, () => execFileAsync(process.execPath, [script, 'count', directory])));
  expect(getCount(await store.stack('default').read())).toBe(25);
  expect(await store.control.get('count', anyJsonFormat)).toBe(25);
});

test("a killed process's lock is free at once, and its confirmed appends are kept", async () => {
  const stack = store.stack('default');
  for (const killDelayMs of [0, 3, 7, 12, 20]) {
    const child = spawn(process.execPath, [script, 'append', directory], { stdio: ['ignore', 'pipe', 'inherit'] });
    let output = '';
    child.stdout.on('data', (text) => {
      output += text;
    });
    await once(child.stdout, 'data');
    const alive = await stack.getLockInfo().finally(() => sleep(killDelayMs).then(() => child.kill('SIGKILL')));
    await once(child, 'close');

    expect([alive.live, (await stack.getLockInfo()).live]).toEqual([true, false]);
    const confirmed = Number(output.trim().split('\n').at(-1));
    const lease = await acquireTestLease(openLocalStore(directory).stack('default'));
    expect([confirmed, confirmed + 1]).toContain(getCount(lease.snapshot));
    expect(lease.snapshot.editedOutside).toBe(false);
    await lease.release();
  }
  const leftovers = await readdir(join(directory, 'tmp'), { recursive: true, withFileTypes: true });
  expect(leftovers.filter((leftover) => leftover.isFile())).toEqual([]);
});

test('a process that is suspended during a write blocks no other, and overwrites nothing', async () => {
  const path = join(root, 'file');
  const appendTo = (text, pause) =>
    new LockedDirectory(directory).withKeyLock('file', async (stagingPath) => {
      await writeFile(stagingPath, (await readFile(path, 'utf8')) + text);
      await pause?.();
      await rename(stagingPath, path);
    });
  await writeFile(path, '');
  let other;
  await appendTo('suspended', () => {
    other ??= appendTo('other,');
    return other;
  });
  expect(await readFile(path, 'utf8')).toBe('other,suspended');
});
