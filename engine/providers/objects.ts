import type { JsonObject } from '../../model/json.ts';
import type { SchemaBlock } from '../../model/provider-schema.ts';
import { createCallError } from '../errors.ts';
import { getImpliedType } from '../protocol/blocks.ts';
import type { WireIdentity, WireValue } from '../protocol/calls.ts';
import { decodeValue } from '../protocol/cty.ts';
import type { ResourceObject } from '../types.ts';
import type { LoadedProviderSchema } from './schemas.ts';

/** A resource object as the protocol carries it. */
export interface WireObject {
  state: WireValue | null;
  private: Uint8Array;
  identity: WireIdentity | null;
}

export function decodeBlock(value: WireValue | null | undefined, block: SchemaBlock): JsonObject | null {
  if (!value) return null;
  // Decoding this as null would report the object as deleted.
  if (value.msgpack.length === 0) throw createCallError('The provider responded in an encoding other than msgpack');
  return decodeValue(value.msgpack, getImpliedType(block)) as JsonObject | null;
}

/** Converts to the form that Terraform stores in state. */
export function toResourceObject(schema: LoadedProviderSchema, type: string, wire: WireObject): ResourceObject | null {
  const { version, block } = schema.requireResource(type);
  const attributes = decodeBlock(wire.state, block);
  if (!attributes) return null;
  const identitySchema = schema.identities.get(type);
  const identity = identitySchema && decodeBlock(wire.identity?.data, identitySchema.block);
  return {
    schema_version: version,
    attributes,
    ...(wire.private.length > 0 && { private: Buffer.from(wire.private).toString('base64') }),
    ...(identity && { identity_schema_version: identitySchema.version, identity }),
  };
}
