/** Sprig's functions that inspect, compare or copy any value, and its defaults and flow control. */
import {
  type Budget,
  checkValueDepth,
  type GoMap,
  getKind,
  getTypeName,
  HostObject,
  isFloat,
  isNilCollection,
  isNumber,
  isTruthy,
  setTypeName,
  toBigInt,
  toNumber,
  type Value,
} from '../../template/values.ts';
import { addMustAliases, defineFunction, defineVariadic, type TemplateFunctions } from './define.ts';

/** Gives `copy` the Go type of `original`. */
export function copyTypeName<T extends Value[] | GoMap>(copy: T, original: T): T {
  const typeName = getTypeName(original);
  return typeName === getTypeName(copy) ? copy : setTypeName(copy, typeName);
}

/** `reflect.DeepEqual`, for which an `int` never equals an `int64`. */
export function isDeepEqual(left: Value, right: Value, budget: Budget, depth = 0): boolean {
  budget.charge(typeof left === 'string' ? 1 + (left.length >>> 6) : 1);
  if (left === right) return true;
  if (typeof left === 'string' || getTypeName(left) !== getTypeName(right)) return false;
  if (isNumber(left) && isNumber(right))
    return isFloat(left) ? toNumber(left) === toNumber(right) : toBigInt(left) === toBigInt(right);
  if (left instanceof HostObject) return left.toString() === String(right);
  if (isNilCollection(left) !== isNilCollection(right)) return false;
  checkValueDepth(depth);
  const isEqual = (one: Value, other: Value) => isDeepEqual(one, other, budget, depth + 1);
  if (Array.isArray(left) && Array.isArray(right))
    return left.length === right.length && left.every((item, index) => isEqual(item, right[index]));
  if (left instanceof Map && right instanceof Map)
    return (
      left.size === right.size && left.entries().every(([key, item]) => right.has(key) && isEqual(item, right.get(key)))
    );
  return (left ?? null) === (right ?? null);
}

export function copyValue(value: Value, budget: Budget, depth = 0): Value {
  budget.charge(1);
  if (!(Array.isArray(value) || value instanceof Map) || isNilCollection(value)) return value;
  checkValueDepth(depth);
  if (Array.isArray(value))
    return copyTypeName(
      value.map((item) => copyValue(item, budget, depth + 1)),
      value,
    );
  const copy: GoMap = new Map();
  for (const [key, item] of value) copy.set(key, copyValue(item, budget, depth + 1));
  return copyTypeName(copy, value);
}

export const reflectionFunctions: TemplateFunctions = {
  default: defineVariadic(['any'], 'any', ([fallback, value]) => (isTruthy(value) ? value : fallback)),
  empty: defineFunction(['any'], ([value]) => !isTruthy(value)),
  coalesce: defineVariadic([], 'any', (values) => values.find(isTruthy) ?? null),
  all: defineVariadic([], 'any', (values) => values.every(isTruthy)),
  any: defineVariadic([], 'any', (values) => values.some(isTruthy)),
  ternary: defineFunction(['any', 'any', 'bool'], ([ifTrue, ifFalse, condition]) => (condition ? ifTrue : ifFalse)),
  fail: defineFunction(['string'], ([message]) => {
    throw new Error(message);
  }),
  typeOf: defineFunction(['any'], ([value]) => getTypeName(value)),
  typeIs: defineFunction(['string', 'any'], ([name, value]) => getTypeName(value) === name),
  typeIsLike: defineFunction(['string', 'any'], ([name, value]) => [name, `*${name}`].includes(getTypeName(value))),
  kindOf: defineFunction(['any'], ([value]) => getKind(value)),
  kindIs: defineFunction(['string', 'any'], ([name, value]) => getKind(value) === name),
  deepEqual: defineFunction(['any', 'any'], ([left, right], { budget }) => isDeepEqual(left, right, budget)),
  ...addMustAliases({
    deepCopy: defineFunction(['any'], ([value], { budget }) => {
      if (value === null) throw new Error('cannot copy nil');
      return copyValue(value, budget);
    }),
  }),
};
