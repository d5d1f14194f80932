/** Matches registered repositories to the entries of the deployment's `repositories`. Nothing here does I/O. */

import { findListedRepository } from '../../reconciler/deployment/names.ts';
import type { Deployment } from '../../reconciler/deployment/settings.ts';
import { isSameName, type RepositoryRecord } from '../../state/repository-registry.ts';

type Entries = Deployment['repositories'];

/**
 * Sets each record's `listedAs`. An entry with an `id` matches that repository. Any other entry stays assigned to its
 * record, even if another repository takes the name on GitHub, until the record's current name is listed and
 * unassigned.
 */
export function assignEntries(stored: RepositoryRecord[], entries: Entries): RepositoryRecord[] {
  const pinnedKeys = new Map(stored.map(({ id }) => [id, findPinnedKey(entries, id)]));
  const records = stored.map(({ listedAs, ...record }): RepositoryRecord => {
    const key = pinnedKeys.get(record.id) ?? findUnpinnedKey(entries, listedAs);
    return key ? { ...record, listedAs: key } : record;
  });
  // A record that moves frees a key for another.
  for (let hasMoved = true; hasMoved;) {
    hasMoved = false;
    for (const record of records) {
      const key = pinnedKeys.get(record.id) ? undefined : findFreeKey(records, entries, record.name);
      if (!key) continue;
      record.listedAs = key;
      hasMoved = true;
    }
  }
  for (const record of records) {
    if (!record.listedAs) continue;
    record.storageName = entries[record.listedAs]?.storageName ?? record.storageName;
    const others = records.filter(({ storageName }) => !isSameName(storageName, record.storageName));
    record.roleName ??= chooseRoleName(record.listedAs, others);
  }
  return records;
}

export function findPinnedKey(entries: Entries, id: number): string | undefined {
  return Object.keys(entries).find((key) => entries[key]?.id === id);
}

export function findUnpinnedKey(entries: Entries, name: string | undefined): string | undefined {
  const key = name && findListedRepository(Object.keys(entries), name);
  return key && entries[key]?.id === undefined ? key : undefined;
}

/** The key that matches `name`, unless it is pinned to an ID or assigned to a record. */
export function findFreeKey(records: RepositoryRecord[], entries: Entries, name: string): string | undefined {
  return findRecordByKey(records, name) ? undefined : findUnpinnedKey(entries, name);
}

export function findRecordByKey(records: RepositoryRecord[], key: string): RepositoryRecord | undefined {
  return records.find(({ listedAs }) => isSameName(listedAs, key));
}

/** The webhook's pre-check of a repository whose current name is not listed. The worker makes the final decision. */
export function mayBeServed(stored: RepositoryRecord[], entries: Entries, id: number): boolean {
  const records = assignEntries(stored, entries);
  const record = records.find((each) => each.id === id);
  if (!record) return findPinnedKey(entries, id) !== undefined;
  return record.listedAs !== undefined || record.formerNames.some((name) => findFreeKey(records, entries, name));
}

/** By key. A rename keeps the roles, as other accounts and clouds trust their ARNs. */
export function getRoleNames(stored: RepositoryRecord[], entries: Entries): Map<string, string> {
  const records = assignEntries(stored, entries);
  return new Map(
    Object.keys(entries).map((key) => [key, findRecordByKey(records, key)?.roleName ?? chooseRoleName(key, records)]),
  );
}

/** A repository that takes another's former name must not get the roles that were trusted under it. */
function chooseRoleName(key: string, others: RepositoryRecord[]): string {
  const taken = others.flatMap(({ roleName, storageName }) => (roleName ? [roleName, storageName] : []));
  for (let count = 1; ; count++) {
    const candidate = count === 1 ? key : `${key}.${count}`;
    if (!taken.some((name) => isSameName(name, candidate))) return candidate;
  }
}
