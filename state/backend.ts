/**
 * The storage operations that the store needs from S3 and DynamoDB, or from a directory. A failure is thrown, and never
 * returned as "absent".
 */

import type { JsonObject } from '../model/json.ts';
import type { StackKeys } from './layout.ts';
import type { SecretStore, StackStore } from './types.ts';

export interface Blob {
  body: string;
  /** Opaque; differs when the content does. */
  version: string;
}

export interface Blobs {
  get(key: string): Promise<Blob | undefined>;
  getVersion(key: string): Promise<string | undefined>;
  /**
   * Returns the new version, or undefined if the blob is not at `expected` (null: absent). A write whose response was
   * lost can also return undefined, because its retry finds the blob changed.
   */
  put(key: string, body: string, expected?: string | null): Promise<string | undefined>;
  delete(...keys: string[]): Promise<void>;
  /** Does nothing unless the blob is at `version`. */
  deleteIfUnchanged(key: string, version: string): Promise<void>;
  /** The version of every blob under a prefix, by key. */
  listVersions(prefix: string): Promise<Map<string, string>>;
  /** Sorted. */
  list(prefix: string, after?: string): Promise<string[]>;
}

export type Item = Record<string, string>;

/** A stack's lock, its commit marker (stored as `head`), and the checksum that Terraform's S3 backend keeps. */
export type ItemName = 'lock' | 'head' | 'md5';

export interface Items {
  get(stack: string, ...names: ItemName[]): Promise<Array<Item | undefined>>;
  /**
   * Deletes the item if `item` is null. Returns false if the stored item does not match every attribute of `expected`
   * (null: if an item exists). A write whose response was lost can also return false.
   */
  put(stack: string, name: ItemName, item: Item | null, expected?: Item | null): Promise<boolean>;
}

/** Enough to tell whether a stack is locked, or has changed since its last commit. */
export interface StackVersionInfo {
  lock?: Item;
  marker?: Item;
  stateVersion?: string;
}

export interface Backend {
  blobs: Blobs;
  items: Items;
  /** A batch read, for a backend where one request per stack would be slow. */
  readAllVersionInfo?(stacks: string[]): Promise<StackVersionInfo[]>;
  /** The part of each key that names the repository. */
  scope: string;
  /** Whether all lock holders run on this machine, so that a dead process can be distinguished from a slow one. */
  local: boolean;
  secrets: SecretStore;
  openStatusTable(stack: string): Pick<StackStore, 'listStatuses' | 'putStatuses'>;
  buildTerraformBackend(stateKey: string): JsonObject;
  /** Formats a key as a URL or path, for messages. */
  describe(key: string): string;
}

/** A backend, with the name and keys of one stack. */
export interface StackLocation extends Backend {
  stack: string;
  keys: StackKeys;
}
