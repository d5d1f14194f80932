// What a removal does is decided by the last manifest and the last settings, whether or not they were applied.
import { cliPath, createDirectoryWith, startAsOperator, startNode, writeFiles } from '../cli/support.ts';
import { useFixture } from '../support/fixture.ts';
import { role, toYaml, usage, usageEndpoint, withAnnotations } from '../support/manifests.ts';
import { commitAll, copyDirectory, createRunner, movePath, removePath, roleYaml, runGit } from './removals-support.ts';

const fixture = useFixture();
const { plan, apply, validate, listRoles } = createRunner(fixture);
const orphan = { deletionPolicy: 'Orphan' };
const listCodes = ({ errors }) => errors.map(({ code }) => code);

describe('the last committed policy', () => {
  test('counts in the CLI, though it was never applied', async () => {
    const names = ['orphan', 'observed', 'paused', 'used', 'misspelt', 'broken', 'moved', 'reverted', 'plain'];
    const tree = (getContent) => Object.fromEntries(names.map((name) => [`app/${name}.yaml`, getContent(name)]));
    // The tree's root is below the checkout's.
    const checkout = createDirectoryWith({
      'infra/sailplane.yaml': 'stacks: [app, other]',
      'infra/other/a.yaml': roleYaml('a'),
    });
    const directory = writeFiles(`${checkout}/infra`, tree(roleYaml));
    commitAll(checkout);
    await apply(directory);
    writeFiles(directory, { 'app/reverted.yaml': roleYaml('reverted', orphan) });
    commitAll(checkout);
    writeFiles(directory, {
      'app/orphan.yaml': roleYaml('orphan', orphan),
      'app/observed.yaml': roleYaml('observed', { managementPolicies: ['Observe'] }),
      'app/paused.yaml': toYaml(role('paused', {}, withAnnotations({ 'crossplane.io/paused': 'true' }))),
      'app/usage.yaml': toYaml(usage({ of: usageEndpoint(role('used')), reason: 'Production' })),
      'app/misspelt.yaml': roleYaml('misspelt', { deletionPolcy: 'Orphan' }),
      'app/broken.yaml': `${roleYaml('broken', orphan)}  oops: [`,
      'app/reverted.yaml': roleYaml('reverted'),
      'other/moved.yaml': roleYaml('moved', orphan),
    });
    removePath(directory, 'app/moved.yaml');
    commitAll(checkout);
    for (const path of ['app', 'other/moved.yaml']) removePath(directory, path);
    commitAll(checkout);
    writeFiles(directory, { 'notes.yaml': 'a: 1' });
    commitAll(checkout);

    const shallow = createDirectoryWith();
    runGit(shallow, 'clone', '--quiet', '--depth=1', `file://${checkout}`, '.');
    movePath(shallow, `../${copyDirectory(`${directory}/.sailplane`).split('/').at(-1)}`, 'infra/.sailplane');
    const refused = await plan(`${shallow}/infra`);
    expect(Object.values(refused.actions)).toEqual([]);
    expect(refused.errors[0]).toMatchObject({
      code: 'history-incomplete',
      message: expect.stringContaining('unshallow'),
    });

    const { stdout } = await startAsOperator(
      ['apply', '--yes', '--json', '--allow-destroy'],
      directory,
      fixture.moto.url,
    ).ended;
    const rows = JSON.parse(stdout).stacks.flatMap(({ resources }) => resources);
    const listNames = (expected) =>
      rows
        .filter(({ action, phase }) => action === expected && phase === 'done')
        .map(({ name }) => name)
        .sort();
    expect(listNames('forget')).toEqual(['broken', 'misspelt', 'moved', 'observed', 'orphan']);
    expect(listNames('delete')).toEqual(['plain', 'reverted']);
    expect(stdout).toContain('A Usage protects it: Production');
    expect(await listRoles()).toEqual(['a', 'broken', 'misspelt', 'moved', 'observed', 'orphan', 'paused', 'used']);
  });

  test('does not override a stricter policy that was applied but never committed', async () => {
    const directory = commitAll(createDirectoryWith({ 'a.yaml': roleYaml('a'), 'b.yaml': roleYaml('b') }));
    await apply(writeFiles(directory, { 'a.yaml': roleYaml('a', orphan), 'c.yaml': roleYaml('c') }));
    for (const path of ['a.yaml', 'c.yaml']) removePath(directory, path);
    expect((await plan(directory)).actions).toEqual({ a: 'forget', c: 'delete' });
  });

  test('deleting a file that was excluded deletes nothing', async () => {
    const directory = createDirectoryWith({ 'old/a.yaml': roleYaml('a'), 'b.yaml': roleYaml('b') });
    await apply(directory);
    removePath(writeFiles(directory, { 'sailplane.yaml': 'exclude: [old]' }), 'old');
    const result = await plan(directory);
    expect([result.errors, result.actions]).toEqual([[], {}]);
  });
});

