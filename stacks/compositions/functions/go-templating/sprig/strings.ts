/** Sprig's string functions. Go counts widths and indexes in bytes. */

import {
  decodeString,
  encodeString,
  getByteLength,
  quoteString,
  sliceBytes,
  trimPrefix,
  trimSuffix,
} from '../../template/go-strings.ts';
import { type Budget, type GoMap, joinStrings, setTypeName } from '../../template/values.ts';
import {
  convertToString,
  convertToStrings,
  defineCharacterFunction,
  defineFunction,
  defineVariadic,
  makeStringList,
  type TemplateFunction,
  type TemplateFunctions,
} from './define.ts';

/** One character for each byte. */
const toLatin1 = (text: string) => encodeString(text).toString('latin1');
const fromLatin1 = (bytes: string) => decodeString(Buffer.from(bytes, 'latin1'));
const whiteSpace = new Set('\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000');
for (let code = 0x2000; code <= 0x200a; code++) whiteSpace.add(String.fromCharCode(code));

function trimCharacters(text: string, characters: ReadonlySet<string>): string {
  const units = /[\ud800-\udbff]/.test(text) ? [...text] : text;
  let start = 0;
  let end = units.length;
  while (start < end && characters.has(units[start] as string)) start++;
  while (start < end && characters.has(units[end - 1] as string)) end--;
  return typeof units === 'string' ? units.slice(start, end) : units.slice(start, end).join('');
}

/** `strings.SplitN`: a negative `count` means no limit. */
function splitString(text: string, separator: string, count: number, budget: Budget): string[] {
  const parts = separator === '' ? [...text] : text.split(separator);
  budget.charge(parts.length);
  if (count === 0) return [];
  return count < 0 || parts.length <= count
    ? parts
    : [...parts.slice(0, count - 1), parts.slice(count - 1).join(separator)];
}

function makeIndexedMap(parts: string[]): GoMap {
  return setTypeName(new Map(parts.map((part, index) => [`_${index}`, part])), 'map[string]string');
}

function replaceString(text: string, search: string, replacement: string, budget: Budget): string {
  const parts = search === '' ? ['', ...text, ''] : text.split(search);
  budget.charge(parts.length >>> 2);
  return joinStrings(parts, replacement, budget);
}

function repeatString(text: string, count: number, budget: Budget): string {
  if (count < 0) throw new Error(`the count ${count} is negative`);
  budget.chargeString(text.length * count);
  return text.repeat(count);
}

function indentLines(text: string, width: number, budget: Budget): string {
  const padding = repeatString(' ', width, budget);
  return padding + replaceString(text, '\n', `\n${padding}`, budget);
}

function getSubstring(text: string, start: number, end: number): string {
  const length = getByteLength(text);
  const [from, to] = start < 0 ? [0, end] : [start, end < 0 || end > length ? length : end];
  if (from > to || to > length) throw new Error(`slice bounds out of range [${from}:${to}] with length ${length}`);
  return sliceBytes(text, from, to);
}

/** At most `width` bytes, which include the byte at `offset`. */
function abbreviateBytes(bytes: string, offset: number, width: number): string {
  if (bytes.length <= width) return bytes;
  const start = Math.min(offset, bytes.length - (width - 3));
  if (start <= 4) return `${bytes.slice(0, width - 3)}...`;
  if (start + width - 3 < bytes.length) return `...${abbreviateBytes(bytes.slice(start), 0, width - 3)}`;
  return `...${bytes.slice(3 - width)}`;
}

function abbreviateString(text: string, offset: number, width: number): string {
  return width < 4 || (offset > 0 && width < 7) ? text : fromLatin1(abbreviateBytes(toLatin1(text), offset, width));
}

function wrapLines(text: string, maxWidth: number, breaksWords: boolean, budget: Budget): string[] {
  budget.charge(text.length);
  const bytes = toLatin1(text);
  const width = Math.max(maxWidth, 1);
  const lines: string[] = [];
  let offset = 0;
  while (bytes.length - offset > width) {
    if (bytes[offset] === ' ') {
      offset++;
      continue;
    }
    const spaceIndex = bytes.slice(offset, offset + width + 1).lastIndexOf(' ');
    const end =
      spaceIndex >= 0 ? offset + spaceIndex : breaksWords ? offset + width : bytes.indexOf(' ', offset + width);
    if (end < 0) break;
    lines.push(bytes.slice(offset, end));
    offset = bytes[end] === ' ' ? end + 1 : end;
  }
  return [...lines, bytes.slice(offset)].map(fromLatin1);
}

