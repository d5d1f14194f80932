interface CacheEntry {
  inputs: unknown[];
  value: unknown;
}

/**
 * Memoizes results from one compile to the next. Entries that a compile does not request are dropped, which bounds the
 * size.
 */
export class CompileCache {
  private readonly previousEntries?: Map<string, CacheEntry>;
  private readonly entries = new Map<string, CacheEntry>();

  constructor(previous?: CompileCache) {
    this.previousEntries = previous?.entries;
  }

  /** `inputs` must include every value that `compute` depends on. They are compared by identity. */
  getOrCompute<T>(
    key: string,
    inputs: unknown[],
    compute: () => T,
    isCacheable: (value: T) => boolean = () => true,
  ): T {
    const cached = this.previousEntries?.get(key);
    const isHit =
      cached?.inputs.length === inputs.length && cached.inputs.every((input, index) => input === inputs[index]);
    const value = isHit ? (cached.value as T) : compute();
    if (isCacheable(value)) this.entries.set(key, { inputs, value });
    return value;
  }
}
