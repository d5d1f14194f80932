// A provider that names no account: other settings under existing objects need approval.
import { join } from 'node:path';
import { installFakeProvider } from '../../sandbox/provider/install.ts';
import { resolveEngineOptions } from '../../toolchain/engine-options.ts';
import { useFixture } from '../support/fixture.ts';
import { nativeResource } from '../support/manifests.ts';

let cloud;
const fixture = useFixture({
  cloud: false,
  async options({ directory }) {
    const mirror = join(directory, 'mirror');
    cloud = await installFakeProvider(mirror, { source: 'example/test', version: '1.0.0' });
    return { ...resolveEngineOptions(), mirror: async () => mirror, cacheDirectory: join(directory, 'cache') };
  },
});

const buildTree = (account, names) => ({
  'sailplane.yaml': 'providers: {test: {source: example/test, version: 1.0.0}}',
  'main.yaml': [
    {
      apiVersion: 'test.terraform.sailplane.io/v1alpha1',
      kind: 'ProviderConfig',
      metadata: { name: 'default' },
      spec: { settings: { account } },
    },
    ...names.map((name) => nativeResource('test/Thing', name, { name })),
  ],
});

test('a change of settings is shown, and holds updates and deletes until it is approved', async () => {
  const { repository } = fixture;
  await repository.apply(buildTree('first', ['kept', 'removed']));
  const moved = buildTree('second', ['kept', 'added']);
  const plan = await repository.plan(moved);
  const changes = [{ field: 'providerConfig.account', before: 'first', after: 'second' }];
  expect(plan.row('kept')).toMatchObject({ action: 'update', needsApproval: 'provider-changed', changes });

  // In the other account, neither object is there.
  const objects = cloud.objects();
  for (const { id } of objects) cloud.remove(id);
  for (let runCount = 0; runCount < 2; runCount++) {
    const { outcome, rows } = await repository.apply(moved, { level: 'reviewed' });
    const held = rows.filter(({ phase }) => phase === 'held').map(({ name }) => name);
    expect([outcome, held]).toEqual(['held', ['kept', 'removed']]);
  }
  expect(Object.keys(await repository.state()).sort()).toEqual(
    ['added', 'kept', 'removed'].map((name) => `test_thing.${name}`),
  );

  for (const object of objects) cloud.put(object);
  expect((await repository.apply(moved)).outcome).toBe('succeeded');
  expect(
    cloud
      .objects()
      .map(({ attributes }) => attributes.name)
      .sort(),
  ).toEqual(['added', 'kept']);
  expect((await repository.plan(moved, { refreshAll: true })).actions).toEqual({});
});
