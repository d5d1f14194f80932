// The Alibaba and Equinix providers are not on conda-forge, and no real one crashes on request.
// These run on a fake provider that speaks the plugin protocol.
import { glob, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { installFakeProvider } from '../../sandbox/provider/install.ts';
import { defaultProviderVersions } from '../../stacks/terraform/providers.ts';
import { openLocalStore } from '../../state/local.ts';
import { resolveEngineOptions } from '../../toolchain/engine-options.ts';
import { useFixture } from '../support/fixture.ts';
import { externalName, managed, nativeResource } from '../support/manifests.ts';

const clouds = {};
const fixture = useFixture({
  cloud: false,
  async options({ directory }) {
    const mirror = join(directory, 'mirror');
    clouds.alicloud = await installFakeProvider(mirror, defaultProviderVersions.alicloud);
    clouds.metal = await installFakeProvider(mirror, defaultProviderVersions.metal);
    clouds.test = await installFakeProvider(mirror, { source: 'example/test', version: '1.0.0' });
    await installFakeProvider(mirror, { source: 'example/test', version: '2.0.0' }, { schemaVersion: 1, protocol: 6 });
    return { ...resolveEngineOptions(), mirror: async () => mirror, cacheDirectory: join(directory, 'cache') };
  },
});
afterEach(() => {
  for (const cloud of Object.values(clouds)) for (const { id } of cloud.objects()) cloud.remove(id);
});

const thing = (name, fields = {}) => nativeResource('test/Thing', name, { name, ...fields });
const buildTree = (manifests, version = '1.0.0') => ({
  'sailplane.yaml': `providers:\n  test: {source: example/test, version: ${version}}\n`,
  'main.yaml': manifests,
});
const listCloudNames = () =>
  clouds.test
    .objects()
    .map(({ attributes }) => attributes.name)
    .sort();

describe('a cluster to adopt (fake Alibaba Cloud provider)', () => {
  const fields = { region: 'cn-hangzhou', workerNumber: 2 };
  const cluster = (metadata) =>
    managed('managedk8s.alicloud.jet.crossplane.io/v1alpha1', 'ManagedKubernetes', 'shop', fields, {}, metadata);
  beforeEach(() =>
    clouds.alicloud.put({
      type: 'alicloud_cs_managed_kubernetes',
      id: 'c123',
      attributes: { name: 'shop', worker_number: 2 },
    }),
  );

  test('a near-miss annotation is an error that gives the right key, and creates nothing', async () => {
    const result = await fixture.repository.apply([cluster({ annotations: { 'external-name': 'shop' } })]);
    expect(result.errors).toEqual([
      expect.objectContaining({ message: expect.stringContaining('crossplane.io/external-name') }),
    ]);
    expect(clouds.alicloud.objects()).toHaveLength(1);
  });

  test('the plan says whether it will import or create', async () => {
    expect((await fixture.repository.plan([cluster(externalName('shop').metadata)])).actions).toEqual({
      shop: 'create',
    });
    expect((await fixture.repository.plan([cluster(externalName('c123').metadata)])).actions).toEqual({
      shop: 'import',
    });
  });
});

test('a device with null secrets is created, plans clean, and is deleted after its secret is gone (fake Equinix Metal provider)', async () => {
  const { repository } = fixture;
  const requiredFields = { projectId: 'p', plan: 'c3.small.x86', operatingSystem: 'ubuntu_20_04', metro: 'sv' };
  const device = (name, fields) =>
    managed(
      'device.equinixmetal.jet.crossplane.io/v1alpha1',
      'Device',
      name,
      { ...requiredFields, ...fields },
      { writeConnectionSecretToRef: { namespace: 'apps', name } },
    );
  await repository.store.secrets.update('apps', 'boot', () => ({ script: '#!/bin/sh -e' }));
  const tree = [
    device('bare', {}),
    device('scripted', { userDataSecretRef: { namespace: 'apps', name: 'boot', key: 'script' } }),
  ];
  const applied = await repository.apply(tree);
  expect(applied.problems).toEqual([]);
  const { root_password } = (await repository.state())['metal_device.bare'];
  expect(await repository.store.secrets.get('apps', 'bare')).toEqual({ 'attribute.root_password': root_password });
  expect(
    JSON.stringify([applied.report, applied.events, await repository.store.stack('default').listStatuses()]),
  ).not.toContain(root_password);
  expect((await repository.plan(tree, { refreshAll: true })).actions).toEqual({});

  await repository.store.secrets.update('apps', 'boot', () => ({}));
  expect((await repository.apply([])).outcome).toBe('succeeded');
  expect(clouds.metal.objects()).toEqual([]);
});

test.each(['plan', 'read'])('a panic on %s is attributed to its resource, and the others proceed', async (step) => {
  const { repository } = fixture;
  await repository.apply(buildTree([thing('a'), thing('bad', step === 'read' ? { panicOn: step } : {}), thing('z')]));
  const result = await repository.apply(
    buildTree(['a', 'bad', 'z'].map((name) => thing(name, { note: 'new', ...(name === 'bad' && { panicOn: step }) }))),
  );
  expect(result.errors).toEqual([
    expect.objectContaining({
      code: 'provider-crash',
      message: expect.stringMatching(/^Thing\/bad.*nil pointer dereference/s),
    }),
  ]);
  expect([result.row('a').phase, result.row('z').phase]).toEqual(['done', 'done']);
});

test('a panic in an update among concurrent ones is attributed by running them serially', async () => {
  const { repository } = fixture;
  const names = ['a', 'b', 'bad', 'y', 'z'];
  await repository.apply(buildTree(names.map((name) => thing(name))));
  const result = await repository.apply(
    buildTree(names.map((name) => thing(name, { note: 'new', ...(name === 'bad' && { panicOn: 'update' }) }))),
  );
  expect(result.errors).toEqual([
    expect.objectContaining({ message: expect.stringMatching(/^Thing\/bad.*nil pointer dereference/s) }),
  ]);
  expect(clouds.test.objects().filter(({ attributes }) => attributes.note === 'new')).toHaveLength(4);
});

test('a panic after the cloud accepted a create is never followed by a second create', async () => {
  const tree = buildTree([thing('bad', { panicOn: 'created' })]);
  expect((await fixture.repository.apply(tree)).row('bad')).toMatchObject({
    phase: 'in-doubt',
    lastError: expect.stringContaining('nil pointer dereference'),
  });
  await fixture.repository.push(tree);
  expect(listCloudNames()).toEqual(['bad']);
});

test('a new provider version plans the whole stack, and a field that it removed is an error at its line', async () => {
  const { repository } = fixture;
  await repository.apply(buildTree([thing('a'), thing('b', { legacy: 'x' })]));
  expect((await repository.plan(buildTree([thing('a'), thing('b', { legacy: 'x' })], '2.0.0'))).errors).toEqual([
    expect.objectContaining({ file: 'main.yaml', line: 16, field: 'spec.forProvider.legacy' }),
  ]);
  const before = clouds.test.calls().length;
  const upgraded = await repository.apply(buildTree([thing('a'), thing('b')], '2.0.0'));
  expect([upgraded.outcome, upgraded.actions]).toEqual(['succeeded', {}]);
  expect(
    new Set(
      clouds.test
        .calls()
        .slice(before)
        .map(({ action, id }) => `${action} ${id}`),
    ).size,
  ).toBe(2);
});

test('a secret is masked in an error, and a changed one is applied though no manifest changed', async () => {
  const { repository } = fixture;
  const secretSecretRef = { namespace: 'apps', name: 'token', key: 'value' };
  expect((await repository.apply(buildTree([thing('a', { secretSecretRef })]))).errors).toEqual([
    expect.objectContaining({
      code: 'missing-secret',
      message: expect.stringMatching(/secret set apps\/token value$/),
    }),
  ]);
  await repository.store.secrets.update('apps', 'token', () => ({ value: 'first-secret' }));
  await repository.apply(buildTree([thing('a', { secretSecretRef })]));
  await repository.store.secrets.update('apps', 'token', () => ({ value: 'second-secret' }));
  const result = await repository.apply(
    buildTree([
      thing('a', { secretSecretRef }),
      thing('b', { name: 'second-secret', secretSecretRef, failOn: 'plan' }),
    ]),
  );
  expect(result.row('a').changes).toEqual([{ field: 'secret', sensitive: true }]);
  expect(result.row('b').lastError).toContain('(sensitive) was refused');
  expect(clouds.test.objects().map(({ attributes }) => attributes.secret)).toEqual(['second-secret']);
  expect(JSON.stringify([result.report, result.events])).not.toMatch(/(first|second)-secret/);
});

describe('connection secrets', () => {
  const buildPublisher = (name, secret) => {
    const manifest = thing(name);
    manifest.spec.writeConnectionSecretToRef = { namespace: 'apps', name: secret };
    return manifest;
  };

  test('a delete removes its keys from every secret that it ever wrote', async () => {
    const { repository } = fixture;
    const readSecrets = () => Promise.all(['old', 'new'].map((name) => repository.store.secrets.get('apps', name)));
    await repository.store.secrets.update('apps', 'old', () => ({ theirs: 'kept' }));
    await repository.store.secrets.update('apps', 'input', () => ({ value: 'hunter-two' }));
    const buildWriterTree = (secret) => {
      const manifest = buildPublisher('a', secret);
      manifest.spec.forProvider.secretSecretRef = { namespace: 'apps', name: 'input', key: 'value' };
      return buildTree([manifest]);
    };
    await repository.apply(buildWriterTree('old'));
    await repository.apply(buildWriterTree('new'));
    const details = { 'attribute.secret': 'hunter-two' };
    expect(await readSecrets()).toEqual([{ theirs: 'kept', ...details }, details]);
    await repository.apply(buildTree([]));
    expect(await readSecrets()).toEqual([{ theirs: 'kept' }, undefined]);
  });

  test('a damaged secret fails only the resources that read or write it', async () => {
    const directory = join(fixture.directory, 'damaged');
    const repository = await fixture.createRepository({ store: openLocalStore(directory) });
    await repository.store.secrets.update('apps', 'bad', () => ({ value: 'x' }));
    const [file] = await Array.fromAsync(glob(join(directory, 'secrets/apps/bad*')));
    await writeFile(file, 'not JSON');
    const reader = thing('reader', { secretSecretRef: { namespace: 'apps', name: 'bad', key: 'value' } });
    const result = await repository.apply(buildTree([reader, buildPublisher('writer', 'bad'), thing('other')]));
    expect(['reader', 'writer', 'other'].map((name) => result.row(name).phase)).toEqual(['failed', 'failed', 'done']);
    expect(result.errors.map(({ code }) => code)).toEqual(['record-corrupt', 'record-corrupt']);
    expect(listCloudNames()).toEqual(['other', 'writer']);
  });
});