describe('a stack whose directory is gone', () => {
  const files = { 'envs/dev/a.yaml': roleYaml('dev'), 'envs/prod/a.yaml': roleYaml('prod') };
  const settings = (...entries) => ({ 'sailplane.yaml': `stacks: [${['"envs/*"', ...entries]}]` });
  const observed = settings('{path: "envs/p*", mode: observe}');

  test.each([
    ['its entry', () => {}, observed],
    ['the last apply', apply, settings()],
    ['the last commit', commitAll, settings()],
  ])('stays in observe mode by %s, until it is named for apply', async (_name, remember, remaining) => {
    const directory = createDirectoryWith({ ...files, ...settings() });
    await apply(directory);
    await remember(writeFiles(directory, observed));
    removePath(writeFiles(directory, remaining), 'envs/prod');
    expect((await apply(directory)).errors).toEqual([]);
    expect((await apply(writeFiles(directory, settings()))).errors).toEqual([]);
    expect(await listRoles()).toEqual(['dev', 'prod']);

    writeFiles(directory, settings('{path: envs/prod, mode: apply}'));
    expect((await apply(directory)).actions).toEqual({ prod: 'delete' });
    expect([(await apply(directory)).errors, await listRoles()]).toEqual([[], ['dev']]);
  });

  test.each(['applied', 'only observed'])('cannot leave observe mode by a rename, whether %s', async (past) => {
    const directory = createDirectoryWith({ ...files, ...settings() });
    if (past === 'applied') await apply(directory);
    await apply(writeFiles(directory, observed));
    movePath(directory, 'envs/prod', 'envs/live');
    expect(listCodes(await plan(directory))).toEqual(['unmatched-stack']);
  });

  test('that only ever observed can be removed without its entry', async () => {
    const directory = createDirectoryWith({ ...files, ...observed });
    await apply(directory);
    removePath(directory, 'envs/prod');
    expect((await plan(directory)).errors).toEqual([]);
  });
});

describe('a typo in the settings', () => {
  const files = {
    'envs/dev/a.yaml': roleYaml('dev'),
    'envs/production/db.test.yaml': roleYaml('prod'),
    'docs/a.md': '',
  };
  const withSettings = (text) => ({ 'sailplane.yaml': text });

  test.each([
    [withSettings('stacks: ["envs/*", {path: envs/prodution, mode: observe}]'), 'unmatched-stack'],
    [withSettings('stacks: ["envs/*", {path: "envs/{dev,prodution}", mode: observe}]'), 'unmatched-stack'],
    [withSettings('exclude: ["envs/{dev,prodution}"]'), 'unmatched-exclude'],
    [withSettings('stacks: ["envs/*", {path: "env/prod*", providerConfig: prod}]'), 'unmatched-stack'],
    ...['envs/prodution', 'Envs/Production', 'env/*', 'production', '**/*.tset.yaml', '*.test.yaml', 'envs/dev/a'].map(
      (glob) => [withSettings(`exclude: ["${glob}"]`), 'unmatched-exclude'],
    ),
    ...[
      'Sailplane.yaml',
      'sailplane.yaml.bak',
      '.sailplane.yaml',
      'sailplan.yml',
      'sailplane',
      '.github/sailplane.yaml',
    ].map((path) => [{ [path]: 'mode: observe' }, 'misnamed-settings']),
  ])('%j is an error, with or without state', async (settings, code) => {
    const directory = createDirectoryWith({ ...files, ...settings });
    expect([listCodes(await apply(directory)), await listRoles()]).toEqual([[code], []]);
    expect(listCodes(await validate(directory))).toEqual([code]);
  });

  test('in the name of a file above the directory that was named is an error', async () => {
    const directory = createDirectoryWith({ ...files, 'Sailplane.yaml': 'mode: observe' });
    expect(listCodes(await plan(`${directory}/envs/production`))).toEqual(['misnamed-settings']);
  });

  test('an entry that resembles no directory is an error only where the state is known', async () => {
    const directory = createDirectoryWith({
      ...files,
      ...withSettings('stacks: ["envs/*", {path: live, mode: observe}]'),
    });
    expect(listCodes(await plan(directory))).toEqual(['unmatched-stack']);
    expect((await validate(directory)).problems).toMatchObject([{ code: 'empty-stack', severity: 'warning' }]);
  });

  test.each([
    {
      ...withSettings(
        'exclude: [node_modules, docs, "**/*.md", charts]\nstacks: ["envs/*", {path: docs, drift: heal}]',
      ),
      'sailplane.yaml.bak': 'mode: observe',
    },
    {
      'sailplane-deployment.yaml': 'region: us-east-1',
      'sailplane.md': 'Notes',
      '.github/workflows/sailplane.yml': 'on: push',
    },
  ])('%j has none', async (more) => {
    expect((await validate(createDirectoryWith({ ...files, ...more }))).errors).toEqual([]);
  });
});

