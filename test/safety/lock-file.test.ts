// Plain OpenTofu locks an S3 state with a DynamoDB item, a `.tflock` object, or both. Sailplane respects each.
import { randomUUID } from 'node:crypto';
import { getAwsEnvironment } from '../../sandbox/moto.ts';
import { createStore } from '../../state/store.ts';
import { cliPath, createDirectoryWith, startNode } from '../cli/support.ts';
import { acquireTestLease, bucket, getDefaultStackKeys, interceptBackend, useBackends } from '../state/support.ts';
import { createPlainTofu } from '../support/plain-tofu.ts';

const backends = useBackends();
const lockRefusal = 'Error acquiring the state lock';
const request = { run: 'next', who: 'the next run', leaseMs: 60_000 };
const terraformHolder = { who: expect.stringContaining('@'), since: expect.stringMatching(/^\d{4}-/), live: true };

let tofu;
afterEach(() => tofu.remove());

async function createProject(settings, engine = 'opentofu') {
  const repository = `acme/${randomUUID()}`;
  const backend = backends.aws(undefined, repository);
  const store = createStore(backend);
  const stack = store.stack('default');
  const env = {
    ...getAwsEnvironment(backends.moto.url),
    SAILPLANE_STATE_BUCKET: bucket,
    SAILPLANE_REPOSITORY: repository,
  };
  await (await acquireTestLease(stack)).release();
  tofu = await createPlainTofu(getAwsEnvironment(backends.moto.url), engine);
  const s3 = { ...stack.getBackendBlock().s3, ...settings };
  tofu.write({ terraform: { backend: { s3 } }, resource: { terraform_data: { theirs: {} } } });
  await tofu.runOrThrow('init', '-input=false');
  return {
    backend,
    store,
    stack,
    runCli: (...args) => startNode([cliPath, ...args], { cwd: createDirectoryWith(), env }).ended,
  };
}

async function startAndKillApply() {
  const { child, ended } = await tofu.applyUntilPrompt();
  child.kill('SIGKILL');
  await ended;
}

/** Runs `action` on a stack whose process dies just before its first `callName`, then expires its lease. */
async function killBefore(backend, callName, action) {
  const killed = Promise.withResolvers();
  const dying = interceptBackend(backend, (call, name) => {
    if (name !== callName) return call();
    killed.resolve();
    return new Promise(() => {});
  });
  await Promise.race([killed.promise, action(createStore(dying).stack('default'))]);
  const [item] = await backend.items.get('default', 'lock');
  await backend.items.put('default', 'lock', { ...item, LeaseUntil: '1' });
}

const lockFileOnly = { use_lockfile: true, dynamodb_table: undefined };

describe.each([
  ['opentofu', 'use_lockfile', lockFileOnly],
  ['opentofu', 'use_lockfile and dynamodb_table', { use_lockfile: true }],
  ['terraform', 'use_lockfile', lockFileOnly],
])('plain %s with %s', (engine, _, settings) => {
  test('is blocked by a live lease, by a dead one and by its takeover, until the release', async () => {
    const { stack } = await createProject(settings, engine);
    const lease = await acquireTestLease(stack, 'dead');
    expect((await tofu.run('plan')).output).toMatch(new RegExp(`${lockRefusal}[^]*who of dead`));
    await lease.extendForNextStep(0);
    expect((await tofu.run('plan')).output).toContain(lockRefusal);
    const successor = await acquireTestLease(stack, 'successor');
    expect((await tofu.run('plan')).output).toMatch(new RegExp(`${lockRefusal}[^]*who of successor`));
    await successor.release();
    expect(await tofu.runOrThrow('apply', '-auto-approve')).toContain('1 added');
    expect(await stack.getLockInfo()).toBeUndefined();
  });

  test('blocks Sailplane, shows in status, and is unlocked only by force', async () => {
    const { store, stack, runCli } = await createProject(settings, engine);
    await startAndKillApply();
    expect(await stack.lock(request)).toEqual({ heldBy: terraformHolder });
    expect(await store.getSummaries(['default'])).toMatchObject([{ locked: true }]);
    expect((await runCli('status')).stdout).toMatch(/Locked by .*plain Terraform/);
    expect(await runCli('unlock')).toMatchObject({ status: 1, stderr: expect.stringContaining('--force') });
    expect(await runCli('unlock', '--force')).toMatchObject({ status: 0, stdout: expect.stringContaining('Unlocked') });
    expect(await tofu.runOrThrow('plan')).toContain('1 to add');
  });
});

test('a lock file that is taken between Sailplane’s two lock writes wins, and the item is given back', async () => {
  const { backend } = await createProject(lockFileOnly);
  const racing = interceptBackend(backend, async (call, name) => {
    if (name === 'blobs.put') await startAndKillApply();
    return call();
  });
  expect(await createStore(racing).stack('default').lock(request)).toEqual({ heldBy: terraformHolder });
  expect(await backend.items.get('default', 'lock')).toEqual([undefined]);
});

test('after a kill between the two lock writes, a takeover still respects a lock file', async () => {
  const { backend, stack } = await createProject(lockFileOnly);
  await killBefore(backend, 'blobs.put', (dying) => acquireTestLease(dying, 'dead'));
  const { child, ended } = await tofu.applyUntilPrompt();
  try {
    expect(await stack.lock(request)).toEqual({ heldBy: terraformHolder });
    expect(await stack.unlock()).toEqual({ refused: terraformHolder });
  } finally {
    child.stdin.end('yes\n');
  }
  expect((await ended).status).toBe(0);
  expect(await stack.unlock()).toMatchObject({ removed: { run: 'dead', live: false } });
  expect([...(await stack.read()).objects.keys()]).toEqual(['terraform_data.theirs']);
});

test('a lock file that outlives its item is a dead lock, and a replaced holder cannot remove a successor’s', async () => {
  const { backend, stack } = await createProject(lockFileOnly);
  const replaced = await acquireTestLease(stack, 'replaced');
  await backend.items.put('default', 'lock', null);
  expect(await stack.getLockInfo()).toMatchObject({ run: 'replaced', live: false });

  const successor = await acquireTestLease(stack, 'successor');
  await replaced.release();
  expect((await tofu.run('plan')).output).toMatch(new RegExp(`${lockRefusal}[^]*who of successor`));
  await successor.release();
  expect(await backend.blobs.get(`${getDefaultStackKeys(backend).state}.tflock`)).toBeUndefined();
});

test('force-unlock with both settings removes both of Sailplane’s locks', async () => {
  const { stack } = await createProject({ use_lockfile: true });
  await (await acquireTestLease(stack)).extendForNextStep(0);
  const { output } = await tofu.run('plan');
  await tofu.runOrThrow('force-unlock', '-force', /ID: +([\w-]{36})\n/.exec(output)[1]);
  expect(await stack.getLockInfo()).toBeUndefined();
});
