import { setTimeout as sleep } from 'node:timers/promises';
import { SecretsManager } from '@aws-sdk/client-secrets-manager';
import { afterAccepting, disconnect, hang, respondWithAwsError, startCloudProxy } from '../../sandbox/cloud-proxy.ts';
import { getAwsClientConfig } from '../../sandbox/moto.ts';
import { getAwsClients } from '../../state/aws/clients.ts';
import { openAwsStore } from '../../state/aws.ts';
import { createStore } from '../../state/store.ts';
import { expectCompacted, expectPointInHistory, leaveOpenJournal, openDefaultStack, runScenario } from './scenario.ts';
import {
  acquireTestLease,
  anyJsonFormat,
  bucket,
  commitEntries,
  createEntry,
  createStatus,
  readStoredSegments,
  useBackends,
} from './support.ts';

const backends = useBackends();
let proxy;
const openStore = (repository) => createStore(backends.aws(proxy.url, repository));

beforeAll(async () => {
  proxy = await startCloudProxy(backends.moto.url);
});
afterEach(() => proxy.reset());
afterAll(() => proxy?.stop());

test("a run succeeds although every write loses its response, and the SDK's retry fails its condition", async () => {
  const backend = backends.aws(proxy.url);
  await leaveOpenJournal(backend);
  const seen = new Set();
  const isFirstAttempt = ({ action, headers }) => {
    const id = headers['amz-sdk-invocation-id'];
    return /^(Put|Delete)/.test(action) && !seen.has(id) && Boolean(seen.add(id));
  };
  proxy.on(isFirstAttempt, afterAccepting(disconnect));
  await runScenario(backend, { started: 0, confirmed: 0 });

  expect(proxy.listCalls(({ status }) => status === 412).length).toBeGreaterThan(5);
  expectPointInHistory(await openDefaultStack(backend).read(), { started: 3, confirmed: 3 });
  expect(await openDefaultStack(backend).getLockInfo()).toBeUndefined();
  await expectCompacted(backend);
});

test('a write that fails with ConditionalRequestConflict is retried', async () => {
  const { control } = openStore();
  proxy.on('PutObject', respondWithAwsError(409, 'ConditionalRequestConflict', 'Try again'), { times: 1 });
  await control.put('a', 1);
  expect(await control.get('a', anyJsonFormat)).toBe(1);
});

test('unprocessed DynamoDB requests are retried, not read as absent', async () => {
  const stack = openStore().stack('default');
  const leaveUnprocessed = (field) => (call) => ({
    status: 200,
    headers: {},
    body: JSON.stringify({ [field]: JSON.parse(call.body).RequestItems }),
  });
  proxy.on('BatchWriteItem', leaveUnprocessed('UnprocessedItems'), { times: 1 });
  proxy.on('BatchGetItem', leaveUnprocessed('UnprocessedKeys'), { times: 1 });
  await stack.putStatuses([createStatus('a.a')]);
  expect(await stack.listStatuses(['a.a'])).toEqual([createStatus('a.a')]);
  expect(proxy.calls.map(({ status }) => status)).toEqual([200, 200, 200, 200]);
});

test('AccessDenied or a missing bucket is an error, never an empty store', async () => {
  const missingStore = openAwsStore({
    bucket: 'nowhere',
    repository: 'a/b',
    clientConfig: getAwsClientConfig(proxy.url),
  });
  await expect(missingStore.stack('default').read()).rejects.toThrow();
  await expect(missingStore.getSummaries(['default'])).rejects.toThrow();
  await expect(missingStore.control.get('head', anyJsonFormat)).rejects.toMatchObject({ code: 'store-missing' });

  proxy.use(respondWithAwsError(403, 'AccessDenied', 'Not allowed'));
  const store = openStore();
  for (const read of [
    () => store.stack('a').read(),
    () => store.runs.get('a', anyJsonFormat),
    () => store.secrets.get('a', 'b'),
  ]) {
    await expect(read()).rejects.toThrow('Not allowed');
  }
});

