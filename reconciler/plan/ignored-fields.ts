/** Fields that a manifest has and that never reach Terraform, so that no fingerprint changes when they are edited. */

import type { AttributePath } from '../../model/attribute-path.ts';
import { computeDigest, isSameJson } from '../../model/json.ts';
import type { IgnoredField, Resource } from '../../stacks/index.ts';
import type { FieldDigests, ResourceRecord } from '../../state/records.ts';

/** 48 bits: enough to detect an edit of one field. */
export const digestLength = 8;

/** Starts the stored path of an ignored field. No argument has this name. */
const marker = '@ignored';

export function isIgnoredFieldPath(path: AttributePath): boolean {
  return path[0] === marker;
}

export function digestIgnoredField({ path, kind, content }: IgnoredField, salt: string): [AttributePath, string] {
  return [[marker, kind, ...path], computeDigest([salt, content ?? '']).slice(0, digestLength)];
}

export function isUpdatable({ policy }: Resource): boolean {
  return policy.update && !policy.paused;
}

/** The digests of the manifest as it was when its edits were last reported. */
export function getReportedDigests(resource: Resource, record: ResourceRecord | undefined): FieldDigests | undefined {
  return (isUpdatable(resource) ? undefined : record?.unappliedDigests) ?? record?.fieldDigests;
}

/** Those that were added or changed since `record` was written. */
export function listEditedIgnoredFields(resource: Resource, record: ResourceRecord | undefined): IgnoredField[] {
  const { ignoredFields, policy } = resource;
  const digests = getReportedDigests(resource, record);
  if (!ignoredFields || !digests || policy.paused) return [];
  return ignoredFields.filter((field) => {
    const entry = digestIgnoredField(field, digests.salt);
    return !digests.fields.some((other) => isSameJson(other, entry));
  });
}
