import { S3 } from '@aws-sdk/client-s3';
import { createStateResources, getAwsClientConfig, startMoto } from '../../sandbox/moto.ts';
import { startSystem } from '../../sandbox/system.ts';
import { role } from '../pull-requests/harness.ts';

let moto;
beforeAll(async () => {
  moto = await startMoto();
});
afterAll(() => moto.stop());

test('a system keeps its state in a bucket that it is given, and leaves that running when it stops', async () => {
  await createStateResources(moto.url, 'given');
  const system = await startSystem({ existing: { url: moto.url, bucket: 'given' } });
  system.addRepository('acme/infra').push('main', { 'a.yaml': role('a') });
  await system.idle().finally(system.stop);

  const { Contents } = await new S3(getAwsClientConfig(moto.url)).listObjectsV2({ Bucket: 'given', Prefix: 'state/' });
  expect(Contents.map(({ Key }) => Key)).toEqual(['state/acme/infra/default/terraform.tfstate']);
  await expect(fetch(system.github.url)).rejects.toThrow('fetch failed');
});
