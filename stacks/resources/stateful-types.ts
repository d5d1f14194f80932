import { readFileSync } from 'node:fs';

let statelessTypes: Set<string> | undefined;

/** The file has one line per Terraform type: its name, a space, then `stateful` or `stateless`. */
function readStatelessTypes(): Set<string> {
  const text = readFileSync(new URL('../catalog/data/type-classes.txt', import.meta.url), 'utf8');
  return new Set(text.match(/^\w+(?= stateless$)/gm));
}

/**
 * Whether deleting an object of this type loses data that applying its manifest again cannot restore.
 * A type that is not classified counts as stateful. docs/data-loss.md has the criteria.
 */
export function isStatefulType(type: string): boolean {
  statelessTypes ??= readStatelessTypes();
  return !statelessTypes.has(type);
}
