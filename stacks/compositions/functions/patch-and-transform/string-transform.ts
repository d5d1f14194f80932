import { hash } from 'node:crypto';
import { RE2JS } from 're2js';
import { quoteText } from '../../../../model/diagnostic.ts';
import { computeAdler32, findBase64Error } from '../go-encodings.ts';
import { formatGo, formatValue } from '../go-format.ts';
import { marshalJson } from '../go-json.ts';
import type { InputReader } from '../input-reader.ts';
import {
  decodeString,
  encodeString,
  getByteLength,
  sliceBytes,
  toLowerCase,
  toUpperCase,
  trimPrefix,
  trimSuffix,
} from '../template/go-strings.ts';
import { type Budget, getTypeName, type Value } from '../template/values.ts';

type StringTransform = (input: Value, budget: Budget) => string;

const maxPatternLength = 10_000;

export function readRegexp(pattern: InputReader): RE2JS {
  const text = pattern.readString();
  if (text.length > maxPatternLength) pattern.throwError(`is longer than ${maxPatternLength} characters.`);
  try {
    return RE2JS.compile(text);
  } catch (error) {
    return pattern.throwError(`is not a valid regular expression: ${(error as Error).message}.`);
  }
}

/** In the worst case, RE2 runs its whole program for each character. */
export function createMatcher(regexp: RE2JS, text: string, budget: Budget) {
  budget.charge((regexp.programSize() * text.length) / 16);
  return regexp.matcher(text);
}

function getHashInput(input: Value): Buffer {
  return encodeString(typeof input === 'string' ? input : marshalJson(input));
}

function decodeBase64(text: string): string {
  if (findBase64Error(text)) throw new Error('The value is not valid base64.');
  return decodeString(Buffer.from(text, 'base64'));
}

const conversions: Record<string, StringTransform> = {
  ToUpper: (input) => toUpperCase(formatValue(input)),
  ToLower: (input) => toLowerCase(formatValue(input)),
  ToJson: marshalJson,
  ToBase64: (input) => encodeString(formatValue(input)).toString('base64'),
  FromBase64: (input) => decodeBase64(formatValue(input)),
  ToSha1: (input) => hash('sha1', getHashInput(input)),
  ToSha256: (input) => hash('sha256', getHashInput(input)),
  ToSha512: (input) => hash('sha512', getHashInput(input)),
  ToAdler32: (input) => computeAdler32(getHashInput(input)),
};

const readersByType: Record<string, (settings: InputReader) => StringTransform> = {
  Format(settings) {
    const format = settings.get('fmt').readString();
    return (input, budget) => formatGo(format, [input], budget);
  },
  Convert: (settings) => settings.get('convert').readTableValue(conversions),
  TrimPrefix(settings) {
    const prefix = settings.get('trim').readString();
    return (input) => trimPrefix(formatValue(input), prefix);
  },
  TrimSuffix(settings) {
    const suffix = settings.get('trim').readString();
    return (input) => trimSuffix(formatValue(input), suffix);
  },
  Regexp(settings) {
    const options = settings.get('regexp').requireValue().reportUnknownKeys(['match', 'group']);
    const pattern = options.get('match').readNonEmptyString();
    const regexp = readRegexp(options.get('match'));
    const group = options.get('group').isSet ? options.get('group').readInteger() : 0;
    if (group < 0) options.get('group').throwError('cannot be negative.');
    return (input, budget) => {
      const matcher = createMatcher(regexp, formatValue(input), budget);
      if (group > regexp.groupCount() || !matcher.find())
        throw new Error(`The regular expression ${quoteText(pattern)} has no match for group ${group}.`);
      return matcher.group(group) ?? '';
    };
  },
  Join(settings) {
    const options = settings.get('join').requireValue().reportUnknownKeys(['separator']);
    const separator = options.get('separator').readOptionalString() ?? '';
    // The function appends the separator to every item, then removes only the last byte.
    const suffix =
      separator && !settings.options.isResourcesMode ? sliceBytes(separator, 0, getByteLength(separator) - 1) : '';
    return (input, budget) => {
      if (!Array.isArray(input)) throw new Error(`A Join transform needs an array, not ${getTypeName(input)}.`);
      budget.chargeString(input.length * separator.length);
      return input.length === 0 ? '' : input.map((item) => formatValue(item, budget)).join(separator) + suffix;
    };
  },
  Replace(settings) {
    const options = settings.get('replace').requireValue().reportUnknownKeys(['search', 'replace']);
    const search = options.get('search').readNonEmptyString();
    const replacement = options.get('replace').readOptionalString() ?? '';
    return (input, budget) => {
      const parts = formatValue(input).split(search);
      budget.chargeString((parts.length - 1) * replacement.length);
      return parts.join(replacement);
    };
  },
};

export function readStringTransform(settings: InputReader): StringTransform {
  settings.reportUnknownKeys(['type', 'fmt', 'convert', 'trim', 'regexp', 'join', 'replace']);
  return settings.get('type').readTableValue(readersByType)(settings);
}
