/** Encoding, versioning and validation of stored records. The schemas are in `schemas/`, or beside their owner. */
import * as z from 'zod/mini';
import { StoreError } from './errors.ts';

/**
 * Written into every record. Raise it when the last release would misread a record or drop part of it, because every
 * release refuses a version above its own.
 */
export const formatVersion = 2;

export interface RecordFormat<T> {
  /**
   * The stored keys, in the current format. Wrapped in `z.toZod<T>()`, it makes a renamed field of `T` a type error.
   * It only validates, so it must not contain a transform or a default.
   */
  schema: z.ZodMiniType<T>;
  /** By format version: converts a value of that version to the next. A version that only added keys needs none. */
  migrations?: Record<number, (value: unknown) => unknown>;
  /** The next action, for the error message of a damaged record. */
  repair?: string;
  /** A document of an earlier format is read as absent. */
  runScoped?: true;
}

export function defineRecord<T>(schema: z.ZodMiniType<T>, options?: Omit<RecordFormat<T>, 'schema'>): RecordFormat<T> {
  return { schema, ...options };
}

/**
 * For what the steps of one run pass to each other. It has no schema and no migration, so a run that spans a change of
 * format fails instead of misreading its documents.
 */
export function defineRunScopedRecord<T>(): RecordFormat<T> {
  return { schema: z.custom<T>(), runScoped: true };
}

export function encodeRecord(fields: object): string {
  return JSON.stringify({ formatVersion, ...fields });
}

export function decodeRecord<T>(text: string, format: RecordFormat<T>, location: string): T {
  const { version, fields } = splitRecord(text, location, format.repair);
  return parseValue(fields, version, format, location);
}

/** Separates the format version from the other keys. Throws unless this release supports that version. */
export function splitRecord(
  text: string,
  location: string,
  repair?: string,
): { version: number; fields: Record<string, unknown> } {
  const { formatVersion: version, ...fields } = Object(parseStoredJson(text, location, repair));
  assertSupportedFormat(version, location, repair);
  return { version, fields };
}

export function assertSupportedFormat(version: unknown, location: string, repair?: string): asserts version is number {
  if (typeof version !== 'number' || !Number.isInteger(version) || version < 1) {
    throw createCorruptRecordError(location, 'it has no format version', repair);
  }
  if (version > formatVersion) {
    const message = `${location} has format ${version}, from a newer Sailplane. Upgrade this one.`;
    throw new StoreError('format-too-new', message);
  }
}

/**
 * Migrates and validates `stored`. The result is the stored value and not zod's copy, which would drop unknown keys and
 * reorder the others: fingerprints and digests hash key names in their order.
 */
export function parseValue<T>(stored: unknown, version: number, format: RecordFormat<T>, location: string): T {
  let value = stored;
  for (let from = version; from < formatVersion; from++) value = format.migrations?.[from]?.(value) ?? value;
  const violation = findViolation(value, format.schema);
  if (violation) throw createCorruptRecordError(location, violation, format.repair);
  return value as T;
}

/** Describes the first path at which `value` differs from `schema`. It names keys, never a value, which may be a secret. */
export function findViolation(value: unknown, schema: z.ZodMiniType): string | undefined {
  if (z.validate(schema, value)) return undefined;
  const [first] = z.safeParse(schema, value).error?.issues ?? [];
  const { path, issue } = selectDeepestIssue(first as z.core.$ZodIssue);
  const subject = path.length > 0 ? `the value of "${path.join('.')}"` : 'its value';
  const found = path.reduce<unknown>((parent, key) => Object(parent)[key], value);
  if (found === undefined) return path.length > 0 ? `it has no key "${path.join('.')}"` : 'it has no value';
  if (issue.code === 'invalid_type') return `${subject} is not of type ${issue.expected}`;
  if (issue.code === 'invalid_value') return `${subject} is not one of ${issue.values.join(', ')}`;
  return `${subject} is not valid`;
}

/** For a union, the issue of the option that matched furthest. */
function selectDeepestIssue(issue: z.core.$ZodIssue): { path: PropertyKey[]; issue: z.core.$ZodIssue } {
  const options = issue.code === 'invalid_union' ? issue.errors.flat().map(selectDeepestIssue) : [];
  const [deepest] = options.toSorted((a, b) => b.path.length - a.path.length);
  return deepest ? { path: [...issue.path, ...deepest.path], issue: deepest.issue } : { path: issue.path, issue };
}

export function parseStoredJson(text: string, location: string, repair?: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    // The parser's own message quotes the text, which may hold secrets.
    throw createCorruptRecordError(location, 'it is not JSON', repair);
  }
}

export function createCorruptRecordError(
  location: string,
  cause: string,
  repair = 'Restore its last good version.',
): StoreError {
  return new StoreError('record-corrupt', `${location} cannot be read: ${cause}. ${repair}`);
}
