/** Globs that match in linear time: picomatch translates them, and RE2 runs the result. */
import { LRUCache } from 'lru-cache';
import picomatch from 'picomatch';
import { RE2JS, RE2JSException } from 're2js';

type Matcher = (path: string) => boolean;

/** Picomatch's guards against empty, `.` and `..` segments. RE2 has no lookahead, and no path here has such a segment. */
const segmentGuards = /\(\?=\.\)|\(\?!(\(\?:\^\|\\\/\))?\\\.\{[01],[12]\}\(\?:\\\/\|\$\)\)/g;

/** A compiled expression keeps the automaton that it has built so far. */
const matchers = new LRUCache<string, Matcher>({ max: 500 });

export function hasWildcard(pattern: string): boolean {
  return /[*?[{(]/.test(pattern);
}

/** Undefined for a pattern that needs backtracking, such as `a/!(b)`. */
export function compileGlob(pattern: string): Matcher | undefined {
  if (!hasWildcard(pattern)) return (path) => path === pattern;
  if (matchers.has(pattern)) return matchers.get(pattern);
  try {
    const { source } = picomatch.makeRe(pattern, { dot: true });
    // Only a guard kept the globstar in the middle of a pattern from matching at the end of a path.
    const expression = RE2JS.compile(source.replace(segmentGuards, '').replaceAll('|\\/|$)', '|\\/)'), RE2JS.DOTALL);
    const matcher: Matcher = (path) => path === pattern || (path !== '.' && expression.testExact(path));
    matchers.set(pattern, matcher);
    return matcher;
  } catch (cause) {
    if (cause instanceof RE2JSException) return undefined;
    throw cause;
  }
}