test.each([
  ['returns 503', respondWithAwsError(503, 'SlowDown', 'Too fast')],
  ['throttles', respondWithAwsError(400, 'ThrottlingException', 'Too fast')],
  ['drops the connection', disconnect],
  ['never responds', hang],
])('a service that %s gives an error that the workflow retries', async (_, rule) => {
  const clientConfig = { ...getAwsClientConfig(proxy.url), maxAttempts: 1 };
  if (rule === hang) clientConfig.requestHandler = { socketTimeout: 50 };
  const store = openAwsStore({ bucket, repository: 'a/b', clientConfig });
  proxy.use(rule);
  const reads = {
    S3: () => store.runs.get('a', anyJsonFormat),
    DynamoDB: () => store.stack('a').listStatuses(),
    'Secrets Manager': () => store.secrets.get('a', 'b'),
  };
  for (const [service, read] of Object.entries(reads)) {
    await expect(read()).rejects.toMatchObject({ name: 'Unavailable', message: expect.stringContaining(service) });
  }
});

test('requests that wait for a free socket longer than the connection timeout succeed', async () => {
  const clientConfig = {
    ...getAwsClientConfig(proxy.url),
    maxAttempts: 1,
    requestHandler: { connectionTimeout: 2000 },
  };
  const store = openAwsStore({ bucket, repository: 'a/b', clientConfig });
  proxy.use((_call, forward) => sleep(2500).then(() => forward()));
  // One more than a client has sockets.
  const names = Array.from({ length: 51 }, (_, index) => `name-${index}`);
  const results = await Promise.all(
    names.map((name) =>
      Promise.all([
        store.runs.get(name, anyJsonFormat),
        store.stack(name).listStatuses(),
        store.secrets.get('a', name),
      ]),
    ),
  );
  expect(results).toEqual(names.map(() => [undefined, [], undefined]));
});

test('missing credentials are not a transient error', async () => {
  const failure = new Error('No credentials');
  const clientConfig = { ...getAwsClientConfig(proxy.url), credentials: () => Promise.reject(failure) };
  await expect(openAwsStore({ bucket, repository: 'a/b', clientConfig }).runs.get('a', anyJsonFormat)).rejects.toBe(
    failure,
  );
});

test('a committed stack is read in one round trip of three calls', async () => {
  const stack = openStore().stack('default');
  await commitEntries(stack, [createEntry('a')]);
  proxy.reset();
  await stack.read();
  expect(proxy.calls.map(({ action }) => action).sort()).toEqual(['BatchGetItem', 'GetObject', 'GetObject']);
});

test('a commit deletes its journal in one call, and fails if S3 keeps a segment', async () => {
  const backend = backends.aws(proxy.url);
  const lease = await acquireTestLease(openDefaultStack(backend));
  for (const name of ['a', 'b', 'c']) await lease.append(createEntry(name));
  const body =
    '<DeleteResult><Error><Key>k</Key><Code>InternalError</Code><Message>No</Message></Error></DeleteResult>';
  proxy.on('DeleteObjects', () => ({ status: 200, headers: {}, body }), { times: 1 });
  await expect(lease.commit()).rejects.toMatchObject({ name: 'Unavailable' });

  proxy.reset();
  await lease.release();
  expect(
    proxy.listCalls(({ action, path }) => action.startsWith('DeleteObject') && !path.includes('.tflock')),
  ).toHaveLength(1);
  expect(await readStoredSegments(backend)).toEqual([]);
});

test('the names and summaries of fifty stacks take one round trip of three calls', async () => {
  const store = openStore();
  await Promise.all([
    store.listStackNames(),
    store.getSummaries(Array.from({ length: 50 }, (_, index) => `stack${index}`)),
  ]);
  expect(proxy.calls.map(({ action }) => action).sort()).toEqual(['BatchGetItem', 'ListObjectsV2', 'ListObjectsV2']);
});

