// Access that leaves Git leaves the cloud, unless another manifest now manages it.
import { EC2 } from '@aws-sdk/client-ec2';
import { IAM } from '@aws-sdk/client-iam';
import { S3 } from '@aws-sdk/client-s3';
import { SecretsManager } from '@aws-sdk/client-secrets-manager';
import { hang, respondWithAwsError } from '../../sandbox/cloud-proxy.ts';
import { getAwsClientConfig } from '../../sandbox/moto.ts';
import { useFixture } from '../support/fixture.ts';
import { aws, externalName, role, subnet, trustPolicy, vpc } from '../support/manifests.ts';

const fixture = useFixture();
const createClient = (Client) => new Client({ ...getAwsClientConfig(fixture.moto.url), forcePathStyle: true });

const toPolicy = (statement) =>
  JSON.stringify({ Version: '2012-10-17', Statement: [{ Effect: 'Allow', Resource: '*', ...statement }] });
const toPublicPolicy = (Action, Resource = '*') => toPolicy({ Sid: 'everyone', Principal: '*', Action, Resource });
const readPolicy = toPolicy({ Action: 's3:GetObject' });
const toRule = (port) => ({ protocol: 'tcp', fromPort: port, toPort: port, cidrBlocks: ['0.0.0.0/0'] });
const securityGroup = (name, fields) =>
  aws('ec2/SecurityGroup', name, { name, description: name, vpcIdRef: { name: 'net' }, ...fields });

async function createPolicies(...names) {
  const create = (PolicyName) => createClient(IAM).createPolicy({ PolicyName, PolicyDocument: readPolicy });
  return (await Promise.all(names.map(create))).map(({ Policy }) => Policy.Arn);
}

async function listAttachedPolicies(RoleName) {
  const { AttachedPolicies } = await createClient(IAM).listAttachedRolePolicies({ RoleName });
  return AttachedPolicies.map(({ PolicyName }) => PolicyName).sort();
}

async function listOpenPorts(name) {
  const { SecurityGroups } = await createClient(EC2).describeSecurityGroups({
    Filters: [{ Name: 'group-name', Values: [name] }],
  });
  return SecurityGroups[0].IpPermissions.map(({ FromPort }) => FromPort).sort();
}

/** Makes the ledger as it was before it recorded fields. */
async function removeFieldHistory() {
  const { lease } = await fixture.repository.store
    .stack('default')
    .lock({ run: 'old', who: 'a test', leaseMs: 60_000 });
  for (const [address, { fieldDigests, accessFields, ...record }] of lease.snapshot.resources)
    await lease.append({ address, record });
  await lease.release();
}

async function expectConverged(tree) {
  const plan = await fixture.repository.plan(tree);
  expect([plan.actions, plan.problems]).toEqual([{}, []]);
  const scan = await fixture.repository.drift(tree);
  expect([scan.outcome, scan.actions, scan.problems]).toEqual(['succeeded', {}, []]);
}

