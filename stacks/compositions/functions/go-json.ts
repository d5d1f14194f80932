/** The output of Go's `encoding/json`. */
import { escapeCodeUnits } from '../../../model/unicode-escapes.ts';
import {
  Budget,
  checkValueDepth,
  fromJson,
  getSortedKeys,
  HostObject,
  isByteSlice,
  isInteger,
  isNilCollection,
  isNumber,
  joinStrings,
  toBigInt,
  toBuffer,
  toNumber,
  type Value,
} from './template/values.ts';

export interface JsonStyle {
  escapesHtml: boolean;
  isPretty: boolean;
}

function formatString(text: string, { escapesHtml }: JsonStyle): string {
  // `JSON.stringify` escapes the lone surrogate that stands for an invalid byte.
  const json = JSON.stringify(text).replace(/\\(?:(ud...)|.)/g, (sequence, surrogate) =>
    surrogate ? '\\ufffd' : sequence,
  );
  return json.replace(escapesHtml ? /[<>&\u2028\u2029]/g : /[\u2028\u2029]/g, escapeCodeUnits);
}

export function formatJson(value: Value, style: JsonStyle, budget: Budget, depth = 0): string {
  budget.charge(1);
  if (value === undefined || value === null || isNilCollection(value)) return 'null';
  if (typeof value === 'boolean') return String(value);
  if (typeof value === 'string') {
    budget.chargeString(value.length);
    return formatString(value, style);
  }
  if (isNumber(value)) {
    if (isInteger(value)) return String(toBigInt(value));
    const float = toNumber(value);
    if (!Number.isFinite(float)) throw new Error(`json: unsupported value: ${float}`);
    return Object.is(float, -0) ? '-0' : String(float);
  }
  checkValueDepth(depth);
  if (isByteSlice(value)) return `"${toBuffer(value, budget).toString('base64')}"`;
  // The fields of a struct keep their order.
  const content = value instanceof HostObject ? fromJson(value.toJson()) : value;
  if (!(Array.isArray(content) || content instanceof Map)) return formatJson(content, style, budget, depth);
  const formatItem = (item: Value) => formatJson(item, style, budget, depth + 1);
  const items = Array.isArray(content)
    ? content.map(formatItem)
    : (content === value ? getSortedKeys(content) : [...content.keys()]).map(
        (key) => `${formatItem(key)}${style.isPretty ? ': ' : ':'}${formatItem(content.get(key))}`,
      );
  const [open, close] = Array.isArray(content) ? '[]' : '{}';
  if (!style.isPretty || items.length === 0) return `${open}${joinStrings(items, ',', budget)}${close}`;
  const newline = `\n${'  '.repeat(depth)}`;
  return `${open}${newline}  ${joinStrings(items, `,${newline}  `, budget)}${newline}${close}`;
}

/** `json.Marshal`, which sorts keys and escapes the characters that are special in HTML. */
export function marshalJson(value: Value, budget = new Budget()): string {
  return formatJson(value, { escapesHtml: true, isPretty: false }, budget);
}
