/**
 * Terraform's numbers have arbitrary precision, and JavaScript's do not. These functions preserve their source text.
 */

interface RawJson {
  rawJSON: string;
}

// Node has these; TypeScript's library does not yet.
const { rawJSON, isRawJSON } = JSON as unknown as {
  rawJSON(text: string): RawJson;
  isRawJSON(value: unknown): value is RawJson;
};

/** Returns undefined if `JSON.parse` alone loses no precision, which is the usual case and much faster. */
export function parseWithExactNumbers(text: string): unknown {
  if (!/[:,[]\s*-?[\d.]{16}/.test(text)) return undefined;
  return JSON.parse(text, (_key, value, context?: { source: string }) =>
    typeof value === 'number' && context && String(value) !== context.source ? rawJSON(context.source) : value,
  );
}

/** Returns `next`, with each rounded number replaced by the exact number at the same path in `previous`. */
export function keepExactNumbers(previous: unknown, next: unknown): unknown {
  if (isRawJSON(previous)) return Number(previous.rawJSON) === next ? previous : next;
  if (!isContainer(previous) || !isContainer(next)) return next;
  if (Array.isArray(next)) return next.map((value, index) => keepExactNumbers(previous[index], value));
  return Object.fromEntries(Object.entries(next).map(([key, value]) => [key, keepExactNumbers(previous[key], value)]));
}

function isContainer(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null;
}