test('removed policies, rules and ACLs are planned as updates and cleared', async () => {
  const [reader] = await createPolicies('reader');
  const buildTree = (isGranted) => {
    const grant = (fields) => (isGranted ? fields : {});
    return [
      vpc('net'),
      securityGroup('web', grant({ ingress: [toRule(22)] })),
      role('app', grant({ managedPolicyArns: [reader], inlinePolicy: [{ name: 'read', policy: readPolicy }] })),
      aws('sqs/Queue', 'jobs', { name: 'jobs', ...grant({ policy: toPublicPolicy('sqs:SendMessage') }) }),
      aws('sns/Topic', 'news', grant({ policy: toPublicPolicy('sns:Publish') })),
      aws('kms/Key', 'main', grant({ policy: toPublicPolicy('kms:*') })),
      aws('secretsmanager/Secret', 'token', {
        name: 'token',
        ...grant({ policy: toPublicPolicy('secretsmanager:*') }),
      }),
      aws('s3/Bucket', 'site', grant({ acl: 'public-read', policy: toPublicPolicy('s3:*', 'arn:aws:s3:::site/*') })),
    ];
  };
  expect((await fixture.repository.push(buildTree(true))).errors).toEqual([]);

  const updates = Object.fromEntries(
    ['web', 'app', 'jobs', 'news', 'main', 'token', 'site'].map((name) => [name, 'update']),
  );
  const plan = await fixture.repository.plan(buildTree(false));
  expect([plan.actions, plan.problems]).toEqual([updates, []]);
  expect(plan.row('jobs').changes).toMatchObject([{ field: 'policy' }]);
  const applied = await fixture.repository.push(buildTree(false));
  expect([applied.outcome, applied.actions, applied.problems]).toEqual(['succeeded', updates, []]);

  expect([await listOpenPorts('web'), await listAttachedPolicies('app')]).toEqual([[], []]);
  expect((await createClient(IAM).listRolePolicies({ RoleName: 'app' })).PolicyNames).toEqual([]);
  expect((await createClient(SecretsManager).getResourcePolicy({ SecretId: 'token' })).ResourcePolicy).toBeUndefined();
  await expect(createClient(S3).getBucketPolicy({ Bucket: 'site' })).rejects.toThrow(/policy does not exist/);
  const { Grants } = await createClient(S3).getBucketAcl({ Bucket: 'site' });
  expect(Grants.map(({ Grantee }) => Grantee.Type)).toEqual(['CanonicalUser']);
  await expectConverged(buildTree(false));
  // This reads every object into state.
  await fixture.repository.push(buildTree(false), { refreshAll: true });
  const state = await fixture.repository.state();
  expect(state['aws_sqs_queue.jobs'].policy).toBeFalsy();
  expect(state['aws_sns_topic.news'].policy).toContain('AWS:SourceOwner');
  expect(state['aws_kms_key.main'].policy).toContain(':root');
  expect(JSON.stringify(state)).not.toContain('everyone');
}, 400_000);

test('only what the manifest set is cleared, also after a failed apply, and not what another manifest takes over', async () => {
  const [admin, reader, foreign] = await createPolicies('admin', 'reader', 'foreign');
  const before = [
    vpc('net'),
    securityGroup('web', { ingress: [toRule(22)] }),
    role('app', { managedPolicyArns: [admin] }),
    role('moved', { managedPolicyArns: [admin, reader] }),
    role('plain'),
  ];
  expect((await fixture.repository.push(before)).errors).toEqual([]);
  for (const RoleName of ['app', 'plain']) await createClient(IAM).attachRolePolicy({ RoleName, PolicyArn: foreign });

  const after = [
    vpc('net'),
    securityGroup('web'),
    aws('ec2/SecurityGroupRule', 'https', { type: 'ingress', securityGroupIdRef: { name: 'web' }, ...toRule(443) }),
    role('app'),
    role('moved'),
    aws(
      'iam/RolePolicyAttachment',
      'reader',
      { roleRef: { name: 'moved' }, policyArn: reader },
      {
        metadata: { annotations: { 'crossplane.io/external-name': `moved/${reader}` } },
      },
    ),
    role('plain', { description: 'edited' }),
  ];
  const removeRule = fixture.proxy.on('DetachRolePolicy', respondWithAwsError(403, 'AccessDenied', 'Not allowed'));
  expect((await fixture.repository.push(after)).row('app').phase).toBe('failed');
  removeRule();

  expect((await fixture.repository.apply(after)).errors).toEqual([]);
  expect(await Promise.all(['app', 'moved', 'plain'].map(listAttachedPolicies))).toEqual([
    ['foreign'],
    ['reader'],
    ['foreign'],
  ]);
  expect(await listOpenPorts('web')).toEqual([443]);
  await expectConverged(after);
});

