/** Atomic, durable changes to the files of one private directory, safe across processes. */
import { hash, randomUUID } from 'node:crypto';
import { constants, mkdir, open, readdir, rename, rm, rmdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { currentProcessId, isProcessDead } from '../processes.ts';
import { conflict, retryOnConflict } from '../retry.ts';

/** A lock whose holder has not released it after this many attempts, about two seconds, is revoked. */
const staleLockAttempts = 10;

export class LockedDirectory {
  readonly root: string;
  readonly #temporaryDirectory: string;
  #isInitialized = false;

  constructor(root: string) {
    this.root = root;
    this.#temporaryDirectory = join(root, 'tmp');
  }

  /**
   * Runs `change` while no other process changes `key`. `change` must take effect through one rename from or to
   * `stagingPath`, which lies in the lock's own directory. Revoking the lock removes that directory, so the rename of a
   * suspended process fails and is retried. An ordinary lock file cannot fence its holder in this way.
   */
  withKeyLock<T>(key: string, change: (stagingPath: string) => Promise<T>): Promise<T> {
    const lockPath = join(this.#temporaryDirectory, hash('md5', key));
    return retryOnConflict(`write ${join(this.root, key)}`, async () => {
      const lockId = createLockId();
      await this.#acquireLock(lockPath, lockId);
      try {
        return await change(join(lockPath, lockId, 'staged'));
      } catch (error) {
        if (hasErrorCode(error, 'ENOENT')) return conflict;
        throw error;
      } finally {
        await removeTree(join(lockPath, lockId));
        await ignoreErrorCodes(rmdir(lockPath), 'ENOENT', 'ENOTEMPTY', 'EEXIST');
      }
    });
  }

  /** A directory can be renamed onto another only if that one is empty, which makes the lock exclusive. */
  async #acquireLock(lockPath: string, lockId: string): Promise<void> {
    const candidate = join(this.#temporaryDirectory, lockId);
    await this.#initialize();
    await mkdir(join(candidate, lockId), { recursive: true, mode: 0o700 });
    let lastHolder: string | undefined;
    let waitCount = 0;
    await retryOnConflict(`acquire the lock ${lockPath}`, async () => {
      if (await trySystemCall(rename(candidate, lockPath), 'ENOTEMPTY', 'EEXIST')) return;
      const [holder] = (await ignoreErrorCodes(readdir(lockPath), 'ENOENT')) ?? [];
      waitCount = holder === lastHolder ? waitCount + 1 : 0;
      lastHolder = holder;
      if (holder && (isProcessDead(holder) || waitCount >= staleLockAttempts))
        await this.#revokeLock(join(lockPath, holder));
      return conflict;
    });
  }

  /** Renames the directory first, so that its holder cannot rename a partly removed file into the store. */
  async #revokeLock(holderPath: string): Promise<void> {
    const removed = join(this.#temporaryDirectory, createLockId());
    await ignoreErrorCodes(rename(holderPath, removed), 'ENOENT');
    await removeTree(removed);
  }

  async #initialize(): Promise<void> {
    const created = await mkdir(this.#temporaryDirectory, { recursive: true, mode: 0o700 });
    if (this.#isInitialized && !created) return;
    await writeDurably(join(this.root, '.gitignore'), '*\n');
    if (created) await syncDirectory(dirname(this.root));
    // Files that a dead process had staged may hold secrets.
    for (const name of await readdir(this.#temporaryDirectory)) {
      const lockIds =
        (await ignoreErrorCodes(readdir(join(this.#temporaryDirectory, name)), 'ENOENT', 'ENOTDIR')) ?? [];
      for (const lockId of lockIds.filter(isProcessDead))
        await removeTree(join(this.#temporaryDirectory, name, lockId));
      if (isProcessDead(name)) await removeTree(join(this.#temporaryDirectory, name));
    }
    this.#isInitialized = true;
  }
}

/** Opens without truncating, so that writing the same text again never shows an empty file. */
export async function writeDurably(path: string, text: string): Promise<void> {
  await using file = await open(path, constants.O_WRONLY | constants.O_CREAT, 0o600);
  await file.writeFile(text);
  await file.sync();
}

export async function renameDurably(from: string, to: string): Promise<void> {
  const directory = dirname(to);
  const created = await mkdir(directory, { recursive: true, mode: 0o700 });
  for (let inner = directory; created && inner.length >= created.length; inner = dirname(inner)) {
    await syncDirectory(dirname(inner));
  }
  await rename(from, to);
  await syncDirectory(directory);
}

/** Removes `path` by renaming it into the lock's own directory. */
export async function removeDurably(path: string, stagingPath: string): Promise<void> {
  await rename(path, stagingPath);
  await syncDirectory(dirname(path));
}

/** Returns undefined if `call` rejects with one of `codes`. */
export async function ignoreErrorCodes<T>(call: Promise<T>, ...codes: string[]): Promise<T | undefined> {
  try {
    return await call;
  } catch (error) {
    if (hasErrorCode(error, ...codes)) return undefined;
    throw error;
  }
}

export async function trySystemCall(call: Promise<void>, ...codes: string[]): Promise<boolean> {
  const outcome = call.then(() => true);
  return (await ignoreErrorCodes(outcome, ...codes)) ?? false;
}

export function hasErrorCode(error: unknown, ...codes: string[]): boolean {
  return codes.includes((error as NodeJS.ErrnoException).code ?? '');
}

/** Ignores a directory that no longer exists, because ENOENT would retry a change that has succeeded. */
async function syncDirectory(path: string): Promise<void> {
  await using directory = await ignoreErrorCodes(open(path, 'r'), 'ENOENT');
  await directory?.sync();
}

function createLockId(): string {
  return `${currentProcessId}@${randomUUID()}`;
}

function removeTree(path: string): Promise<void> {
  return rm(path, { recursive: true, force: true, maxRetries: 3 });
}
