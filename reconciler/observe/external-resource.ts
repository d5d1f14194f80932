/** Finds the cloud object of one desired resource: by reading the one in state, or by importing. */

import type { ImportTarget, ResourceObject } from '../../engine/types.ts';
import type { Resource } from '../../stacks/index.ts';
import type { ResourceRecord, StateObject } from '../../state/records.ts';
import { creationIdTag, getTag } from '../clouds/aws/tags.ts';
import { createFailure, type Exclusion, isExclusion } from '../exclusion.ts';
import { getObjectId } from '../object-id.ts';
import { getLabel } from '../report/report.ts';
import type { ResourceRef } from '../resource-ref.ts';
import { registerSecrets } from '../secrets/disclosure.ts';
import { type ReadResult, toReadFailure } from '../stack/cloud-reader.ts';
import { type AttributeSource, resolveArguments } from '../stack/inputs.ts';
import type { OtherStacks } from '../stack/other-stacks.ts';
import { getResourceBlock, type OpenProvider } from '../stack/providers.ts';
import { findManagingResource, type StackView } from '../stack/stack-view.ts';
import type { ObserveContext } from './context.ts';
import {
  findExternalResource,
  formatImportTarget,
  isPinned,
  mustImport,
  resolveImportTarget,
} from './import-target.ts';
import { takeOverRemoved } from './moves.ts';
import type { ExternalObservation } from './observation.ts';
import { isObservedOnly, isObserver, recordObserver } from './observe-only.ts';
import { findOwnershipConflict } from './ownership.ts';
import { recoverCreatedObject } from './pending-create.ts';
import { readWhenReady } from './pending-operation.ts';

type Result = ExternalObservation | Exclusion;

function hasProviderChanged(
  { providers }: Pick<StackView, 'providers'>,
  resource: Resource,
  provider: OpenProvider,
  record: ResourceRecord,
): boolean {
  if (record.provider === resource.provider) return false;
  if (record.account !== provider.account && !resource.arguments.project) return true;
  // Where the region is an argument, the provider itself plans the replacement.
  return (
    providers.getConfiguration(record.provider).region !== provider.configuration.region &&
    resource.arguments.region === undefined
  );
}

/** An observe-only resource does not keep another manifest from managing its object. */
function isManaging(record: ResourceRecord): boolean {
  return !isObservedOnly(record);
}

/** No manifest names an object that Sailplane created under a cloud-assigned ID, so only state shows a second claim. */
async function findManagerInOtherStacks(
  otherStacks: OtherStacks,
  { type, policy }: Resource,
  provider: OpenProvider,
  object: ResourceObject,
): Promise<ResourceRef | undefined> {
  if (!getTag(object.attributes, creationIdTag) || !(policy.update || policy.delete)) return undefined;
  const states = await otherStacks.readAll();
  return states.map((state) => findManagingResource(state, type, object, provider, isManaging)).find(Boolean);
}

export class ExternalResourceReader {
  readonly #stack: ObserveContext;
  readonly #resource: Resource;
  readonly #provider: OpenProvider;
  readonly #getAttributes: AttributeSource;

  constructor(stack: ObserveContext, resource: Resource, provider: OpenProvider, getAttributes: AttributeSource) {
    this.#stack = stack;
    this.#resource = resource;
    this.#provider = provider;
    this.#getAttributes = getAttributes;
  }

