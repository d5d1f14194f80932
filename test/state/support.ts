import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createStateResources, getAwsClientConfig, startMoto } from '../../sandbox/moto.ts';
import { createAwsBackend } from '../../state/aws.ts';
import { defineRecord } from '../../state/format.ts';
import { decodeKeySegments, getStackKeys } from '../../state/layout.ts';
import { createLocalBackend } from '../../state/local.ts';
import { createMemoryBlobs } from '../../state/memory.ts';
import { jsonSchema } from '../../state/schemas/common.ts';

export const readFixture = (path) => JSON.parse(readFileSync(join(import.meta.dirname, path), 'utf8'));

export const bucket = 'sailplane-test';

/** Returns factories of empty local and AWS backends, for the tests of one file. */
export function useBackends() {
  const backends = {
    moto: undefined,
    directory: '',
    local: () => createLocalBackend(join(backends.directory, randomUUID())),
    aws: (url = backends.moto.url, repository = `acme/${randomUUID()}`) =>
      createAwsBackend({ bucket, repository, clientConfig: getAwsClientConfig(url) }),
  };
  beforeAll(async () => {
    backends.directory = await mkdtemp(join(tmpdir(), 'sailplane-state-'));
    backends.moto = await startMoto();
    await createStateResources(backends.moto.url, bucket);
  });
  afterAll(async () => {
    await backends.moto?.stop();
    await rm(backends.directory, { recursive: true, force: true });
  });
  return backends;
}

/** An in-memory backend, fast enough to inject every fault at every call and to try many interleavings. */
export function createMemoryBackend() {
  const stored = new Map();
  return {
    blobs: createMemoryBlobs(),
    items: {
      get: async (stack, ...names) => names.map((name) => stored.get(`${name}/${stack}`)),
      async put(stack, name, item, expected) {
        const current = stored.get(`${name}/${stack}`);
        if (expected === null && current) return false;
        if (Object.entries(expected ?? {}).some(([field, value]) => current?.[field] !== value)) return false;
        stored.set(`${name}/${stack}`, item ?? undefined);
        return true;
      },
    },
    scope: '',
    local: false,
    openStatusTable: () => ({}),
    describe: (key) => key,
  };
}

/** Loads the files of a local store, by path. */
export async function restoreMemoryBackend(files) {
  const backend = createMemoryBackend();
  for (const [path, text] of Object.entries(files)) {
    const [, stack, directory] = /^state\/(.+)\/([^/]+)\/item\.json$/.exec(path) ?? [];
    if (!stack) await backend.blobs.put(path, text);
    else await backend.items.put(decodeKeySegments(stack), directory === 'head' ? 'head' : 'lock', JSON.parse(text));
  }
  return backend;
}

/** Passes each storage call through `around(call, name)`. */
export function interceptBackend(backend, around) {
  const wrapMethods = (kind) =>
    Object.fromEntries(
      Object.entries(backend[kind]).map(([method, call]) => [
        method,
        (...args) => around(() => call(...args), `${kind}.${method}`),
      ]),
    );
  return { ...backend, blobs: wrapMethods('blobs'), items: wrapMethods('items') };
}

export async function acquireTestLease(stack, run = 'run-1', leaseMs = 600_000) {
  const { lease, heldBy } = await stack.lock({ run, who: `who of ${run}`, leaseMs });
  if (!lease) throw new Error(`The lock is held by ${heldBy.who}`);
  return lease;
}

/** Locks, appends, commits and releases. */
export async function commitEntries(stack, entries, digest = undefined) {
  const lease = await acquireTestLease(stack);
  await lease.append(...entries);
  await lease.commit(digest);
  await lease.release();
}

export function createEntry(name, id = name) {
  return {
    address: `aws_vpc.${name}`,
    state: {
      provider: 'provider["registry.terraform.io/hashicorp/aws"].main',
      object: { schema_version: 1, attributes: { id }, private: 'e30=' },
    },
    record: {
      manifest: { apiVersion: 'ec2.aws.upbound.io/v1beta1', kind: 'VPC', name, file: 'vpc.yaml', line: 1 },
      provider: 'main',
      fingerprint: id,
      dependsOn: [],
      onRemoval: 'delete',
      holdsData: false,
    },
  };
}

export function createStatus(address) {
  const condition = { status: true, reason: 'Available', since: '2027-01-01T00:00:00.000Z' };
  const identity = { apiVersion: 'ec2.aws.upbound.io/v1beta1', kind: 'VPC', name: address.split('.')[1] };
  return { address, ...identity, ready: condition, synced: condition, events: [] };
}

export const providerConfiguration = {
  alias: 'main',
  release: { source: 'hashicorp/aws', version: '6.46.0' },
  configName: 'default',
  region: 'eu-west-1',
  settings: { region: 'eu-west-1' },
  credentials: { kind: 'ambient' },
};

export const anyJsonFormat = defineRecord(jsonSchema);

export const createRemovalEntry = (name) => ({ address: `aws_vpc.${name}`, state: null, record: null });

export const getObjectIds = (snapshot) =>
  Object.fromEntries(
    [...snapshot.objects].map(([address, { object }]) => [address.split('.')[1], object.attributes.id]),
  );

export const readSummary = async (store, stack = 'default') => (await store.getSummaries([stack]))[0];

export const getDefaultStackKeys = (backend) => getStackKeys(backend.scope, 'default');

export const readStoredState = async (backend) =>
  JSON.parse((await backend.blobs.get(getDefaultStackKeys(backend).state)).body);

export async function readStoredSegments(backend) {
  const keys = await backend.blobs.list(getDefaultStackKeys(backend).journal);
  return Promise.all(keys.map(async (key) => JSON.parse((await backend.blobs.get(key)).body)));
}
