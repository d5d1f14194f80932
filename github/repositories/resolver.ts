/** Follows repositories across renames and transfers, by GitHub's ID. */

import { isDeepStrictEqual } from 'node:util';
import type { DiagnosticCode } from '../../model/diagnostic-codes.ts';
import { DiagnosticError } from '../../model/diagnostic-error.ts';
import type { Deployment } from '../../reconciler/deployment/settings.ts';
import { isSameName, type RepositoryRecord } from '../../state/repository-registry.ts';
import type { RepositoryIdentity } from '../trigger.ts';
import { assignEntries, findFreeKey, findPinnedKey, findRecordByKey, findUnpinnedKey } from './entries.ts';
import { createStorageDiscovery, type DiscoveryServices, describeTakeover } from './storage-discovery.ts';

export interface RepositoryResolution {
  record: RepositoryRecord;
  /** Why no run of this repository may start. */
  rejection?: DiagnosticError;
  /** From `resolveKey`: the rejection of another repository that now has the key as its name. */
  successorRejection?: DiagnosticError;
}

interface ResolveOptions {
  /** Writes the result to the registry. The plan worker lacks that permission. */
  persist: boolean;
}

export interface RepositoryResolver {
  /** Cached for each ID and name. */
  resolveIdentity(repository: RepositoryIdentity, options: ResolveOptions): Promise<RepositoryResolution>;
  /** For a key of the settings. Without `refresh`, GitHub is queried only if no record is assigned to the key. */
  resolveKey(key: string, options: ResolveOptions & { refresh: boolean }): Promise<RepositoryResolution | undefined>;
}

interface RegistrationResult {
  records: RepositoryRecord[];
  resolution?: RepositoryResolution;
}

