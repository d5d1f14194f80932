import { hash } from 'node:crypto';
import type { Blobs } from './backend.ts';

/**
 * A blob that one lease writes conditionally. It distinguishes the lease's own writes, even those whose response was
 * lost, from those of other writers.
 */
export class OwnedBlob {
  version: string | null;
  readonly #blobs: Blobs;
  readonly #key: string;
  /** Hashes of writes that were reported as failed, and may have succeeded. */
  readonly #unconfirmed = new Set<string>();

  constructor(blobs: Blobs, key: string, version: string | null) {
    this.#blobs = blobs;
    this.#key = key;
    this.version = version;
  }

  /** Returns false if another writer has changed the blob. */
  async write(body: string): Promise<boolean> {
    try {
      const written = await this.#blobs.put(this.#key, body, this.version);
      if (written) {
        this.version = written;
        return true;
      }
      const found = await this.#blobs.get(this.#key);
      if (found?.body === body) {
        this.version = found.version;
        return true;
      }
      if (!found || found.version === this.version || !this.#unconfirmed.has(hash('sha256', found.body))) return false;
      this.version = found.version;
    } catch (error) {
      this.#unconfirmed.add(hash('sha256', body));
      throw error;
    }
    return this.write(body);
  }
}
