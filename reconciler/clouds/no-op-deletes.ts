/** A delete that leaves the object in the cloud is preceded by a reset of its access, or comes with a warning. */
import { getValueAt } from '../../model/attribute-path.ts';
import { isSameJson, isSameValue, type JsonObject } from '../../model/json.ts';
import type { SchemaBlock } from '../../model/provider-schema.ts';
import type { AccessField } from '../../state/records.ts';
import type { ResourceDiagnostic } from '../exclusion.ts';
import { getResourceType } from '../object-id.ts';
import { listRetainedItems } from '../plan/revocations.ts';
import type { StackView } from '../stack/stack-view.ts';
import type { PriorResource } from '../stack/terraform-planner.ts';
import { toArgument } from './access-items.ts';
import { getAccessRules } from './access-rules.ts';
import { hasNoOpDelete } from './no-op-delete-types.ts';

/** The arguments that take away the access which an object's manifest granted. */
export interface AccessReset {
  arguments: JsonObject;
  /** Whether they are applied as a create, which overwrites the setting whatever it is. */
  isCreate: boolean;
}

function findAclReset(attributes: JsonObject): AccessReset | undefined {
  const policy = getValueAt(attributes, ['access_control_policy', 0]);
  const ownerId = getValueAt(policy, ['owner', 0, 'id']);
  const grants = [getValueAt(policy, ['grant']) ?? []].flat();
  // A bucket that has disabled ACLs reports only its owner's grant, and refuses any write.
  if (grants.every((grant) => ownerId && getValueAt(grant, ['grantee', 0, 'id']) === ownerId)) return undefined;
  const { bucket = null, region = null, expected_bucket_owner = null } = attributes;
  return {
    arguments: toArgument({ bucket, region, expected_bucket_owner, acl: 'private' }) as JsonObject,
    isCreate: true,
  };
}

/** The fields of a default security group whose rules its manifest set, unless other manifests now add rules to it. */
function listResettableFields({ state, desired }: StackView, address: string, { id }: JsonObject): AccessField[] {
  const isDelegated = desired.resources.values().some(({ arguments: values }) => values.security_group_id === id);
  return isDelegated ? [] : (state.resources.get(address)?.accessFields ?? []);
}

export function findAccessReset(
  stack: StackView,
  { address, object: current }: Pick<PriorResource, 'address' | 'object'>,
  block: SchemaBlock,
): AccessReset | undefined {
  const type = getResourceType(address);
  if (current && type === 'aws_s3_bucket_acl') return findAclReset(current.attributes);
  if (!current || type !== 'aws_default_security_group') return undefined;
  const stored = stack.state.objects.get(address)?.object;
  const fields = listResettableFields(stack, address, current.attributes);
  const entries = getAccessRules(type, block).flatMap((rule) => {
    const field = fields.find(({ path }) => isSameJson(path, rule.path));
    const retained = field && listRetainedItems({ stored, current }, rule, { setsAll: field.unconfirmed });
    const isChanged = retained && !isSameValue(retained, getValueAt(current.attributes, rule.path));
    return isChanged ? [[rule.path[0], retained.map(toArgument)]] : [];
  });
  return entries.length > 0 ? { arguments: Object.fromEntries(entries), isCreate: false } : undefined;
}

function describeOutcome(stack: StackView, address: string, attributes: JsonObject): string {
  if (
    getResourceType(address) === 'aws_default_security_group' &&
    listResettableFields(stack, address, attributes).length > 0
  )
    return 'The rules that its manifest set are revoked, but the group and any other rules stay in the cloud, unmanaged. Remove those rules in the cloud if they should not remain.';
  const kept = getResourceType(address).endsWith('_exclusive') ? 'every item that it lists' : 'it as it is';
  return `The cloud keeps ${kept}, unmanaged, with any access that it grants, unless its parent object is deleted too. To change that, first apply its manifest with the values that should remain, or change it in the cloud.`;
}

/** What the delete or replacement of the object at `address` leaves in the cloud. */
export function describeNoOpDelete(
  stack: StackView,
  address: string,
): { detail?: string; warning?: ResourceDiagnostic } {
  const attributes = stack.state.objects.get(address)?.object.attributes;
  if (!attributes || !hasNoOpDelete(getResourceType(address), attributes)) return {};
  if (getResourceType(address) === 'aws_s3_bucket_acl') return { detail: "The bucket's ACL is reset to private" };
  return {
    warning: {
      code: 'not-deleted',
      message: `Its provider deletes nothing. ${describeOutcome(stack, address, attributes)}`,
    },
  };
}
