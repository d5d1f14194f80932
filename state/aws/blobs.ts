import {
  DeleteObjectCommand,
  DeleteObjectsCommand,
  GetObjectCommand,
  HeadObjectCommand,
  PutObjectCommand,
  paginateListObjectsV2,
  type S3Client,
} from '@aws-sdk/client-s3';
import type { Blobs } from '../backend.ts';
import { Unavailable } from '../errors.ts';
import { conflict, retryOnConflict } from '../retry.ts';
import { ignoreErrorNames, splitIntoBatches } from './clients.ts';

/** The client's timeouts end when the response headers arrive. This one also covers the body. */
const downloadTimeoutMs = 120_000;
const maxKeysPerDelete = 1000;

export function createS3Blobs(client: S3Client, Bucket: string): Blobs {
  async function requestListing(Prefix: string, StartAfter?: string): Promise<Map<string, string>> {
    const pages = await Array.fromAsync(paginateListObjectsV2({ client }, { Bucket, Prefix, StartAfter }));
    return new Map(
      pages.flatMap((page) => page.Contents ?? []).map(({ Key, ETag }) => [Key as string, ETag as string]),
    );
  }

  /** Calls in the same tick share a listing. A later call never does, as it may follow a write. */
  const listings = new Map<string, Promise<Map<string, string>>>();
  const listVersions: Blobs['listVersions'] = (prefix) =>
    listings.getOrInsertComputed(prefix, () => {
      queueMicrotask(() => listings.delete(prefix));
      return requestListing(prefix);
    });

  /** Returns undefined if the request's condition does not hold. */
  function sendConditionally<T>(key: string, send: () => Promise<T>): Promise<T | undefined> {
    return retryOnConflict(`write s3://${Bucket}/${key}`, () =>
      ignoreErrorNames(send(), 'PreconditionFailed', 'NoSuchKey').catch((error: Error) => {
        // This error means that two writes overlapped, not that the other one succeeded.
        if (error.name === 'ConditionalRequestConflict') return conflict;
        throw error;
      }),
    );
  }

  return {
    listVersions,
    list: async (prefix, after) => [...(await (after ? requestListing(prefix, after) : listVersions(prefix))).keys()],

    async get(Key) {
      const abortSignal = AbortSignal.timeout(downloadTimeoutMs);
      const object = await ignoreErrorNames(
        client.send(new GetObjectCommand({ Bucket, Key }), { abortSignal }),
        'NoSuchKey',
      );
      return object && { body: (await object.Body?.transformToString()) as string, version: object.ETag as string };
    },

    getVersion: async (Key) =>
      (await ignoreErrorNames(client.send(new HeadObjectCommand({ Bucket, Key })), 'NotFound'))?.ETag,

    async put(Key, body, expected) {
      const condition = expected === null ? { IfNoneMatch: '*' } : { IfMatch: expected };
      const input = { Bucket, Key, Body: Buffer.from(body), ContentType: 'application/json', ...condition };
      return sendConditionally(Key, async () => (await client.send(new PutObjectCommand(input))).ETag);
    },

    async deleteIfUnchanged(Key, IfMatch) {
      await sendConditionally(Key, () => client.send(new DeleteObjectCommand({ Bucket, Key, IfMatch })));
    },

    async delete(...keys) {
      for (const batch of splitIntoBatches(keys, maxKeysPerDelete)) {
        const Delete = { Objects: batch.map((Key) => ({ Key })), Quiet: true };
        // DeleteObjects returns HTTP 200 even if some keys were not deleted.
        const [failed] = (await client.send(new DeleteObjectsCommand({ Bucket, Delete }))).Errors ?? [];
        if (!failed) continue;
        const error = new Error(`s3://${Bucket}/${failed.Key} could not be deleted: ${failed.Code}: ${failed.Message}`);
        throw failed.Code === 'AccessDenied' ? error : new Unavailable(error.message);
      }
    },
  };
}