test('access with no safe clearing value fails its resource, until the manifest decides', async () => {
  const groups = { securityGroupRefs: [{ name: 'web' }] };
  const buildTree = (fields, spec) => [
    vpc('net'),
    subnet('a', 'net'),
    securityGroup('web'),
    aws('ec2/NetworkInterface', 'nic', { subnetIdRef: { name: 'a' }, ...fields }, { spec }),
    role('other', { description: JSON.stringify(Object.keys(fields)) }),
  ];
  expect((await fixture.repository.push(buildTree(groups))).errors).toEqual([]);
  const refusal = { code: 'access-not-revoked', message: expect.stringMatching(/securityGroups.*initProvider/) };
  expect((await fixture.repository.plan(buildTree({ securityGroups: [] }))).errors).toMatchObject([refusal]);
  const applied = await fixture.repository.push(buildTree({}));
  expect([applied.errors, applied.row('other').phase]).toMatchObject([[refusal], 'done']);
  expect((await fixture.repository.push(buildTree({}, { initProvider: groups }))).problems).toEqual([]);
});

test('a record with no field history gains it from an unchanged manifest, and warns for a changed one', async () => {
  const [admin] = await createPolicies('admin');
  const granted = { managedPolicyArns: [admin] };
  await fixture.repository.push([role('early', granted), role('late', granted)]);
  await removeFieldHistory();

  const first = await fixture.repository.apply([role('early'), role('late', granted)]);
  expect(first.problems).toMatchObject([
    { code: 'unmanaged-access', message: expect.stringMatching(/^Role\/early: .*managedPolicyArns/) },
  ]);
  expect((await fixture.repository.apply([role('early'), role('late')])).problems).toEqual([]);
  expect(await Promise.all(['early', 'late'].map(listAttachedPolicies))).toEqual([['admin'], []]);
});

test('an empty list beside an attachment is unset, and alone it means no items', async () => {
  const [reader, foreign] = await createPolicies('reader', 'foreign');
  const tree = [
    role('app', { managedPolicyArns: [] }),
    role('alone', { managedPolicyArns: [] }),
    aws('iam/RolePolicyAttachment', 'reader', { roleRef: { name: 'app' }, policyArn: reader }),
    vpc('net'),
    subnet('a', 'net'),
    aws('ec2/NetworkInterface', 'nic', { subnetIdRef: { name: 'a' }, privateIps: [] }),
  ];
  expect((await fixture.repository.push(tree)).problems).toEqual([]);
  await expectConverged(tree);
  await createClient(IAM).attachRolePolicy({ RoleName: 'alone', PolicyArn: foreign });
  expect((await fixture.repository.apply(tree, { refreshAll: true })).actions).toEqual({ alone: 'update' });
  expect(await Promise.all(['app', 'alone'].map(listAttachedPolicies))).toEqual([['reader'], []]);
});

test('an empty list stays unset while the other manifest is unreadable, and beside a rule with a literal ID', async () => {
  const [reader] = await createPolicies('reader');
  const parents = [role('app', { managedPolicyArns: [] }), vpc('net'), securityGroup('web', { ingress: [] })];
  const tree = {
    'sailplane.yaml': 'stacks: [a, b]',
    'a/main.yaml': parents,
    'b/main.yaml': [aws('iam/RolePolicyAttachment', 'reader', { role: 'app', policyArn: reader })],
  };
  await fixture.repository.push(tree, { stacks: ['a'] });
  const securityGroupId = (await fixture.repository.state('a'))['aws_security_group.web'].id;
  tree['a/rule.yaml'] = [aws('ec2/SecurityGroupRule', 'https', { type: 'ingress', securityGroupId, ...toRule(443) })];
  expect((await fixture.repository.push(tree)).errors).toEqual([]);

  tree['b/main.yaml'][0].kind = 'RolePolicyAtachment';
  const refreshed = await fixture.repository.apply(tree, { refreshAll: true });
  expect([refreshed.actions, refreshed.row('app').phase]).toEqual([{}, 'done']);
  expect([await listAttachedPolicies('app'), await listOpenPorts('web')]).toEqual([['reader'], [443]]);
});

