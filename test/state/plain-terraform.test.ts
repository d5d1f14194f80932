import { getAwsEnvironment } from '../../sandbox/moto.ts';
import { createStore } from '../../state/store.ts';
import { createPlainTofu } from '../support/plain-tofu.ts';
import { acquireTestLease, commitEntries, createEntry, readSummary, useBackends } from './support.ts';

const backends = useBackends();

/** Uses the built-in provider, so that nothing has to be installed. */
function createBuiltInEntry(name) {
  const attributes = { id: name, input: null, output: null, triggers_replace: null };
  const state = { provider: 'provider["terraform.io/builtin/terraform"]', object: { schema_version: 0, attributes } };
  return { address: `terraform_data.${name}`, state, record: createEntry(name).record };
}

describe.each([
  ['opentofu', 'aws'],
  ['opentofu', 'local'],
  ['terraform', 'aws'],
  ['terraform', 'local'],
])('plain %s on the %s store', (engine, kind) => {
  const name = 'envs/prod 1';
  let store;
  let stack;
  let tofu;
  const configure = (...names) => {
    const resource = { terraform_data: Object.fromEntries(names.map((label) => [label, {}])) };
    tofu.write({ terraform: { backend: stack.getBackendBlock() }, resource });
  };

  beforeAll(async () => {
    store = createStore(backends[kind]());
    stack = store.stack(name);
    tofu = await createPlainTofu(getAwsEnvironment(backends.moto.url), engine);
    await commitEntries(stack, [createBuiltInEntry('ours')], 'd1');
    configure('ours');
    await tofu.runOrThrow('init', '-input=false');
  });
  afterAll(() => tofu.remove());

  test('applies alternate, and each side keeps what the other wrote', async () => {
    configure('ours', 'theirs');
    expect(await tofu.runOrThrow('apply', '-auto-approve')).toContain('1 added, 0 changed, 0 destroyed');
    expect(await readSummary(store, name)).toEqual({ name, empty: false, locked: false });
    expect((await stack.read()).editedOutside).toBe(true);

    await commitEntries(stack, [createBuiltInEntry('more')], 'd2');
    configure('ours', 'theirs', 'more');
    expect(await tofu.runOrThrow('plan')).toContain('No changes');
    expect(await readSummary(store, name)).toMatchObject({ digest: 'd2' });
  });

  test('it is blocked by Sailplane’s lock', async () => {
    const lease = await acquireTestLease(stack);
    const { output } = await tofu.run('plan');
    expect(output).toContain('Error acquiring the state lock');
    if (kind === 'aws') expect(output).toContain('who of run-1');
    await lease.release();
  });

  test('its lock blocks Sailplane, even after it is killed, until it is removed by force', async () => {
    configure('ours', 'theirs', 'more', 'pending');
    const { child, ended } = await tofu.applyUntilPrompt();
    child.kill('SIGKILL');
    await ended;
    const holder = { who: expect.stringContaining('@'), since: expect.stringMatching(/^\d{4}-/), live: true };
    expect(await stack.lock({ run: 'run-1', who: 'us', leaseMs: 1000 })).toEqual({ heldBy: holder });
    expect(await stack.unlock()).toEqual({ refused: holder });
    expect(await stack.unlock({ force: true })).toEqual({ removed: holder });
    expect(await stack.getLockInfo()).toBeUndefined();
  });

  if (kind === 'aws') {
    test('its force-unlock removes Sailplane’s lock, and the journal is still recovered', async () => {
      const { lease } = await stack.lock({ run: 'run-1', who: 'a <b> & c', leaseMs: 600_000 });
      await lease.append(createBuiltInEntry('journalled'));
      const { output } = await tofu.run('plan');
      await tofu.runOrThrow('force-unlock', '-force', /ID: +([\w-]{36})\n/.exec(output)[1]);
      await (await acquireTestLease(stack, 'run-2')).release();
      expect(await tofu.runOrThrow('state', 'list')).toContain('terraform_data.journalled');
    });
  }
});