  async read(): Promise<Result> {
    const result = await this.#readOrImport();
    if (!isExclusion(result) && result.observedStatus === 'imported' && isObserver(this.#resource))
      await recordObserver(this.#stack, this.#resource);
    return result;
  }

  async #readOrImport(): Promise<Result> {
    const [stack, resource, provider] = [this.#stack, this.#resource, this.#provider];
    const { naming, address, policy } = resource;
    const record = stack.state.resources.get(address);
    const stored = stack.state.objects.get(address)?.object;
    if (!stored) return this.#importIfRequested(record, 'new');
    if (record && isPinned(resource) && naming.externalName !== record.externalName) return this.#importAgain(stored);
    if (record && hasProviderChanged(stack, resource, provider, record)) {
      if (!mustImport(resource, { hasObject: true })) return { observedStatus: 'provider-changed' };
      return createFailure(
        'import-not-found',
        'Its manifest now names another account or region, where nothing may be created for it. Remove the manifest, then add it anew.',
      );
    }
    const current = await readWhenReady(stack, resource, provider, stored, 'keep');
    if (isExclusion(current)) return current;
    if (!current) return this.#importIfRequested(record, 'deleted-externally');
    const block = getResourceBlock(provider.schema, resource.type);
    const conflict =
      record &&
      (policy.update || policy.delete) &&
      findOwnershipConflict(block, record, stored.attributes, current.attributes);
    if (!conflict) return { observedStatus: 'tracked', current };
    if (naming.annotated) return { observedStatus: 'imported', current, isSubstituted: true };
    const externalName = record.externalName ?? getObjectId(current);
    return createFailure(
      'not-owned',
      `${externalName} is not provably the object that Sailplane managed: ${conflict}. It was left as it is. To take it over, add the annotation crossplane.io/external-name: ${externalName}; to let go of it, remove the manifest.`,
    );
  }

  async #findByManifest(): Promise<ReadResult<ResourceObject | null> & { target?: ImportTarget }> {
    const [stack, resource, provider] = [this.#stack, this.#resource, this.#provider];
    const target = resolveImportTarget(stack, resource, provider, this.#getAttributes);
    if (!target) return { ok: true, value: null };
    const values = resolveArguments(stack, resource, this.#getAttributes);
    const result = await findExternalResource(stack, resource, provider, target, values);
    if (result.ok)
      registerSecrets(
        stack,
        getResourceBlock(provider.schema, resource.type),
        resource.address,
        result.value?.attributes,
      );
    return { ...result, target };
  }

  /** Its external name has changed, and may be another form of the stored object's ID. */
  async #importAgain(stored: StateObject): Promise<Result> {
    const result = await this.#importIfRequested(undefined, 'new', { hasObject: true });
    if (isExclusion(result)) return result;
    const { current } = result;
    if (current && getObjectId(current) === getObjectId(stored)) {
      const attributes = { ...current.attributes, ...stored.attributes };
      return { observedStatus: 'tracked', current: { ...stored, ...current, attributes } };
    }
    const message = `Its external name now names another object. ${getObjectId(stored)} stays in the cloud, unmanaged.`;
    this.#stack.reporter.warn(this.#resource, { code: 'object-left', message });
    return result;
  }

  async #importIfRequested(
    record: ResourceRecord | undefined,
    observedStatus: 'new' | 'deleted-externally',
    { hasObject = false } = {},
  ): Promise<Result> {
    const [stack, resource, provider] = [this.#stack, this.#resource, this.#provider];
    const isImport = resource.naming.annotated || mustImport(resource);
    if (!isImport && !record?.token) return { observedStatus };
    const result = await this.#findByManifest();
    if (!result.ok) {
      if (!isImport) return { observedStatus };
      const { code, message } = toReadFailure(result).diagnostic;
      return createFailure(code, `${message}\nIts ID has the form ${resource.naming.idForm}.`);
    }
    const object = result.value;
    if (object && record?.token && getTag(object.attributes, creationIdTag) === record.token) {
      await recoverCreatedObject(stack, resource.address, provider, record, object);
      return this.#readOrImport();
    }
    if (!isImport) return { observedStatus };
    if (object) {
      if (await takeOverRemoved(stack, resource, provider, object)) return this.#readOrImport();
      const local = findManagingResource(stack.state, resource.type, object, provider, isManaging);
      const manager = local ?? (await findManagerInOtherStacks(stack.otherStacks, resource, provider, object));
      if (!manager || local?.address === resource.address) return { observedStatus: 'imported', current: object };
      return createFailure(
        'claimed-twice',
        `${getObjectId(object)} is already managed as ${getLabel(manager)} in ${manager.file}.`,
      );
    }
    if (!mustImport(resource, { hasObject })) return { observedStatus };
    const cause = result.target
      ? `Nothing has the ID ${formatImportTarget(result.target)}`
      : 'Its manifest gives no ID';
    const nextAction = resource.policy.create
      ? 'Correct crossplane.io/external-name, or remove it to create a new object.'
      : 'Its management policies do not allow a create.';
    return createFailure(
      'import-not-found',
      `${cause}, so there is nothing to import, and nothing was created. The ID has the form ${resource.naming.idForm}. ${nextAction}`,
    );
  }
}