test('a policy whose deletion is refused or interrupted is deleted by the next apply', async () => {
  const buildTree = (fields) => [aws('s3/Bucket', 'site', fields)];
  await fixture.repository.push(buildTree({ policy: toPublicPolicy('s3:*', 'arn:aws:s3:::site/*') }));
  const isDelete = ({ method }) => method === 'DELETE';
  const removeRefusal = fixture.proxy.on(isDelete, respondWithAwsError(403, 'AccessDenied', 'Not allowed'));
  expect((await fixture.repository.push(buildTree())).errors).toMatchObject([
    { message: expect.stringContaining('Not allowed') },
  ]);
  removeRefusal();

  const controller = new AbortController();
  const removeInterruption = fixture.proxy.on(isDelete, (...args) => {
    controller.abort();
    return hang(...args);
  });
  expect((await fixture.repository.push(buildTree(), { interrupt: controller.signal })).outcome).toBe('failed');
  removeInterruption();
  expect((await createClient(S3).getBucketPolicy({ Bucket: 'site' })).Policy).toContain('everyone');

  expect((await fixture.repository.push(buildTree())).actions).toEqual({ site: 'update' });
  await expect(createClient(S3).getBucketPolicy({ Bucket: 'site' })).rejects.toThrow(/policy does not exist/);
});

test('items that were added by hand stay, on an adopted object too, and a policy can move to its own kind', async () => {
  const iam = createClient(IAM);
  await iam.createRole({ RoleName: 'found', AssumeRolePolicyDocument: trustPolicy });
  const policy = toPublicPolicy('s3:*', 'arn:aws:s3:::site/*');
  const aclRule = { protocol: 'tcp', ruleNo: 100, action: 'allow', cidrBlock: '0.0.0.0/0', fromPort: 22, toPort: 22 };
  const buildTree = (isGranted) => {
    const grant = (fields) => (isGranted ? fields : {});
    return [
      vpc('net'),
      securityGroup('web', grant({ ingress: [toRule(22)] })),
      aws('ec2/NetworkACL', 'acl', { vpcIdRef: { name: 'net' }, ...grant({ ingress: [aclRule] }) }),
      role('found', grant({ inlinePolicy: [{ name: 'ours', policy: readPolicy }] }), externalName('found')),
      aws('s3/Bucket', 'site', grant({ policy })),
      ...(isGranted ? [] : [aws('s3/BucketPolicy', 'moved', { bucketRef: { name: 'site' }, policy })]),
    ];
  };
  expect((await fixture.repository.push(buildTree(true))).errors).toEqual([]);
  const GroupId = (await fixture.repository.state())['aws_security_group.web'].id;
  await createClient(EC2).authorizeSecurityGroupIngress({
    GroupId,
    IpProtocol: 'tcp',
    FromPort: 80,
    ToPort: 80,
    CidrIp: '10.0.0.0/8',
  });
  await iam.putRolePolicy({ RoleName: 'found', PolicyName: 'foreign', PolicyDocument: readPolicy });

  const applied = await fixture.repository.apply(buildTree(false));
  expect(applied.problems).toMatchObject([
    { code: 'no-effect', message: expect.stringMatching(/Removing policy .* BucketPolicy moved manages it/) },
  ]);
  expect(await listOpenPorts('web')).toEqual([80]);
  expect((await iam.listRolePolicies({ RoleName: 'found' })).PolicyNames).toEqual(['foreign']);
  expect((await fixture.repository.state())['aws_network_acl.acl'].ingress).toEqual([]);
  expect((await createClient(S3).getBucketPolicy({ Bucket: 'site' })).Policy).toContain('everyone');
  await expectConverged(buildTree(false));
});
