import { existsSync } from 'node:fs';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createEngine } from '../../engine/engine.ts';
import { poolSize } from '../../engine/providers/pool.ts';
import { waitUntil } from '../support/wait-until.ts';
import {
  createFaultyInstance,
  createPlanRequest,
  engineNames,
  getActions,
  getEngineOptions,
  isRunning,
  planAndApply,
  planOnly,
  writeFaultyMirror,
} from './support.ts';

let directory, log, provider;
const engines = {};

beforeAll(async () => {
  directory = await mkdtemp(join(tmpdir(), 'faults-'));
  log = join(directory, 'calls');
  provider = createFaultyInstance({ environment: { FAULTY_LOG: log } });
  const { mirror } = await writeFaultyMirror(directory);
  for (const name of engineNames) {
    engines[name] = createEngine({
      ...(await getEngineOptions(name)),
      mirror: async () => mirror,
      cacheDirectory: directory,
    });
  }
});
beforeEach(() => writeFile(log, ''));
afterAll(async () => {
  await Promise.all(Object.values(engines).map((engine) => engine.close()));
  await rm(directory, { recursive: true });
});

const createObject = (fault = null) => ({ schema_version: 0, attributes: { id: 'x', fault } });
const getPid = (object) => Number(object.attributes.made_by.split(' ')[1]);
const read = (instance, fault?, options?) =>
  engines.opentofu.provider(instance).read('faulty_thing', createObject(fault), options);

/** The process that has received this call, once one has. */
async function waitForCallPid(call) {
  const find = async () => (await readFile(log, 'utf8')).split('\n').find((line) => line.endsWith(call));
  await waitUntil(find);
  return Number.parseInt(await find(), 10);
}

describe.each(engineNames)('with a protocol 6 provider on %s', (name) => {
  test('long numbers, dynamic values and nested attributes survive apply, read and plan', async () => {
    const resources = {
      'faulty_thing.a': {
        size: '123456789012345678901234567890',
        anything: { list: [1, 'two'] },
        ports: [{ name: 'http' }],
      },
      'faulty_thing.b': { size: '9007199254740993' },
    };
    const { plan, objects } = await planAndApply(engines[name], [provider], resources);
    expect(plan.changes.map(({ after }) => after.size)).toEqual(['123456789012345678901234567890', '9007199254740993']);
    expect(objects['faulty_thing.a'].attributes).toMatchObject({
      size: '123456789012345678901234567890',
      anything: { value: { list: [1, 'two'] }, type: ['object', { list: ['tuple', ['number', 'string']] }] },
      ports: [{ name: 'http' }],
    });
    const again = await engines[name].provider(provider).read('faulty_thing', objects['faulty_thing.b']);
    expect(again.value.attributes.size).toBe('9007199254740993');

    resources['faulty_thing.b'].note = 'changed';
    const updated = await planAndApply(engines[name], [provider], resources, objects);
    expect(updated.order).toEqual(['update faulty_thing.b']);
    expect(updated.objects['faulty_thing.b'].attributes.size).toBe('9007199254740993');
  });

  test('deletes of objects with the same attributes each get their own address', async () => {
    const prior = {
      'faulty_thing.a': createObject(),
      'faulty_thing.b': { ...createObject(), dependencies: ['faulty_thing.a'] },
    };
    const { order } = await planAndApply(engines[name], [provider], {}, prior);
    expect(order).toEqual(['delete faulty_thing.b', 'delete faulty_thing.a']);
  });

  test('a crash in a plan is attributed only to its resource', async () => {
    const resources = {
      'faulty_thing.bad': { fault: 'crash on plan' },
      'faulty_thing.good': { fault: 'delay on plan' },
    };
    const { diagnostics, changes } = await planOnly(engines[name], createPlanRequest([provider], resources));
    expect(changes).toEqual([]);
    expect(diagnostics).toEqual([
      expect.objectContaining({
        address: 'faulty_thing.bad',
        crash: true,
        detail: expect.stringMatching(/^panic: .*\ngoroutine 7/),
      }),
    ]);
  });
});

