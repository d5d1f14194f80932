import * as fc from 'fast-check';
import {
  aws,
  fromSecret,
  logGroup,
  providerConfig,
  secret,
  subnet,
  toFiles,
  usage,
  usageEndpoint,
  vpc,
  withLabels,
  withSpec,
} from '../support/manifests.ts';
import { useCompiler } from './support.ts';

const { compileFiles, compileValidTree } = useCompiler();

const optional = { policy: { resolution: 'Optional' } };
const createSubnetWithSelector = (name) =>
  subnet(name, '', { vpcIdRef: undefined, vpcIdSelector: { matchLabels: { tier: 'web' }, ...optional } });
const createVpcWithConnectionSecret = (name) =>
  vpc(name, {}, withSpec({ writeConnectionSecretToRef: { namespace: 'ops', name: 'out' } }));
const database = aws('rds/Instance', 'db', {
  instanceClass: 'x',
  passwordSecretRef: { namespace: 'ops', name: 'db', key: 'a' },
});
const createUsage = (reason) => usage({ reason, of: usageEndpoint(vpc('base')) });
const stacks = (app) => `stacks: [net*, other, {path: app, ${app}}]`;

/** The versions of each file. The first versions form a tree with no error. */
const versions = {
  'sailplane.yaml': [
    stacks('uses: [net*]'),
    stacks('uses: [net*], mode: observe'),
    stacks('uses: [net*], providerConfig: prod'),
    stacks('uses: [net*], providers: {aws: {version: 0.0.1}}'),
    stacks('uses: [net*, other]'),
  ],
  'configs.yaml': [
    [providerConfig('default', fromSecret('keys')), providerConfig('prod')],
    [providerConfig('default', { s3_use_path_style: true }), providerConfig('prod', fromSecret('db'))],
  ],
  'secrets.yaml': [[secret('keys', { ini: '1' }), secret('db', { a: '1' })], [secret('keys', { ini: '2' })], undefined],
  'net/base.yaml': [[vpc('base'), logGroup('logs')]],
  'net/a.yaml': [
    [vpc('main', {}, withLabels({ tier: 'web' }))],
    [vpc('main')],
    [createVpcWithConnectionSecret('main')],
    'kind: [',
  ],
  'net/kustomization.yaml': [undefined, 'resources: [a.yaml, base.yaml]', 'resources: [base.yaml]'],
  'net2/a.yaml': [undefined, [vpc('second', {}, withLabels({ tier: 'web' }))]],
  'app/a.yaml': [[subnet('a', 'main'), createSubnetWithSelector('b'), database]],
  'app/b.yaml': [undefined, [vpc('main')], [createUsage('one')], [createUsage('two')], [subnet('c', 'far')]],
  'app/secret.yaml': [undefined, [secret('db', { a: 'own' })]],
  'other/a.yaml': [[vpc('near')], [vpc('far')], [logGroup('logs')], [createVpcWithConnectionSecret('near')]],
};
const files = Object.entries(versions).map(([path, all]) => ({
  path,
  all: all.map((content) => toFiles(content ? { [path]: content } : {})),
}));
const buildTree = (versionIndexes) => files.flatMap(({ path, all }) => all[versionIndexes[path] ?? 0]);

test('the result of a compile does not depend on earlier compiles', async () => {
  const edits = Object.entries(versions).flatMap(([path, all]) => all.map((_, version) => ({ [path]: version })));
  const step = fc.record({ edit: fc.constantFrom(...edits), on: fc.constantFrom('main', 'main', 'branch', 'base') });
  const hintFromUnusedStack = [{ 'app/b.yaml': 4 }, { 'other/a.yaml': 1 }].map((edit) => ({ edit, on: 'main' }));
  const compileToJson = async (trees) => JSON.stringify((await compileFiles(...trees)).stacks, null, 1);
  await fc.assert(
    fc.asyncProperty(fc.array(step, { minLength: 4, maxLength: 8 }), async (steps) => {
      let main = {};
      let before = [buildTree(main)];
      for (const { edit, on } of steps) {
        const [old, edited] = [buildTree(main), buildTree({ ...main, ...edit })];
        const trees = { main: [edited], branch: [edited, old], base: [old, edited] }[on];
        if (on === 'main') main = { ...main, ...edit };
        await compileFiles([]);
        const cold = await compileToJson(trees);
        await compileFiles([]);
        await compileFiles(...before);
        expect(await compileToJson(trees)).toEqual(cold);
        before = trees;
      }
    }),
    { seed: 7, numRuns: 60, examples: [[hintFromUnusedStack]] },
  );
});

test('a result is frozen, as a later compile may return it from the cache', async () => {
  const { get } = await compileValidTree([vpc('main', { tags: { note: 'kept' } })]);
  expect(() => Object.assign(get('main').arguments.tags, { note: 'modified' })).toThrow('read only');
});

test('only an edited stack, and those that use it, are recompiled', async () => {
  const before = (await compileFiles(buildTree({}))).stacks;
  const after = (await compileFiles(buildTree({ 'net/a.yaml': 1 }), buildTree({}))).stacks;
  expect(after.filter((stack) => !before.includes(stack)).map(({ name }) => name)).toEqual(['net', 'app']);
});
