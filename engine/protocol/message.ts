/** Typed protobuf messages, described as `{field: [number, kind]}`. A kind in brackets repeats. */
import protobuf from 'protobufjs/light.js';

export interface Message<T> {
  type: protobuf.Type;
  /** Fields that are absent read as their zero value, and absent messages as null. */
  decode(bytes: Uint8Array): T;
  encode(value: DeepPartial<T>): Buffer;
}

interface Scalars {
  string: string;
  bytes: Uint8Array;
  bool: boolean;
  int32: number;
}
type Kind = keyof Scalars | { type: protobuf.Type };
type Fields = Record<string, readonly [number, Kind | readonly [Kind]]>;
type DecodedKind<K> = K extends keyof Scalars
  ? Scalars[K]
  : K extends { decode(bytes: Uint8Array): infer T }
    ? T
    : never;
type Field<K> = K extends readonly [infer Item]
  ? DecodedKind<Item>[]
  : K extends keyof Scalars
    ? DecodedKind<K>
    : DecodedKind<K> | null;

export type Decoded<M> = DecodedKind<M>;
/** The input of `encode`: every field is optional. */
export type DeepPartial<T> = T extends Uint8Array | string | number | boolean | null
  ? T
  : T extends Array<infer Item>
    ? DeepPartial<Item>[]
    : { [K in keyof T]?: DeepPartial<T[K]> };

const root = new protobuf.Root();

/** A forward declaration, for recursive messages. `defineFields` completes it. */
export function declareMessage<T>(): Message<T> {
  const type = new protobuf.Type(`Message${root.nestedArray.length}`);
  root.add(type);
  return {
    type,
    decode: (bytes) => type.decode(bytes) as T,
    encode: (value) => Buffer.from(type.encode(value as object).finish()),
  };
}

export function defineFields(target: { type: protobuf.Type }, fields: Fields): void {
  for (const [name, [number, kind]] of Object.entries(fields)) {
    const repeated = Array.isArray(kind);
    const item: Kind = repeated ? kind[0] : kind;
    const typeName = typeof item === 'string' ? item : item.type.name;
    target.type.add(new protobuf.Field(name, number, typeName, repeated ? 'repeated' : undefined));
  }
}

export function defineMessage<const F extends Fields>(
  fields: F,
): Message<{ -readonly [K in keyof F]: Field<F[K][1]> }> {
  const target = declareMessage<{ -readonly [K in keyof F]: Field<F[K][1]> }>();
  defineFields(target, fields);
  return target;
}
