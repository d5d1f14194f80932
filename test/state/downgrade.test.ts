// Every release refuses a record whose format version is above its own, and reads a stack's lock and commit marker
// before it changes anything. These tests check both halves: that the versions are written in time, and are refused.
import { advanceLatestRevision, getFreeze, setFreeze } from '../../reconciler/control.ts';
import { formatVersion } from '../../state/format.ts';
import { createStore } from '../../state/store.ts';
import { acquireTestLease, createEntry, interceptBackend, readFixture, restoreMemoryBackend } from './support.ts';

const scenarios = readFixture('format-1/scenarios.json');

/** The bodies of the stack's state file, ledger and journal segments, by key. */
async function readStackBlobs({ blobs }) {
  const keys = (await blobs.list('')).filter((key) => /^(ledger\/|journal\/|state\/.*\.tfstate$)/.test(key));
  return new Map(await Promise.all(keys.map(async (key) => [key, (await blobs.get(key)).body])));
}

describe('the first release finds a format above 1', () => {
  test.each([
    ['a committed stack', 'twoCommits'],
    ['the takeover of an open journal', 'journalledRemoval'],
  ])('in the commit marker before any other record changes, for %s', async (_, name) => {
    const backend = await restoreMemoryBackend(scenarios[name].files);
    const original = await readStackBlobs(backend);
    const [originalLock] = await backend.items.get('default', 'lock');
    let checkCount = 0;
    // A run can be killed after any write.
    const checking = interceptBackend(backend, async (call) => {
      const result = await call();
      const [lock, marker] = await backend.items.get('default', 'lock', 'head');
      if (lock && lock !== originalLock) expect(Number(lock.FormatVersion)).toBeGreaterThan(1);
      for (const [key, body] of await readStackBlobs(backend)) {
        if (original.get(key) === body) continue;
        checkCount++;
        expect(JSON.parse(marker.Head).formatVersion).toBeGreaterThan(1);
        if (key.endsWith('.json')) expect(JSON.parse(body).formatVersion).toBeGreaterThan(1);
      }
      return result;
    });
    const lease = await acquireTestLease(createStore(checking).stack('default'), originalLock?.Run);
    await lease.append(createEntry('a'));
    await lease.commit('digest');
    await lease.release();
    expect(checkCount).toBeGreaterThan(10);
  });

  test('in a commit marker whose digest alone has changed', async () => {
    const backend = await restoreMemoryBackend(scenarios.twoCommits.files);
    await (await acquireTestLease(createStore(backend).stack('default'))).commit('digest');
    const [marker] = await backend.items.get('default', 'head');
    expect(JSON.parse(marker.Head).formatVersion).toBeGreaterThan(1);
  });

  test('in every document, whether it was put or updated', async () => {
    const backend = await restoreMemoryBackend(scenarios.emptiedWithControls.files);
    const store = createStore(backend);
    await setFreeze(store, 'default', { who: 'operator', since: '2027-01-02T12:00:00.000Z' });
    await advanceLatestRevision(store, async () => 'c'.repeat(40));
    for (const key of ['control/freeze/default.json', 'control/head.json']) {
      expect(JSON.parse((await backend.blobs.get(key)).body).formatVersion).toBeGreaterThan(1);
    }
  });
});

describe('a format above this release’s', () => {
  const { files } = readFixture('format-2/local.json');
  const tooNew = { code: 'format-too-new', message: expect.stringContaining(`has format ${formatVersion + 1}`) };
  const restoreWithNewer = (prefix) => {
    const raiseVersion = (text) => text.replace(/(?<=formatVersion[\\":]+)\d+/i, formatVersion + 1);
    const entries = Object.entries(files).map(([path, text]) => [
      path,
      path.startsWith(prefix) ? raiseVersion(text) : text,
    ]);
    return restoreMemoryBackend(Object.fromEntries(entries));
  };

  test.each([
    ['lock', 'state/default/.terraform.tfstate.lock.info/'],
    ['commit marker', 'state/default/head/'],
    ['ledger', 'ledger/'],
    ['journal', 'journal/'],
  ])('in the %s stops a takeover before it changes the stack', async (_, prefix) => {
    const backend = await restoreWithNewer(prefix);
    const readStack = async () => [await readStackBlobs(backend), await backend.items.get('default', 'head')];
    const before = await readStack();
    await expect(acquireTestLease(createStore(backend).stack('default'), 'run-2')).rejects.toMatchObject(tooNew);
    expect(await readStack()).toEqual(before);
  });

  test('in the commit marker is refused by the summary, so its digest is never trusted', async () => {
    const store = createStore(await restoreWithNewer('state/default/head/'));
    await expect(store.getSummaries(['default'])).rejects.toMatchObject(tooNew);
  });

  test('in a freeze is refused, and not read as absent', async () => {
    const store = createStore(await restoreWithNewer('control/freeze/'));
    await expect(getFreeze(store, 'envs/frozen')).rejects.toMatchObject(tooNew);
  });
});
