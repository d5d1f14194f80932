/** Two manifests must not manage one cloud object, or write one connection Secret. */

import { createError, type Diagnostic, formatLocation, type SourceLocation } from '../../model/diagnostic.ts';
import type { DiagnosticCode } from '../../model/diagnostic-codes.ts';
import { formatManifestName, getQualifiedName } from '../identity.ts';
import type { ManifestIdentity, ProviderConfiguration, Resource, Stack } from '../model.ts';
import {
  type ConfiguredResource,
  getEndpoint,
  getScopeKey,
  listObjectIdentities,
  type ObjectIdentity,
  type ReferenceLookup,
} from './object-identity.ts';

interface StackResource {
  stack: string;
  resource: Resource;
}

/** A manifest's claim to manage an object. It is unrelated to Crossplane's composite resource claims. */
export interface ObjectClaim extends StackResource, ConfiguredResource, ObjectIdentity {}

export type LocatedManifest = ManifestIdentity & SourceLocation;

/** A warm worker's compile gives an unchanged resource as the same object. Claims that read a reference are not cached. */
const claimCache = new WeakMap<Resource, ObjectClaim[]>();

function getConfiguration({ providers }: Stack, { provider }: Resource): ProviderConfiguration {
  return providers[provider] as ProviderConfiguration;
}

/** An observer claims nothing. `getStoredValue` resolves the references whose value no manifest gives. */
export function listObjectClaims(stacks: Stack[], getStoredValue?: ReferenceLookup['getStoredValue']): ObjectClaim[] {
  const stacksByName = new Map(stacks.map((stack) => [stack.name, stack]));
  const resourcesByStack = new Map<Stack, Map<string, Resource>>();
  let lookupCount = 0;
  const lookup: ReferenceLookup = {
    getStoredValue,
    findTarget({ stack: name, address }) {
      lookupCount++;
      const stack = stacksByName.get(name);
      if (!stack) return undefined;
      const resource = resourcesByStack
        .getOrInsertComputed(stack, () => new Map(stack.resources.map((each) => [each.address, each])))
        .get(address);
      return resource && { resource, configuration: getConfiguration(stack, resource) };
    },
  };
  const listClaims = (stack: Stack, resource: Resource): ObjectClaim[] => {
    const { create, update, delete: canDelete } = resource.policy;
    if (!create && !update && !canDelete) return [];
    const configuration = getConfiguration(stack, resource);
    const previousCount = lookupCount;
    const claims = listObjectIdentities({ resource, configuration }, lookup).map((identity) => ({
      stack: stack.name,
      resource,
      configuration,
      ...identity,
    }));
    if (lookupCount === previousCount) claimCache.set(resource, claims);
    return claims;
  };
  return stacks.flatMap((stack) =>
    stack.resources.flatMap((resource) => claimCache.get(resource) ?? listClaims(stack, resource)),
  );
}

function formatPair(manifests: LocatedManifest[]): string {
  return manifests.map((manifest) => `${formatManifestName(manifest)} (${formatLocation(manifest)})`).join(' and ');
}

export function describeDuplicateClaim(first: LocatedManifest, second: LocatedManifest): string {
  return `${formatPair([first, second])} manage the same cloud object. Remove one, or give it managementPolicies: [Observe].`;
}

/** Pairs each item with the first item that has its key. */
function* listDuplicates<T extends StackResource>(items: T[], getKey: (item: T) => string): Generator<[T, T]> {
  const firstByKey = new Map<string, T>();
  for (const item of items) {
    const first = firstByKey.getOrInsert(getKey(item), item);
    if (first.resource !== item.resource) yield [first, item];
  }
}

/**
 * The duplicates that the manifests alone prove, by stack. A conflict between two stacks is an error in both.
 * reconciler/prepare/claim-candidates.ts finds those that depend on an account or on a value in state.
 */
export function findDuplicateClaimErrors(stacks: Stack[]): Map<string, Diagnostic[]> {
  const errors = new Map<string, Diagnostic[]>();
  const addErrors = (code: DiagnosticCode, first: StackResource, second: StackResource, message: string): void => {
    for (const { stack, resource } of first.stack === second.stack ? [second] : [second, first])
      errors.getOrInsert(stack, []).push(createError(code, resource, message));
  };

  const claims = Map.groupBy(listObjectClaims(stacks), ({ key }) => key)
    .values()
    .filter((group) => group.length > 1);
  const getScope = ({ scope, configuration }: ObjectClaim): string =>
    [getEndpoint(configuration), ...scope.map(getScopeKey)].join('\n');
  for (const [first, second] of claims.flatMap((group) => listDuplicates(group, getScope)))
    addErrors('duplicate-claim', first, second, describeDuplicateClaim(first.resource, second.resource));

  const writers = stacks.flatMap(({ name: stack, resources }) =>
    resources.flatMap((resource) =>
      resource.connectionSecret ? { stack, resource, secretName: getQualifiedName(resource.connectionSecret) } : [],
    ),
  );
  for (const [first, second] of listDuplicates(writers, ({ secretName }) => secretName)) {
    const message = `${formatPair([first.resource, second.resource])} both write the Secret ${second.secretName}. Give each a Secret of its own.`;
    addErrors('duplicate-connection-secret', first, second, message);
  }
  return errors;
}
