/** Acquires a stack's lock, recovers its journal and serializes journal writes. */

import pLimit from 'p-limit';
import type { StackLocation } from './backend.ts';
import { LockLost } from './errors.ts';
import { acquireLock, type HeldLock } from './held-lock.ts';
import { loadStack } from './load.ts';
import { conflict, retryOnConflict } from './retry.ts';
import type { Lease, LockInfo, LockRequest } from './types.ts';
import { StackWriter } from './writer.ts';

export interface LeaseOptions {
  /** Also replaces plain Terraform's lock. */
  force?: boolean;
  /** Writes a new commit marker if it is missing. */
  allowMissingMarker?: boolean;
}

export async function acquireLease(
  location: StackLocation,
  request: LockRequest,
  options: LeaseOptions = {},
): Promise<{ lease: Lease; previous: LockInfo | undefined } | { heldBy: LockInfo }> {
  const outcome = await acquireLock(location, request, options.force ?? false);
  if ('heldBy' in outcome) return outcome;
  const { lock, previous } = outcome;
  try {
    return { lease: createLease(lock, await recoverStack(location, lock, options)), previous };
  } catch (error) {
    await lock.rollBack();
    throw error;
  }
}

function recoverStack(location: StackLocation, lock: HeldLock, options: LeaseOptions): Promise<StackWriter> {
  return retryOnConflict(`recover the journal of stack ${location.stack}`, async () => {
    const loaded = await loadStack(location, options);
    // A later takeover changes the commit marker, which makes this writer's conditional writes fail.
    await lock.renew();
    const writer = new StackWriter(location, lock.epoch, loaded);
    try {
      if (lock.isTakeover || loaded.isOpen) await writer.takeOver();
      else if (!loaded.marker) await writer.commit(undefined);
      return writer;
    } catch (error) {
      // The previous holder was still running, and wrote first.
      if (error instanceof LockLost) return conflict;
      throw error;
    }
  });
}

function createLease(lock: HeldLock, writer: StackWriter): Lease {
  const queue = pLimit(1);
  const enqueue = (operation: () => Promise<void>): Promise<void> =>
    queue(async () => {
      try {
        lock.assertHeld();
        await operation();
      } catch (error) {
        if (error instanceof LockLost) lock.markLost(error);
        throw error;
      }
    });
  /** The write that has not started yet, which later appends can still join. */
  let nextWrite: Promise<void> | undefined;

  return {
    snapshot: writer.snapshot,
    lost: lock.lost,
    assertHeld: () => lock.assertHeld(),
    async append(...entries) {
      lock.assertHeld();
      writer.addEntries(entries);
      nextWrite ??= enqueue(() => {
        nextWrite = undefined;
        return writer.flush();
      });
      return nextWrite;
    },
    commit: (digest) =>
      enqueue(async () => {
        await writer.commit(digest);
        writer.snapshot.editedOutside = false;
      }),
    extendForNextStep: (durationMs) =>
      enqueue(async () => {
        await writer.flush();
        await lock.extendForNextStep(durationMs);
      }),
    release: () =>
      enqueue(async () => {
        while (writer.isJournalOpen) await writer.commit(undefined);
        await lock.remove();
      }),
    abandon: () => lock.stopRenewing(),
  };
}
