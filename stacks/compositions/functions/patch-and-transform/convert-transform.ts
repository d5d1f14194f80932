import { isObject } from '../../../../model/json.ts';
import { formatDecimal } from '../../../expressions/json-encoding.ts';
import { parseQuantity } from '../../kubernetes-quantity.ts';
import type { InputReader } from '../input-reader.ts';
import {
  fromJson,
  type GoNumber,
  getTypeName,
  makeFloat,
  makeInt64,
  toBigInt,
  toNumber,
  type Value,
} from '../template/values.ts';

const valueTypes = ['string', 'bool', 'int', 'int64', 'float64', 'object', 'array'];

/** The message omits the value, which may be a secret. */
function throwSyntaxError(expected: string): never {
  throw new Error(`The string is not ${expected}.`);
}

function parseInteger(text: string): GoNumber {
  const value = /^[-+]?\d{1,100}$/.test(text) ? BigInt(text) : undefined;
  return value !== undefined && value === BigInt.asIntN(64, value)
    ? makeInt64(value)
    : throwSyntaxError('a 64-bit integer');
}

function parseDecimal(text: string): number {
  const isValid = /^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i.test(text) && Number.isFinite(Number(text));
  return isValid ? Number(text) : throwSyntaxError('a finite number');
}

function parseBoolean(text: string): boolean {
  if (/^(1|t|T|true|True|TRUE)$/.test(text)) return true;
  return /^(0|f|F|false|False|FALSE)$/.test(text) ? false : throwSyntaxError('a boolean');
}

/** The arithmetic of Kubernetes' `AsApproximateFloat64`. */
function convertQuantity(text: string): GoNumber {
  const { digits, exponent } = parseQuantity(text) ?? throwSyntaxError('a Kubernetes quantity');
  return makeFloat(Number(digits) * Number(`1e${exponent}`));
}

function parseJson(text: string, expected: string, isExpected: (value: unknown) => boolean): Value {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    throwSyntaxError('valid JSON');
  }
  return value === null || isExpected(value) ? fromJson(value, 'float64') : throwSyntaxError(expected);
}

/** By the input's type, `toType` and `format`. */
const conversions: Record<string, (input: never) => Value> = {
  'string int64 none': parseInteger,
  'string bool none': parseBoolean,
  'string float64 none': (input: string) => makeFloat(parseDecimal(input)),
  'string float64 quantity': convertQuantity,
  'string object json': (input: string) => parseJson(input, 'a JSON object', isObject),
  'string array json': (input: string) => parseJson(input, 'a JSON array', Array.isArray),
  'int64 string none': (input: GoNumber) => String(toBigInt(input)),
  'int64 bool none': (input: GoNumber) => toNumber(input) === 1,
  'int64 float64 none': (input: GoNumber) => makeFloat(toNumber(input)),
  'bool string none': String,
  'bool int64 none': Number,
  'bool float64 none': (input: boolean) => makeFloat(Number(input)),
  'float64 string none': (input: GoNumber) => formatDecimal(toNumber(input)),
  'float64 int64 none': (input: GoNumber) => makeInt64(toBigInt(input)),
  'float64 bool none': (input: GoNumber) => toNumber(input) === 1,
};

const resolveAlias = (type: string) => (type === 'int' ? 'int64' : type);

export function readConvertTransform(settings: InputReader): (input: Value) => Value {
  settings.reportUnknownKeys(['toType', 'format']);
  const format = settings.get('format').readEnum(['none', 'quantity', 'json'], 'none');
  const toType = resolveAlias(settings.get('toType').readEnum(valueTypes));
  return (input) => {
    const fromType = resolveAlias(getTypeName(input));
    if (fromType === toType) return input;
    const convert = conversions[`${fromType} ${toType} ${format}`];
    if (!convert) throw new Error(`There is no conversion from ${fromType} to ${toType} with format ${format}.`);
    return convert(input as never);
  };
}
