/** What a rebuild changes for manifests that already exist. */
import { isDeepStrictEqual } from 'node:util';
import { decodeKind, getLineKey } from '../../stacks/catalog/format.ts';
import type { Kind, KindReference } from '../../stacks/catalog/kind.ts';

/** One line for each removed kind, changed naming and changed reference, given two texts of one data file. */
export function listBreakingChanges(oldText: string, newText: string): string[] {
  const newKinds = parseKinds(newText);
  return [...parseKinds(oldText)].flatMap(([key, oldKind]) => {
    const newKind = newKinds.get(key);
    return (newKind ? compareKinds(oldKind, newKind) : ['removed']).map((change) => `${key}: ${change}`);
  });
}

function parseKinds(text: string): Map<string, Kind> {
  const lines = text.trimEnd().split('\n');
  return new Map(lines.map((line) => [getLineKey(line), decodeKind(line)]));
}

function compareKinds(oldKind: Kind, newKind: Kind): string[] {
  const changes: string[] = [];
  const compare = (label: string, oldValue: unknown, newValue: unknown) => {
    if (!isDeepStrictEqual(oldValue, newValue))
      changes.push(`${label} was ${JSON.stringify(oldValue)}, and is now ${JSON.stringify(newValue)}`);
  };
  compare('type', oldKind.type, newKind.type);
  compare('naming', oldKind.naming, newKind.naming);
  for (const version of [...oldKind.versions, ...oldKind.namespacedVersions.map((name) => `m/${name}`)]) {
    const isInVersion = ({ versions }: KindReference) => versions?.includes(version) ?? true;
    for (const reference of oldKind.references.filter(isInVersion)) {
      const candidates = newKind.references.filter(({ path, ref }) => path === reference.path && ref === reference.ref);
      const successor = candidates.find(isInVersion) ?? candidates.at(-1);
      compare(`${reference.ref} in ${version}`, describeTarget(reference), successor && describeTarget(successor));
    }
  }
  return changes;
}

function describeTarget({ toGroup, toKind, attribute = 'external name' }: KindReference): string {
  return `${attribute} of ${toGroup}/${toKind}`;
}
