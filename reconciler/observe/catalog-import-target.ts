/** A provider's own type has no naming rule, but the Crossplane kind of the same type can say which object it names. */

import type { ImportTarget } from '../../engine/types.ts';
import type { JsonObject } from '../../model/json.ts';
import {
  findNamingByType,
  getApiGroup,
  isDirectGroup,
  type KindNaming,
  type Resource,
  resolveNaming,
  toNameArgument,
} from '../../stacks/index.ts';
import type { OpenProvider } from '../stack/providers.ts';
import { getImportTarget } from './import-target.ts';

export function findCatalogNaming({ apiVersion, type }: Resource): KindNaming | undefined {
  return isDirectGroup(getApiGroup(apiVersion)) ? findNamingByType(type) : undefined;
}

function getImportTargetByCatalog(
  resource: Resource,
  provider: OpenProvider,
  values: JsonObject,
): ImportTarget | undefined {
  const rule = findCatalogNaming(resource);
  if (!rule) return undefined;
  const texts = new Map(
    Object.entries(values).filter((entry): entry is [string, string] => typeof entry[1] === 'string'),
  );
  const name = texts.get(rule.nameArgument ?? '');
  const naming = resolveNaming(rule, name && toNameArgument(rule, name).slice(rule.namePrefix?.length), false, texts);
  return getImportTarget({ ...resource, naming }, provider, values);
}

/** By the resource's own naming rule, or else by the catalog's, which reads `values` alone. */
export function getImportTargetByName(
  resource: Resource,
  provider: OpenProvider,
  values: JsonObject,
  fallbackValues?: JsonObject,
): ImportTarget | undefined {
  return (
    getImportTarget(resource, provider, values, fallbackValues) ?? getImportTargetByCatalog(resource, provider, values)
  );
}
