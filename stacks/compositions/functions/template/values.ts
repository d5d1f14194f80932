/**
 * Go's values, as a template sees them.
 *
 * | Go                                    | JavaScript                                                         |
 * |---------------------------------------|--------------------------------------------------------------------|
 * | no value, as from a missing key       | `undefined`. A host function receives `null` instead               |
 * | `nil`                                 | `null`                                                             |
 * | `bool`, `string`                      | `boolean`, `string` (see `go-strings.ts` for bytes)                |
 * | `int`: literals, `len`, range indexes | `bigint`                                                           |
 * | `int64`: whole numbers of JSON        | a whole `number`; see `makeInt64`                                  |
 * | `float64`                             | any other `number`; see `makeFloat`                                |
 * | `[]any`, `map[string]any`             | `Array`, `Map`; see `setTypeName` for other element types          |
 * | a struct                              | a subclass of `HostObject`                                         |
 */
import type { Json } from '../../../../model/json.ts';
import { type Budget, getScanSteps, limits, TemplateError } from './budget.ts';
import { compareStrings } from './go-strings.ts';

export { Budget, joinStrings, limits, TemplateError } from './budget.ts';

export type Value = undefined | null | boolean | string | GoNumber | Value[] | GoMap | HostObject;
export type GoMap = Map<string, Value>;
export type GoNumber = number | bigint | BoxedNumber;

/** A number whose Go type no primitive implies. Read it with `toNumber` or `toBigInt`. */
export class BoxedNumber {
  readonly type: 'float64' | 'int64' | 'uint8';
  readonly value: number | bigint;

  constructor(type: BoxedNumber['type'], value: number | bigint) {
    this.type = type;
    this.value = value;
  }
}

/** A Go struct, such as a parsed version. */
export abstract class HostObject {
  /** As `%T` prints it. */
  abstract readonly typeName: string;
  /** As `%v` prints it. */
  abstract toString(): string;

  /** Undefined if there is no such field. */
  getField(_name: string): Value {
    return undefined;
  }

  /** The method, bound to this object. */
  getMethod(_name: string): HostFunction | undefined {
    return undefined;
  }

  toJson(): Json {
    return this.toString();
  }
}

/**
 * The executor checks each argument as Go does, and passes: for `int`, `int64` and `float64`, a plain `number`; for
 * `map`, a `GoMap`; for `list`, an array; for `any`, the value itself, with `null` for no value. No value for a `map`
 * or `list` arrives as an empty one. As in Go, an `int64` is not accepted for an `int`, nor the reverse.
 */
export type ParameterType = 'any' | 'string' | 'bool' | 'int' | 'int64' | 'float64' | 'map' | 'list';

export interface CallContext<State = unknown> {
  /** What the caller of `executeTemplate` gave, for whatever belongs to one execution. */
  readonly state: State;
  readonly budget: Budget;
  /** Returns the output of a named template, under the same budget. */
  include(name: string, data: Value): string;
}

export interface HostFunction<State = unknown> {
  parameters: readonly ParameterType[];
  /** The type of any further arguments. */
  variadic?: ParameterType;
  /**
   * An `Error` that it throws becomes `error calling NAME: MESSAGE`, with the template's line. The executor charges for
   * string arguments and for the size of the result. The function charges for any other work, and does so before it
   * allocates a result that can be much larger than its arguments.
   */
  // biome-ignore lint/suspicious/noExplicitAny: `parameters` gives the types
  call(args: any[], context: CallContext<State>): Value;
}

export type HostFunctions<State = unknown> = Readonly<Record<string, HostFunction<State>>>;

const isInt64 = (value: number) => Number.isInteger(value) && Math.abs(value) < 2 ** 63;

export function makeFloat(value: number): GoNumber {
  return isInt64(value) ? new BoxedNumber('float64', value) : value;
}

/** Wraps around on overflow. A `number` must be whole. */
export function makeInt64(value: number | bigint): GoNumber {
  if (typeof value === 'number' && Number.isSafeInteger(value)) return value + 0;
  const wrapped = BigInt.asIntN(64, BigInt(value));
  return Number.isSafeInteger(Number(wrapped)) ? Number(wrapped) : new BoxedNumber('int64', wrapped);
}

const nilCollections = new WeakSet<object>();

/** A nil map or slice reads as an empty one, but equals `nil` and is `null` in JSON. */
export function markNil<T extends Value[] | GoMap>(collection: T): T {
  nilCollections.add(collection);
  return collection;
}

export function isNilCollection(value: Value): boolean {
  return typeof value === 'object' && value !== null && nilCollections.has(value);
}

export function isByteSlice(value: Value): value is GoNumber[] {
  return Array.isArray(value) && getTypeName(value) === '[]uint8';
}

