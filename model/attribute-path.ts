import { isObject, type Json, type JsonObject } from './json.ts';

/** A path into Terraform arguments or attributes: `['default_action', 0, 'type']`, `['tags', 'team']`. */
export type AttributePath = Array<string | number>;

export function getValueAt(root: Json | undefined, path: AttributePath): Json | undefined {
  let value = root;
  for (const step of path) {
    if (typeof value !== 'object' || value === null || !Object.hasOwn(value, step)) return undefined;
    value = (value as JsonObject)[step];
  }
  return value;
}

/** A path as the catalog writes it: `a.0.b`. */
export function parseDottedPath(dotted: string): AttributePath {
  return dotted.split('.').map((key) => (/^\d+$/.test(key) ? Number(key) : key));
}

/** One step down a dotted path, which is empty at the root. */
export function joinDottedPath(parent: string | undefined, name: string): string {
  return parent ? `${parent}.${name}` : name;
}

export function getLastSegment(dotted: string): string {
  return dotted.slice(dotted.lastIndexOf('.') + 1);
}

/** A copy with one value set; undefined removes a key. */
export function withValue(root: JsonObject, path: AttributePath, value: Json | undefined): JsonObject {
  const set = (parent: Json | undefined, [step, ...rest]: AttributePath): Json | undefined => {
    if (step === undefined) return value;
    const child = set(getValueAt(parent, [step]), rest);
    if (typeof step === 'number') return (Array.isArray(parent) ? parent : []).toSpliced(step, 1, child ?? null);
    const { [step]: _replaced, ...others } = isObject(parent) ? parent : ({} as JsonObject);
    return child === undefined ? others : { ...others, [step]: child };
  };
  return set(root, path) as JsonObject;
}

export function startsWith(path: AttributePath, prefix: AttributePath): boolean {
  return prefix.length <= path.length && prefix.every((step, index) => step === path[index]);
}

export function overlaps(one: AttributePath, other: AttributePath): boolean {
  return startsWith(one, other) || startsWith(other, one);
}

export function uniquePaths(...lists: Array<AttributePath[] | undefined>): AttributePath[] {
  return [...new Map(lists.flatMap((paths) => paths ?? []).map((path) => [JSON.stringify(path), path])).values()];
}
