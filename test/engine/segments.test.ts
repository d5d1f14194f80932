import { jest } from '@jest/globals';
import { createEngine } from '../../engine/engine.ts';
import { maxSegmentDepth, splitByDepth } from '../../engine/gateway/segments.ts';
import { createInstance, engineNames, getActions, getEngineOptions, planAndApply } from './support.ts';

test.each([
  ['a chain', { c: ['b'], b: ['a'], a: [] }, [['a', 'b'], ['c']]],
  ['a resource at the depth of its longest path', { a: [], b: ['a'], c: ['a', 'b'], d: [] }, [['a', 'b', 'd'], ['c']]],
  ['a wide graph', { a: [], b: ['a'], c: ['a'], d: ['a'] }, [['a', 'b', 'c', 'd']]],
  ['a cycle', { a: [], b: ['c'], c: ['b'] }, undefined],
  ['a missing dependency', { a: ['absent'] }, undefined],
])('splitByDepth handles %s', (_, graph, expected) => {
  const nodes = Object.entries(graph).map(([address, dependsOn]) => ({ address, dependsOn }));
  expect(splitByDepth(nodes, 2)?.map((segment) => segment.map(({ address }) => address))).toEqual(expected);
});

const providers = ['random', 'tls'].map((name) => createInstance(name, { alias: name }));
const getLink = (index) => `random_pet.link${index}`;
const [lastOfFirst, firstOfSecond, last] = [-1, 0, 1].map((offset) => getLink(maxSegmentDepth + offset));
const key = 'tls_private_key.key';

/** The second segment reads unknown, known and sensitive values of two providers from the first. */
function createChain() {
  const resources = { [key]: { algorithm: 'ED25519' }, [getLink(0)]: {} };
  for (let index = 1; index <= maxSegmentDepth + 1; index++) {
    const parent = getLink(index - 1);
    resources[getLink(index)] = { depends_on: [parent], keepers: { previous: `\${${parent}.id}` } };
  }
  resources[firstOfSecond].depends_on.push(key);
  Object.assign(resources[firstOfSecond].keepers, {
    known: `\${${lastOfFirst}.length}`,
    nested: `\${${lastOfFirst}.keepers.previous}`,
    secret: `\${${key}.private_key_pem}`,
  });
  return resources;
}

describe.each(engineNames)('a chain of two segments on %s', (name) => {
  const resources = createChain();
  let engine;
  let objects;
  beforeAll(async () => {
    engine = createEngine(await getEngineOptions(name));
  });
  afterAll(() => engine.close());

  test('a create that is not sent skips its dependents in the next segment', async () => {
    const before = async ({ address }) => address !== key;
    const applied = await planAndApply(engine, providers, resources, {}, { before });
    expect(applied.plan.changes).toHaveLength(maxSegmentDepth + 3);
    expect(applied.plan.changes.find(({ address }) => address === firstOfSecond)).toMatchObject({
      after: { keepers: { known: '2' } },
      unknown: [['id'], ['keepers', 'nested'], ['keepers', 'previous'], ['keepers', 'secret']],
    });
    expect([applied.order.length, applied.order.at(-1), applied.diagnostics]).toEqual([
      maxSegmentDepth,
      `create ${lastOfFirst}`,
      [],
    ]);
    objects = applied.objects;
  });

  test('the next segment receives the values of unchanged and of new objects', async () => {
    const applied = await planAndApply(engine, providers, resources, objects);
    expect([applied.order, applied.diagnostics]).toEqual([
      [key, firstOfSecond, last].map((address) => `create ${address}`),
      [],
    ]);
    objects = applied.objects;
    expect(objects[firstOfSecond].attributes.keepers).toEqual({
      known: '2',
      nested: objects[getLink(maxSegmentDepth - 2)].attributes.id,
      previous: objects[lastOfFirst].attributes.id,
      secret: objects[key].attributes.private_key_pem,
    });
  });

  if (name !== 'opentofu') return;

  const links = Object.keys(resources).filter((address) => address !== key);
  const getPriorLinks = () =>
    Object.fromEntries(
      links.map((address) => [address, { ...objects[address], dependencies: resources[address].depends_on }]),
    );

  test('replacements in both segments delete the dependents first', async () => {
    const edited = { ...resources, [lastOfFirst]: { ...resources[lastOfFirst], length: 3 } };
    const { order } = await planAndApply(engine, providers, edited, { ...objects, ...getPriorLinks() });
    expect(order).toEqual([
      ...[last, firstOfSecond, lastOfFirst].map((address) => `delete ${address}`),
      ...[lastOfFirst, firstOfSecond, last].map((address) => `create ${address}`),
    ]);
  });

  test.each([
    ['deletes run in reverse', undefined, []],
    ['a delete that is not sent keeps what its object refers to', getLink(2), [0, 1, 2].map(getLink)],
  ])('%s', async (_, withheld, expected) => {
    const prior = getPriorLinks();
    const applied = await planAndApply(engine, providers, {}, prior, {
      before: async ({ address }) => address !== withheld,
    });
    expect(new Set(Object.values(getActions(applied.plan)))).toEqual(new Set(['delete']));
    expect(Object.keys(applied.objects)).toEqual(expected);
    expect(applied.order).toEqual(
      links
        .slice(expected.length)
        .toReversed()
        .map((address) => `delete ${address}`),
    );
  });
});

test('`killBusy` during one segment starts no Terraform process for the next', async () => {
  const options = await getEngineOptions('opentofu');
  const binary = jest.fn(options.binary);
  const engine = createEngine({ ...options, binary });
  await using _cleanup = { [Symbol.asyncDispose]: engine.close };
  const before = async () => {
    binary.mockClear();
    await engine.killBusy();
    return false;
  };
  const { order, diagnostics } = await planAndApply(engine, providers, createChain(), {}, { before });
  expect([order, binary.mock.calls]).toEqual([[], []]);
  expect(diagnostics).toContainEqual(expect.objectContaining({ summary: 'Terraform ended with signal SIGKILL' }));
});
