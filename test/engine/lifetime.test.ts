import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdir, mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { ensureEngineBinary } from '../../toolchain/engine-options.ts';
import { waitUntil } from '../support/wait-until.ts';
import { isRunning, writeFaultyMirror } from './support.ts';

let directory, env;

beforeAll(async () => {
  directory = await mkdtemp(join(tmpdir(), 'life-'));
  const launcher = `#!/bin/sh\necho $$ > "${directory}/terraform.pid"\nexec "${await ensureEngineBinary('opentofu')}" "$@"\n`;
  await writeFile(join(directory, 'tofu'), launcher, { mode: 0o755 });
  await mkdir(join(directory, 'tmp'));
  env = {
    PATH: `${directory}:${process.env.PATH}`,
    TMPDIR: join(directory, 'tmp'),
    FAULTY_LOG: join(directory, 'calls'),
    SAILPLANE_CACHE: directory,
    SAILPLANE_TERRAFORM: 'tofu',
    SAILPLANE_PROVIDER_MIRROR: (await writeFaultyMirror(directory)).mirror,
  };
});
afterAll(() => rm(directory, { recursive: true }));

async function startOwner(mode) {
  const script = fileURLToPath(new URL('./owner.ts', import.meta.url));
  const owner = spawn(process.execPath, [script, mode], { env, stdio: ['ignore', 'pipe', 'inherit'], detached: true });
  const exited = once(owner, 'exit');
  return { owner, exited, providerPid: Number(await once(owner.stdout, 'data')) };
}

async function expectNothingLeft(...pids) {
  await waitUntil(async () => (await readdir(env.TMPDIR)).length === 0);
  await waitUntil(async () => !(await Promise.all(pids.map(isRunning))).includes(true));
}

test('an idle engine lets Node end, and leaves no process or file', async () => {
  const { exited, providerPid } = await startOwner('idle');
  expect(await exited).toEqual([0, null]);
  await expectNothingLeft(providerPid);
});

test("SIGKILL of the owner's whole process group ends Terraform and the provider, and removes their files", async () => {
  const { owner, providerPid } = await startOwner('hang');
  await waitUntil(async () => (await readFile(env.FAULTY_LOG, 'utf8')).includes('plan hang'));
  const pids = [providerPid, Number(await readFile(join(directory, 'terraform.pid'), 'utf8'))];
  expect(await Promise.all(pids.map(isRunning))).toEqual([true, true]);
  expect(await readdir(env.TMPDIR)).toHaveLength(1);
  process.kill(-owner.pid, 'SIGKILL');
  await expectNothingLeft(...pids);
});
