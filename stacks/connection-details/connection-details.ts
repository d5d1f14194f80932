/** What `writeConnectionSecretToRef` stores, under Crossplane's keys. */
import { isUtf8 } from 'node:buffer';
import { hash } from 'node:crypto';
import { type AttributePath, getValueAt, joinDottedPath, parseDottedPath } from '../../model/attribute-path.ts';
import type { Json, JsonObject } from '../../model/json.ts';
import type { SchemaBlock } from '../../model/provider-schema.ts';
import { findKind } from '../catalog/catalog.ts';
import type { ConnectionValue, Kind } from '../catalog/kind.ts';
import { getApiGroup } from '../identity.ts';
import type { ConnectionSecret, ManifestIdentity } from '../model.ts';
import type { ResolvedKind } from '../resources/kinds.ts';
import { readSecretName } from '../resources/reference-fields.ts';
import { findObjectType, getBlockType, type SchemaType } from '../terraform/schema-types.ts';
import type { Field } from '../yaml/field.ts';
import { generateGkeKubeconfig } from './kubeconfig.ts';

type Detail = [key: string, value: string];
type KindName = Pick<ManifestIdentity, 'apiVersion' | 'kind'>;
type ConnectionRules = Pick<Kind, 'connectionAttributes' | 'connectionKeys'>;

/** Reads `spec.writeConnectionSecretToRef`, and warns if the kind can never write a key. */
export function readConnectionSecret(
  field: Field,
  owner: ManifestIdentity,
  { kind, block }: ResolvedKind,
): ConnectionSecret | undefined {
  const secret = readSecretName(field, owner);
  if (!secret) return undefined;
  const rules = [...kind.connectionAttributes, ...Object.entries(kind.connectionKeys)];
  if (rules.length > 0) return { ...secret, keysDigest: hash('sha256', JSON.stringify(rules)).slice(0, 16) };
  if (!hasSensitiveField(getBlockType(block))) {
    const message = `${kind.kind} has no connection details, so the Secret ${secret.namespace}/${secret.name} will not be written. Remove ${field.path}, or read its attributes with fromResource.`;
    field.reportWarning('no-connection-details', message);
  }
  return secret;
}

/** Crossplane's keys, and a key for each sensitive attribute that Crossplane does not know. */
export function getConnectionDetails(
  resource: KindName,
  attributes: JsonObject,
  block: SchemaBlock,
): Record<string, string> {
  const { connectionAttributes, connectionKeys } = findRules(resource);
  const mappedPaths = new Set(connectionAttributes.map((path) => path.replace(/\.(\*|\d+)(?=\.|$)/g, '')));
  return Object.fromEntries([
    ...collectSensitiveDetails(attributes, getBlockType(block), mappedPaths),
    ...connectionAttributes.flatMap((path) => readAttributeDetails(attributes, path)),
    ...Object.entries(connectionKeys).flatMap(([key, rule]) => readCustomDetails(attributes, key, rule)),
  ]);
}

/** Every sensitive attribute, under a key that the schema alone gives. For collections, Crossplane's can differ. */
export function readSchemaDetails(attributes: JsonObject, block: SchemaBlock): Record<string, string> {
  return Object.fromEntries(collectSensitiveDetails(attributes, getBlockType(block), new Set()));
}

/** The keys that are omitted because the secret store holds only text, each with its base64 attribute. */
export function listBinaryKeys(resource: KindName, attributes: JsonObject): Array<[key: string, attribute: string]> {
  return Object.entries(findRules(resource).connectionKeys).flatMap(([key, rule]) => {
    if (typeof rule === 'string' || !('base64' in rule)) return [];
    const bytes = decodeAttribute(attributes, rule.base64);
    return bytes && !isUtf8(bytes) ? [[key, rule.base64]] : [];
  });
}

/** Whether the kind writes `key` for some list index, even one that the object no longer has. */
export function isIndexedKey(resource: KindName, key: string): boolean {
  const pattern = key.replace(/(?<=_)\d+(?=_|$)/g, '*');
  return (
    pattern !== key &&
    Object.keys(findRules(resource).connectionKeys).some((name) => name.replaceAll('#', '*') === pattern)
  );
}

function findRules({ apiVersion, kind }: KindName): ConnectionRules {
  return findKind(getApiGroup(apiVersion), kind) ?? { connectionAttributes: [], connectionKeys: {} };
}

