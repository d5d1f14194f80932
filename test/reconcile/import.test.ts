import { CreateVpcCommand } from '@aws-sdk/client-ec2';
import { CreateRoleCommand, GetRoleCommand } from '@aws-sdk/client-iam';
import { CreateQueueCommand, GetQueueAttributesCommand, ListQueueTagsCommand, SQSClient } from '@aws-sdk/client-sqs';
import { adoptClusterObjects } from '../../reconciler/commands/adopt.ts';
import { resolveCreate } from '../../reconciler/commands/resolve.ts';
import { getApprovalsFromReport } from '../../reconciler/report/report-approvals.ts';
import { respondWithAwsError } from '../../sandbox/cloud-proxy.ts';
import { getAwsClientConfig } from '../../sandbox/moto.ts';
import { useFixture } from '../support/fixture.ts';
import { aws, externalName, role, subnet, trustPolicy, vpc } from '../support/manifests.ts';

const fixture = useFixture();
const createRole = (RoleName, more = {}) =>
  fixture.iam.send(new CreateRoleCommand({ RoleName, AssumeRolePolicyDocument: trustPolicy, ...more }));
async function createVpc(tags = {}) {
  const Tags = Object.entries({ owner: 'network', ...tags }).map(([Key, Value]) => ({ Key, Value }));
  const { Vpc } = await fixture.ec2.send(
    new CreateVpcCommand({ CidrBlock: '10.0.0.0/16', TagSpecifications: [{ ResourceType: 'vpc', Tags }] }),
  );
  return Vpc.VpcId;
}

test('an import writes no tag and changes nothing that the manifest omits, then or later', async () => {
  const { repository } = fixture;
  const sqs = new SQSClient(getAwsClientConfig(fixture.moto.url));
  const Attributes = { MessageRetentionPeriod: '1209600', DelaySeconds: '5' };
  const { QueueUrl } = await sqs.send(
    new CreateQueueCommand({ QueueName: 'jobs', Attributes, tags: { owner: 'ops' } }),
  );
  const queue = (fields) => [
    aws(
      'sqs/Queue',
      'jobs',
      { name: 'jobs', ...fields },
      externalName('https://sqs.us-east-1.amazonaws.com/123456789012/jobs'),
    ),
  ];
  const getQueueAttributes = async () =>
    (await sqs.send(new GetQueueAttributesCommand({ QueueUrl, AttributeNames: ['All'] }))).Attributes;

  const imported = await repository.apply(queue({}));
  expect([imported.problems, imported.actions, imported.row('jobs').changes]).toEqual([[], { jobs: 'import' }, []]);
  expect(fixture.listWrites()).toEqual([]);

  await repository.apply(queue({ delaySeconds: 9, tags: { team: 'a' } }));
  expect(await getQueueAttributes()).toMatchObject({ MessageRetentionPeriod: '1209600', DelaySeconds: '9' });
  expect((await sqs.send(new ListQueueTagsCommand({ QueueUrl }))).Tags).toEqual({ owner: 'ops', team: 'a' });

  // A field that the manifest has set is managed, so removing it resets it.
  await repository.apply(queue({}));
  expect(await getQueueAttributes()).toMatchObject({ MessageRetentionPeriod: '1209600', DelaySeconds: '0' });
  expect((await sqs.send(new ListQueueTagsCommand({ QueueUrl }))).Tags).toEqual({ owner: 'ops' });
  expect((await repository.drift(queue({}))).outcome).toBe('succeeded');
});

test('an ID that finds nothing is an error that shows its form, and creates nothing', async () => {
  const result = await fixture.repository.apply([vpc('main', {}, externalName('main-network')), subnet('a', 'main')]);
  expect(result.errors).toEqual([
    expect.objectContaining({
      code: 'import-not-found',
      file: 'main.yaml',
      message: expect.stringContaining('The ID has the form'),
    }),
  ]);
  expect(result.row('a')).toMatchObject({ phase: 'blocked', blockedBy: 'VPC/main' });
  expect(fixture.listWrites()).toEqual([]);
});

test.each([
  [
    'rds/Instance',
    'identifier',
    {
      instanceClass: 'db.t3.micro',
      engine: 'postgres',
      allocatedStorage: 20,
      username: 'admin1',
      manageMasterUserPassword: true,
    },
  ],
  ['scheduler/ScheduleGroup', 'name', {}],
])('%s is created if its external name equals its %s and finds nothing', async (kind, nameField, fields) => {
  const { repository } = fixture;
  const createTree = (name, annotation = name, more = {}) => [
    aws(kind, 'main', { ...fields, ...more, [nameField]: name }, externalName(annotation)),
  ];
  expect((await repository.apply(createTree('orders', 'other'))).errors).toMatchObject([{ code: 'import-not-found' }]);
  expect(fixture.listWrites()).toEqual([]);

  const created = await repository.apply(createTree('orders'));
  expect([created.errors, created.actions]).toEqual([[], { main: 'create' }]);
  const updated = await repository.apply(createTree('orders', 'orders', { tags: { team: 'a' } }));
  expect([updated.errors, updated.actions]).toEqual([[], { main: 'update' }]);

  // A second object would leave the first one unmanaged.
  expect((await repository.plan(createTree('renamed'))).errors).toMatchObject([{ code: 'import-not-found' }]);
});

test('an import that would replace its object is an error', async () => {
  const id = await createVpc();
  const result = await fixture.repository.apply([vpc('main', { cidrBlock: '10.9.0.0/16' }, externalName(id))]);
  expect(result.errors).toEqual([
    expect.objectContaining({ code: 'import-would-replace', message: expect.stringContaining('cidrBlock') }),
  ]);
  expect(fixture.listWrites()).toEqual([]);
});

