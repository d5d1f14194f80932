/**
 * Finds the manifests that may manage the same object, where that depends on an account or on a value in state.
 * State decides what it can. observe/duplicate-claims.ts asks the providers for the rest.
 */

import { getValueAt } from '../../model/attribute-path.ts';
import { hasErrors } from '../../model/diagnostic.ts';
import {
  getEndpoint,
  getProviderLocalName,
  getScopeKey,
  listObjectClaims,
  type ObjectClaim,
  type ProviderConfiguration,
  type ProviderSetting,
  type Reference,
  type Resource,
  type ScopeValue,
} from '../../stacks/index.ts';
import type { Snapshot } from '../../state/types.ts';
import type { ClaimCandidate, ScopeOperand } from '../observe/duplicate-claims.ts';
import { isObservedOnly } from '../observe/observe-only.ts';
import type { StackJob } from '../run-store.ts';
import { findTrackedObject, isSameObject, shareProvider } from './shared-objects.ts';

export interface ClaimContext {
  jobs: Map<string, StackJob>;
  /** The stacks that have a step in this run. */
  openedStacks: Set<string>;
  snapshots: Map<string, Snapshot>;
  /** Adds to `snapshots`. */
  readSnapshots(stacks: string[]): Promise<unknown>;
}

type Equation = [ScopeValue, ScopeValue];

/** Only these providers report the account that their credentials belong to. */
function isResolvable(value: ScopeValue): boolean {
  return typeof value === 'string' || /^(aws|google|azurerm)$/.test(getProviderLocalName(value.configuration.release));
}

/** The scope values that must still be equal for two claims with one key to conflict. Undefined if they cannot. */
function listOpenEquations(one: ObjectClaim, other: ObjectClaim, stored?: Map<string, string>): Equation[] | undefined {
  if (one.resource === other.resource) return undefined;
  const resolve = (value: ScopeValue = ''): ScopeValue =>
    typeof value === 'string' ? value : (stored?.get(getScopeKey(value)) ?? value);
  const equations: Equation[] = [];
  for (const [index, value] of one.scope.entries()) {
    const [left, right] = [resolve(value), resolve(other.scope[index])];
    if (getScopeKey(left) === getScopeKey(right)) continue;
    if ((typeof left === 'string' && typeof right === 'string') || ![left, right].every(isResolvable)) return undefined;
    equations.push([left, right]);
  }
  const [endpoint, otherEndpoint] = [getEndpoint(one.configuration), getEndpoint(other.configuration)];
  return endpoint && otherEndpoint && endpoint !== otherEndpoint ? undefined : equations;
}

/** The accounts and default regions that state has recorded, by `getScopeKey`. */
function indexStoredSettings(snapshots: Map<string, Snapshot>): Map<string, string> {
  const values = new Map<string, string>();
  for (const { resources, objects, providers } of snapshots.values()) {
    for (const [address, { provider, account }] of resources) {
      const configuration = providers.get(provider) as ProviderConfiguration | undefined;
      const object = objects.get(address)?.object;
      if (!configuration || !object) continue;
      const { region } = object.attributes;
      if (account) values.set(getScopeKey({ configuration, setting: 'account' }), account.toLowerCase());
      if (typeof region === 'string' && !configuration.region)
        values.set(getScopeKey({ configuration, setting: 'region' }), region);
    }
  }
  return values;
}

/** Reads another stack's state only if one of its cloud-assigned IDs may equal a literal in a manifest of the same type. */
async function resolveClaims({ jobs, openedStacks, snapshots, readSnapshots }: ClaimContext): Promise<ObjectClaim[]> {
  const stacks = [...jobs.values()].map(({ stack }) => stack);
  const claims = listObjectClaims(stacks);
  const references = Map.groupBy(claims, ({ resource }) => resource.type)
    .values()
    .filter((group) => group.some(({ stack }) => openedStacks.has(stack)))
    .filter((group) => new Set(group.map(({ unresolvedReferences }) => unresolvedReferences.length)).size > 1)
    .flatMap((group) => group.flatMap(({ unresolvedReferences }) => unresolvedReferences))
    .toArray();
  if (references.length === 0) return claims;
  await readSnapshots(references.map(({ stack }) => stack));
  return listObjectClaims(stacks, ({ stack, address, attribute }: Reference) =>
    getValueAt(snapshots.get(stack)?.objects.get(address)?.object.attributes, attribute),
  );
}

