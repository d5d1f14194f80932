/** The store in a directory, which is created on the first write. */

import { join, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { Backend } from './backend.ts';
import { createDocumentStore } from './documents.ts';
import { encodeKeySegment } from './layout.ts';
import { createFileBlobs } from './local/blobs.ts';
import { createFileItems } from './local/items.ts';
import { LockedDirectory } from './local/locked-directory.ts';
import type { ResourceStatus } from './records.ts';
import { secretFormat } from './schemas/secret.ts';
import { statusListFormat } from './schemas/status.ts';
import { createStore } from './store.ts';
import type { Documents, SecretStore, Store } from './types.ts';

export function openLocalStore(path: string): Store {
  return createStore(createLocalBackend(path));
}

export function createLocalBackend(path: string): Backend {
  const directory = new LockedDirectory(resolve(path));
  const files = { blobs: createFileBlobs(directory), describe: (key: string): string => join(directory.root, key) };
  const statuses = createDocumentStore(files, 'status/');
  return {
    ...files,
    items: createFileItems(directory),
    scope: '',
    local: true,
    secrets: createLocalSecretStore((namespace) =>
      createDocumentStore(files, `secrets/${encodeKeySegment(namespace)}/`),
    ),
    openStatusTable: (stack) => createLocalStatusTable(statuses, stack),
    buildTerraformBackend: (stateKey) => ({ local: { path: files.describe(stateKey) } }),
  };
}

function createLocalSecretStore(openNamespace: (namespace: string) => Documents): SecretStore {
  return {
    async get(namespace, name) {
      const data = await openNamespace(namespace).get(name, secretFormat);
      return data && Object.keys(data).length > 0 ? data : undefined;
    },
    async update(namespace, name, edit) {
      const result = await openNamespace(namespace).update(name, secretFormat, (stored = {}) => {
        const data = edit(stored);
        return isDeepStrictEqual(data, stored) ? undefined : data;
      });
      return result ?? {};
    },
  };
}

function createLocalStatusTable(documents: Documents, stack: string): ReturnType<Backend['openStatusTable']> {
  return {
    async listStatuses(addresses) {
      const stored = (await documents.get(stack, statusListFormat)) ?? [];
      const requested = addresses && new Set(addresses);
      return stored.filter(({ address }) => requested?.has(address) ?? true);
    },
    async putStatuses(statuses, removedAddresses = []) {
      if (statuses.length + removedAddresses.length === 0) return;
      await documents.update(stack, statusListFormat, (stored = []) => {
        const byAddress = new Map([...stored, ...statuses].map((status) => [status.address, status]));
        for (const address of removedAddresses) byAddress.delete(address);
        return [...byAddress.keys()].sort().map((address) => byAddress.get(address) as ResourceStatus);
      });
    },
  };
}
