import { DynamoDBClient, ListTablesCommand } from '@aws-sdk/client-dynamodb';
import { getAwsClientConfig } from '../../sandbox/moto.ts';
import { pinnedVersions } from '../../toolchain/programs.js';
import { useFixture } from '../support/fixture.ts';
import { aws, nativeResource, role } from '../support/manifests.ts';

const fixture = useFixture();
const toTree = (...manifests) => ({
  'sailplane.yaml': `providers: {random: {source: hashicorp/random, version: ${pinnedVersions['terraform-provider-random']}}}`,
  'main.yaml': manifests,
});

test('a reviewed removal deletes a role, and holds a CloudFormation stack and a password', async () => {
  const templateBody = `Resources:
  Orders:
    Type: AWS::DynamoDB::Table
    Properties:
      TableName: orders
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions: [{AttributeName: id, AttributeType: S}]
      KeySchema: [{AttributeName: id, KeyType: HASH}]
`;
  const { repository } = fixture;
  const stack = aws('cloudformation/Stack', 'orders', { name: 'orders', templateBody });
  const password = nativeResource('random/Password', 'admin', { length: 24 });
  expect((await repository.apply(toTree(role('kept'), role('removed'), stack, password))).errors).toEqual([]);

  const result = await repository.apply(toTree(role('kept')), { level: 'reviewed' });
  for (const name of ['orders', 'admin']) expect(result.row(name)).toMatchObject({ phase: 'held', losesData: true });
  expect(Object.keys(await repository.state()).sort()).toEqual([
    'aws_cloudformation_stack.orders',
    'aws_iam_role.kept',
    'random_password.admin',
  ]);
  const dynamodb = new DynamoDBClient(getAwsClientConfig(fixture.moto.url));
  expect((await dynamodb.send(new ListTablesCommand({}))).TableNames).toEqual(['orders']);
});
