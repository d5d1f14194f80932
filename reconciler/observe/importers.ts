/** A manifest that imports the object of a removed one takes it over, whatever its stack, kind or ProviderConfig. */

import type { Resource, ResourceAddress } from '../../stacks/index.ts';
import type { ResourceRecord } from '../../state/records.ts';
import { createFailure, type Failure, isExclusion } from '../exclusion.ts';
import { hasStatus } from '../lifecycle.ts';
import { getObjectId } from '../object-id.ts';
import type { ResourceRef } from '../resource-ref.ts';
import type { Importer } from '../run-store.ts';
import type { OpenProvider } from '../stack/providers.ts';
import { findManagingResource } from '../stack/stack-view.ts';
import type { ObserveContext } from './context.ts';
import { findExternalResource, getImportTarget } from './import-target.ts';

/** Whether `importer` finds the object at `ref.address`. */
async function matchImporter(
  stack: ObserveContext,
  ref: ResourceRef,
  record: ResourceRecord,
  importer: Importer,
  provider: OpenProvider,
): Promise<'same' | 'different' | 'unknown'> {
  const { type, naming } = importer;
  if (type.startsWith('aws_') && provider.account && record.account && provider.account !== record.account)
    return 'different';
  const resource = importer as Importer & Resource;
  const stored = stack.state.objects.get(ref.address)?.object;
  // The importer's references cannot be resolved in this stack, so the stored object's values replace them.
  const target =
    naming.providerAssigned && naming.externalName
      ? { id: naming.externalName }
      : getImportTarget(resource, provider, importer.arguments, stored?.attributes);
  if (!target) return naming.externalName === (record.externalName ?? getObjectId(stored)) ? 'unknown' : 'different';
  const result = await findExternalResource(stack, ref, provider, target, importer.arguments);
  if (!result.ok) return 'unknown';
  if (findManagingResource(stack.state, type, result.value, provider)?.address !== ref.address) return 'different';
  const isExact = naming.providerAssigned || getImportTarget(resource, provider, importer.arguments) !== undefined;
  return isExact ? 'same' : 'unknown';
}

/** The resource of another stack that imports the object, or a failure if a manifest may do so. */
export async function findImporter(
  stack: ObserveContext,
  ref: ResourceRef,
  record: ResourceRecord,
): Promise<ResourceAddress | Failure | undefined> {
  const { job, state, stackName, providers } = stack;
  if (hasStatus(state, ref.address, 'absent', 'deleting')) return undefined;
  for (const importer of job.removals?.[ref.address]?.importers ?? []) {
    const provider = await providers.open({ provider: importer.provider });
    if (isExclusion(provider)) return provider;
    const match = await matchImporter(stack, ref, record, importer, provider);
    if (match === 'same' && importer.stack !== stackName) return { stack: importer.stack, address: importer.address };
    if (match === 'different' || record.onRemoval !== 'delete') continue;
    return createFailure(
      'imported-elsewhere',
      `It is not deleted, as ${importer.label} in ${importer.file} may import the same object. Apply that manifest first, or remove it. To keep the object in any case, restore this manifest with deletionPolicy: Orphan, and then remove it.`,
    );
  }
  return undefined;
}
