/** What only state can tell about the fields of a resource that other manifests manage. */

import { getValueAt } from '../../model/attribute-path.ts';
import type { JsonObject } from '../../model/json.ts';
import { findRelationsById, indexChildrenById, type Resource } from '../../stacks/index.ts';
import type { ResourceRecord } from '../../state/records.ts';
import type { Failure } from '../exclusion.ts';
import { toCanonicalText } from '../field-values.ts';
import type { DesiredState } from '../stack/desired-state.ts';
import type { StackView } from '../stack/stack-view.ts';
import type { PlanNode, PlanNodes } from './plan-node.ts';
import { listDelegations } from './revocations.ts';

const childrenByDesiredState = new WeakMap<DesiredState, ReturnType<typeof indexChildrenById>>();

/** `resource` with the delegations of the manifests in its stack that name it by a cloud-assigned ID, or their conflicts with it. */
export function addDelegationsById(
  { desired }: Pick<StackView, 'desired'>,
  resource: Resource,
  attributes: JsonObject = {},
): Resource | Failure[] {
  const children = childrenByDesiredState.getOrInsertComputed(desired, () =>
    indexChildrenById({ resources: [...desired.resources.values()] }),
  );
  const { delegations, problems } = findRelationsById(resource, attributes, children);
  if (problems.length > 0) return problems.map((diagnostic) => ({ excluded: 'failed', diagnostic }));
  return delegations.length > 0
    ? { ...resource, delegations: [...(resource.delegations ?? []), ...delegations] }
    : resource;
}

/** The value of `ResourceRecord.delegatedFields`. */
export function listDelegatedFields(
  { delegations = [] }: Resource,
  earlier: ResourceRecord | undefined,
): string[] | undefined {
  const fields = new Set([...(earlier?.delegatedFields ?? []), ...delegations.map(({ field }) => field)]);
  return fields.size > 0 ? [...fields] : undefined;
}

/** The manifests that take over a policy which `parent` set inline, and which nobody has changed since. */
function listSuccessors({ state }: StackView, { resource, stored, current }: PlanNode): string[] {
  return (state.resources.get(resource.address)?.accessFields ?? []).flatMap(({ path }) => {
    const [applied, observed] = [stored, current].map((object) => getValueAt(object?.attributes, path));
    const successors = listDelegations(resource, path).map(({ to }) => to);
    const isUnchanged = typeof observed === 'string' && toCanonicalText(applied) === toCanonicalText(observed);
    return isUnchanged && successors.length === 1 ? successors : [];
  });
}

/** The create of such a manifest overwrites only our own value, so it needs no check for an existing one. */
export function findPolicySuccessors(stack: StackView, nodes: PlanNodes): Set<string> {
  return new Set(nodes.values().flatMap((node) => listSuccessors(stack, node)));
}
