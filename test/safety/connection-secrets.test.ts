import { useFixture } from '../support/fixture.ts';
import { aws, withSpec } from '../support/manifests.ts';

const fixture = useFixture();
const writeTo = (name) => withSpec({ writeConnectionSecretToRef: { namespace: 'apps', name } });
const readSecret = (name) => fixture.repository.store.secrets.get('apps', name);
const updateSecret = (name, data) =>
  fixture.repository.store.secrets.update('apps', name, (stored) => ({ ...stored, ...data }));

test("an apply writes Crossplane's keys, explains a Secret that it does not write, and a delete removes the keys", async () => {
  const cluster = aws(
    'memorydb/Cluster',
    'cache',
    { aclName: 'open-access', nodeType: 'db.t4g.small' },
    writeTo('cache'),
  );
  const repository = aws('ecr/Repository', 'images', {}, writeTo('images'));
  const applied = await fixture.repository.apply([cluster, repository]);
  expect(applied.errors).toEqual([]);
  expect(await readSecret('cache')).toMatchObject({
    cluster_endpoint_0_address: expect.stringContaining('cache'),
    cluster_endpoint_0_port: '6379',
  });
  expect(await readSecret('images')).toBeUndefined();
  expect(applied.problems.filter(({ code }) => code === 'empty-connection-secret')).toEqual([
    expect.objectContaining({ severity: 'warning', message: expect.stringContaining('apps/images') }),
  ]);

  await updateSecret('cache', { shard_node_9_1_endpoint_address: 'a removed shard', custom: 'kept' });
  expect((await fixture.repository.apply([repository])).errors).toEqual([]);
  expect(await readSecret('cache')).toEqual({ custom: 'kept' });
});

test("a key in the schema's spelling stays current in a Secret that has it, and is added to no other", async () => {
  const createUser = (name) => {
    const passwordsSecretRef = [{ namespace: 'apps', name: 'input', key: 'password' }];
    return aws(
      'elasticache/User',
      name,
      { userName: name, engine: 'redis', accessString: 'on ~* +@all', passwordsSecretRef },
      writeTo(name),
    );
  };
  const password = 'a-password-of-some-length';
  await updateSecret('input', { password });
  await updateSecret('existing', { 'attribute.password.0': 'stale' });
  expect((await fixture.repository.apply([createUser('existing'), createUser('new')])).errors).toEqual([]);
  expect(await readSecret('existing')).toEqual({ 'attribute.password.0': password, 'attribute.passwords.0': password });
  expect(await readSecret('new')).toEqual({ 'attribute.passwords.0': password });

  expect((await fixture.repository.apply([createUser('new')])).errors).toEqual([]);
  expect((await readSecret('existing')) ?? {}).toEqual({});
});
