// An update that overwrites the body of an object, or moves an item to another key, needs approval.
import { hash } from 'node:crypto';
import { S3 } from '@aws-sdk/client-s3';
import { getAwsClientConfig } from '../../sandbox/moto.ts';
import { findDataLoss } from '../../stacks/data-loss/updates.ts';
import { useFixture } from '../support/fixture.ts';
import { aws } from '../support/manifests.ts';

const fixture = useFixture();

test('a push holds an upload over data that the application wrote, and a change of an item key', async () => {
  const s3 = new S3({ ...getAwsClientConfig(fixture.moto.url), forcePathStyle: true });
  const toObject = (key, fields, spec) =>
    aws('s3/Object', key, { bucketRef: { name: 'data' }, key, ...fields }, { spec });
  const toItem = (name, id, value) =>
    aws('dynamodb/TableItem', name, {
      tableNameRef: { name: 'table' },
      hashKey: 'id',
      item: JSON.stringify({ id: { S: id }, value: { S: value } }),
    });
  const buildTree = (version, headers) => [
    aws('s3/Bucket', 'data'),
    toObject('seeded', headers, { initProvider: { content: '{}' } }),
    toObject('stale', { content: '{}', ...headers }),
    toObject('intact', { content: '{}', ...headers }),
    toObject('edited', { content: version }),
    aws('dynamodb/Table', 'table', {
      hashKey: 'id',
      billingMode: 'PAY_PER_REQUEST',
      attribute: [{ name: 'id', type: 'S' }],
    }),
    toItem('rekeyed', version, 'seed'),
    toItem('revalued', 'fixed', version),
  ];
  expect((await fixture.repository.push(buildTree('1'))).errors).toEqual([]);
  for (const Key of ['seeded', 'stale']) {
    const { TagSet } = await s3.getObjectTagging({ Bucket: 'data', Key });
    const Tagging = TagSet.map((tag) => `${tag.Key}=${tag.Value}`).join('&');
    await s3.putObject({ Bucket: 'data', Key, Body: 'application data', Tagging });
  }
  const readBody = async (Key) => (await s3.getObject({ Bucket: 'data', Key })).Body.transformToString();

  const tree = buildTree('2', { cacheControl: 'no-cache' });
  const pushed = await fixture.repository.push(tree);
  for (const name of ['seeded', 'stale', 'rekeyed'])
    expect(pushed.row(name)).toMatchObject({ phase: 'held', needsApproval: 'data-loss' });
  for (const name of ['intact', 'edited', 'revalued'])
    expect(pushed.row(name)).toMatchObject({ phase: 'done', action: 'update' });
  expect(await Promise.all(['seeded', 'stale', 'edited'].map(readBody))).toEqual([
    'application data',
    'application data',
    '2',
  ]);

  expect((await fixture.repository.apply(tree)).outcome).toBe('succeeded');
  expect(await readBody('seeded')).toBe('{}');
});

const encrypted = { content: 'a', etag: hash('md5', 'opaque'), server_side_encryption: 'aws:kms' };
test.each([
  ['aws_s3_object', encrypted, { content: 'b' }, []],
  ['aws_s3_object', encrypted, { content_type: 'text/plain' }, ['content_type']],
  ['aws_s3_object', { etag: hash('md5', 'imported') }, { cache_control: 'no-cache' }, ['cache_control']],
  ['aws_s3_object', { etag: hash('md5', 'imported') }, { content: 'imported' }, []],
  ['aws_s3_object', { etag: hash('md5', 'imported') }, { acl: 'private' }, []],
  ['aws_s3_object_copy', {}, { cache_control: 'no-cache' }, ['cache_control']],
  ['google_storage_bucket_object', { content: 'a', md5hash: hash('md5', 'a', 'base64') }, { content: 'b' }, []],
  [
    'google_storage_bucket_object',
    { content: 'a', md5hash: hash('md5', 'c', 'base64') },
    { detect_md5hash: 'x' },
    ['detect_md5hash'],
  ],
  [
    'aws_dynamodb_table_item',
    { hash_key: 'a', range_key: 'b', item: '{"b":{"N":"1"}}' },
    { item: '{"b":{"N":"2"}}' },
    ['item'],
  ],
])('%s with %j, changed by %j, loses data at %j', (type, before, change, expected) => {
  expect(findDataLoss(type, before, { ...before, ...change }, []).flatMap(({ path }) => path)).toEqual(expected);
});
