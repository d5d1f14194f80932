import { randomUUID } from 'node:crypto';
import type { Blob, Item, StackLocation } from './backend.ts';
import { LockLost } from './errors.ts';
import { describeLockFile, LockFile, readLockFile } from './lock-file.ts';
import { createLockItem, describeLock } from './lock-item.ts';
import { conflict, retryOnConflict } from './retry.ts';
import type { LockItem } from './schemas/lock.ts';
import type { LockInfo, LockRequest } from './types.ts';

interface StoredLocks {
  item: Item | undefined;
  file: Blob | undefined;
  /** The holder of the item, then the holder of the file. */
  holders: LockInfo[];
}

async function readLocks(location: StackLocation): Promise<StoredLocks> {
  const [[item], file] = await Promise.all([location.items.get(location.stack, 'lock'), readLockFile(location)]);
  const holders = [item && describeLock(location, item), file && describeLockFile(file)];
  return { item, file, holders: holders.filter((holder) => holder !== undefined) };
}

function selectHolder(holders: LockInfo[]): LockInfo | undefined {
  return holders.find(({ live }) => live) ?? holders[0];
}

export async function readLockInfo(location: StackLocation): Promise<LockInfo | undefined> {
  return selectHolder((await readLocks(location)).holders);
}

/**
 * Acquires a lock that is free, expired or held by the same run: first the item, then on S3 the lock file. With `force`
 * it also replaces plain Terraform's lock.
 */
export async function acquireLock(
  location: StackLocation,
  request: LockRequest,
  force: boolean,
): Promise<{ lock: HeldLock; previous: LockInfo | undefined } | { heldBy: LockInfo }> {
  const { items, stack } = location;
  const isBlocking = ({ live, run }: LockInfo): boolean => live && (run === undefined ? !force : run !== request.run);
  return retryOnConflict(`acquire the lock of stack ${stack}`, async () => {
    const { item: expected, file, holders } = await readLocks(location);
    const blocker = holders.find(isBlocking);
    if (blocker) return { heldBy: blocker };

    const previous = selectHolder(holders);
    const epoch = randomUUID();
    const expiresAt = Date.now() + request.leaseMs;
    const item = { ...createLockItem(location, request, epoch, previous), LeaseUntil: String(expiresAt) };
    const isWritten = await items.put(stack, 'lock', item, expected ?? null);
    if (!isWritten && (await items.get(stack, 'lock'))[0]?.Epoch !== epoch) return conflict;

    const isTakeover = holders.some(({ run }) => run !== undefined);
    const lock = new HeldLock(location, item, epoch, request.leaseMs, isTakeover);
    const heldBy = await lock.acquireLockFile(file).catch(async (error: unknown) => {
      await lock.rollBack();
      throw error;
    });
    if (!heldBy) return { lock, previous };
    await lock.rollBack();
    return { heldBy };
  });
}

/** An acquired lock. Its lease is renewed in the background until the lock is lost or released. */
export class HeldLock {
  readonly epoch: string;
  /** Whether it replaced another Sailplane lock, whose journal may be open. */
  readonly isTakeover: boolean;
  readonly #location: StackLocation;
  readonly #item: LockItem;
  readonly #lockFile: LockFile | undefined;
  readonly #leaseMs: number;
  readonly #lost = new AbortController();
  readonly #renewalTimer: NodeJS.Timeout;
  #expiryTimer: NodeJS.Timeout | undefined;
  #expiresAt = 0;
  #pendingRenewal: Promise<void> | undefined;
  #isRenewalStopped = false;
  #isReleased = false;

  constructor(location: StackLocation, item: LockItem, epoch: string, leaseMs: number, isTakeover: boolean) {
    this.epoch = epoch;
    this.isTakeover = isTakeover;
    this.#location = location;
    this.#item = item;
    this.#lockFile = location.local ? undefined : new LockFile(location, item);
    this.#leaseMs = leaseMs;
    this.#setExpiry(Number(item.LeaseUntil));
    // A failed renewal is retried at the next interval, until the lease expires.
    this.#renewalTimer = setInterval(() => this.renew().catch(() => {}), leaseMs / 4).unref();
  }

  get lost(): AbortSignal {
    return this.#lost.signal;
  }

  assertHeld(): void {
    if (this.#isReleased) throw new LockLost(this.#location.stack, 'it has released the lock');
    if (Date.now() >= this.#expiresAt) this.#expire();
    this.lost.throwIfAborted();
  }

  /** `expected` was read before the item was written. Returns plain Terraform's lock, if Terraform locked first. */
  acquireLockFile(expected: Blob | undefined): Promise<LockInfo | undefined> {
    let found = expected;
    return retryOnConflict(`write the lock file of stack ${this.#location.stack}`, async () => {
      const mismatch = await this.#lockFile?.write(found);
      if (!mismatch) return undefined;
      found = mismatch.found;
      const holder = found && describeLockFile(found);
      if (holder?.live) return holder;
      // The file may belong to a newer holder, so verify the lease before replacing it.
      await this.renew();
      return conflict;
    });
  }

  /**
   * Undoes the acquisition. After a takeover the lock stays, expired, so that plain Terraform cannot use a state whose
   * journal is open.
   */
  async rollBack(): Promise<void> {
    await (this.isTakeover ? this.extendForNextStep(0) : this.remove()).catch(() => {});
  }

  /** Success also proves that no other run had taken over at the time of the call. */
  async renew(): Promise<void> {
    this.assertHeld();
    this.#pendingRenewal ??= this.#extend().finally(() => {
      this.#pendingRenewal = undefined;
    });
    await this.#pendingRenewal;
    this.assertHeld();
  }

  markLost(reason: LockLost): void {
    this.stopRenewing();
    clearTimeout(this.#expiryTimer);
    this.#lost.abort(reason);
  }

  stopRenewing(): void {
    this.#isRenewalStopped = true;
    clearInterval(this.#renewalTimer);
  }

  async extendForNextStep(durationMs: number): Promise<void> {
    await this.#drainRenewals();
    if (!(await this.#write(Date.now() + durationMs))) throw this.#createTakeoverError();
    this.#markReleased();
  }

  /** A failed condition means that the item is already gone, after a lost response or a takeover. */
  async remove(): Promise<void> {
    await this.#drainRenewals();
    await this.#lockFile?.remove();
    await this.#write(null);
    this.#markReleased();
  }

  async #extend(): Promise<void> {
    const expiresAt = Date.now() + this.#leaseMs;
    if (!(await this.#write(expiresAt))) this.markLost(this.#createTakeoverError());
    else if (!this.#isRenewalStopped) this.#setExpiry(expiresAt);
  }

  #write(expiresAt: number | null): Promise<boolean> {
    const item = expiresAt === null ? null : { ...this.#item, LeaseUntil: String(expiresAt) };
    return this.#location.items.put(this.#location.stack, 'lock', item, { Epoch: this.epoch });
  }

  #setExpiry(expiresAt: number): void {
    this.#expiresAt = expiresAt;
    clearTimeout(this.#expiryTimer);
    this.#expiryTimer = setTimeout(() => this.#expire(), Math.max(0, expiresAt - Date.now())).unref();
  }

  async #drainRenewals(): Promise<void> {
    this.stopRenewing();
    await this.#pendingRenewal?.catch(() => {});
  }

  #markReleased(): void {
    this.#isReleased = true;
    clearTimeout(this.#expiryTimer);
  }

  #expire(): void {
    this.markLost(new LockLost(this.#location.stack, 'its lease expired'));
  }

  #createTakeoverError(): LockLost {
    return new LockLost(this.#location.stack, 'the lock was taken over or removed');
  }
}
