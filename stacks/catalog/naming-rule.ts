import type { KindNaming } from './kind.ts';

/**
 * The naming that one manifest follows. A kind with `assignedIdPattern` has manifests of two generations in one API
 * version: the newer ones set the name argument, or have the cloud's ID in `annotation`.
 */
export function selectNaming(naming: KindNaming, annotation: string | undefined, setsName: boolean): KindNaming {
  if (naming.assignedIdPattern === undefined) return naming;
  const isAssigned = annotation === undefined ? setsName : new RegExp(naming.assignedIdPattern).test(annotation);
  return isAssigned ? { providerAssigned: true, defaultsToMetadataName: false, id: '{external_name}' } : naming;
}
