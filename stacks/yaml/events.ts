/**
 * The parser's events for a text, accepting what Kubernetes accepts. They come from js-yaml, which is over ten times
 * as fast as the package `yaml`. Tests write their YAML with that one, so that no parser checks only its own output.
 */
import { type Event, parseEvents, YAMLException } from 'js-yaml';
import { limits } from '../limits.ts';

/** The parser's limit only prevents a stack overflow. `limits.nesting` also counts through aliases. */
const options = { maxDepth: limits.nesting * 2 };
const padding = ' '.repeat(256);
/** The maximum number of characters to reparse for one file, which bounds the time of `repairIndentation`. */
const retryBudget = 4 * limits.fileBytes;

export interface YamlEvents {
  /** What the events' offsets refer to. It has the same lines as the input. */
  text: string;
  events: Event[];
}

export function isUnderIndented(cause: unknown): boolean {
  return cause instanceof YAMLException && cause.reason === 'deficient indentation';
}

/** Throws a YAMLException. */
export function parseYamlEvents(text: string): YamlEvents {
  try {
    return { text, events: parseEvents(text, options) };
  } catch (cause) {
    if (!isUnderIndented(cause)) throw cause;
    const budget = { remaining: retryBudget };
    const repaired = text
      .split(/^(?=---\s)/m)
      .map((document) => repairIndentation(document, budget))
      .join('');
    return { text: repaired, events: parseEvents(repaired, options) };
  }
}

/**
 * Kubernetes lets the later lines of a quoted string, `[…]` or `{…}` start as far left as they like, and YAML does
 * not. Leading space means nothing there, so adding some keeps the value.
 */
function repairIndentation(document: string, budget: { remaining: number }): string {
  const lines = document.split('\n');
  let lastRepairedLine = -Infinity;
  for (let text = document; budget.remaining > 0; text = lines.join('\n')) {
    budget.remaining -= text.length;
    try {
      parseEvents(text, options);
      return text;
    } catch (cause) {
      if (!(cause instanceof YAMLException)) throw cause;
      const line = cause.mark?.line ?? 0;
      // For a quote or bracket that is never closed, the first error is nearest to the cause.
      const unclosed = line <= lastRepairedLine + 1 || cause.reason.startsWith('unexpected end');
      if (!isUnderIndented(cause) || line === lastRepairedLine) return unclosed ? document : text;
      lines[line] = padding + lines[line];
      lastRepairedLine = line;
    }
  }
  return document;
}
