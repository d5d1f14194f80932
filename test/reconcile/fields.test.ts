// Which fields a plan shows, and how.

import { useFixture } from '../support/fixture.ts';
import { aws } from '../support/manifests.ts';

const fixture = useFixture();

test('an argument called id is a field like any other, below the top of a resource', async () => {
  const rule = [{ id: 'old', status: 'Enabled', expiration: [{ days: 3 }], filter: [{ prefix: 'logs/' }] }];
  const plan = await fixture.repository.plan([
    aws('s3/BucketLifecycleConfiguration', 'logs', { bucket: 'logs', rule }),
  ]);
  expect(plan.row('logs').changes).toContainEqual({ field: 'rule[0].id', after: 'old' });
});

test('one unknown value in a set of blocks does not hide the rest', async () => {
  const byDefault = [{ sseAlgorithm: 'aws:kms', kmsMasterKeyIdRef: { name: 'key' } }];
  const plan = await fixture.repository.plan([
    aws('kms/Key', 'key'),
    aws('s3/BucketServerSideEncryptionConfiguration', 'logs', {
      bucket: 'logs',
      rule: [{ applyServerSideEncryptionByDefault: byDefault }],
    }),
  ]);
  const { after } = plan.row('logs').changes.find(({ field }) => field === 'rule');
  expect(after[0].applyServerSideEncryptionByDefault).toEqual([
    { sseAlgorithm: 'aws:kms', kmsMasterKeyId: '(known after apply)' },
  ]);
});

test('JSON that the cloud reformats is not shown as changed', async () => {
  const queue = (visibilityTimeoutSeconds) => [
    aws('sqs/Queue', 'dead', { name: 'dead' }),
    aws('sqs/Queue', 'jobs', {
      name: 'jobs',
      visibilityTimeoutSeconds,
      redrivePolicy: '{ "maxReceiveCount": 5, "deadLetterTargetArn": "arn:aws:sqs:us-east-1:123456789012:dead" }',
    }),
  ];
  await fixture.repository.apply(queue(30).slice(0, 1));
  await fixture.repository.apply(queue(30));
  expect((await fixture.repository.plan(queue(60))).row('jobs').changes).toEqual([
    { field: 'visibilityTimeoutSeconds', before: 30, after: 60 },
  ]);
});