test('a crash under several reads fails only the read that causes it', async () => {
  const results = await Promise.all(
    ['delay on read', 'crash on read', 'delay on read'].map((fault) => read(provider, fault)),
  );
  expect(results.map(({ ok }) => ok)).toEqual([true, false, true]);
  expect(results[1].errors).toEqual([expect.objectContaining({ crash: true })]);
});

test('a crash in an apply leaves its calls unanswered, says whether others ran, and repeats none', async () => {
  const bad = { 'faulty_thing.bad': { fault: 'crash on apply' } };
  const alone = await planAndApply(engines.opentofu, [provider], bad);
  expect(alone.results['faulty_thing.bad']).toMatchObject({
    answered: false,
    crashed: 'alone',
    errors: [{ crash: true }],
  });
  expect((await readFile(log, 'utf8')).match(/ apply crash/g)).toHaveLength(1);

  let arrivalCount = 0;
  const before = async () => {
    arrivalCount++;
    await waitUntil(() => arrivalCount === 2);
    return true;
  };
  const { results } = await planAndApply(
    engines.opentofu,
    [provider],
    { ...bad, 'faulty_thing.slow': { fault: 'hang on apply' } },
    {},
    { before },
  );
  expect(Object.values(results)).toMatchObject([
    { answered: false, crashed: 'together' },
    { answered: false, crashed: 'together' },
  ]);
});

test('a call whose process dies while it is being recorded goes to a new process', async () => {
  const pid = getPid((await read(provider)).value);
  const before = async () => {
    process.kill(pid, 'SIGKILL');
    // Reaped, not only dead: until then the engine cannot know.
    await waitUntil(() => !existsSync(`/proc/${pid}`));
    await sleep(100);
    return true;
  };
  const { objects, diagnostics } = await planAndApply(
    engines.opentofu,
    [provider],
    { 'faulty_thing.a': {} },
    {},
    { before },
  );
  expect(diagnostics).toEqual([]);
  expect(getPid(objects['faulty_thing.a'])).not.toBe(pid);
});

test('a provider that ignores a stop is killed after the grace time, and is not used again', async () => {
  const stop = new AbortController();
  const applying = planAndApply(
    engines.opentofu,
    [provider],
    { 'faulty_thing.a': { fault: 'hang on apply' } },
    {},
    { stop: stop.signal, stopGraceMs: 50 },
  );
  const pid = await waitForCallPid('apply hang on apply');
  stop.abort();
  const { results, diagnostics } = await applying;
  expect(results['faulty_thing.a']).toMatchObject({ answered: false, stopped: true });
  expect(results['faulty_thing.a'].crashed).toBeUndefined();
  expect(diagnostics).toMatchObject([
    { address: 'faulty_thing.a', summary: 'The provider was killed before it responded' },
  ]);
  expect(await isRunning(pid)).toBe(false);
  expect((await read(provider)).ok).toBe(true);
});

test('a call that is stopped while it is being recorded is not sent, and its result says so', async () => {
  const stop = new AbortController();
  const before = async () => {
    stop.abort();
    return true;
  };
  const { results } = await planAndApply(
    engines.opentofu,
    [provider],
    { 'faulty_thing.a': {} },
    {},
    { stop: stop.signal, before },
  );
  expect(results['faulty_thing.a']).toMatchObject({ notSent: true, object: null, traffic: { allRefused: true } });
  expect(await readFile(log, 'utf8')).not.toContain(' apply ');
});

test('killBusy ends busy processes and their calls, and leaves idle ones running', async () => {
  const idle = createFaultyInstance({ settings: { label: 'idle' } });
  const idlePid = getPid((await read(idle)).value);
  const applying = planAndApply(engines.opentofu, [provider], { 'faulty_thing.a': { fault: 'hang on apply' } });
  const reading = read(provider, 'hang on read');
  const pid = await waitForCallPid('apply hang on apply');
  await engines.opentofu.killBusy();
  expect(await isRunning(pid)).toBe(false);
  expect((await applying).results['faulty_thing.a'].answered).toBe(false);
  expect((await reading).ok).toBe(false);
  expect(getPid((await read(idle)).value)).toBe(idlePid);
});