test('repositories are isolated, and their names are case-insensitive', async () => {
  const readContent = async (store) => [
    await store.listStackNames(),
    await store.control.list(''),
    await store.stack('default').listStatuses(),
    await store.secrets.get('default', 'db'),
  ];
  const store = openStore('Acme/Infra');
  await commitEntries(store.stack('default'), [createEntry('a')]);
  await store.control.put('head', 1);
  await store.stack('default').putStatuses([createStatus('a.a')]);
  await store.secrets.update('default', 'db', () => ({ a: 'b' }));

  expect(await readContent(openStore('acme/infra'))).toEqual([
    ['default'],
    ['head'],
    [createStatus('a.a')],
    { a: 'b' },
  ]);
  for (const other of ['acme/inf', 'acme', 'acme/infra/default']) {
    expect(await readContent(openStore(other))).toEqual([[], [], [], undefined]);
  }
});

test('secrets are plain JSON under their documented names, and one of another shape is rejected without being quoted', async () => {
  const manager = new SecretsManager(getAwsClientConfig(proxy.url));
  const { secrets } = openStore('acme/web');
  const SecretId = `${bucket}/repositories/acme/web/default/db.conn`;
  for (const password of ['first', 'p', 'p']) await secrets.update('default', 'db.conn', () => ({ password }));
  expect(proxy.listCalls('PutSecretValue')).toHaveLength(1);
  // AWS takes this stage by default; moto would give the last version that was put with it.
  expect((await manager.getSecretValue({ SecretId, VersionStage: 'AWSCURRENT' })).SecretString).toBe(
    '{"password":"p"}',
  );

  await manager.createSecret({ Name: `${SecretId}2`, SecretString: 'hunter2' });
  const error = await secrets.get('default', 'db.conn2').catch((thrown) => thrown);
  expect(error).toMatchObject({ code: 'record-corrupt', message: expect.not.stringContaining('hunter2') });
});

test.each(['PutSecretValue', 'UpdateSecretVersionStage', 'DeleteSecret'])(
  "a key that is added just before the %s of a secret's removal is kept",
  async (action) => {
    const { secrets } = openStore();
    await secrets.update('apps', 'db', () => ({ old: '1' }));
    const add = () => secrets.update('apps', 'db', (data) => ({ ...data, added: '2' }));
    proxy.on(action, (_call, forward) => add().then(forward), { times: 1 });
    await secrets.update('apps', 'db', ({ old: _, ...others }) => others);
    expect(await secrets.get('apps', 'db')).toEqual({ added: '2' });
  },
);

test('a stale read of a secret overwrites nothing, and a secret with no key left is deleted', async () => {
  const { secrets } = openStore('acme/stale');
  const add = (key) => secrets.update('apps', 'db', (data) => ({ ...data, [key]: key }));
  await add('a');
  let stale;
  proxy.on('GetSecretValue', async (_call, forward) => (stale ??= await forward()), { times: 2 });
  await add('b');
  await add('c');
  expect(await secrets.get('apps', 'db')).toEqual({ a: 'a', b: 'b', c: 'c' });

  await secrets.update('apps', 'db', () => ({}));
  const SecretId = `${bucket}/repositories/acme/stale/apps/db`;
  expect(await new SecretsManager(getAwsClientConfig(proxy.url)).describeSecret({ SecretId })).toHaveProperty(
    'DeletedDate',
  );
});

test('stores with the same configuration share their clients, also after use', async () => {
  const first = getAwsClients(getAwsClientConfig(proxy.url));
  await openStore().control.get('head', anyJsonFormat);
  expect(getAwsClients(getAwsClientConfig(proxy.url)) === first).toBe(true);
  expect(getAwsClients(getAwsClientConfig(backends.moto.url)) === first).toBe(false);
});
