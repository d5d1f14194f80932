/** Like `Map.groupBy`, where an item can have several keys. */
export function indexBy<T>(items: Iterable<T>, getKeys: (item: T) => string[]): Map<string, T[]> {
  const index = new Map<string, T[]>();
  for (const item of items) {
    for (const key of getKeys(item)) index.getOrInsert(key, []).push(item);
  }
  return index;
}