export function toBuffer(bytes: GoNumber[], budget: Budget): Buffer {
  budget.charge(bytes.length);
  return Buffer.from(bytes.map(toNumber));
}

export function isNumber(value: unknown): value is GoNumber {
  return typeof value === 'number' || typeof value === 'bigint' || value instanceof BoxedNumber;
}

/** Whether the value has one of Go's integer types. */
export function isInteger(value: unknown): boolean {
  if (typeof value === 'number') return isInt64(value);
  return typeof value === 'bigint' || (value instanceof BoxedNumber && value.type !== 'float64');
}

export function isFloat(value: unknown): boolean {
  return isNumber(value) && !isInteger(value);
}

export function toNumber(value: GoNumber): number {
  return Number(value instanceof BoxedNumber ? value.value : value);
}

/** Truncates a float. One that is out of range gives the least int64, as on amd64. */
export function toBigInt(value: GoNumber): bigint {
  const primitive = value instanceof BoxedNumber ? value.value : value;
  if (typeof primitive === 'bigint') return primitive;
  return Math.abs(primitive) < 2 ** 63 ? BigInt(Math.trunc(primitive)) : -(2n ** 63n);
}

const typeNames = new WeakMap<object, string>();

/** Gives a slice or map a type other than the default, such as `[]string` or `map[string]string`. */
export function setTypeName<T extends Value[] | GoMap>(collection: T, typeName: string): T {
  typeNames.set(collection, typeName);
  return collection;
}

/** As `%T` prints it. */
export function getTypeName(value: Value): string {
  if (value === undefined || value === null) return '<nil>';
  if (typeof value === 'string') return 'string';
  if (typeof value === 'boolean') return 'bool';
  if (typeof value === 'bigint') return 'int';
  if (typeof value === 'number') return isInt64(value) ? 'int64' : 'float64';
  if (value instanceof BoxedNumber) return value.type;
  if (value instanceof HostObject) return value.typeName;
  return typeNames.get(value) ?? (Array.isArray(value) ? '[]interface {}' : 'map[string]interface {}');
}

/** The name of the value's `reflect.Kind`. */
export function getKind(value: Value): string {
  if (value === undefined || value === null) return 'invalid';
  if (Array.isArray(value)) return 'slice';
  if (value instanceof Map) return 'map';
  if (value instanceof HostObject) return value.typeName.startsWith('*') ? 'ptr' : 'struct';
  return getTypeName(value);
}

/** The condition of `if`. */
export function isTruthy(value: Value): boolean {
  if (typeof value !== 'object') return Boolean(value) || Number.isNaN(value);
  if (value instanceof Map) return value.size > 0;
  if (Array.isArray(value)) return value.length > 0;
  return value instanceof BoxedNumber ? Number(value.value) !== 0 : value !== null;
}

export function getSortedKeys(map: GoMap, budget?: Budget): string[] {
  const keys = [...map.keys()];
  budget?.charge(keys.reduce((sum, key) => sum + 1 + getScanSteps(key), 0) * Math.ceil(Math.log2(keys.length + 1) / 2));
  return keys.sort(compareStrings);
}

/** A map can be made to contain itself, so every recursion over a value calls this. */
export function checkValueDepth(depth: number): void {
  if (depth > limits.valueDepth)
    throw new TemplateError(`a value contains itself or is nested more than ${limits.valueDepth} levels deep`);
}

/** A deep copy, which a template may modify. With `numbers: 'float64'`, as `encoding/json` decodes into `any`. */
export function fromJson(json: unknown, numbers: 'int64' | 'float64' = 'int64', depth = 0): Value {
  if (typeof json === 'number') return numbers === 'float64' ? makeFloat(json) : json + 0;
  if (typeof json !== 'object' || json === null) return json as Value;
  checkValueDepth(depth);
  if (Array.isArray(json)) return json.map((item) => fromJson(item, numbers, depth + 1));
  const map: GoMap = new Map();
  for (const key of Object.keys(json)) {
    const item = (json as Record<string, unknown>)[key];
    if (item !== undefined) map.set(key, fromJson(item, numbers, depth + 1));
  }
  return map;
}

/** Shared parts are copied each time they occur, so `budget` bounds the size of the result. */
export function toJson(value: Value, budget: Budget, depth = 0): Json {
  budget.charge(1);
  if (value === undefined || value === null) return null;
  if (typeof value === 'string') budget.chargeString(value.length);
  if (typeof value === 'string' || typeof value === 'boolean') return value;
  if (isNumber(value)) return toNumber(value);
  if (value instanceof HostObject) return value.toJson();
  checkValueDepth(depth);
  if (Array.isArray(value)) return value.map((item) => toJson(item, budget, depth + 1));
  return Object.fromEntries(
    getSortedKeys(value, budget).map((key) => [key, toJson(value.get(key), budget, depth + 1)]),
  );
}
