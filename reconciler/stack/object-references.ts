/** Finds references between objects by their values, where no manifest declares one. */

import { indexBy } from '../../model/index-by.ts';
import { type JsonObject, listStrings } from '../../model/json.ts';
import { getResourceType } from '../object-id.ts';
import type { StateView } from './stack-state.ts';

const identifierNames = ['id', 'arn', 'name', 'url', 'self_link', 'bucket'];

function listIdentifiers(attributes: JsonObject | undefined): string[] {
  return identifierNames.flatMap((name) => listStrings(attributes?.[name])).filter(Boolean);
}

/** The identifiers of a deposed object that its successor does not have. Whatever holds one still refers to it. */
export function listObsoleteIdentifiers(state: StateView, deposedAddress: string): Set<string> {
  const getIdentifiers = (address = ''): Set<string> =>
    new Set(listIdentifiers(state.objects.get(address)?.object.attributes));
  return getIdentifiers(deposedAddress).difference(getIdentifiers(state.resources.get(deposedAddress)?.deposed?.from));
}

/**
 * Returns a function that lists the objects which the one at an address names by a literal, as `bucket: logs` names a
 * Bucket. Objects of different types often share a name, so the argument must be named after the type.
 */
export function indexLiteralParents({ objects }: StateView): (address: string) => string[] {
  const byIdentifier = indexBy([...objects.keys()], (address) => [
    ...new Set(listIdentifiers(objects.get(address)?.object.attributes)),
  ]);
  return (address) =>
    Object.entries(objects.get(address)?.object.attributes ?? {}).flatMap(([name, value]) => {
      if (typeof value !== 'string' || name === 'id' || name === 'name') return [];
      const stem = name.replace(/(^|_)(id|arn|name|url|identifier)$/, '');
      return (byIdentifier.get(value) ?? []).filter((parent) => {
        const type = getResourceType(parent);
        // A setting has the identifier of the object that it is on, and a longer type name.
        if (type === getResourceType(address)) return false;
        return stem === '' ? getResourceType(address).startsWith(type) : type.endsWith(stem);
      });
    });
}
