/** Sprig's list functions. */

import { compareStrings } from '../../template/go-strings.ts';
import {
  type Budget,
  getKind,
  getTypeName,
  isTruthy,
  markNil,
  setTypeName,
  type Value,
} from '../../template/values.ts';
import {
  addMustAliases,
  convertToString,
  convertToStrings,
  defineFunction,
  defineVariadic,
  makeStringList,
  type TemplateFunction,
  type TemplateFunctions,
} from './define.ts';
import { convertToInteger } from './numbers.ts';
import { copyTypeName, isDeepEqual } from './reflection.ts';

function requireList(value: Value): Value[] {
  if (Array.isArray(value)) return value;
  throw new Error(`expected a list, but got ${value === null ? 'nil' : getKind(value)}`);
}

function defineListFunction(transform: (list: Value[], budget: Budget) => Value): TemplateFunction {
  return defineFunction(['any'], ([list], { budget }) => transform(requireList(list), budget));
}

function includesValue(list: Value[], value: Value, budget: Budget): boolean {
  return list.some((item) => isDeepEqual(item, value, budget));
}

function removeDuplicates(list: Value[], budget: Budget): Value[] {
  budget.charge(list.length);
  const primitives = new Set<Value>();
  const objects: Value[] = [];
  return list.filter((item) => {
    if (typeof item !== 'object') return !primitives.has(item) && primitives.add(item);
    return !includesValue(objects, item, budget) && objects.push(item);
  });
}

function sliceList(list: Value[], indexes: Value[]): Value {
  if (list.length === 0) return null;
  const [start = 0, end = list.length] = indexes.map((index) => Number(convertToInteger(index)));
  if (start < 0 || start > end || end > list.length)
    throw new Error(`slice bounds out of range [${start}:${end}] with length ${list.length}`);
  return copyTypeName(list.slice(start, end), list);
}

function chunkList(list: Value[], size: number, budget: Budget): Value[] {
  if (size < 1) throw new Error(`the size ${size} is less than 1`);
  budget.charge(list.length);
  const length = Math.ceil(list.length / size);
  const chunks = Array.from({ length }, (_, index) => list.slice(index * size, (index + 1) * size));
  return setTypeName(chunks, '[][]interface {}');
}

export function sortStrings(strings: string[], budget: Budget): string[] {
  return strings.sort((left, right) => {
    budget.charge(1 + ((left.length + right.length) >>> 6));
    return compareStrings(left, right);
  });
}

const list = defineVariadic([], 'any', (items) => [...items]);
const append = defineFunction(['any', 'any'], ([items, item]) => [...requireList(items), item]);

export const listFunctions: TemplateFunctions = {
  list,
  tuple: list,
  concat: defineVariadic([], 'any', (values, { budget }) => {
    const lists = values.map(requireList);
    for (const items of lists) budget.charge(items.length);
    const items = ([] as Value[]).concat(...lists);
    return items.length > 0 ? items : markNil(items);
  }),
  sortAlpha: defineFunction(['any'], ([value], { budget }) => {
    if (!Array.isArray(value)) return makeStringList([convertToString(value, budget)]);
    // Sprig sorts a []string in place.
    if (getTypeName(value) === '[]string') return sortStrings(value as string[], budget);
    return makeStringList(sortStrings(convertToStrings(value, budget), budget));
  }),
  ...addMustAliases({
    append,
    push: append,
    prepend: defineFunction(['any', 'any'], ([items, item]) => [item, ...requireList(items)]),
    first: defineListFunction((items) => items[0] ?? null),
    last: defineListFunction((items) => items.at(-1) ?? null),
    rest: defineListFunction((items) => (items.length > 0 ? items.slice(1) : markNil([]))),
    initial: defineListFunction((items) => (items.length > 0 ? items.slice(0, -1) : markNil([]))),
    reverse: defineListFunction((items) => items.toReversed()),
    uniq: defineListFunction(removeDuplicates),
    compact: defineListFunction((items, budget) => {
      budget.charge(items.length);
      return items.filter(isTruthy);
    }),
    without: defineVariadic(['any'], 'any', ([items, ...omitted], { budget }) =>
      requireList(items).filter((item) => !includesValue(omitted, item, budget)),
    ),
    has: defineFunction(['any', 'any'], ([item, items], { budget }) =>
      items === null ? false : includesValue(requireList(items), item, budget),
    ),
    slice: defineVariadic(['any'], 'any', ([items, ...indexes]) => sliceList(requireList(items), indexes)),
    chunk: defineFunction(['int', 'any'], ([size, items], { budget }) => chunkList(requireList(items), size, budget)),
  }),
};
