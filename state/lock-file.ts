/**
 * The `.tflock` object, the only lock that Terraform's S3 backend takes with `use_lockfile`. Sailplane writes it only
 * while it holds the lock item, so the item's lease covers both.
 */

import type { Blob, StackLocation } from './backend.ts';
import { describeHolder, parseLockRecord } from './lock-item.ts';
import type { LockItem } from './schemas/lock.ts';
import type { LockInfo } from './types.ts';

export async function readLockFile({ blobs, keys, local }: StackLocation): Promise<Blob | undefined> {
  return local ? undefined : blobs.get(keys.lockFile);
}

/** Sailplane's own lock file is never `live`: the lock item records whether its holder still runs. */
export function describeLockFile({ body }: Blob): LockInfo {
  const record = parseLockRecord(body);
  const holder = describeHolder(record);
  return record.Run === undefined ? { ...holder, live: true } : { run: record.Run, ...holder, live: false };
}

/** One lease's lock file. Its body holds the lease's epoch, so no other lease's has the same version. */
export class LockFile {
  readonly #location: StackLocation;
  readonly #body: string;
  #version: string | undefined;

  constructor(location: StackLocation, item: LockItem) {
    this.#location = location;
    // With the ID of the item's `Info`, one `force-unlock` removes both. Terraform ignores `Run`.
    this.#body = JSON.stringify({ ...parseLockRecord(item.Info), Run: item.Run });
  }

  /** Replaces `expected`. On a conflict, returns what is stored now. */
  async write(expected: Blob | undefined): Promise<{ found: Blob | undefined } | undefined> {
    const { blobs, keys } = this.#location;
    this.#version = await blobs.put(keys.lockFile, this.#body, expected?.version ?? null);
    if (this.#version) return undefined;
    const found = await blobs.get(keys.lockFile);
    if (found?.body !== this.#body) return { found };
    this.#version = found.version;
    return undefined;
  }

  /** Leaves any other holder's file in place. */
  async remove(): Promise<void> {
    const { blobs, keys } = this.#location;
    if (!this.#version) {
      // A write that was reported as failed may have succeeded.
      const found = await blobs.get(keys.lockFile);
      if (found?.body !== this.#body) return;
      this.#version = found.version;
    }
    await blobs.deleteIfUnchanged(keys.lockFile, this.#version);
  }
}
