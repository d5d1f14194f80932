import type { Blob, Blobs } from './backend.ts';
import { createDocumentStore } from './documents.ts';
import type { Documents } from './types.ts';

/** For a run in a single process, whose documents need not be persisted. */
export function createMemoryDocuments(): Documents {
  return createDocumentStore({ blobs: createMemoryBlobs(), describe: (key) => key }, '');
}

export function createMemoryBlobs(): Blobs {
  const stored = new Map<string, Blob>();
  let writeCount = 0;
  return {
    get: async (key) => stored.get(key),
    getVersion: async (key) => stored.get(key)?.version,
    async put(key, body, expected) {
      if (expected !== undefined && expected !== (stored.get(key)?.version ?? null)) return undefined;
      const version = String(++writeCount);
      stored.set(key, { body, version });
      return version;
    },
    async delete(...keys) {
      for (const key of keys) stored.delete(key);
    },
    async deleteIfUnchanged(key, version) {
      if (stored.get(key)?.version === version) stored.delete(key);
    },
    listVersions: async (prefix) =>
      new Map([...stored].filter(([key]) => key.startsWith(prefix)).map(([key, { version }]) => [key, version])),
    list: async (prefix, after = '') =>
      [...stored.keys()].filter((key) => key.startsWith(prefix) && key > after).sort(),
  };
}
