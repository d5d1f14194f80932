import * as fc from 'fast-check';
import { getTimestamp } from '../../reconciler/clock.ts';
import * as lifecycle from '../../reconciler/lifecycle.ts';
import { configuration, createFakeClock, createRecord, createState, stackName, startTime } from './support.ts';

const address = 'aws_vpc.main';
const target = { stackName, address, configuration, metadata: createRecord(address) };
const pendingCreate = { since: startTime, planned: {}, nameWasFree: true };
const object = (id) => ({ schema_version: 0, attributes: { id } });
const clock = createFakeClock();
clock.advance(60_000);
const now = getTimestamp(clock);

const initialEntries = {
  absent: {},
  'pending-create': { record: { inDoubt: pendingCreate } },
  creating: { record: { unfinished: { operation: 'create', since: startTime } }, attributes: { id: 'old' } },
  updating: {
    record: { unfinished: { operation: 'update', since: startTime, paths: [['a']] } },
    attributes: { id: 'old' },
  },
  deleting: { record: { unfinished: { operation: 'delete', since: startTime } }, attributes: { id: 'old' } },
  modified: { attributes: { id: 'old' } },
  applied: { record: { fingerprint: 'f1' }, attributes: { id: 'old' } },
};

const transitions = {
  startCreate: (state) => lifecycle.startCreate(state, target, pendingCreate),
  startRepeatableCreate: (state) => lifecycle.startCreate(state, target),
  startUpdate: (state) => lifecycle.startUpdate(state, target, [['b']], now),
  startDelete: (state) => lifecycle.startDelete(state, address, now),
  completeApply: (state) => lifecycle.completeApply(state, target, object('new'), { fingerprint: 'f2' }),
  completePartly: (state) => lifecycle.completeApply(state, target, object('new'), {}),
  trackCreated: (state) => lifecycle.trackCreatedObject(state, target, object('new'), { now, mayBeDuplicated: false }),
  trackTainted: (state) =>
    lifecycle.trackCreatedObject(
      state,
      target,
      { ...object('new'), status: 'tainted' },
      { now, mayBeDuplicated: false },
    ),
  abandonCreate: (state) => lifecycle.abandonCreate(state, address),
  failOperation: (state) => lifecycle.failOperation(state, address),
  clearObject: (state) => lifecycle.clearObject(state, address),
  markModified: (state) => lifecycle.markModified(state, address),
  editMetadata: (state) => lifecycle.updateMetadata({ stackName, state }, address, { onRemoval: 'forget' }),
};

test.each(Object.keys(initialEntries))('the stored keys of %s read as that status', (status) => {
  expect(lifecycle.getLifecycle(createState({ [address]: initialEntries[status] }), address).status).toBe(status);
});

test.each([
  ['absent', 'startCreate', { status: 'pending-create', pendingCreate }, undefined],
  ['absent', 'startRepeatableCreate', { status: 'absent' }, undefined],
  ['pending-create', 'completeApply', { status: 'applied', fingerprint: 'f2' }, 'new'],
  ['pending-create', 'completePartly', { status: 'modified' }, 'new'],
  ['pending-create', 'trackCreated', { status: 'creating', since: startTime }, 'new'],
  ['absent', 'trackCreated', { status: 'creating', since: now }, 'new'],
  ['pending-create', 'trackTainted', { status: 'modified' }, 'new'],
  ['pending-create', 'abandonCreate', { status: 'absent' }, undefined],
  ['pending-create', 'markModified', { status: 'pending-create', pendingCreate }, undefined],
  ['applied', 'startUpdate', { status: 'updating', since: now, paths: [['b']] }, 'old'],
  ['updating', 'startUpdate', { status: 'updating', since: startTime, paths: [['a'], ['b']] }, 'old'],
  ['creating', 'startUpdate', { status: 'creating', since: startTime }, 'old'],
  ['updating', 'failOperation', { status: 'modified' }, 'old'],
  ['applied', 'startDelete', { status: 'deleting', since: now }, 'old'],
  ['creating', 'startDelete', { status: 'deleting', since: now }, 'old'],
  ['deleting', 'startDelete', { status: 'deleting', since: startTime }, 'old'],
  ['deleting', 'clearObject', { status: 'absent' }, undefined],
  ['applied', 'markModified', { status: 'modified' }, 'old'],
  ['applied', 'editMetadata', { status: 'applied', fingerprint: 'f1' }, 'old'],
])('%s, after %s, is %j', async (from, name, expected, id) => {
  const state = createState({ [address]: initialEntries[from] });
  await state.write(transitions[name](state));
  expect(lifecycle.getLifecycle(state, address)).toEqual(expected);
  expect(state.objects.get(address)?.object.attributes.id).toBe(id);
});

test('a captured resource undoes any sequence of transitions', async () => {
  const cases = [
    fc.constantFrom(...Object.keys(initialEntries)),
    fc.array(fc.constantFrom(...Object.keys(transitions))),
  ];
  await fc.assert(
    fc.asyncProperty(...cases, async (from, names) => {
      const state = createState({ [address]: initialEntries[from] });
      const read = () => structuredClone([state.resources.get(address), state.objects.get(address)]);
      const [before, captured] = [read(), lifecycle.captureResource(state, address)];
      for (const name of names) await state.write(transitions[name](state));
      await state.write(captured);
      expect(read()).toEqual(before);
    }),
    { seed: 1 },
  );
});

describe('a create-first replacement', () => {
  const child = 'aws_subnet.a';
  async function startReplacement() {
    const state = createState({
      [address]: { record: { fingerprint: 'f1', token: 't1', externalName: 'old' }, attributes: { id: 'old' } },
      [child]: { record: { fingerprint: 'f3', dependsOn: [[stackName, address]] }, attributes: { id: 'child' } },
    });
    const successor = { ...target, metadata: { ...target.metadata, token: 't2', externalName: undefined } };
    await state.write(
      lifecycle.deposeObject(state, stackName, address, { since: now }),
      lifecycle.startCreate(state, successor, pendingCreate),
    );
    return { state, deposedAddress: lifecycle.listRestorableAddresses(state, address)[0] };
  }

  test('tracks the old object and the pending create together, and has the dependents refer to the old object', async () => {
    const { state, deposedAddress } = await startReplacement();
    expect(lifecycle.getLifecycle(state, address).status).toBe('pending-create');
    expect(state.objects.get(deposedAddress).object.attributes.id).toBe('old');
    expect(state.resources.get(deposedAddress)).toMatchObject({ token: 't1', deposed: { from: address, since: now } });
    expect(state.resources.get(child).dependsOn).toContainEqual([stackName, deposedAddress]);
    expect(lifecycle.getLifecycle(state, child).status).toBe('modified');
  });

  test('puts the old object back when the create made nothing', async () => {
    const { state } = await startReplacement();
    await state.write(lifecycle.abandonCreate(state, address));
    expect([...state.objects.keys()].sort()).toEqual([child, address]);
    expect(lifecycle.getLifecycle(state, address)).toEqual({ status: 'applied', fingerprint: 'f1' });
    expect(state.resources.get(address)).toMatchObject({ token: 't1', externalName: 'old', deposed: undefined });
  });
});
