// The store on AWS as the CLI uses it: deleted secrets, and a missing bucket or table.
import { randomUUID } from 'node:crypto';
import { DynamoDB } from '@aws-sdk/client-dynamodb';
import { SecretsManager } from '@aws-sdk/client-secrets-manager';
import { respondWithAwsError, startCloudProxy } from '../../sandbox/cloud-proxy.ts';
import { createStateResources, getAwsClientConfig, getAwsEnvironment, startMoto } from '../../sandbox/moto.ts';
import { openAwsStore } from '../../state/aws.ts';
import { cliPath, createDirectoryWith, createVpcYaml, startNode } from '../cli/support.ts';

let moto;
let proxy;
let manager;
let secrets;
beforeAll(async () => {
  moto = await startMoto();
  proxy = await startCloudProxy(moto.url);
  manager = new SecretsManager(getAwsClientConfig(moto.url));
  await createStateResources(moto.url, 'state');
  ({ secrets } = openAwsStore({
    bucket: 'state',
    repository: 'acme/infra',
    clientConfig: getAwsClientConfig(proxy.url),
  }));
});
afterEach(() => proxy.reset());
afterAll(async () => {
  await proxy?.stop();
  await moto?.stop();
});

function runCli(args, bucket = 'state') {
  const env = { ...getAwsEnvironment(proxy.url), SAILPLANE_STATE_BUCKET: bucket, SAILPLANE_REPOSITORY: 'acme/infra' };
  return startNode([cliPath, ...args], { cwd: createDirectoryWith({ 'main.yaml': createVpcYaml('main') }), env }).ended;
}

describe('a secret that was deleted in Secrets Manager', () => {
  async function createDeletedSecret() {
    const name = randomUUID();
    const SecretId = `state/repositories/acme/infra/apps/${name}`;
    await manager.createSecret({ Name: SecretId, SecretString: '{"password":"leaked"}' });
    await manager.deleteSecret({ SecretId });
    const readStage = (VersionStage) =>
      manager.getSecretValue({ SecretId, VersionStage }).then(
        ({ SecretString }) => JSON.parse(SecretString),
        () => undefined,
      );
    return { name, readStage };
  }

  test('holds only the new key after `secret set`, and its old value is readable after no call', async () => {
    const { name, readStage } = await createDeletedSecret();
    // A kill leaves the secret as it is after one of these calls.
    const observed = [];
    proxy.use(async (_call, forward) => {
      const reply = await forward();
      observed.push(await readStage('AWSCURRENT'), await readStage('AWSPREVIOUS'));
      return reply;
    });
    expect(await runCli(['secret', 'set', `apps/${name}`, 'token', 'new'])).toMatchObject({ status: 0 });
    expect(await readStage('AWSCURRENT')).toEqual({ token: 'new' });
    expect(observed.filter((data) => data?.password)).toEqual([]);
  });

  test.each(['DescribeSecret', 'DeleteSecret', 'CreateSecret'])(
    'keeps the key of a writer that comes just before another’s %s',
    async (action) => {
      const { name } = await createDeletedSecret();
      const addKey = (key) => secrets.update('apps', name, (data) => ({ ...data, [key]: key }));
      proxy.on(action, (_call, forward) => addKey('second').then(forward), { times: 1 });
      await addKey('first');
      expect(await secrets.get('apps', name)).toEqual({ first: 'first', second: 'second' });
    },
  );

  test('is written once Secrets Manager has freed its name', async () => {
    const { name } = await createDeletedSecret();
    const message = 'A secret with this name is already scheduled for deletion.';
    proxy.on('CreateSecret', respondWithAwsError(400, 'InvalidRequestException', message), { times: 2 });
    await secrets.update('apps', name, (data) => ({ ...data, token: 'new' }));
    expect(await secrets.get('apps', name)).toEqual({ token: 'new' });
  });
});

test.each([
  ['plan', 'locks'],
  ['status', 'status'],
])('%s names a missing %s table and the next action', async (command, suffix) => {
  const bucket = `no-${suffix}`;
  await createStateResources(moto.url, bucket);
  const store = openAwsStore({ bucket, repository: 'acme/infra', clientConfig: getAwsClientConfig(moto.url) });
  await store
    .stack('default')
    .lock({ run: 'run', who: 'a test', leaseMs: 60_000 })
    .then(({ lease }) => lease.release());
  await new DynamoDB(getAwsClientConfig(moto.url)).deleteTable({ TableName: `${bucket}-${suffix}` });

  const { status, stdout } = await runCli([command, '--json'], bucket);
  const message = expect.stringMatching(`table ${bucket}-${suffix}.* in us-east-1.*sailplane deploy`);
  expect([status, JSON.parse(stdout).problems]).toMatchObject([1, [{ code: 'store-missing', message }]]);
});

test('a missing bucket is named', async () => {
  const { status, stderr } = await runCli(['plan'], 'nowhere');
  expect([status, stderr]).toEqual([1, expect.stringContaining('The state bucket nowhere does not exist')]);
});
