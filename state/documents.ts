import { randomUUID } from 'node:crypto';
import type { Backend } from './backend.ts';
import { encodeRecord, formatVersion, parseValue, type RecordFormat, splitRecord } from './format.ts';
import { decodeKeySegments, encodeKeySegment } from './layout.ts';
import { conflict, retryOnConflict } from './retry.ts';
import { documentEnvelopeFormat } from './schemas/document.ts';
import type { Documents } from './types.ts';

interface StoredDocument<T> {
  value: T | undefined;
  /** The IDs of the latest updates, so that a writer whose response was lost does not apply its change twice. */
  updates: string[];
  version: string;
}

const maxUpdateIds = 32;
const suffix = '.json';

export function createDocumentStore({ blobs, describe }: Pick<Backend, 'blobs' | 'describe'>, root: string): Documents {
  const getPath = (key: string): string => root + key.split('/').map(encodeKeySegment).join('/');

  async function loadDocument<T>(key: string, format: RecordFormat<T>): Promise<StoredDocument<T> | undefined> {
    const path = getPath(key) + suffix;
    const blob = await blobs.get(path);
    if (!blob) return undefined;
    const location = describe(path);
    const { version, fields } = splitRecord(blob.body, location, format.repair);
    const { updates = [] } = parseValue(fields, version, documentEnvelopeFormat, location);
    const isObsolete = format.runScoped && version < formatVersion;
    const value = isObsolete ? undefined : parseValue(fields.value, version, format, location);
    return { value, updates, version: blob.version };
  }

  return {
    get: async (key, format) => (await loadDocument(key, format))?.value,

    async put(key, value) {
      await blobs.put(getPath(key) + suffix, encodeRecord({ value }));
    },

    async update<T>(
      key: string,
      format: RecordFormat<T>,
      change: (current: T | undefined) => Promise<T | undefined> | T | undefined,
    ) {
      const id = randomUUID();
      let value: T | undefined;
      return retryOnConflict(`update the document ${key}`, async () => {
        const current = await loadDocument(key, format);
        if (current?.updates.includes(id)) return value;
        value = await change(current?.value);
        if (value === undefined) return current?.value;
        const updates = [...(current?.updates ?? []), id].slice(-maxUpdateIds);
        const body = encodeRecord({ updates, value });
        return (await blobs.put(getPath(key) + suffix, body, current?.version ?? null)) ? value : conflict;
      });
    },

    delete: (key) => blobs.delete(getPath(key) + suffix),

    async list(prefix) {
      // An empty last segment has its own encoding, which is not a prefix of the other segments.
      const start = /(^|\/)$/.test(prefix) ? getPath(prefix).slice(0, -encodeKeySegment('').length) : getPath(prefix);
      const paths = await blobs.list(start);
      return paths
        .filter((path) => path.endsWith(suffix))
        .map((path) => decodeKeySegments(path.slice(root.length, -suffix.length)))
        .sort();
    },
  };
}