test('a failed update that returns no object keeps the prior one, and its error is never empty', async () => {
  const prior = { 'faulty_thing.a': { ...createObject(), private: 'AAEK' } };
  const { results } = await planAndApply(
    engines.opentofu,
    [provider],
    { 'faulty_thing.a': { fault: 'fail on apply' } },
    prior,
  );
  expect(results['faulty_thing.a']).toMatchObject({
    object: prior['faulty_thing.a'],
    errors: [{ address: 'faulty_thing.a', summary: expect.stringContaining('gave no reason') }],
  });
});

test('a result that cannot be recorded fails the apply, and nothing follows it', async () => {
  const after = () => Promise.reject(new Error('the journal is full'));
  const applying = planAndApply(
    engines.opentofu,
    [provider],
    { 'faulty_thing.a': {}, 'faulty_thing.b': {} },
    {},
    { after, parallelism: 1 },
  );
  await expect(applying).rejects.toThrow('the journal is full');
  expect((await readFile(log, 'utf8')).match(/ apply /g)).toHaveLength(1);
});

test('aborting ends a read and a plan that hang in the provider', async () => {
  const cancel = new AbortController();
  const reading = read(provider, 'hang on read', { signal: cancel.signal });
  const planning = engines.opentofu.plan({
    ...createPlanRequest([provider], { 'faulty_thing.a': { fault: 'hang on plan' } }),
    signal: cancel.signal,
  });
  await Promise.all([waitForCallPid('read hang on read'), waitForCallPid('plan hang on plan')]);
  cancel.abort();
  expect((await reading).errors).toMatchObject([{ summary: expect.stringContaining('cancelled') }]);
  expect((await planning).diagnostics).toMatchObject([{ summary: 'The plan was cancelled' }]);
});

describe('the pool', () => {
  const readAndGetPid = async (overrides) => getPid((await read(createFaultyInstance(overrides))).value);
  /** As many configurations as the pool holds. Each differs from the default in one respect. */
  const distinctConfigurations = [
    { tenant: 'other/repository' },
    ...Array.from({ length: poolSize - 1 }, (_, index) => ({ environment: { KEY: `${index}` } })),
  ];

  test('shares a process only within one tenant and configuration, and drops the least recently used', async () => {
    const first = await readAndGetPid({});
    expect(await readAndGetPid({ alias: 'other' })).toBe(first);
    const others = await Promise.all(distinctConfigurations.map(readAndGetPid));
    expect(new Set([first, ...others]).size).toBe(poolSize + 1);
    await waitUntil(async () => !(await isRunning(first)));
    expect(await Promise.all(others.map(isRunning))).not.toContain(false);
  });

  test('still serves when it is full of processes that stay busy', async () => {
    const cancel = new AbortController();
    const busy = distinctConfigurations.map((overrides) =>
      read(createFaultyInstance(overrides), 'hang on read', { signal: cancel.signal }),
    );
    // Once a later call to each has returned, all are running and leased.
    await Promise.all(distinctConfigurations.map(readAndGetPid));
    expect((await read(createFaultyInstance({ settings: { label: 'c' } }))).value.attributes.made_by).toMatch(/^c /);
    cancel.abort();
    for (const { errors } of await Promise.all(busy)) expect(errors[0].summary).toContain('cancelled');
  });

  test('ends a process whose credentials expire', async () => {
    const pid = await readAndGetPid({ settings: { label: 'brief' }, expiresAt: Date.now() + 1_000 });
    await waitUntil(async () => !(await isRunning(pid)));
    expect(
      getActions(await planOnly(engines.opentofu, createPlanRequest([provider], { 'faulty_thing.a': {} }))),
    ).toEqual({
      'faulty_thing.a': 'create',
    });
  });
});
