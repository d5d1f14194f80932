/** Decides the possible duplicates that prepare/claim-candidates.ts has found, once the providers have credentials. */

import { createError, type Diagnostic, formatLocation } from '../../model/diagnostic.ts';
import { describeDuplicateClaim, formatManifestName, type LocatedManifest, type Resource } from '../../stacks/index.ts';
import { settleAllOrThrow } from '../settle-all.ts';

/** An account or a region: its value, or the alias of the provider configuration that has it. */
export type ScopeOperand = string | { provider: string; setting: 'account' | 'region' };

/** Another manifest, which manages the same object if both sides of every equation are equal. */
export interface ClaimCandidate {
  manifest: LocatedManifest;
  equations: Array<[ScopeOperand, ScopeOperand]>;
  /** The shared object is the one in state, which the resource's manifest no longer names. */
  sharesOldObject?: true;
}

/** Resolves to undefined if the provider cannot authenticate, in which case it cannot create the duplicate either. */
export type ProviderScopeReader = (alias: string) => Promise<{ account?: string; region?: string } | undefined>;

async function isConfirmed({ equations }: ClaimCandidate, readScope: ProviderScopeReader): Promise<boolean> {
  const resolve = async (operand: ScopeOperand): Promise<string | undefined> =>
    typeof operand === 'string' ? operand : (await readScope(operand.provider))?.[operand.setting]?.toLowerCase();
  for (const equation of equations) {
    const [left, right] = await settleAllOrThrow(equation.map(resolve));
    if (left === undefined || left !== right) return false;
  }
  return true;
}

function describeConflict(resource: LocatedManifest, { manifest, sharesOldObject }: ClaimCandidate): string {
  if (!sharesOldObject) return describeDuplicateClaim(manifest, resource);
  return `${formatManifestName(resource)} cannot be replaced: ${formatManifestName(manifest)} (${formatLocation(manifest)}) also manages its current cloud object. Remove this manifest, which keeps the object, and add it again in a later change.`;
}

/** A `duplicate-claim` error for each of `resources` whose object another manifest manages, by address. */
export async function findDuplicateClaims(
  resources: Iterable<LocatedManifest & Pick<Resource, 'address'>>,
  candidatesByAddress: Record<string, ClaimCandidate[]> | undefined,
  readScope: ProviderScopeReader,
): Promise<Map<string, Diagnostic>> {
  const errors = new Map<string, Diagnostic>();
  for (const resource of resources) {
    for (const candidate of candidatesByAddress?.[resource.address] ?? []) {
      if (!(await isConfirmed(candidate, readScope))) continue;
      errors.set(resource.address, createError('duplicate-claim', resource, describeConflict(resource, candidate)));
      break;
    }
  }
  return errors;
}
