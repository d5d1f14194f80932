/**
 * The store in S3, DynamoDB and Secrets Manager. The local store imports none of this, to avoid loading the AWS SDK.
 */
import { createS3Blobs } from './aws/blobs.ts';
import { type ClientConfig, getAwsClients } from './aws/clients.ts';
import { createSecretsManagerStore } from './aws/secrets.ts';
import { createDynamoItems, createDynamoStatusTable } from './aws/tables.ts';
import type { Backend } from './backend.ts';
import { getRepositoryScope, getStackKeys, getTableLayouts, prefixes } from './layout.ts';
import { buildS3BackendBlock } from './s3-backend.ts';
import { createStore } from './store.ts';
import type { Store } from './types.ts';

export interface AwsStoreOptions {
  bucket: string;
  /** `owner/name` */
  repository: string;
  clientConfig?: ClientConfig;
}

export function openAwsStore(options: AwsStoreOptions): Store {
  return createStore(createAwsBackend(options));
}

export function createAwsBackend({ bucket, repository, clientConfig }: AwsStoreOptions): Backend {
  const clients = getAwsClients(clientConfig);
  const { region, endpoints } = clients;
  const scope = getRepositoryScope(repository);
  const blobs = createS3Blobs(clients.s3, bucket);
  const items = createDynamoItems(clients.dynamo, bucket, scope);
  return {
    blobs,
    items,
    async readAllVersionInfo(stacks) {
      const [found, versions] = await Promise.all([
        items.getForStacks(stacks, 'lock', 'head'),
        blobs.listVersions(prefixes.state + scope),
      ]);
      return stacks.map((stack, index) => {
        const [lock, marker] = found[index] ?? [];
        return { lock, marker, stateVersion: versions.get(getStackKeys(scope, stack).state) };
      });
    },
    scope,
    local: false,
    secrets: createSecretsManagerStore(clients, bucket, repository),
    openStatusTable: (stack) => createDynamoStatusTable(clients.dynamo, bucket, scope, stack),
    buildTerraformBackend: (key) =>
      buildS3BackendBlock(
        { bucket, key, dynamodb_table: getTableLayouts(bucket).locks.name, ...(region && { region }) },
        endpoints,
      ),
    describe: (key) => `s3://${bucket}/${key}`,
  };
}