describe('a mixed repository', () => {
  const validateInCli = (directory, nodeOptions = []) =>
    startNode([...nodeOptions, cliPath, 'validate', '--json'], {
      cwd: directory,
      timeout: 120_000,
      killSignal: 'SIGKILL',
    }).ended;

  test('a glob with many stars does not backtrack', async () => {
    const settings = `exclude: ["${'*a'.repeat(20)}*b"]`;
    const directory = createDirectoryWith({ 'sailplane.yaml': settings, [`${'a'.repeat(100)}.yaml`]: roleYaml('a') });
    expect((await validateInCli(directory)).status).toBe(0);
  });

  test('large files with no manifest fit in a small heap', async () => {
    const fill = (item) => item.repeat((15 * 2 ** 20) / item.length);
    const directory = createDirectoryWith({
      'a.yaml': fill('- a\n'),
      'b.yaml': fill('- {name: a, kind: b}\n'),
      'c.yaml': `${fill('- [1, 2]\n')}${roleYaml('last')}`,
    });
    const { status, stdout } = await validateInCli(directory, ['--max-old-space-size=512']);
    expect(status).toBe(0);
    expect(JSON.parse(stdout).stacks[0].resources).toMatchObject([{ name: 'last', file: 'c.yaml' }]);
  });

  test('every cloud resource that is not planned is named, with the reason', async () => {
    const head = (apiVersion, kind, name) => toYaml({ apiVersion, kind, metadata: { name }, spec: {} });
    const { report } = await validate(
      createDirectoryWith({
        'sailplane.yaml': 'stacks: [app]',
        'loose.yaml': roleYaml('loose'),
        'app/a.yaml': [
          head('platform.example.com/v1', 'Database', 'db'),
          head('s3.aws.crossplane.io/v1beta1', 'Bucket', 'logs'),
          head('sqs.aws.crossplane.io/v1beta1', 'Queue', 'jobs'),
          head('sns.services.k8s.aws/v1alpha1', 'Topic', 'events'),
        ].join(''),
      }),
    );
    expect(report.skipped.map(({ detail }) => detail)).toEqual([
      expect.stringMatching(/Database db.*claim.*Bucket logs.*Queue jobs.*aws\.upbound\.io.*Topic events.*not a kind/),
      expect.stringMatching(/Role loose.*in no stack/),
    ]);
  });
});

test('a line of many megabytes is read even where V8 has stopped optimizing regular expressions', async () => {
  const cwd = createDirectoryWith({ 'a.yaml': `${toYaml(role('app'))}# ${'x'.repeat(15 * 2 ** 20)}\n` });
  const result = await startNode(['--no-regexp-optimization', cliPath, 'validate'], { cwd }).ended;
  expect(result).toMatchObject({ status: 0, stdout: expect.stringContaining('Valid: 1 resource') });
});