/** Sprig reads each byte as a character, which corrupts text outside ASCII. The output has to be the same. */
function removeSpaces(text: string): string {
  const bytes = toLatin1(text);
  const remaining = bytes.replace(/\p{White_Space}/gu, '');
  return remaining.length === bytes.length ? text : remaining;
}

function defineConcatenation(format: (text: string) => string): TemplateFunction {
  return defineVariadic([], 'any', (values, { budget }) =>
    joinStrings(convertToStrings(values, budget).map(format), ' ', budget),
  );
}

const trimAll = defineFunction(['string', 'string'], ([characters, text]) => trimCharacters(text, new Set(characters)));

export const stringFunctions: TemplateFunctions = {
  hello: defineFunction([], () => 'Hello!'),
  trim: defineFunction(['string'], ([text]) => trimCharacters(text, whiteSpace)),
  trimAll,
  trimall: trimAll,
  trimPrefix: defineFunction(['string', 'string'], ([prefix, text]) => trimPrefix(text, prefix)),
  trimSuffix: defineFunction(['string', 'string'], ([suffix, text]) => trimSuffix(text, suffix)),
  contains: defineFunction(['string', 'string'], ([part, text]) => text.includes(part)),
  hasPrefix: defineFunction(['string', 'string'], ([prefix, text]) => text.startsWith(prefix)),
  hasSuffix: defineFunction(['string', 'string'], ([suffix, text]) => text.endsWith(suffix)),
  trunc: defineFunction(['int', 'string'], ([length, text]) =>
    length < 0 ? sliceBytes(text, Math.max(getByteLength(text) + length, 0)) : sliceBytes(text, 0, length),
  ),
  substr: defineFunction(['int', 'int', 'string'], ([start, end, text]) => getSubstring(text, start, end)),
  abbrev: defineFunction(['int', 'string'], ([width, text]) => abbreviateString(text, 0, width)),
  abbrevboth: defineFunction(['int', 'int', 'string'], ([offset, width, text]) =>
    abbreviateString(text, offset, width),
  ),
  nospace: defineCharacterFunction(removeSpaces),
  initials: defineCharacterFunction((text) =>
    Array.from(toLatin1(text).matchAll(/\P{White_Space}+/gu), ([word]) => word.charAt(0)).join(''),
  ),
  repeat: defineFunction(['int', 'string'], ([count, text], { budget }) => repeatString(text, count, budget)),
  replace: defineFunction(['string', 'string', 'string'], ([search, replacement, text], { budget }) =>
    replaceString(text, search, replacement, budget),
  ),
  indent: defineFunction(['int', 'string'], ([width, text], { budget }) => indentLines(text, width, budget)),
  nindent: defineFunction(['int', 'string'], ([width, text], { budget }) => `\n${indentLines(text, width, budget)}`),
  wrap: defineFunction(['int', 'string'], ([width, text], { budget }) =>
    wrapLines(text, width, false, budget).join('\n'),
  ),
  wrapWith: defineFunction(['int', 'string', 'string'], ([width, separator, text], { budget }) =>
    joinStrings(wrapLines(text, width, true, budget), separator || '\n', budget),
  ),
  plural: defineFunction(['string', 'string', 'int'], ([one, many, count]) => (count === 1 ? one : many)),
  quote: defineConcatenation((text) => quoteString(text)),
  squote: defineConcatenation((text) => `'${text}'`),
  cat: defineConcatenation((text) => text),
  toString: defineFunction(['any'], ([value], { budget }) => convertToString(value, budget)),
  toStrings: defineFunction(['any'], ([value], { budget }) => makeStringList(convertToStrings(value, budget))),
  join: defineFunction(['string', 'any'], ([separator, list], { budget }) =>
    joinStrings(convertToStrings(list, budget), separator, budget),
  ),
  splitList: defineFunction(['string', 'string'], ([separator, text], { budget }) =>
    makeStringList(splitString(text, separator, -1, budget)),
  ),
  split: defineFunction(['string', 'string'], ([separator, text], { budget }) =>
    makeIndexedMap(splitString(text, separator, -1, budget)),
  ),
  splitn: defineFunction(['string', 'int', 'string'], ([separator, count, text], { budget }) =>
    makeIndexedMap(splitString(text, separator, count, budget)),
  ),
};
