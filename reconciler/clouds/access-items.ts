/** Compares the items of an access list by what they grant. */

import { isObject, type Json, type JsonObject } from '../../model/json.ts';
import type { AccessRule } from './access-rules.ts';

/** An item's identifying attributes, with at most one source. A scalar item has the attribute `''`. */
export type Grant = Record<string, Json>;

const protocolNumbers: Record<string, string> = { all: '-1', icmp: '1', tcp: '6', udp: '17', icmpv6: '58' };
const sourceAttributes = ['cidr_blocks', 'ipv6_cidr_blocks', 'prefix_list_ids', 'security_groups', 'self'];

function toList(value: Json | undefined): Json[] {
  return [value].flat().filter((item): item is Json => Boolean(item));
}

/** AWS accepts a protocol's name or number, and ignores the ports of "all protocols". */
function normalizeProtocol(item: JsonObject): JsonObject {
  if (!Object.hasOwn(item, 'protocol')) return item;
  const name = String(item.protocol).toLowerCase();
  const protocol = protocolNumbers[name] ?? name;
  return { ...item, protocol, ...(protocol === '-1' && { from_port: 0, to_port: 0 }) };
}

function toGrant(item: Json, source?: Json): Grant {
  if (!isObject(item)) return { '': item };
  const entries = Object.entries(normalizeProtocol(item)).filter(([name]) => !sourceAttributes.includes(name));
  return { ...Object.fromEntries(entries), ...(source !== undefined && { source }) };
}

/** A security group rule grants access to each of its sources separately. `self` stands for `parentId`. */
export function listGrants({ hasSources }: AccessRule, item: Json, parentId: Json): Grant[] {
  if (!isObject(item)) return [toGrant(item)];
  if (Object.hasOwn(item, '')) return toList(item['']).map((value) => toGrant(value));
  if (!hasSources) return [toGrant(item)];
  const sources = sourceAttributes.flatMap((name) => toList(item[name]));
  return sources.map((source) => toGrant(item, source === true ? parentId : source));
}

/** Whether the two are equal in `attributes`, of which there must be one. Null, `''` and 0 are equal. */
export function isSameGrant(one: Grant, other: Grant, attributes: string[]): boolean {
  return attributes.length > 0 && attributes.every((name) => (one[name] || null) === (other[name] || null));
}

export function getIdentifyingAttributes({ itemKeys = [''], hasSources }: AccessRule): string[] {
  return hasSources ? [...itemKeys, 'source'] : itemKeys;
}

/** `items` without the grants that fail `isRetained`. An item that grants nothing more is left out. */
export function filterGrants(
  rule: AccessRule,
  items: Json[],
  parentId: Json,
  isRetained: (grant: Grant) => boolean,
): Json[] {
  return items.flatMap((item): Json[] => {
    const grants = listGrants(rule, item, parentId);
    if (grants.every(isRetained)) return [item];
    if (!isObject(item) || !grants.some(isRetained)) return [];
    const sources = sourceAttributes.map((name) => {
      const retained = toList(item[name]).filter((source) =>
        isRetained(toGrant(item, source === true ? parentId : source)),
      );
      return [name, name === 'self' ? retained.length > 0 : retained];
    });
    return [{ ...item, ...Object.fromEntries(sources) }];
  });
}

/** State writes an unset string as `""`, which a provider may refuse as an argument. */
export function toArgument(item: Json): Json {
  return isObject(item) ? Object.fromEntries(Object.entries(item).filter(([, value]) => value !== '')) : item;
}
