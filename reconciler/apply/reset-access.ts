/** Takes away the access that an object grants before a delete that would leave it in the cloud. */
import type { SynthesisResource } from '../../stacks/index.ts';
import { findAccessReset } from '../clouds/no-op-deletes.ts';
import { getResourceType } from '../object-id.ts';
import { listArgumentPaths } from '../schema-paths.ts';
import { getResourceBlock } from '../stack/providers.ts';
import { findResourceRef } from '../stack/stack-view.ts';
import type { PriorResource } from '../stack/terraform-planner.ts';
import type { ApplySession } from './context.ts';
import { createUnjournaledHandler, type OperationHandler, planAndExecute } from './execute-plan.ts';

/** Returns the addresses among `objects` whose reset has not succeeded, which must not be deleted yet. */
export async function resetAccess(session: ApplySession, objects: PriorResource[]): Promise<Set<string>> {
  const { stack } = session;
  const prior: PriorResource[] = [];
  const resources: SynthesisResource[] = [];
  const handlers = new Map<string, OperationHandler>();
  const pending = new Set<string>();
  for (const { address, provider, object } of objects) {
    const type = getResourceType(address);
    const block = getResourceBlock(provider.schema, type);
    const [reset, ref] = [findAccessReset(stack, { address, object }, block), findResourceRef(stack, address)];
    if (!reset || !ref) continue;
    const ignoreChanges = listArgumentPaths(block, [object?.attributes]).filter(
      ([name]) => !reset.isCreate && !Object.hasOwn(reset.arguments, String(name)),
    );
    pending.add(address);
    handlers.set(
      address,
      createUnjournaledHandler(stack.scheduler, ref, reset.isCreate ? 'create' : 'update', () =>
        pending.delete(address),
      ),
    );
    prior.push({ address, provider, object: reset.isCreate ? undefined : object });
    resources.push({
      address,
      type,
      provider: provider.configuration.alias,
      arguments: reset.arguments,
      expressions: [],
      dependsOn: [],
      ignoreChanges,
      block,
    });
  }
  if (pending.size > 0) await planAndExecute(session, prior, resources, handlers);
  return pending;
}
