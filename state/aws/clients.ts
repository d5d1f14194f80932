import { isDeepStrictEqual } from 'node:util';
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { S3Client, type S3ClientConfig } from '@aws-sdk/client-s3';
import type { SecretsManager } from '@aws-sdk/client-secrets-manager';
import pLimit from 'p-limit';
import type { Endpoints } from '../s3-backend.ts';
import { wrapMissingResourceErrors } from './missing-resources.ts';
import { wrapTransientErrors } from './transient-errors.ts';

export type ClientConfig = Pick<S3ClientConfig, 'credentials' | 'maxAttempts' | 'requestHandler'> & {
  region?: string;
  endpoint?: string;
};

export interface Clients {
  s3: S3Client;
  dynamo: DynamoDBClient;
  secretsManager(): Promise<SecretsManager>;
  /** From the configuration or the environment, if either sets them. */
  region: string | undefined;
  endpoints: Endpoints;
}

const defaultClientSettings = { maxAttempts: 5, requestHandler: { connectionTimeout: 5_000, socketTimeout: 10_000 } };

/** The SDK's default. */
const maxSockets = 50;

/** The connection timeout also runs while a request waits for a socket, so thousands of requests wait here instead. */
function createRequestQueue() {
  const limit = pLimit(maxSockets);
  return <Input, Output>(next: (input: Input) => Promise<Output>) =>
    (input: Input): Promise<Output> =>
      limit(() => next(input));
}

const clientCache: Array<{ cacheKey: unknown; clients: Clients }> = [];

/** Stores with the same configuration share their clients, and so their connections and credentials. */
export function getAwsClients(config: ClientConfig = {}): Clients {
  const { env } = process;
  const region = config.region ?? env.AWS_REGION;
  const endpoints = {
    s3: config.endpoint ?? env.AWS_ENDPOINT_URL_S3 ?? env.AWS_ENDPOINT_URL,
    dynamodb: config.endpoint ?? env.AWS_ENDPOINT_URL_DYNAMODB ?? env.AWS_ENDPOINT_URL,
  };
  const cacheKey = { ...config, region, endpoints, caller: [env.AWS_ACCESS_KEY_ID, env.AWS_PROFILE] };
  const cached = clientCache.find((entry) => isDeepStrictEqual(entry.cacheKey, cacheKey));
  if (cached) return cached.clients;

  // The SDK mutates the credentials object, which would change the cache key.
  const credentials = typeof config.credentials === 'object' ? { ...config.credentials } : config.credentials;
  const settings = { ...defaultClientSettings, ...config, credentials };
  const s3 = new S3Client({ ...settings, forcePathStyle: Boolean(endpoints.s3) });
  const dynamo = new DynamoDBClient({ ...settings });
  s3.middlewareStack.add(createRequestQueue(), { step: 'deserialize' });
  dynamo.middlewareStack.add(createRequestQueue(), { step: 'deserialize' });
  s3.middlewareStack.add(wrapTransientErrors('S3'));
  dynamo.middlewareStack.add(wrapTransientErrors('DynamoDB'));
  s3.middlewareStack.add(wrapMissingResourceErrors(s3.config.region));
  dynamo.middlewareStack.add(wrapMissingResourceErrors(dynamo.config.region));
  let secretsManager: Promise<SecretsManager> | undefined;
  const clients: Clients = {
    s3,
    dynamo,
    secretsManager() {
      secretsManager ??= import('@aws-sdk/client-secrets-manager').then((sdk) => {
        const client = new sdk.SecretsManager({ ...settings });
        client.middlewareStack.add(createRequestQueue(), { step: 'deserialize' });
        client.middlewareStack.add(wrapTransientErrors('Secrets Manager'));
        return client;
      });
      return secretsManager;
    },
    region,
    endpoints,
  };
  clientCache.push({ cacheKey, clients });
  return clients;
}

/** Returns undefined if `call` rejects with one of `errorNames`. */
export async function ignoreErrorNames<T>(call: Promise<T>, ...errorNames: string[]): Promise<T | undefined> {
  try {
    return await call;
  } catch (error) {
    if (errorNames.includes((error as Error).name)) return undefined;
    throw error;
  }
}

export function splitIntoBatches<T>(items: T[], size: number): T[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, index) =>
    items.slice(index * size, (index + 1) * size),
  );
}
