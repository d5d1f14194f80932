import { onAbort } from './async.ts';
import { ProcessSupervisor } from './process-supervisor.ts';
import { ProviderInstaller } from './providers/installer.ts';
import { ProviderPool } from './providers/pool.ts';
import { QueryRunner } from './providers/queries.ts';
import { SchemaCache } from './providers/schemas.ts';
import type { EngineOptions } from './types.ts';

/** The state that all calls of one engine share. */
export class EngineRuntime {
  readonly options: EngineOptions;
  readonly supervisor = new ProcessSupervisor();
  readonly schemas: SchemaCache;
  readonly pool: ProviderPool;
  readonly queries: QueryRunner;
  #running = new Set<AbortController>();

  constructor(options: EngineOptions) {
    const installer = new ProviderInstaller(options, this.supervisor);
    this.options = options;
    this.schemas = new SchemaCache(options.cacheDirectory, installer, this.supervisor);
    this.pool = new ProviderPool(this.supervisor, installer, this.schemas);
    this.queries = new QueryRunner(this.pool);
  }

  /** The signal passed to `work` aborts with `signal`, on `killBusy`, and when `work` settles. */
  async runCancellable<T>(signal: AbortSignal | undefined, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const controller = new AbortController();
    const stopListening = signal && onAbort(signal, () => controller.abort());
    this.#running.add(controller);
    try {
      return await work(controller.signal);
    } finally {
      this.#running.delete(controller);
      stopListening?.();
      controller.abort('settled');
    }
  }

  /** Also cancels the active calls, which would otherwise start replacement processes. */
  async killBusy(): Promise<void> {
    const killed = this.supervisor.killBusy();
    for (const controller of this.#running) controller.abort();
    await killed;
  }
}
