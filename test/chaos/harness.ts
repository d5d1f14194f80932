// One moto as the cloud and another as Sailplane's store, each behind a proxy, and workers that use them.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DynamoDB } from '@aws-sdk/client-dynamodb';
import { EC2 } from '@aws-sdk/client-ec2';
import { IAM } from '@aws-sdk/client-iam';
import { S3 } from '@aws-sdk/client-s3';
import { startCloudProxy } from '../../sandbox/cloud-proxy.ts';
import {
  createStateResources,
  getAwsClientConfig,
  getAwsEnvironment,
  noPollingDelayEnvironment,
  startMoto,
} from '../../sandbox/moto.ts';
import { getRepositoryScope, getStackKeys, getTableLayouts } from '../../state/layout.ts';
import { bundleWorker, repository, startWorker } from './workers.ts';

export const bucket = 'sailplane-state';

async function startProxiedMoto() {
  const moto = await startMoto();
  return { moto, proxy: await startCloudProxy(moto.url), config: getAwsClientConfig(moto.url) };
}

export async function startHarness() {
  const directory = await mkdtemp(join(tmpdir(), 'chaos-'));
  const [entry, cloud, store] = await Promise.all([bundleWorker(directory), startProxiedMoto(), startProxiedMoto()]);
  const [s3, dynamo] = [new S3(store.config), new DynamoDB(store.config)];
  const [ec2, iam] = [new EC2(cloud.config), new IAM(cloud.config)];
  const workers = [];
  const killWorkers = () => Promise.all(workers.map((worker) => worker.kill()));
  await Promise.all([createStateResources(store.moto.url, bucket), ec2.describeVpcs({})]);

  return {
    directory,
    cloud,
    store,
    ec2,
    iam,
    workers,
    startWorker({ journal = true, environment = {} } = {}) {
      const name = `worker${workers.length + 1}`;
      const credentials = { accessKeyId: name, secretAccessKey: 'testing' };
      const clientConfig = { ...getAwsClientConfig(store.proxy.url), credentials };
      const providerEnvironment = { ...getAwsEnvironment(cloud.proxy.url), ...noPollingDelayEnvironment };
      const storeOptions = { bucket, repository, clientConfig };
      workers.push(startWorker({ entry, directory, environment, name, journal, storeOptions, providerEnvironment }));
      return workers.at(-1);
    },
    /** The attributes by address, read directly from `terraform.tfstate`. */
    async readState() {
      const { Body } = await s3.getObject({
        Bucket: bucket,
        Key: getStackKeys(getRepositoryScope(repository), 'default').state,
      });
      const { resources } = JSON.parse(await Body.transformToString());
      return Object.fromEntries(
        resources.map(({ type, name, instances }) => [`${type}.${name}`, instances[0].attributes]),
      );
    },
    /** The items of the lock table that Terraform treats as locks. */
    async listLocks() {
      const { Items } = await dynamo.scan({ TableName: getTableLayouts(bucket).locks.name });
      return Items.filter((item) => item.Info);
    },
    /** An empty cloud and store, with no worker. */
    async reset() {
      await killWorkers();
      for (const { proxy } of [cloud, store]) proxy.reset();
      await Promise.all([cloud.moto.reset(), store.moto.reset()]);
      await Promise.all([createStateResources(store.moto.url, bucket), ec2.describeVpcs({})]);
    },
    async stop() {
      await killWorkers();
      await Promise.all([cloud, store].map(({ proxy, moto }) => proxy.stop().then(moto.stop)));
      await rm(directory, { recursive: true, force: true, maxRetries: 10 });
    },
  };
}