function hasSensitiveField(type: SchemaType): boolean {
  const fields = findObjectType(type)?.fields.values();
  return fields?.some((field) => field.sensitive || hasSensitiveField(field.type)) ?? false;
}

function createDetail(key: string, value: Json | undefined): Detail[] {
  if (value === null || value === undefined) return [];
  return [[key, typeof value === 'string' ? value : JSON.stringify(value)]];
}

/** Each concrete path that `pattern` matches, where `*` is any list index. */
function expandWildcards(attributes: JsonObject, pattern: AttributePath): AttributePath[] {
  const index = pattern.indexOf('*');
  if (index < 0) return [pattern];
  const list = getValueAt(attributes, pattern.slice(0, index));
  if (!Array.isArray(list)) return [];
  return list.flatMap((_, itemIndex) => expandWildcards(attributes, pattern.with(index, itemIndex)));
}

/** As upjet does: a collection gets a key for each entry, below the singular of its own key. */
function readAttributeDetails(attributes: JsonObject, dottedPath: string): Detail[] {
  return expandWildcards(attributes, parseDottedPath(dottedPath)).flatMap((path) => {
    const value = getValueAt(attributes, path);
    const key = formatKey(path);
    if (value === null || typeof value !== 'object') return createDetail(key, value);
    return Object.entries(value).flatMap(([entry, item]) => createDetail(`${key.replace(/s$/, '')}.${entry}`, item));
  });
}

function readCustomDetails(attributes: JsonObject, key: string, rule: ConnectionValue): Detail[] {
  if (typeof rule !== 'string') return createDetail(key, computeValue(attributes, rule));
  const pattern = parseDottedPath(rule);
  return expandWildcards(attributes, pattern).flatMap((path) => {
    const indices = path.filter((_, position) => pattern[position] === '*');
    const indexedKey = key.replace(/[*#]/g, (placeholder) =>
      String(Number(indices.shift()) + (placeholder === '#' ? 1 : 0)),
    );
    return createDetail(indexedKey, getValueAt(attributes, path));
  });
}

/** Undefined when an attribute that `rule` needs is not set. */
function computeValue(attributes: JsonObject, rule: Exclude<ConnectionValue, string>): string | undefined {
  if ('generator' in rule) return generateGkeKubeconfig(attributes);
  if ('base64' in rule) {
    const bytes = decodeAttribute(attributes, rule.base64);
    return bytes && isUtf8(bytes) ? bytes.toString() : undefined;
  }
  const parts = rule.template.split(/\{(\w+)}/).map((part, index) => (index % 2 === 0 ? part : attributes[part]));
  return parts.every((part) => typeof part === 'string') ? parts.join('') : undefined;
}

function decodeAttribute(attributes: JsonObject, dottedPath: string): Buffer | undefined {
  const value = getValueAt(attributes, parseDottedPath(dottedPath));
  return typeof value === 'string' ? Buffer.from(value, 'base64') : undefined;
}

/** `excludedPaths` and `schemaPath` are dotted, with no indices. */
function collectSensitiveDetails(
  value: Json,
  type: SchemaType,
  excludedPaths: Set<string>,
  path: AttributePath = [],
  schemaPath = '',
): Detail[] {
  if (value === null || typeof value !== 'object') return [];
  // State holds a single block as an object, not as a list of one.
  const valueType = type.kind === 'list' && !Array.isArray(value) ? type.of : type;
  return Object.entries(value).flatMap(([key, item]) => {
    if ('of' in valueType)
      return collectSensitiveDetails(item, valueType.of, excludedPaths, [...path, key], schemaPath);
    const field = valueType.kind === 'object' ? valueType.fields.get(key) : undefined;
    const fieldPath = joinDottedPath(schemaPath, key);
    if (!field || excludedPaths.has(fieldPath)) return [];
    if (!field.sensitive) return collectSensitiveDetails(item, field.type, excludedPaths, [...path, key], fieldPath);
    if (item === null || typeof item !== 'object') return createDetail(formatKey([...path, key]), item);
    return Object.entries(item).flatMap(([entry, entryValue]) =>
      createDetail(formatKey([...path, key.replace(/s$/, ''), entry]), entryValue),
    );
  });
}

function formatKey(path: AttributePath): string {
  return path.reduce<string>(
    (text, key) => text + (String(key).includes('.') ? `...${key}...` : `.${key}`),
    'attribute',
  );
}
