/** Sprig's dict functions. `keys` and `values` are sorted by key, whereas Go's order changes from run to run. */
import {
  type Budget,
  checkValueDepth,
  type GoMap,
  getTypeName,
  isNilCollection,
  isTruthy,
  type Value,
} from '../../template/values.ts';
import {
  addMustAliases,
  convertToString,
  defineFunction,
  defineVariadic,
  makeStringList,
  type TemplateFunction,
  type TemplateFunctions,
} from './define.ts';
import { sortStrings } from './lists.ts';

/**
 * The rules of mergo 1.0.2. Maps merge recursively and in place, and any other value is shared with `source`. Without
 * `overwrites`, a value of `target` is still replaced if it is empty: `false`, `0`, `""`, nil, `[]` or `{}`.
 */
export function mergeMaps(target: GoMap, source: GoMap, overwrites: boolean, budget: Budget, depth = 0): void {
  checkValueDepth(depth);
  budget.charge(source.size);
  for (const [key, value] of source) {
    const current = target.get(key);
    if (current instanceof Map && value instanceof Map) {
      if (current !== value && !isNilCollection(current)) mergeMaps(current, value, overwrites, budget, depth + 1);
      if (current.size > 0) continue;
    }
    if (overwrites || (value !== null && !isTruthy(current))) target.set(key, value);
  }
}

function defineMerge(overwrites: boolean): TemplateFunction {
  return defineVariadic(['map'], 'map', ([first, ...sources], { budget }) => {
    const target = isNilCollection(first) ? new Map() : first;
    for (const source of sources) mergeMaps(target, source, overwrites, budget);
    return target;
  });
}

function requireMap(value: Value): GoMap {
  if (value instanceof Map && getTypeName(value) === 'map[string]interface {}') return value;
  throw new Error(`expected a dict, but got ${value === null ? 'nil' : getTypeName(value)}`);
}

/** The arguments are the keys, a default and the dict. */
function digValue(args: Value[]): Value {
  if (args.length < 3) throw new Error('dig needs at least three arguments');
  let value = args.at(-1);
  for (const key of args.slice(0, -2)) {
    if (typeof key !== 'string') throw new Error(`expected a string as a key, but got ${getTypeName(key)}`);
    const map = requireMap(value);
    if (!map.has(key)) return args.at(-2);
    value = map.get(key);
  }
  return value;
}

export const dictFunctions: TemplateFunctions = {
  dict: defineVariadic([], 'any', (args, { budget }) => {
    const map: GoMap = new Map();
    for (let index = 0; index < args.length; index += 2)
      map.set(convertToString(args[index], budget), index + 1 < args.length ? args[index + 1] : '');
    return map;
  }),
  get: defineFunction(['map', 'string'], ([map, key]) => (map.has(key) ? map.get(key) : '')),
  set: defineFunction(['map', 'string', 'any'], ([map, key, value]) => {
    if (isNilCollection(map)) throw new Error('assignment to entry in nil map');
    return map.set(key, value);
  }),
  unset: defineFunction(['map', 'string'], ([map, key]) => {
    map.delete(key);
    return map;
  }),
  hasKey: defineFunction(['map', 'string'], ([map, key]) => map.has(key)),
  pluck: defineVariadic(['string'], 'map', ([key, ...maps]) =>
    maps.filter((map) => map.has(key)).map((map) => map.get(key)),
  ),
  keys: defineVariadic([], 'map', (maps, { budget }) =>
    makeStringList(maps.flatMap((map) => sortStrings([...map.keys()], budget))),
  ),
  values: defineFunction(['map'], ([map], { budget }) =>
    sortStrings([...map.keys()], budget).map((key) => map.get(key)),
  ),
  pick: defineVariadic(
    ['map'],
    'string',
    ([map, ...keys]) => new Map(keys.filter((key) => map.has(key)).map((key) => [key, map.get(key)])),
  ),
  omit: defineVariadic(['map'], 'string', ([map, ...keys], { budget }) => {
    budget.charge(map.size);
    const copy = new Map(map);
    for (const key of keys) copy.delete(key);
    return copy;
  }),
  dig: defineVariadic([], 'any', digValue),
  ...addMustAliases({ merge: defineMerge(false), mergeOverwrite: defineMerge(true) }),
};
