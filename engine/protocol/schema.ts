/** Schemas on the wire, to and from the shape of `terraform providers schema -json`. */

import type { Json } from '../../model/json.ts';
import type { SchemaAttribute, SchemaBlock } from '../../model/provider-schema.ts';
import type { ProtocolVersion } from './calls.ts';
import { type DeepPartial, declareMessage, defineFields, defineMessage, type Message } from './message.ts';

export interface VersionedBlock {
  version: number;
  block: SchemaBlock;
}

export interface IdentitySchema extends VersionedBlock {
  requiredForImport: string[];
}

interface WireAttribute {
  name: string;
  type: Uint8Array;
  description: string;
  required: boolean;
  optional: boolean;
  computed: boolean;
  sensitive: boolean;
  deprecated: boolean;
  write_only: boolean;
  nested?: { attributes: WireAttribute[]; nesting: number } | null;
}

interface WireBlock {
  attributes: WireAttribute[];
  blocks: Array<{ name: string; block: WireBlock | null; nesting: number; minItems: number; maxItems: number }>;
  description: string;
}

const nestingModes = ['invalid', 'single', 'list', 'set', 'map', 'group'];
const flags = ['required', 'optional', 'computed', 'sensitive', 'deprecated', 'write_only'] as const;

function defineSchemaMessage(version: ProtocolVersion): Message<{ version: number; block: WireBlock | null }> {
  const attribute = declareMessage<WireAttribute>();
  defineFields(attribute, {
    name: [1, 'string'],
    type: [2, 'bytes'],
    description: [3, 'string'],
    required: [4, 'bool'],
    optional: [5, 'bool'],
    computed: [6, 'bool'],
    sensitive: [7, 'bool'],
    deprecated: [9, 'bool'],
  });
  // The only fields whose numbers differ between protocol versions.
  if (version === 5) defineFields(attribute, { write_only: [10, 'bool'] });
  else {
    const nested = defineMessage({ attributes: [1, [attribute]], nesting: [3, 'int32'] });
    defineFields(attribute, { nested: [10, nested], write_only: [11, 'bool'] });
  }
  const block = declareMessage<WireBlock>();
  const nestedBlock = defineMessage({
    name: [1, 'string'],
    block: [2, block],
    nesting: [3, 'int32'],
    minItems: [4, 'int32'],
    maxItems: [5, 'int32'],
  });
  defineFields(block, { attributes: [2, [attribute]], blocks: [3, [nestedBlock]], description: [4, 'string'] });
  return defineMessage({ version: [1, 'int32'], block: [2, block] });
}

const schemaMessages = { 5: defineSchemaMessage(5), 6: defineSchemaMessage(6) };
const identityMessage = defineMessage({
  version: [1, 'int32'],
  attributes: [2, [defineMessage({ name: [1, 'string'], type: [2, 'bytes'], requiredForImport: [3, 'bool'] })]],
});

export function decodeSchema(bytes: Uint8Array, protocol: ProtocolVersion): VersionedBlock {
  const { version, block } = schemaMessages[protocol].decode(Buffer.from(bytes));
  return { version, block: decodeSchemaBlock(block) };
}

/** Omits descriptions. */
export function encodeSchema({ version, block }: VersionedBlock, protocol: ProtocolVersion): Buffer {
  return schemaMessages[protocol].encode({ version, block: encodeSchemaBlock(block) });
}

export function decodeIdentitySchema(bytes: Uint8Array): IdentitySchema {
  const { version, attributes } = identityMessage.decode(bytes);
  return {
    version,
    block: { attributes: Object.fromEntries(attributes.map(({ name, type }) => [name, { type: parseType(type) }])) },
    requiredForImport: attributes.filter((attribute) => attribute.requiredForImport).map(({ name }) => name),
  };
}

function parseType(bytes: Uint8Array): Json {
  return JSON.parse(Buffer.from(bytes).toString());
}

function decodeSchemaBlock(wire: WireBlock | null): SchemaBlock {
  const block: SchemaBlock = {};
  if (wire?.attributes.length) block.attributes = decodeSchemaAttributes(wire.attributes);
  if (wire?.description) block.description = wire.description;
  for (const nested of wire?.blocks ?? []) {
    block.block_types ??= {};
    block.block_types[nested.name] = {
      nesting_mode: nestingModes[nested.nesting] ?? 'invalid',
      block: decodeSchemaBlock(nested.block),
      ...(nested.minItems > 0 && { min_items: nested.minItems }),
      ...(nested.maxItems > 0 && { max_items: nested.maxItems }),
    };
  }
  return block;
}

function decodeSchemaAttributes(wires: WireAttribute[]): Record<string, SchemaAttribute> {
  const attributes: Record<string, SchemaAttribute> = {};
  for (const wire of wires) {
    const attribute: SchemaAttribute = wire.nested
      ? {
          nested_type: {
            nesting_mode: nestingModes[wire.nested.nesting] ?? 'invalid',
            attributes: decodeSchemaAttributes(wire.nested.attributes),
          },
        }
      : { type: parseType(wire.type) };
    if (wire.description) attribute.description = wire.description;
    for (const flag of flags) if (wire[flag]) attribute[flag] = true;
    attributes[wire.name] = attribute;
  }
  return attributes;
}

function encodeSchemaBlock(block: SchemaBlock): DeepPartial<WireBlock> {
  return {
    attributes: encodeSchemaAttributes(block.attributes ?? {}),
    blocks: Object.entries(block.block_types ?? {}).map(([name, nested]) => ({
      name,
      block: encodeSchemaBlock(nested.block),
      nesting: nestingModes.indexOf(nested.nesting_mode),
      minItems: nested.min_items,
      maxItems: nested.max_items,
    })),
  };
}

function encodeSchemaAttributes(attributes: Record<string, SchemaAttribute>): DeepPartial<WireAttribute>[] {
  return Object.entries(attributes).map(([name, { type, nested_type, description: _, ...setFlags }]) => ({
    name,
    ...setFlags,
    type: nested_type ? undefined : Buffer.from(JSON.stringify(type)),
    nested: nested_type && {
      attributes: encodeSchemaAttributes(nested_type.attributes),
      nesting: nestingModes.indexOf(nested_type.nesting_mode),
    },
  }));
}
