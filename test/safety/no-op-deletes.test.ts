// Some deletes do nothing in the cloud. Their access is reset, or the run says that it stays.
import { EC2 } from '@aws-sdk/client-ec2';
import { IAM } from '@aws-sdk/client-iam';
import { S3 } from '@aws-sdk/client-s3';
import { respondWithAwsError } from '../../sandbox/cloud-proxy.ts';
import { getAwsClientConfig } from '../../sandbox/moto.ts';
import { useFixture } from '../support/fixture.ts';
import { attributeReference, aws, nativeResource, role, vpc } from '../support/manifests.ts';

const fixture = useFixture();
const createClient = (Client) => new Client({ ...getAwsClientConfig(fixture.moto.url), forcePathStyle: true });
const publicAcl = (bucket) => aws('s3/BucketACL', 'public', { bucketRef: { name: bucket }, acl: 'public-read' });

async function isPublic(Bucket) {
  const { Grants } = await createClient(S3).getBucketAcl({ Bucket });
  return Grants.some(({ Grantee }) => Grantee.Type === 'Group');
}

test('a replaced or removed BucketACL leaves its bucket private, also after a refused reset', async () => {
  const buckets = [aws('s3/Bucket', 'first'), aws('s3/Bucket', 'second')];
  expect((await fixture.repository.push([...buckets, publicAcl('first')])).errors).toEqual([]);
  expect((await fixture.repository.apply([...buckets, publicAcl('second')])).actions).toEqual({ public: 'replace' });
  expect([await isPublic('first'), await isPublic('second')]).toEqual([false, true]);

  const plan = await fixture.repository.plan(buckets);
  expect(plan.row('public')).toMatchObject({ action: 'delete', detail: expect.stringContaining('reset to private') });
  const removeRefusal = fixture.proxy.on(
    ({ method }) => method === 'PUT',
    respondWithAwsError(403, 'AccessDenied', 'Not allowed'),
  );
  expect((await fixture.repository.apply(buckets)).row('public').phase).toBe('failed');
  removeRefusal();
  expect(await isPublic('second')).toBe(true);

  const applied = await fixture.repository.apply(buckets);
  expect([applied.outcome, applied.actions, applied.problems]).toEqual(['succeeded', { public: 'delete' }, []]);
  expect(await isPublic('second')).toBe(false);
});

test('a default security group loses the rules that its manifest set, and an exclusive list is reported', async () => {
  const [iam, ec2] = [createClient(IAM), createClient(EC2)];
  const Statement = [{ Effect: 'Allow', Action: '*', Resource: '*' }];
  const PolicyDocument = JSON.stringify({ Version: '2012-10-17', Statement });
  const { Policy } = await iam.createPolicy({ PolicyName: 'admin', PolicyDocument });
  const parents = [vpc('net'), role('app')];
  const ingress = [{ protocol: 'tcp', fromPort: 22, toPort: 22, cidrBlocks: ['0.0.0.0/0'] }];
  const pushed = await fixture.repository.push([
    ...parents,
    aws('ec2/DefaultSecurityGroup', 'group', { vpcIdRef: { name: 'net' }, ingress, tags: { team: 'web' } }),
    nativeResource('aws/IamRolePolicyAttachmentsExclusive', 'list', {
      roleName: attributeReference(role('app'), 'name'),
      policyArns: [Policy.Arn],
    }),
  ]);
  expect(pushed.errors).toEqual([]);
  const GroupId = (await fixture.repository.state())['aws_default_security_group.group'].id;
  await ec2.authorizeSecurityGroupIngress({
    GroupId,
    IpProtocol: 'tcp',
    FromPort: 80,
    ToPort: 80,
    CidrIp: '10.0.0.0/8',
  });

  for (const run of [await fixture.repository.plan(parents), await fixture.repository.apply(parents)]) {
    expect(run.actions).toEqual({ group: 'delete', list: 'delete' });
    expect(run.problems.map(({ code, message }) => `${code} ${message}`).sort()).toEqual([
      expect.stringMatching(/^not-deleted DefaultSecurityGroup\/group: .* are revoked/),
      expect.stringMatching(/^not-deleted \w+Exclusive\/list: .* keeps every item .* first apply its manifest/),
    ]);
  }
  const [group] = (await ec2.describeSecurityGroups({ GroupIds: [GroupId] })).SecurityGroups;
  expect(group.IpPermissions.map(({ FromPort }) => FromPort)).toEqual([80]);
  expect(group.Tags).toContainEqual({ Key: 'team', Value: 'web' });
});
