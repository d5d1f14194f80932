/** Finds an object by what its manifest says of it. */
import type { ImportTarget, ResourceObject } from '../../engine/types.ts';
import { getValueAt } from '../../model/attribute-path.ts';
import { isEmpty, type Json, type JsonObject } from '../../model/json.ts';
import type { IdPart, Resource } from '../../stacks/index.ts';
import { importObject } from '../clouds/aws/import-quirks.ts';
import { classifyError, isClientError, isInconclusiveError, isNotFoundError } from '../clouds/errors.ts';
import { getResourceType } from '../object-id.ts';
import type { ResourceRef } from '../resource-ref.ts';
import type { CloudReader, ReadResult } from '../stack/cloud-reader.ts';
import { type AttributeSource, resolveArguments } from '../stack/inputs.ts';
import type { OpenProvider } from '../stack/providers.ts';
import type { StackView } from '../stack/stack-view.ts';

export function formatImportTarget(target: ImportTarget): string {
  return 'id' in target ? target.id : Object.values(target.identity).join(', ');
}

function resolveIdPart(
  part: IdPart,
  provider: OpenProvider,
  sources: Array<JsonObject | undefined>,
): string | undefined {
  const toText = (value: Json | undefined): string | undefined =>
    isEmpty(value) || typeof value === 'object' ? undefined : String(value);
  if (typeof part === 'string') return part;
  if ('client' in part) return provider[part.client];
  if ('setting' in part) return toText(provider.instance.settings[part.setting]);
  const value = sources.map((source) => toText(getValueAt(source, part.argument))).find(Boolean);
  return part.lowerCase ? value?.toLowerCase() : value;
}

/** Undefined when only the cloud will know the ID, or a part of it is not known yet. Earlier sources win. */
export function getImportTarget(
  resource: Resource,
  provider: OpenProvider,
  ...sources: Array<JsonObject | undefined>
): ImportTarget | undefined {
  const parts = resource.naming.impliedId?.map((part) => resolveIdPart(part, provider, sources));
  if (parts?.every((part) => part !== undefined)) return { id: parts.join('') };
  const names = provider.schema.identityAttributes(resource.type) ?? [];
  const values = names.map((name) => [name, resolveIdPart({ argument: [name] }, provider, sources)] as const);
  if (names.length === 0 || values.some(([, value]) => value === undefined)) return undefined;
  return { identity: Object.fromEntries(values) as JsonObject };
}

export function resolveImportTarget(
  stack: StackView,
  resource: Resource,
  provider: OpenProvider,
  getAttributes: AttributeSource,
): ImportTarget | undefined {
  const { providerAssigned, externalName } = resource.naming;
  if (providerAssigned && externalName) return { id: externalName };
  return getImportTarget(resource, provider, resolveArguments(stack, resource, getAttributes));
}

/** Null means that the provider looked and found nothing. `expectsAbsent`: a "not found" error is not retried. */
export async function findExternalResource(
  stack: { cloud: CloudReader },
  ref: ResourceRef,
  provider: OpenProvider,
  target: ImportTarget,
  values: JsonObject,
  { expectsAbsent = false } = {},
): Promise<ReadResult<ResourceObject | null>> {
  const { client, schema } = provider;
  const type = getResourceType(ref.address);
  const isFinal = (error: string): boolean => expectsAbsent && isNotFoundError(error, formatImportTarget(target));
  const imported = await stack.cloud.read(ref, (options) => importObject(provider, type, target, options), isFinal);
  if (imported.ok || imported.crash || imported.timedOut) return imported;
  const isCloudError = isClientError(imported.error) || classifyError(imported.error) !== 'permanent';
  if (isCloudError) return imported;
  // Crossplane's IDs are state IDs, which import does not always take, and some types have no import at all.
  const attributes = { ...values, ...('id' in target && { id: target.id }) };
  const priorState = { schema_version: schema.resource(type)?.version ?? 0, attributes };
  const read =
    'id' in target
      ? await stack.cloud.read(ref, (options) => client.read(type, priorState, options), isFinal)
      : imported;
  return read.ok || read.timedOut || (!read.crash && isInconclusiveError(read.error)) ? read : imported;
}

/** An annotation on a kind whose ID only the cloud can choose can mean nothing but that one object. */
export function isPinned({ naming }: Resource): boolean {
  return naming.annotated && naming.providerAssigned;
}

/** Whether finding no object is an error. A resource that has an object in state never gets a second one by its annotation. */
export function mustImport(resource: Resource, { hasObject = false } = {}): boolean {
  return !resource.policy.create || (isPinned(resource) && (hasObject || !resource.naming.repeatsNameArgument));
}
