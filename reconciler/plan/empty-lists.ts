/** Crossplane omits every empty list from its Terraform configuration, so the cloud's value stays. */

import { type AttributePath, getValueAt } from '../../model/attribute-path.ts';
import { isEmpty, isSameJson, type Json } from '../../model/json.ts';
import type { SchemaAttribute, SchemaBlock } from '../../model/provider-schema.ts';
import { getApiGroup, isDirectGroup, relations } from '../../stacks/index.ts';
import type { ResourceRecord } from '../../state/records.ts';
import { getAccessRules } from '../clouds/access-rules.ts';
import { isBlank } from '../field-values.ts';
import { listArgumentPaths } from '../schema-paths.ts';
import type { PlanNode } from './plan-node.ts';
import { listDelegations } from './revocations.ts';

export function getAttributeSchema(block: SchemaBlock | undefined, path: AttributePath): SchemaAttribute | undefined {
  const names = path.filter((step) => typeof step === 'string');
  const parent = names.slice(0, -1).reduce((inner, name) => inner?.block_types?.[name]?.block, block);
  return parent?.attributes?.[names.at(-1) ?? ''];
}

export function isComputed(block: SchemaBlock | undefined, path: AttributePath): boolean {
  return getAttributeSchema(block, path)?.computed === true;
}

function isEmptyList(value: Json | undefined): boolean {
  return Array.isArray(value) && value.length === 0;
}

/**
 * The paths of the empty arguments that count as unset. An empty list still means "no items" in the change that empties
 * it, and always for a relation or an access list that no other manifest manages, so that scans report an added item.
 */
export function listUnsetPaths(
  { resource, block, current }: Pick<PlanNode, 'resource' | 'block' | 'current'>,
  record: ResourceRecord | undefined,
): AttributePath[] {
  const { type, arguments: values, inputs } = resource;
  const isEnforced = (path: AttributePath): boolean =>
    isDirectGroup(getApiGroup(resource.apiVersion)) ||
    relations.some(({ parentType, field }) => parentType === type && field === path[0]) ||
    getAccessRules(type, block).some((rule) => rule.cleared && isSameJson(rule.path, path));
  // A record without digests may have had items.
  const hadItems = (path: AttributePath): boolean =>
    record?.fieldDigests?.fields.some(([other, digest]) => digest && isSameJson(other, path)) ??
    record?.fingerprint !== undefined;
  return listArgumentPaths(block, [values]).filter((path) => {
    const value = getValueAt(values, path);
    if (listDelegations(resource, path).length > 0)
      return path.length === 1 && isBlank(value) && !inputs.some((input) => input.path[0] === path[0]);
    if (isEmptyList(value) && record?.delegatedFields?.includes(path.join('.'))) return !hadItems(path);
    if (!isEmptyList(value) || !isComputed(block, path) || isEnforced(path)) return false;
    return !current || !(hadItems(path) || isEmpty(getValueAt(current.attributes, path)));
  });
}
