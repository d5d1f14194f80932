/** An object that was only ever observed is not ours: managing it takes an import, like any other existing object. */
import type { Resource } from '../../stacks/index.ts';
import type { ResourceRecord } from '../../state/records.ts';
import { registerResource, releaseObject, removeResource, type Transition, updateMetadata } from '../lifecycle.ts';
import { computeFingerprint } from '../stack/inputs.ts';
import { createRecordMetadata, getManifestMetadata } from '../stack/manifest-metadata.ts';
import type { StackView } from '../stack/stack-view.ts';
import type { ObserveContext } from './context.ts';

export function isObserver({ policy }: Resource): boolean {
  return !policy.update && !policy.delete;
}

export function asksForImport({ naming, policy }: Resource): boolean {
  return naming.annotated || !policy.create;
}

export function isObservedOnly({ observedOnly, token }: ResourceRecord): boolean {
  return observedOnly === true && token === undefined;
}

/** Precedes the write of an observer's object, so that state never has the object without the flag. */
export async function recordObserver(
  { state, stackName, providers }: ObserveContext,
  resource: Resource,
): Promise<void> {
  const { address, provider } = resource;
  const metadata = { ...(state.resources.get(address) ?? createRecordMetadata(resource)), observedOnly: true };
  await state.write(
    registerResource(state, { stackName, address, configuration: providers.getConfiguration(provider), metadata }),
  );
}

/** For a record without the flag. Where only state has the ID, `sailplane adopt` supplied it. */
function wasAppliedAsObserver(stack: StackView, resource: Resource, record: ResourceRecord): boolean {
  const { naming, policy } = resource;
  if (naming.providerAssigned && !naming.annotated) return false;
  // The fingerprint does not cover Delete.
  if (policy.delete && !policy.update && !policy.create) return false;
  const observer = { ...resource, policy: { ...policy, create: false, update: false } };
  return record.fingerprint === computeFingerprint(stack, observer);
}

/** Drops the observed object of each manifest that has gained Update or Delete, which is then planned like a new one. */
export async function releaseObservedObjects(stack: ObserveContext): Promise<void> {
  const { state, desired } = stack;
  const transitions = [...desired.resources].flatMap(([address, resource]): Transition[] => {
    const record = state.resources.get(address);
    if (!record || record.token || resource.policy.paused) return [];
    const observedOnly = record.observedOnly ?? wasAppliedAsObserver(stack, resource, record);
    if (!observedOnly || isObserver(resource))
      return observedOnly === record.observedOnly ? [] : [updateMetadata(stack, address, { observedOnly })];
    const { provider, dependsOn, connectionSecrets, secretPaths, mirroredSecretPaths } = record;
    if (![connectionSecrets, secretPaths, mirroredSecretPaths].some((list) => list?.length))
      return [removeResource(address)];
    const retained = { provider, dependsOn, connectionSecrets, secretPaths, mirroredSecretPaths };
    return [releaseObject(address, { ...getManifestMetadata(resource), ...retained, observedOnly: false })];
  });
  await state.write(...transitions);
}