export function createRepositoryResolver(
  entries: Deployment['repositories'],
  services: DiscoveryServices,
): RepositoryResolver {
  const { registry, github } = services;
  const discoverStorage = createStorageDiscovery(services);
  const cache = new Map<string, RepositoryResolution>();

  /** A webhook can arrive late, so its name is only a hint. */
  async function refreshName(records: RepositoryRecord[], id: number, likelyName: string): Promise<RepositoryRecord[]> {
    const name = (await github.findById(id, likelyName))?.name;
    return records.map((record) =>
      record.id === id && name ? addFormerNames({ ...record, name }, [record.name]) : record,
    );
  }

  /** `redirectedKey` is a listed name that GitHub has just resolved to `repository`. */
  async function register(
    stored: RepositoryRecord[],
    repository: RepositoryIdentity,
    redirectedKey?: string,
  ): Promise<RegistrationResult> {
    const { id, name } = repository;
    const existing = stored.find((record) => record.id === id);
    let records = existing && existing.name !== name ? await refreshName(stored, id, name) : stored;
    if (!existing) {
      const pinnedKey = findPinnedKey(entries, id);
      const listedKey = pinnedKey ?? findUnpinnedKey(entries, name) ?? redirectedKey;
      const configuredStorageName =
        listedKey && !findRecordByKey(assignEntries(stored, entries), listedKey) && entries[listedKey]?.storageName;
      const { storageName, ownNames, rejection } = configuredStorageName
        ? { storageName: configuredStorageName, ownNames: [] }
        : await discoverStorage(repository, stored, { key: listedKey ?? name, isPinned: pinnedKey !== undefined });
      const record = addFormerNames({ id, name, formerNames: [], storageName }, ownNames);
      if (rejection) return { records: stored, resolution: { record, rejection } };
      records = [...stored, record];
    }
    if (redirectedKey) records = records.map((each) => (each.id === id ? addFormerNames(each, [redirectedKey]) : each));

    const conflicting = findRecordByKey(assignEntries(records, entries), redirectedKey ?? name);
    if (conflicting && conflicting.id !== id) records = await refreshName(records, conflicting.id, conflicting.name);
    records = await claimFormerName(assignEntries(records, entries), id);
    return { records, resolution: resolveRecord(records, id) };
  }

  /** A listed former name means the repository `id` only if GitHub still redirects it there. */
  async function claimFormerName(records: RepositoryRecord[], id: number): Promise<RepositoryRecord[]> {
    const record = records.find((each) => each.id === id);
    if (!record || record.listedAs) return records;
    for (const formerName of record.formerNames) {
      const listedAs = findFreeKey(records, entries, formerName);
      if (!listedAs || (await github.findByName(listedAs))?.id !== id) continue;
      return assignEntries(records.with(records.indexOf(record), { ...record, listedAs }), entries);
    }
    return records;
  }

  async function registerKey(stored: RepositoryRecord[], key: string): Promise<RegistrationResult> {
    const pinnedId = entries[key]?.id;
    const found = await (pinnedId ? github.findById(pinnedId, key) : github.findByName(key));
    const result: RegistrationResult = found
      ? await register(stored, found, key)
      : { records: assignEntries(stored, entries) };
    const assignedRecord = findRecordByKey(result.records, key);
    if (!assignedRecord || assignedRecord.id === found?.id) return result;
    const successorRejection = result.resolution?.rejection;
    return { ...result, resolution: { ...resolveRecord(result.records, assignedRecord.id), successorRejection } };
  }

  async function transact(
    { persist }: ResolveOptions,
    change: (stored: RepositoryRecord[]) => Promise<RegistrationResult>,
  ): Promise<RepositoryResolution | undefined> {
    if (!persist) return (await change(await registry.read())).resolution;
    let resolution: RepositoryResolution | undefined;
    await registry.update(async (stored) => {
      const result = await change(stored);
      resolution = result.resolution;
      return isDeepStrictEqual(result.records, stored) ? undefined : result.records;
    });
    return resolution;
  }

  function resolveRecord(records: RepositoryRecord[], id: number): RepositoryResolution {
    const record = records.find((each) => each.id === id) as RepositoryRecord;
    const reject = (code: DiagnosticCode, message: string): RepositoryResolution => ({
      record,
      rejection: new DiagnosticError({ code, message: `${message} Then run \`sailplane deploy\`.` }),
    });
    const { name, listedAs, storageName } = record;
    if (!listedAs) {
      const assignedRecord = findRecordByKey(records, name);
      if (!assignedRecord)
        return reject(
          'repository-not-served',
          `This deployment does not serve ${name} (ID ${id}). Add it to repositories in the deployment's settings.`,
        );
      const cause = `In this deployment, ${name} means the repository with ID ${assignedRecord.id}, last seen as ${assignedRecord.name}, whose storageName is ${assignedRecord.storageName}.`;
      return reject('repository-replaced', `${cause} ${describeTakeover(name, id)}`);
    }
    const sharingRecord = records.find(
      (other) => other !== record && other.listedAs && isSameName(other.storageName, storageName),
    );
    if (!sharingRecord || !entries[listedAs]?.storageName) return { record };
    return reject(
      'shared-state',
      `${name} and ${sharingRecord.name} both have the storageName ${storageName}. Remove one from the deployment's settings.`,
    );
  }

  return {
    async resolveIdentity(repository, options) {
      const cacheKey = `${options.persist} ${repository.id}`;
      const cached = cache.get(cacheKey);
      if (cached?.record.name === repository.name) return cached;
      const resolution = (await transact(options, (stored) => register(stored, repository))) as RepositoryResolution;
      if (!resolution.rejection) cache.set(cacheKey, resolution);
      return resolution;
    },
    async resolveKey(key, options) {
      const records = options.refresh ? [] : assignEntries(await registry.read(), entries);
      const assignedRecord = findRecordByKey(records, key);
      return assignedRecord
        ? resolveRecord(records, assignedRecord.id)
        : transact(options, (stored) => registerKey(stored, key));
    },
  };
}

function addFormerNames(record: RepositoryRecord, names: string[]): RepositoryRecord {
  const all = [...names.map((name) => name.toLowerCase()), ...record.formerNames];
  return { ...record, formerNames: [...new Set(all)].filter((name) => !isSameName(name, record.name)) };
}
