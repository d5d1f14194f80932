/** A run that uses every lease operation, and the invariants that hold wherever that run is interrupted. */
import { hash } from 'node:crypto';
import { createStore } from '../../state/store.ts';
import {
  acquireTestLease,
  createEntry,
  createRemovalEntry,
  getDefaultStackKeys,
  getObjectIds,
  readStoredSegments,
} from './support.ts';

export const openDefaultStack = (backend) => createStore(backend).stack('default');

/** Leaves a commit and an open journal, so that the scenario begins with a takeover. */
export async function leaveOpenJournal(backend) {
  const lease = await acquireTestLease(openDefaultStack(backend));
  await lease.append(createEntry('a', '0'), createEntry('gone'));
  await lease.commit('d0');
  await lease.append(createEntry('b', '0'));
  lease.abandon();
}

/** The stack's content after each of the scenario's appends. */
const history = [
  { a: '0', gone: 'gone', b: '0' },
  { a: '1', gone: 'gone', b: '1' },
  { a: '1', b: '1', c: '2' },
  { a: '3', b: '1', c: '2' },
];

/** `progress` counts the appends that were started and those that were confirmed. `step` runs each call. */
export async function runScenario(backend, progress, step = (call) => call()) {
  const lease = await step(() => acquireTestLease(openDefaultStack(backend)));
  const append = async (...entries) => {
    progress.started += 1;
    await step(() => lease.append(...entries));
    progress.confirmed += 1;
  };
  await append(createEntry('a', '1'), createEntry('b', '1'));
  await append(createRemovalEntry('gone'), createEntry('c', '2'));
  await step(() => lease.commit('d2'));
  await append(createEntry('a', '3'));
  await step(() => lease.release());
}

/** Expects every confirmed append, none that was not started, and no partial one. */
export function expectPointInHistory(snapshot, { confirmed, started }) {
  const ids = getObjectIds(snapshot);
  expect(history.slice(confirmed, started + 1)).toContainEqual(ids);
  const fingerprints = [...snapshot.resources.values()].map((record) => [record.manifest.name, record.fingerprint]);
  expect(Object.fromEntries(fingerprints)).toEqual(ids);
  expect(snapshot.editedOutside).toBe(false);
}

/** No secret is left in the journal, and plain Terraform would accept the state. */
export async function expectCompacted(backend) {
  expect((await readStoredSegments(backend)).filter((segment) => segment.entries.length > 0)).toEqual([]);
  const [checksum] = await backend.items.get('default', 'md5');
  const { body } = await backend.blobs.get(getDefaultStackKeys(backend).state);
  expect([undefined, hash('md5', body)]).toContain(checksum?.Digest);
}
