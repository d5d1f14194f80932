// A manifest that a checkout never had was not removed, and a renamed stack is not a removed one.
import { getAwsEnvironment, noPollingDelayEnvironment } from '../../sandbox/moto.ts';
import { cliPath, createDirectoryWith, startNode, writeFiles } from '../cli/support.ts';
import {
  createSystemRepository,
  listRoleDescriptions,
  mergeAndApply,
  openPullAndPlan,
  role,
  system,
  useSystem,
} from '../pull-requests/harness.ts';
import { providerConfig, toYaml } from '../support/manifests.ts';
import { commitAll, removePath, runGit } from './removals-support.ts';

useSystem();

async function runApply(cwd, flags = [], env = {}) {
  const environment = { ...getAwsEnvironment(system.cloudUrl), ...noPollingDelayEnvironment, ...env };
  const { status, stdout, stderr } = await startNode([cliPath, 'apply', '--yes', ...flags], { cwd, env: environment })
    .ended;
  return { status, output: stdout + stderr };
}

test('a clone that is behind the deployment applies nothing, and its own uncommitted work is removable', async () => {
  const files = { 'a.yaml': role('a') };
  const repository = await createSystemRepository({ ...files, 'b.yaml': role('colleague') });
  const directory = commitAll(createDirectoryWith(files));
  const env = { SAILPLANE_STATE_BUCKET: system.bucket, SAILPLANE_REPOSITORY: repository.fullName };

  expect(await runApply(directory, [], env)).toEqual({ status: 1, output: expect.stringContaining('--allow-stale') });
  const forced = await runApply(directory, ['--allow-stale'], env);
  expect(forced).toEqual({ status: 1, output: expect.stringContaining('No commit in the history of HEAD') });
  expect(await listRoleDescriptions()).toEqual({ a: 'first', colleague: 'first' });

  writeFiles(directory, { 'b.yaml': role('colleague'), 'c.yaml': role('draft') });
  expect(await runApply(directory, ['--allow-stale'], env)).toMatchObject({ status: 0 });
  removePath(directory, 'c.yaml');
  expect(await runApply(directory, ['--allow-stale'], env)).toMatchObject({ status: 0 });
  expect(await listRoleDescriptions()).toEqual({ a: 'first', colleague: 'first' });
}, 200_000);

test('an older branch deletes what a newer one added only with --allow-destroy', async () => {
  const directory = commitAll(createDirectoryWith({ 'a.yaml': role('a') }));
  runGit(directory, 'branch', 'old');
  await runApply(commitAll(writeFiles(directory, { 'b.yaml': role('newer') })));
  runGit(directory, 'checkout', '--quiet', 'old');

  expect(await runApply(directory)).toEqual({ status: 1, output: expect.stringContaining('--allow-destroy') });
  expect(Object.keys(await listRoleDescriptions()).sort()).toEqual(['a', 'newer']);
  await runApply(directory, ['--allow-destroy']);
  expect(Object.keys(await listRoleDescriptions())).toEqual(['a']);
}, 200_000);

test('one pull request renames a stack that has a providerConfig', async () => {
  const getSettings = (path) => `stacks: [{path: ${path}, providerConfig: team}]`;
  const config = toYaml(providerConfig('team'));
  const repository = await createSystemRepository({
    'sailplane.yaml': getSettings('b'),
    'config.yaml': config,
    'b/r.yaml': role('r'),
  });

  const renamed = { 'sailplane.yaml': getSettings('c'), 'b/r.yaml': null, 'c/r.yaml': role('r') };
  const { pull, plan } = await openPullAndPlan(repository, renamed);

  expect(plan.conclusion).toBe('success');
  expect(plan.text).not.toMatch(/to delete|already exists/);
  expect((await mergeAndApply(repository, pull)).conclusion).toBe('success');
  expect(Object.keys(await listRoleDescriptions())).toEqual(['r']);
}, 200_000);