test('where the external name is the name, the apply does only what the plan said', async () => {
  const { repository } = fixture;
  const tree = [role('app', {}, externalName('shared'))];
  const plan = await repository.plan(tree);
  expect(plan.actions).toEqual({ app: 'create' });
  await createRole('shared', { Description: 'theirs' });
  const applied = await repository.push(tree, { approvals: getApprovalsFromReport(plan.report, 'reviewed') });
  expect(applied.row('app')).toMatchObject({ action: 'import', phase: 'held' });
  expect(await repository.state()).toEqual({});

  expect((await repository.apply(tree)).row('app')).toMatchObject({ action: 'import', phase: 'done' });
  expect((await fixture.iam.send(new GetRoleCommand({ RoleName: 'shared' }))).Role.Description).toBe('theirs');
  expect(fixture.listWrites()).toEqual([]);
});

test("an object of that name that is not ours is never taken over, even where the cloud's create would", async () => {
  await createRole('app');
  await new SQSClient(getAwsClientConfig(fixture.moto.url)).send(new CreateQueueCommand({ QueueName: 'jobs' }));
  const result = await fixture.repository.apply([
    role('app'),
    aws('sqs/Queue', 'jobs', { name: 'jobs' }),
    role('free'),
  ]);
  expect(result.errors.map(({ code }) => code)).toEqual(['already-exists', 'already-exists']);
  expect(result.row('app').lastError).toContain('crossplane.io/external-name: app');
  expect(Object.keys(await fixture.repository.state())).toEqual(['aws_iam_role.free']);
  expect(fixture.listWrites()).toEqual(['CreateRole']);
});

test('a failed lookup never counts as an unused name or a deleted object', async () => {
  const { repository } = fixture;
  await repository.apply([role('old')]);
  fixture.proxy.reset();
  fixture.proxy.on('GetRole', respondWithAwsError(403, 'AccessDenied', 'not authorized to perform iam:GetRole'));
  const result = await repository.apply([role('old', { description: 'x' }), role('new')]);
  expect([result.row('old').phase, result.row('new').phase]).toEqual(['failed', 'failed']);
  expect((await repository.drift([role('old')])).outcome).toBe('failed');
  expect(fixture.listWrites()).toEqual([]);
});

test('an observed resource may omit required arguments, can be referenced, and is never changed or deleted', async () => {
  const { repository } = fixture;
  const id = await createVpc();
  await createRole('theirs');
  const observe = { spec: { managementPolicies: ['Observe'] } };
  const tree = [
    aws('ec2/VPC', 'main', { tags: { a: 'b' } }, { ...externalName(id), ...observe }),
    aws('iam/Role', 'theirs', {}, observe),
    subnet('a', 'main'),
  ];
  const applied = await repository.apply(tree);
  expect([applied.problems, applied.actions]).toEqual([[], { main: 'import', theirs: 'import', a: 'create' }]);
  expect((await repository.state())['aws_subnet.a'].vpc_id).toBe(id);
  expect((await repository.drift(tree)).outcome).toBe('succeeded');
  expect((await repository.apply([])).actions).toEqual({ main: 'forget', theirs: 'forget', a: 'delete' });
  expect(fixture.listWrites()).toEqual(['CreateSubnet', 'DeleteSubnet']);
});

test('a manifest that imports the object of a removed one keeps it', async () => {
  const { repository } = fixture;
  await repository.apply([vpc('old')]);
  const [{ VpcId }] = await fixture.listVpcs();
  const result = await repository.apply([vpc('new', {}, externalName(VpcId))]);
  expect(result.outcome).toBe('succeeded');
  expect((await fixture.listVpcs()).map((created) => created.VpcId)).toEqual([VpcId]);
  expect(Object.keys(await repository.state())).toEqual(['aws_vpc.new']);
});

describe('objects that a cluster created', () => {
  const clusterTags = { 'crossplane-kind': 'vpc.ec2.aws.upbound.io', 'crossplane-name': 'main' };

  test('get a warning if their read is denied', async () => {
    const id = await createVpc(clusterTags);
    fixture.proxy.on(({ body }) => body.includes(id), respondWithAwsError(403, 'UnauthorizedOperation', 'Denied'));
    expect((await fixture.repository.plan([vpc('main')])).problems).toMatchObject([
      { code: 'cluster-unchecked', message: expect.stringContaining(id) },
    ]);
  });

  test('block a create, and are adopted from its export with no change in the cloud', async () => {
    const { repository } = fixture;
    const id = await createVpc(clusterTags);
    await createRole('app');
    const tree = [vpc('main'), role('app')];
    expect((await repository.apply(tree)).errors).toContainEqual(
      expect.objectContaining({ code: 'made-by-cluster', message: expect.stringContaining(id) }),
    );

    const clusterObjects = [
      { address: 'aws_vpc.main', kind: 'VPC', name: 'main', externalName: id },
      { address: 'aws_iam_role.app', kind: 'Role', name: 'app', externalName: 'app' },
    ];
    expect((await repository.runCommand(adoptClusterObjects, tree, clusterObjects)).actions).toEqual({
      main: 'import',
      app: 'import',
    });
    const applied = await repository.apply(tree);
    expect([applied.outcome, applied.actions]).toEqual(['succeeded', {}]);
    expect((await repository.state())['aws_vpc.main'].id).toBe(id);
    expect(fixture.listWrites()).toEqual([]);
  });

  test('can be duplicated after `resolve --absent`', async () => {
    await createVpc(clusterTags);
    await fixture.repository.runCommand(resolveCreate, [vpc('main')], 'VPC/main', { absent: true });
    expect((await fixture.repository.apply([vpc('main')])).outcome).toBe('succeeded');
    expect(await fixture.listVpcs()).toHaveLength(2);
  });
});
