/**
 * Validates sailplane.yaml and sailplane-deployment.yaml against zod schemas, and reports each issue at its line, with
 * the same messages as for a manifest. A schema receives every scalar as a string, so that an account ID keeps its
 * leading zeros and `1.10` stays a version, and receives null as undefined.
 */
import * as z from 'zod/mini';
import { createError, type Diagnostic, quoteText } from '../../model/diagnostic.ts';
import type { SourceFile } from '../model.ts';
import { readDocuments } from '../yaml/decode.ts';
import { Field, parseBoolean } from '../yaml/field.ts';
import type { YamlNode } from '../yaml/parse.ts';

const typeNames: Record<string, string> = {
  object: 'a mapping',
  record: 'a mapping',
  array: 'a list',
  boolean: 'true or false',
  number: 'an integer',
};

/** The error option of a string check. `expected` completes "VALUE is not …". */
export function describeFormat(expected: string, nextAction = 'Correct it.'): { error: z.core.$ZodErrorMap } {
  return { error: ({ input }) => `${quoteText(String(input))} is not ${expected}. ${nextAction}` };
}

export function createPatternSchema(pattern: RegExp, expected: string, nextAction?: string) {
  return z.string().check(z.regex(pattern, describeFormat(expected, nextAction)));
}

export function createBooleanSchema() {
  return createScalarSchema(parseBoolean, z.boolean());
}

export function createIntegerSchema(min: number, max: number) {
  const rangeError = describeFormat(`an integer from ${min} to ${max}`);
  return createScalarSchema(
    (text) => (/^[-+]?\d+$/.test(text) ? Number(text) : undefined),
    z.number().check(z.gte(min, rangeError), z.lte(max, rangeError)),
  );
}

/** Reads a key that is absent or has no value as `{}`, so that the defaults and required keys of `schema` apply. */
export function defaultToEmptyMapping<Schema extends z.ZodMiniType>(schema: Schema) {
  return z.pipe(
    z.transform((value): unknown => value || {}),
    schema,
  );
}

/** Text that `parse` rejects reaches `schema` unchanged, and so is reported as a type mismatch. */
function createScalarSchema<Schema extends z.ZodMiniType>(parse: (text: string) => unknown, schema: Schema) {
  return z.pipe(
    z.transform((value): unknown => (typeof value === 'string' ? (parse(value) ?? value) : value)),
    schema,
  );
}

/** The root of the single YAML document of `file`. It is a null node if the file is empty or does not parse. */
export function readSettingsDocument(file: SourceFile, diagnostics: Diagnostic[]): { root: Field; text: string } {
  const parsed = readDocuments(file);
  if ('diagnostic' in parsed) diagnostics.push(parsed.diagnostic);
  const [node = { kind: 'null', line: 1 }, second] = 'documents' in parsed ? parsed.documents : [];
  if (second) {
    const message = 'This is a second YAML document, and the settings must be in one. Remove the "---".';
    diagnostics.push(createError('invalid-settings', { file: file.path, line: second.line }, message));
  }
  return { root: new Field(node, file.path, diagnostics), text: parsed.text };
}

/** Returns undefined if `root` is invalid, and adds the errors to `root.diagnostics`. */
export function validateSettings<Output>(schema: z.ZodMiniType<Output>, root: Field): Output | undefined {
  const result = schema.safeParse(toPlainValue(root.node) ?? {}, {
    // zod omits the valid keys from this issue, so its message carries them to `reportIssue`.
    error: (issue) =>
      issue.code === 'unrecognized_keys' ? Object.keys((issue.inst as z.ZodMiniObject).shape).join() : undefined,
  });
  if (result.success) return result.data;
  // Unknown keys come first, as a misspelt key also causes a missing one.
  const getRank = ({ code }: z.core.$ZodIssue) => Number(code !== 'unrecognized_keys');
  for (const issue of result.error.issues.toSorted((a, b) => getRank(a) - getRank(b))) {
    reportIssue(issue, findField(root, issue.path));
  }
  return undefined;
}

export function toPlainValue(node: YamlNode): unknown {
  if (node.kind === 'list') return node.items.map(toPlainValue);
  if (node.kind === 'map') return Object.fromEntries([...node.entries].map(([key, item]) => [key, toPlainValue(item)]));
  return node.kind === 'scalar' ? node.text : undefined;
}

/** A key below a scalar or a list is skipped: it comes from a shorthand, as `a` stands for `{path: a}`. */
export function findField(root: Field, path: PropertyKey[]): Field {
  return path.reduce((field, key) => {
    if (typeof key === 'number') return field.readItem(key);
    return field.node.kind === 'map' || !field.isSet ? field.get(String(key)) : field;
  }, root);
}

function reportIssue(issue: z.core.$ZodIssue, field: Field): void {
  if (issue.code === 'unrecognized_keys') field.rejectUnknownKeys(issue.message.split(','));
  else if (issue.code === 'invalid_key') field.reportError('invalid-value', issue.issues[0]?.message ?? issue.message);
  else if (!field.isSet && issue.code !== 'custom') field.requireValue();
  else if (issue.code === 'invalid_type') field.reportTypeMismatch(typeNames[issue.expected] ?? 'a string');
  else if (issue.code === 'invalid_value') field.readEnum(issue.values.map(String));
  else if (issue.code === 'too_small' && issue.origin !== 'number') {
    const nextAction = issue.origin === 'array' ? 'Add an entry, or remove the setting.' : 'Set a value.';
    field.reportError('invalid-value', `${field.path} is empty. ${nextAction}`);
  } else field.reportError('invalid-value', issue.message);
}
