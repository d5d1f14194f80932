/**
 * The plugin protocol does not identify the resource that a call is for. So the address is embedded in values that
 * Terraform passes through: an extra attribute of the configuration and state, and a prefix of the private bytes.
 * Providers see neither.
 */
import { decode, encode } from '@msgpack/msgpack';
import type { WireValue } from '../protocol/calls.ts';
import type { VersionedBlock } from '../protocol/schema.ts';

/** Sorts last, so that it is the last entry of an object's encoding. */
export const addressAttribute = 'zzzz_sailplane_address';

const encodedName = Buffer.from(encode(addressAttribute));
const msgpack = { nil: 0xc0, fixmap: 0x80, map16: 0xde };
const addressInJson = new RegExp(`,?\\s*"${addressAttribute}"\\s*:\\s*("(?:[^"\\\\]|\\\\.)*")\\s*}\\s*$`);

/** The attribute is write-only, so it is never stored and never causes a diff. */
export function withAddressAttribute({ version, block }: VersionedBlock): VersionedBlock {
  const attribute = { type: 'string', optional: true, write_only: true };
  return { version, block: { ...block, attributes: { ...block.attributes, [addressAttribute]: attribute } } };
}

function readMapHeader(bytes: Buffer): { entries: number; length: number } | undefined {
  const first = bytes[0] ?? msgpack.nil;
  if (first === msgpack.map16) return { entries: bytes.readUInt16BE(1), length: 3 };
  return (first & 0xf0) === msgpack.fixmap ? { entries: first & 0x0f, length: 1 } : undefined;
}

function encodeMap(entries: number, ...body: Buffer[]): WireValue {
  return { msgpack: Buffer.concat([Buffer.of(msgpack.map16, entries >> 8, entries & 0xff), ...body]) };
}

/** Removes the address attribute from an object sent by Terraform, leaving the other bytes unchanged. */
export function stripAddressFromValue(value: WireValue | null): { value: WireValue; address?: string } {
  const bytes = Buffer.from(value?.msgpack ?? [msgpack.nil]);
  const header = readMapHeader(bytes);
  if (!header) return { value: { msgpack: bytes } };
  const attributeOffset = bytes.lastIndexOf(encodedName);
  const encodedAddress = bytes.subarray(attributeOffset + encodedName.length);
  return {
    value: encodeMap(header.entries - 1, bytes.subarray(header.length, attributeOffset)),
    address: (decode(encodedAddress) as string | null) ?? undefined,
  };
}

/** Adds the address attribute, as null, to an object returned by a provider. */
export function addAddressToValue(value: WireValue | null): WireValue | null {
  const bytes = Buffer.from(value?.msgpack ?? []);
  const header = readMapHeader(bytes);
  return header
    ? encodeMap(header.entries + 1, bytes.subarray(header.length), encodedName, Buffer.of(msgpack.nil))
    : value;
}

export function isNullValue(value: WireValue): boolean {
  return value.msgpack[0] === msgpack.nil;
}

/** Edits the JSON text without parsing it, so that no number is rounded. */
export function stripAddressFromJson(json: Uint8Array): { json: Buffer; address?: string } {
  const text = Buffer.from(json).toString();
  const match = addressInJson.exec(text);
  return match
    ? { json: Buffer.from(`${text.slice(0, match.index)}}`), address: JSON.parse(match[1] as string) }
    : { json: Buffer.from(json) };
}

export function addAddressToPrivate(address: string, bytes: Uint8Array): Buffer {
  return Buffer.concat([Buffer.from(`${address}\n`), Buffer.from(bytes)]);
}

export function stripAddressFromPrivate(bytes: Uint8Array): { private: Buffer; address?: string } {
  const buffer = Buffer.from(bytes);
  const end = buffer.indexOf('\n');
  return { private: buffer.subarray(end + 1), address: end < 0 ? undefined : buffer.toString('utf8', 0, end) };
}
