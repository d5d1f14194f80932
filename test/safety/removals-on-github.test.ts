import {
  createCallBarrier,
  createSystemRepository,
  listRoleDescriptions,
  mergeAndApply,
  openPullAndPlan,
  pushAndApply,
  role,
  runDriftScan,
  system,
  useSystem,
  waitForCheck,
} from '../pull-requests/harness.ts';

useSystem();

const orphan = { spec: { deletionPolicy: 'Orphan' } };
const listRoles = async () => Object.keys(await listRoleDescriptions()).sort();

/** The fake GitHub writes a path into a `git fast-import` script, so a deletion can carry a second command. */
const replaceWithSubmodule = (path) => ({ [`${path}\nM 160000 ${'1'.repeat(40)} ${path}`]: null });
const replaceWithLink = (path) => ({ [`${path}\nM 120000 inline ${path}\ndata 4\n../x`]: null });

test('a manifest that is still there fails the plan, the merge, a push and a scan', async () => {
  const repository = await createSystemRepository({ 'infra/a.yaml': role('a'), 'b.yaml': role('b') });
  const refusal = { conclusion: 'failure', text: expect.stringContaining('Role a is not deleted') };
  for (const changes of [
    { 'infra/a.yaml': role('a').replace('iam.aws.', 'iam.') },
    replaceWithSubmodule('infra'),
    replaceWithLink('infra'),
  ])
    expect((await openPullAndPlan(repository, changes)).plan).toMatchObject(refusal);

  const { pull, plan } = await openPullAndPlan(repository, { 'infra/a.yaml': null, 'infra/a.yaml.bak': role('a') });
  expect(plan).toMatchObject(refusal);
  expect(await mergeAndApply(repository, pull)).toMatchObject(refusal);
  expect(await pushAndApply(repository, { 'infra/a.yaml.bak': null, 'attic/old.txt': role('a') })).toMatchObject(
    refusal,
  );
  expect(await runDriftScan(repository)).toMatchObject(refusal);
  expect(await listRoles()).toEqual(['a', 'b']);

  // Neither of these touches a YAML file.
  const misnamed = await openPullAndPlan(repository, { 'sailplane.yaml.txt': 'mode: observe' });
  expect(misnamed.plan).toMatchObject({ conclusion: 'failure', text: expect.stringContaining('is not read') });
  const removal = await openPullAndPlan(repository, { 'attic/old.txt': null });
  expect(removal.plan.title).toBe('1 to delete');
  await mergeAndApply(repository, removal.pull);
  expect(await listRoles()).toEqual(['b']);
});

test('Orphan counts when it and the removal are merged during an apply', async () => {
  const repository = await createSystemRepository({ 'a.yaml': role('a') });
  const creation = createCallBarrier(({ action }) => action === 'CreateRole');
  const orphaning = await openPullAndPlan(repository, { 'a.yaml': role('a', 'first', {}, orphan) });
  system.cloud.use(creation.rule);
  repository.push('main', { 'b.yaml': role('b') });
  await creation.reached;
  repository.merge(orphaning.pull);
  repository.merge(repository.openPull({ 'a.yaml': null }));
  creation.open();
  expect(await waitForCheck(repository, 'apply')).toMatchObject({ conclusion: 'success' });
  // Either merge's run may be the one that applies the head.
  expect(repository.checkRuns.map(({ output }) => output.title)).toContainEqual(expect.stringContaining('1 forgotten'));
  expect(await listRoles()).toEqual(['a', 'b']);
});

test('a policy whose webhook was lost decides the plan and the apply, in both directions', async () => {
  const repository = await createSystemRepository({ 'a.yaml': role('a'), 'b.yaml': role('b', 'first', {}, orphan) });
  system.github.webhooks.hold(() =>
    repository.push('main', { 'a.yaml': role('a', 'first', {}, orphan), 'b.yaml': role('b') }),
  );
  const { pull, plan } = await openPullAndPlan(repository, { 'a.yaml': null, 'b.yaml': null });
  expect(plan.title).toBe('1 to delete, 1 to forget');
  await mergeAndApply(repository, pull);
  expect(await listRoles()).toEqual(['a']);
});

test('a stack stays in observe mode when its directory and its entry go together', async () => {
  const repository = await createSystemRepository({
    'sailplane.yaml': 'stacks: ["envs/*"]',
    'envs/dev/a.yaml': role('dev'),
    'envs/prod/a.yaml': role('prod'),
  });
  const observed = 'stacks: ["envs/*", {path: envs/prod, mode: observe}]';
  system.github.webhooks.hold(() => repository.push('main', { 'sailplane.yaml': observed }));
  const { pull, plan } = await openPullAndPlan(repository, {
    'sailplane.yaml': 'stacks: ["envs/*"]',
    'envs/prod': null,
  });
  expect(plan.text).toContain('Merging applies nothing');
  await mergeAndApply(repository, pull);
  await mergeAndApply(
    repository,
    (await openPullAndPlan(repository, { 'envs/dev/a.yaml': role('dev', 'second') })).pull,
  );
  expect(await listRoleDescriptions()).toEqual({ dev: 'second', prod: 'first' });
});
