// Workers die by SIGKILL, and their temporary directories are deleted.
import { hang } from '../../sandbox/cloud-proxy.ts';
import { role, subnet, trustPolicy, vpc } from '../support/manifests.ts';
import { useCrashHarness } from './support.ts';

const harness = useCrashHarness();
const countDeadWorkers = (before) => harness.workers.slice(before).filter(({ dead }) => dead).length;

test('a worker that dies just after the cloud accepted a VPC leaves one VPC, with its ID in state', async () => {
  const before = harness.workers.length;
  harness.killAfterAccepting('CreateVpc');
  const result = await harness.run(harness.createWorkerSeries(), [vpc('main', { enableDnsHostnames: true })]);

  expect([result.outcome, countDeadWorkers(before), harness.listCreatesAndDeletes()]).toEqual([
    'succeeded',
    1,
    ['CreateVpc'],
  ]);
  const [{ VpcId }] = await harness.listVpcs();
  expect((await harness.readState())['aws_vpc.main'].id).toBe(VpcId);
  const { EnableDnsHostnames } = await harness.ec2.describeVpcAttribute({ VpcId, Attribute: 'enableDnsHostnames' });
  expect(EnableDnsHostnames.Value).toBe(true);
  expect(await harness.listLocks()).toEqual([]);
});

test('a role that a dead worker created is adopted, and one that someone else created in the meantime is not', async () => {
  const workers = harness.createWorkerSeries();
  const [ours, theirs] = [Promise.withResolvers(), Promise.withResolvers()];
  const isCreateOf = (name) => (call) => call.action === 'CreateRole' && call.body.includes(`RoleName=${name}`);
  harness.cloud.proxy.on(isCreateOf('ours'), (call, forward) =>
    forward()
      .then(ours.resolve)
      .then(() => hang(call, forward)),
  );
  harness.cloud.proxy.on(isCreateOf('theirs'), async (call, forward) => {
    const Tags = [{ Key: 'sailplane-id', Value: 'of-another-repository' }];
    theirs.resolve(harness.iam.createRole({ RoleName: 'theirs', AssumeRolePolicyDocument: trustPolicy, Tags }));
    return hang(call, forward);
  });
  const first = workers();
  const running = harness.run(workers, [role('ours'), role('theirs')]);
  await Promise.all([ours.promise, theirs.promise]);
  await first.kill();
  const result = await running;

  expect([result.row('ours').phase, result.row('theirs').phase]).toEqual(['done', 'in-doubt']);
  expect(result.row('theirs').lastError).toContain('nothing shows that this create made it');
  expect(Object.keys(await harness.readState())).toEqual(['aws_iam_role.ours']);
  expect(harness.listCreatesAndDeletes()).toEqual(['CreateRole', 'CreateRole']);
});

test('a step that is killed in mid-apply keeps what was finished, and replaces nothing', async () => {
  const before = harness.workers.length;
  const workers = harness.createWorkerSeries();
  const tree = [role('app'), vpc('main'), subnet('a', 'main')];
  harness.killAfterAccepting('CreateSubnet');
  const result = await harness.run(workers, tree);

  expect([result.outcome, countDeadWorkers(before)]).toEqual(['succeeded', 1]);
  expect(harness.listCreatesAndDeletes()).toEqual(['CreateRole', 'CreateSubnet', 'CreateVpc']);
  const [{ VpcId }] = await harness.listVpcs();
  expect(await harness.readState()).toMatchObject({ 'aws_vpc.main': { id: VpcId }, 'aws_subnet.a': { vpc_id: VpcId } });
  expect((await harness.run(workers, tree, { kind: 'plan', refreshAll: true })).actions).toEqual({});
});
