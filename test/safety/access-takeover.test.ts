// When a field moves to other manifests, only the access that they provably describe stays.
import { EC2 } from '@aws-sdk/client-ec2';
import { IAM } from '@aws-sdk/client-iam';
import { getAwsClientConfig } from '../../sandbox/moto.ts';
import { useFixture } from '../support/fixture.ts';
import { attributeReference, aws, externalName, role, subnet, vpc } from '../support/manifests.ts';

const fixture = useFixture();
const createClient = (Client) => new Client(getAwsClientConfig(fixture.moto.url));
const toPolicy = (Action) =>
  JSON.stringify({ Version: '2012-10-17', Statement: [{ Effect: 'Allow', Resource: '*', Action }] });
const securityGroup = (name, fields) =>
  aws('ec2/SecurityGroup', name, { name, description: name, vpcIdRef: { name: 'net' }, ...fields });
const toRule = (port, fields) => ({ protocol: 'tcp', fromPort: port, toPort: port, ...fields });
const everyone = { cidrBlocks: ['0.0.0.0/0'] };

async function listGrants(name) {
  const { SecurityGroups } = await createClient(EC2).describeSecurityGroups({
    Filters: [{ Name: 'group-name', Values: [name] }],
  });
  return SecurityGroups[0].IpPermissions.flatMap(({ IpProtocol, FromPort, IpRanges, UserIdGroupPairs }) =>
    [...IpRanges, ...UserIdGroupPairs].map(({ CidrIp = 'group' }) => `${IpProtocol}/${FromPort} ${CidrIp}`),
  ).sort();
}

test('an attachment of a new policy retains nothing, and one of an imported policy retains that policy', async () => {
  const iam = createClient(IAM);
  const createPolicy = async (PolicyName) =>
    (await iam.createPolicy({ PolicyName, PolicyDocument: toPolicy('*') })).Policy.Arn;
  const [admin, found] = [await createPolicy('admin'), await createPolicy('found')];
  await fixture.repository.push([role('app', { managedPolicyArns: [admin, found] })]);

  const attach = (name, rest) =>
    aws('iam/RolePolicyAttachment', name, { roleRef: { name: 'app' }, policyArnRef: { name } }, rest);
  const applied = await fixture.repository.apply([
    role('app'),
    aws('iam/Policy', 'narrow', { policy: toPolicy('s3:GetObject') }),
    aws('iam/Policy', 'found', { policy: toPolicy('*') }, externalName('found')),
    attach('narrow'),
    attach('found', externalName(`app/${found}`)),
  ]);
  expect(applied.problems).toEqual([]);
  const { AttachedPolicies } = await iam.listAttachedRolePolicies({ RoleName: 'app' });
  expect(AttachedPolicies.map(({ PolicyName }) => PolicyName).sort()).toEqual(['found', 'narrow']);
});

test('a rule retains only its own protocol, ports and source', async () => {
  const ingress = [
    toRule(22, everyone),
    toRule(53, everyone),
    toRule(8000, { ...everyone, toPort: 9000 }),
    toRule(443, { cidrBlocks: ['0.0.0.0/0', '10.0.0.0/8'] }),
  ];
  await fixture.repository.push([vpc('net'), securityGroup('web', { ingress })]);
  const groupId = (await fixture.repository.state())['aws_security_group.web'].id;
  await createClient(EC2).authorizeSecurityGroupIngress({
    GroupId: groupId,
    IpProtocol: 'tcp',
    FromPort: 22,
    ToPort: 22,
    CidrIp: '192.168.0.0/16',
  });

  const rule = (name, fields, rest) =>
    aws('ec2/SecurityGroupRule', name, { type: 'ingress', securityGroupIdRef: { name: 'web' }, ...fields }, rest);
  const applied = await fixture.repository.apply([
    vpc('net'),
    securityGroup('web'),
    securityGroup('bastion'),
    rule('ssh', toRule(22, { sourceSecurityGroupIdRef: { name: 'bastion' } })),
    rule('dns', toRule(53, { ...everyone, protocol: 'udp' })),
    rule('api', toRule(8000, everyone)),
    rule(
      'https',
      toRule(443, { cidrBlocks: ['10.0.0.0/8'] }),
      externalName(`${groupId}_ingress_tcp_443_443_10.0.0.0/8`),
    ),
  ]);
  expect(applied.errors).toEqual([]);
  expect(await listGrants('web')).toEqual([
    'tcp/22 192.168.0.0/16',
    'tcp/22 group',
    'tcp/443 10.0.0.0/8',
    'tcp/8000 0.0.0.0/0',
    'udp/53 0.0.0.0/0',
  ]);
});

test('a list with no safe clearing value fails if the other manifests describe only new items', async () => {
  const base = [vpc('net'), subnet('a', 'net'), securityGroup('open'), securityGroup('narrow')];
  const networkInterface = (fields) => aws('ec2/NetworkInterface', 'nic', { subnetIdRef: { name: 'a' }, ...fields });
  await fixture.repository.push([...base, networkInterface({ securityGroupRefs: [{ name: 'open' }] })]);
  const attachment = aws('ec2/NetworkInterfaceSgAttachment', 'narrow', {
    networkInterfaceId: attributeReference(networkInterface(), 'id'),
    securityGroupIdRef: { name: 'narrow' },
  });
  expect((await fixture.repository.plan([...base, networkInterface(), attachment])).errors).toMatchObject([
    { code: 'access-not-revoked', message: expect.stringContaining('NetworkInterfaceSgAttachment narrow') },
  ]);
});
