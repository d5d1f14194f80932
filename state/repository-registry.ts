/** Which GitHub repository each part of a bucket belongs to. Stored keys never move when a repository is renamed. */

import { paginateListObjectsV2 } from '@aws-sdk/client-s3';
import * as z from 'zod/mini';
import { createS3Blobs } from './aws/blobs.ts';
import { type ClientConfig, getAwsClients } from './aws/clients.ts';
import { createDocumentStore } from './documents.ts';
import { defineRecord } from './format.ts';
import { prefixes } from './layout.ts';
import { repositoryRecordsSchema } from './schemas/repository-registry.ts';

/** Every name is `owner/name`, and is compared without regard to letter case. */
export interface RepositoryRecord {
  /** GitHub's ID, which a rename or a transfer keeps. */
  id: number;
  /** On GitHub, when last seen. */
  name: string;
  /** Newest first. */
  formerNames: string[];
  /** Its state, locks, secrets, approvals and freezes are stored under this name. */
  storageName: string;
  /** Its key in the deployment's `repositories`. Absent while it is not served. */
  listedAs?: string;
  /** Its IAM roles are named after this. Absent until it is first served. */
  roleName?: string;
}

export interface RepositoryRegistry {
  read(): Promise<RepositoryRecord[]>;
  /** Compare and swap. Nothing is written if `change` returns undefined. */
  update(change: (records: RepositoryRecord[]) => Promise<RepositoryRecord[] | undefined>): Promise<void>;
  /** Every name under which the bucket holds an object, registered or not. */
  listStorageNames(): Promise<string[]>;
}

export const repositoryRegistryFormat = defineRecord(z.toZod<RepositoryRecord[]>()(repositoryRecordsSchema));

const documentName = 'repositories';
/** A repository's keys have two more segments, so none collides with it. */
export const registryKey = `${prefixes.control}${documentName}.json`;

export function openRepositoryRegistry(bucket: string, clientConfig?: ClientConfig): RepositoryRegistry {
  const { s3 } = getAwsClients(clientConfig);
  const documents = createDocumentStore(
    { blobs: createS3Blobs(s3, bucket), describe: (key) => `s3://${bucket}/${key}` },
    prefixes.control,
  );

  async function listChildren(parents: string[]): Promise<string[]> {
    const listings = parents.map((Prefix) =>
      Array.fromAsync(paginateListObjectsV2({ client: s3 }, { Bucket: bucket, Prefix, Delimiter: '/' })),
    );
    const pages = (await Promise.all(listings)).flat();
    return pages.flatMap((page) => page.CommonPrefixes ?? []).map(({ Prefix }) => Prefix as string);
  }

  return {
    read: async () => (await documents.get(documentName, repositoryRegistryFormat)) ?? [],
    async update(change) {
      await documents.update(documentName, repositoryRegistryFormat, (records = []) => change(records));
    },
    async listStorageNames() {
      const scopes = await listChildren(await listChildren(Object.values(prefixes)));
      const names = scopes.map((scope) => scope.slice(scope.indexOf('/') + 1, -1));
      // GitHub's names need no escaping, so any other key is not a repository's.
      return [...new Set(names)].filter((name) => /^[\w.-]+\/[\w.-]+$/.test(name)).sort();
    },
  };
}

export function isSameName(a: string | undefined, b: string | undefined): boolean {
  return a !== undefined && a.toLowerCase() === b?.toLowerCase();
}
