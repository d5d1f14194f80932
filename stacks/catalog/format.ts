import { getLastSegment } from '../../model/attribute-path.ts';
import { toCamelCase } from '../terraform/schema-types.ts';
import type { Kind, KindNaming, KindReference } from './kind.ts';

/** A data file has one line per kind: `group/Kind`, a space, then JSON that omits default values. */

type StoredReference = Partial<KindReference> & { path: string; to: string };
type StoredKind = Partial<Omit<Kind, 'naming' | 'references'>> & {
  type: string;
  naming?: KindNaming;
  references?: StoredReference[];
};

/** The default values of a catalog entry. */
export const createKindDefaults = () => ({
  versions: ['v1beta1'],
  namespacedVersions: ['v1beta1'],
  naming: { defaultsToMetadataName: false, id: '{external_name}', providerAssigned: true },
  references: [],
  secrets: [],
  inert: [],
  renames: [],
  readOnly: [],
  requiresRegion: false,
  defaultTags: false,
  connectionAttributes: [],
  connectionKeys: {},
});

function createReferenceDefaults(path: string, many: boolean) {
  const field = toCamelCase(getLastSegment(path));
  return { ref: `${field}${many ? 'Refs' : 'Ref'}`, selector: `${field}Selector`, many: false };
}

function omitDefaults(value: object, defaults: Record<string, unknown>): object {
  return Object.fromEntries(
    Object.entries(value).filter(([key, item]) => JSON.stringify(item) !== JSON.stringify(defaults[key])),
  );
}

export function formatKindKey(group: string, kind: string): string {
  return `${group}/${kind}`;
}

export function getLineKey(line: string): string {
  return line.slice(0, line.indexOf(' '));
}

export function encodeKind({ group, kind, ...rest }: Kind): string {
  const references = rest.references.map(({ toGroup, toKind, ...reference }) => ({
    ...omitDefaults(reference, createReferenceDefaults(reference.path, reference.many)),
    to: formatKindKey(toGroup, toKind),
  }));
  return `${formatKindKey(group, kind)} ${JSON.stringify(omitDefaults({ ...rest, references }, createKindDefaults()))}`;
}

export function decodeKind(line: string): Kind {
  const key = getLineKey(line);
  const [group, kind] = splitKey(key);
  const stored: StoredKind = JSON.parse(line.slice(key.length));
  const references = (stored.references ?? []).map(({ to, ...reference }) => {
    const [toGroup, toKind] = splitKey(to);
    return { ...createReferenceDefaults(reference.path, reference.many ?? false), ...reference, toGroup, toKind };
  });
  return { group, kind, ...createKindDefaults(), ...stored, references };
}

function splitKey(key: string): [group: string, kind: string] {
  return key.split('/') as [string, string];
}
