// A new secret value, referenced value, Ref or empty list that changes nothing is reported, once.
import { IAM } from '@aws-sdk/client-iam';
import { SSM } from '@aws-sdk/client-ssm';
import { getAwsClientConfig } from '../../sandbox/moto.ts';
import { useFixture } from '../support/fixture.ts';
import {
  attributeReference,
  aws,
  nativeResource,
  role,
  secret,
  subnet,
  vpc,
  withLabels,
  withSpec,
} from '../support/manifests.ts';

const fixture = useFixture();
const listMessages = (run) =>
  run.problems
    .filter(({ code, severity }) => code === 'no-effect' || severity === 'error')
    .map(({ message }) => message)
    .sort();

async function expectReportedOnce(tree, patterns) {
  const expected = patterns.map((pattern) => expect.stringMatching(pattern));
  const plan = await fixture.repository.plan(tree);
  expect(listMessages(plan)).toEqual(expected);
  const applied = await fixture.repository.apply(tree);
  expect(listMessages(applied)).toEqual(expected);
  expect(listMessages(await fixture.repository.plan(tree, { refreshAll: true }))).toEqual([]);
  return [plan, applied];
}

test('a rotated Secret or a changed referenced value that is not sent is reported, without its value', async () => {
  const secretRef = { namespace: 'ops', name: 'token', key: 'value' };
  const noUpdate = withSpec({ managementPolicies: ['Observe', 'Create', 'Delete'] });
  const writeOnly = (name, valueWoVersion) =>
    nativeResource('aws/SsmParameter', name, {
      name,
      type: 'SecureString',
      valueWoSecretRef: secretRef,
      valueWoVersion,
    });
  const description = attributeReference(role('source'), 'description');
  const buildTree = (version) => [
    secret('token', { value: `hunter-${version}` }),
    writeOnly('same-version', 1),
    writeOnly('new-version', version),
    aws('ssm/Parameter', 'frozen', { type: 'SecureString', valueSecretRef: secretRef }, noUpdate),
    aws(
      'ssm/Parameter',
      'initial',
      { type: 'SecureString' },
      withSpec({ initProvider: { valueSecretRef: secretRef } }),
    ),
    aws('ssm/Parameter', 'ordinary', { type: 'SecureString', valueSecretRef: secretRef }),
    role('source', { description: `version ${version}` }),
    role('follower', { description }),
    role('stuck', { description }, noUpdate),
  ];
  expect(listMessages(await fixture.repository.push(buildTree(1)))).toEqual([]);

  const runs = await expectReportedOnce(buildTree(2), [
    /^Parameter\/frozen: Changing value \(from a Secret\) has no effect: managementPolicies/,
    /^Parameter\/initial: Changing value \(from a Secret\) has no effect: initProvider/,
    /^Role\/stuck: Changing description \(from another resource\) has no effect: managementPolicies/,
    /^SsmParameter\/same-version: Changing valueWo \(from a Secret\) has no effect: .* valueWoVersion changes/,
  ]);
  expect(JSON.stringify(runs.map(({ rows, problems }) => [rows, problems]))).not.toContain('hunter');
  const { Parameters } = await new SSM(getAwsClientConfig(fixture.moto.url)).getParameters({
    Names: ['new-version', 'same-version'],
    WithDecryption: true,
  });
  expect(Object.fromEntries(Parameters.map(({ Name, Value }) => [Name, Value]))).toEqual({
    'new-version': 'hunter-2',
    'same-version': 'hunter-1',
  });
});

test('an edit of an overridden Ref or Selector, and a new empty list of blocks, are reported', async () => {
  const iam = new IAM(getAwsClientConfig(fixture.moto.url));
  const Statement = [{ Effect: 'Allow', Action: '*', Resource: '*' }];
  const PolicyDocument = JSON.stringify({ Version: '2012-10-17', Statement });
  const policyArn = (await iam.createPolicy({ PolicyName: 'admin', PolicyDocument })).Policy.Arn;
  const networks = ['a', 'b'].map((name) => vpc(name, {}, withLabels({ name })));
  await fixture.repository.push(networks);
  const vpcId = (await fixture.repository.state())['aws_vpc.a'].id;
  const buildTree = (name, isEdited) => [
    ...networks,
    role('a', isEdited ? { inlinePolicy: [] } : {}),
    role('b', isEdited ? { inlinePolicy: [] } : {}),
    role('emptied', { inlinePolicy: isEdited ? [] : [{ name: 'ours', policy: PolicyDocument }] }),
    aws('iam/RolePolicyAttachment', 'named', { role: 'a', roleRef: { name }, policyArn }),
    subnet('exported', name, { vpcId, cidrBlock: '10.0.1.0/24' }),
    subnet('selected', 'a', { vpcIdSelector: { matchLabels: { name } }, cidrBlock: '10.0.2.0/24' }),
    aws('ec2/Subnet', 'agreeing', { vpcId, cidrBlock: '10.0.3.0/24', ...(isEdited && { vpcIdRef: { name: 'a' } }) }),
  ];
  expect(listMessages(await fixture.repository.push(buildTree('a', false)))).toEqual([]);
  for (const RoleName of ['a', 'emptied']) await iam.putRolePolicy({ RoleName, PolicyName: 'manual', PolicyDocument });

  const [plan] = await expectReportedOnce(buildTree('b', true), [
    /^Role\/a: Setting inlinePolicy has no effect: an empty list of blocks counts as unset/,
    /^RolePolicyAttachment\/named: Changing roleRef has no effect: role overrides it/,
    /^Subnet\/exported: Changing vpcIdRef has no effect: vpcId overrides it/,
    /^Subnet\/selected: Changing vpcIdSelector has no effect: vpcIdRef overrides it/,
  ]);
  expect(plan.actions).toEqual({ emptied: 'update' });
  expect((await iam.listRolePolicies({ RoleName: 'emptied' })).PolicyNames).toEqual([]);
});