function hasObject({ stack, resource: { address } }: ObjectClaim, { jobs, snapshots }: ClaimContext): boolean {
  const record = snapshots.get(stack)?.resources.get(address);
  if (record && snapshots.get(stack)?.objects.has(address)) return !isObservedOnly(record);
  return jobs.get(stack)?.moves.some(({ to }) => to.stack === stack && to.address === address) ?? false;
}

function isApplied(name: string, { jobs, openedStacks }: ClaimContext): boolean {
  const { mode, problems } = (jobs.get(name) as StackJob).stack;
  return openedStacks.has(name) && mode === 'apply' && !hasErrors(problems);
}

function addCandidate(
  job: StackJob,
  address: string,
  other: Resource,
  details: Omit<ClaimCandidate, 'manifest'>,
): void {
  const { apiVersion, kind, name, namespace, file, line } = other;
  job.claimCandidates ??= {};
  job.claimCandidates[address] ??= [];
  job.claimCandidates[address].push({ manifest: { apiVersion, kind, name, namespace, file, line }, ...details });
}

/** Also gives `job` the provider configuration that the operand names. */
function toOperand(value: ScopeValue, job: StackJob, { jobs }: ClaimContext): ScopeOperand {
  if (typeof value === 'string') return value;
  const { configuration, setting }: ProviderSetting = value;
  const { alias } = configuration;
  if (!job.stack.providers[alias] && !job.retiredProviders[alias])
    shareProvider(job, jobs.values().find(({ stack }) => stack.providers[alias]) as StackJob, alias);
  return { provider: alias, setting };
}

async function assignSameIdentities(groups: ObjectClaim[][], context: ClaimContext): Promise<void> {
  const { jobs, openedStacks, snapshots, readSnapshots } = context;
  const listOpened = (group: ObjectClaim[]): ObjectClaim[] => group.filter(({ stack }) => openedStacks.has(stack));
  const contested = groups.map((group) => {
    const opened = listOpened(group);
    return group.filter((claim) =>
      (openedStacks.has(claim.stack) ? group : opened).some((other) => listOpenEquations(claim, other)),
    );
  });
  const stackNames = contested.flat().map(({ stack }) => stack);
  if (stackNames.length === 0) return;
  await readSnapshots(stackNames);
  const stored = indexStoredSettings(snapshots);
  for (const group of contested) {
    for (const claim of listOpened(group)) {
      const job = jobs.get(claim.stack) as StackJob;
      for (const other of group) {
        const equations = listOpenEquations(claim, other, stored);
        if (!equations) continue;
        // The resource that has the object keeps it. One that has none matters only if this run could create it.
        if (!hasObject(other, context) && (hasObject(claim, context) || !isApplied(other.stack, context))) continue;
        addCandidate(job, claim.resource.address, other.resource, {
          equations: equations.map(([left, right]) => [toOperand(left, job, context), toOperand(right, job, context)]),
        });
      }
    }
  }
}

/** An edit that points one of two applied duplicates at another object would delete the object that they share. */
async function assignSharedReplacements(
  claims: ObjectClaim[],
  claimsByKey: Map<string, ObjectClaim[]>,
  { jobs, openedStacks, snapshots, readSnapshots }: ClaimContext,
): Promise<void> {
  const pairs = claims
    .filter(({ stack }) => openedStacks.has(stack))
    .flatMap((claim) => {
      const tracked = findTrackedObject(snapshots, claim.stack, claim.resource.address);
      const others = (tracked?.identity && claimsByKey.get(tracked.identity.key)) ?? [];
      const isUnchanged = others.some(({ resource }) => resource === claim.resource);
      return tracked && !isUnchanged ? others.map((other) => ({ claim, tracked, other })) : [];
    });
  await readSnapshots(pairs.map(({ other }) => other.stack));
  for (const { claim, tracked, other } of pairs) {
    const otherTracked = findTrackedObject(snapshots, other.stack, other.resource.address);
    if (!otherTracked || isObservedOnly(otherTracked.record) || !isSameObject(tracked, otherTracked)) continue;
    addCandidate(jobs.get(claim.stack) as StackJob, claim.resource.address, other.resource, {
      equations: [],
      sharesOldObject: true,
    });
  }
}

/** Fills in `StackJob.claimCandidates`. Call it after the moves are known. */
export async function assignClaimCandidates(context: ClaimContext): Promise<void> {
  if (context.openedStacks.size === 0) return;
  const claims = await resolveClaims(context);
  const claimsByKey = Map.groupBy(claims, ({ key }) => key);
  const groups = [...claimsByKey.values()].filter((group) => group.length > 1);
  await assignSameIdentities(groups, context);
  await assignSharedReplacements(claims, claimsByKey, context);
}
