/** Sprig's regular expressions, on RE2. */

import { LRUCache } from 'lru-cache';
import { type Matcher, RE2JS, RE2JSException } from 're2js';
import type { Budget } from '../../template/values.ts';
import { joinStrings, markNil } from '../../template/values.ts';
import {
  addMustAliases,
  defineFunction,
  defineStringFunction,
  makeStringList,
  type TemplateFunction,
  type TemplateFunctions,
} from './define.ts';

const maxPatternLength = 10_000;
const compiledPatterns = new LRUCache<string, RE2JS>({
  maxSize: 200_000,
  sizeCalculation: (expression) => expression.programSize() + 100,
  memoMethod: (pattern) => RE2JS.compile(pattern),
});

/** Charges for one search of `text`, and the same whether or not the pattern is cached. */
function compilePattern(pattern: string, text: string, budget: Budget): RE2JS {
  if (pattern.length > maxPatternLength)
    throw new Error(`the pattern exceeds the limit of ${maxPatternLength} characters`);
  const expression = compiledPatterns.memo(pattern);
  budget.charge(expression.programSize() * (1 + Math.floor(text.length / 16)));
  return expression;
}

/** Yields the same matcher at each match. As in Go, an empty match directly after another is skipped. */
function* findMatches(expression: RE2JS, text: string, budget: Budget): Generator<Matcher> {
  const matcher = expression.matcher(text);
  let previousEnd = -1;
  while (matcher.find()) {
    // A search can read to the end of the text before it settles on a short match.
    budget.charge(4 + Math.floor((expression.programSize() * (text.length - matcher.end())) / 128));
    if (matcher.end() > previousEnd) yield matcher;
    previousEnd = matcher.end();
  }
}

const referencePattern = /\$(?:\$|([\p{L}\p{Nd}_]+)|\{([\p{L}\p{Nd}_]+)\})/gu;

/** The name in `$1x` is `1x`, and an unknown group is empty. */
function expandReferences(replacement: string, expression: RE2JS, matcher: Matcher, budget: Budget): string {
  return replacement.replace(referencePattern, (_, bareName?: string, bracedName?: string) => {
    const name = bareName ?? bracedName;
    if (name === undefined) return '$';
    const groups = expression.namedGroups();
    const index = /^(0|[1-9]\d*)$/.test(name) ? Number(name) : Object.hasOwn(groups, name) ? groups[name] : undefined;
    const group = (index !== undefined && index <= expression.groupCount() && matcher.group(index)) || '';
    budget.charge(1 + (group.length >>> 4));
    return group;
  });
}

function defineReplacement(expands: boolean): TemplateFunction {
  return defineFunction(['string', 'string', 'string'], ([pattern, text, replacement], { budget }) => {
    const expression = compilePattern(pattern, text, budget);
    const parts: string[] = [];
    let offset = 0;
    for (const matcher of findMatches(expression, text, budget)) {
      budget.chargeString(replacement.length);
      parts.push(text.slice(offset, matcher.start()));
      parts.push(expands ? expandReferences(replacement, expression, matcher, budget) : replacement);
      offset = matcher.end();
    }
    return joinStrings([...parts, text.slice(offset)], '', budget);
  });
}

function splitByPattern(pattern: string, text: string, count: number, budget: Budget): string[] {
  const expression = compilePattern(pattern, text, budget);
  if (count === 0) return markNil([]);
  if (pattern !== '' && text === '') return [''];
  const parts: string[] = [];
  let offset = 0;
  let lastStart = 0;
  for (const matcher of findMatches(expression, text, budget)) {
    if (parts.length === count - 1) break;
    lastStart = matcher.start();
    if (matcher.end() > 0) parts.push(text.slice(offset, lastStart));
    offset = matcher.end();
  }
  return lastStart === text.length ? parts : [...parts, text.slice(offset)];
}

export const regexFunctions: TemplateFunctions = {
  regexQuoteMeta: defineStringFunction((text) => RE2JS.quote(text)),
  mustRegexMatch: defineFunction(['string', 'string'], ([pattern, text], { budget }) =>
    compilePattern(pattern, text, budget).test(text),
  ),
  regexMatch: defineFunction(['string', 'string'], ([pattern, text], { budget }) => {
    try {
      return compilePattern(pattern, text, budget).test(text);
    } catch (cause) {
      if (!(cause instanceof RE2JSException)) throw cause;
      budget.charge(100 + pattern.length);
      return false;
    }
  }),
  ...addMustAliases({
    regexFind: defineFunction(['string', 'string'], ([pattern, text], { budget }) => {
      const matcher = compilePattern(pattern, text, budget).matcher(text);
      return matcher.find() ? matcher.group() : '';
    }),
    regexFindAll: defineFunction(['string', 'string', 'int'], ([pattern, text, count], { budget }) => {
      const matchers = findMatches(compilePattern(pattern, text, budget), text, budget);
      const matches = [...(count < 0 ? matchers : matchers.take(count)).map((matcher) => matcher.group() ?? '')];
      return makeStringList(matches.length > 0 ? matches : markNil(matches));
    }),
    regexReplaceAll: defineReplacement(true),
    regexReplaceAllLiteral: defineReplacement(false),
    regexSplit: defineFunction(['string', 'string', 'int'], ([pattern, text, count], { budget }) =>
      makeStringList(splitByPattern(pattern, text, count, budget)),
    ),
  }),
};
