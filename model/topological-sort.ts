/**
 * A topological order with dependencies first, and the cycles found. Iterative, as a chain can have thousands of items.
 */
export function sortTopologically<T>(
  items: Iterable<T>,
  getDependencies: (item: T) => T[],
): { order: T[]; cycles: Array<[T, ...T[]]> } {
  const visited = new Set<T>();
  const cycles: Array<[T, ...T[]]> = [];
  const stack: Array<{ item: T; dependencies: Iterator<T> }> = [];
  const stackIndexes = new Map<T, number>();
  /** Cycles that overlap are reported once, which keeps the report no longer than the input. */
  let lastReportedIndex = -1;
  const pushItem = (item: T) => {
    stackIndexes.set(item, stack.length);
    stack.push({ item, dependencies: getDependencies(item).values() });
  };
  for (const start of items) {
    if (!visited.has(start)) pushItem(start);
    for (let top = stack.at(-1); top; top = stack.at(-1)) {
      const next = top.dependencies.next();
      if (next.done) {
        visited.add(top.item);
        stack.pop();
        lastReportedIndex = Math.min(lastReportedIndex, stack.length - 1);
      } else if (!visited.has(next.value)) {
        const stackIndex = stackIndexes.get(next.value);
        if (stackIndex === undefined) pushItem(next.value);
        else if (stackIndex > lastReportedIndex) {
          cycles.push([next.value, ...stack.slice(stackIndex + 1).map(({ item }) => item)]);
          lastReportedIndex = stack.length - 1;
        }
      }
    }
  }
  return { order: [...visited], cycles };
}
