import { createEngine } from '../../engine/engine.ts';
import { rulesByType } from '../../stacks/data-loss/rule-table.ts';
import { findDataLoss, findDataLossOnCreate } from '../../stacks/data-loss/updates.ts';
import { defaultProviderVersions } from '../../stacks/terraform/providers.ts';
import { resolveEngineOptions } from '../../toolchain/engine-options.ts';

const listPaths = (type, before, after, unknown = []) =>
  findDataLoss(type, before, after, unknown).map(({ path }) => path.join('.'));

/** `nestValue('a.b', 1)` is `{a: [{b: 1}]}`, as Terraform stores a block. */
function nestValue(attribute, value) {
  const [name, ...rest] = attribute.split('.');
  return { [name]: rest.length > 0 ? [nestValue(rest.join('.'), value)] : value };
}

test.each(['aws', 'google', 'azurerm'])('every attribute of a rule is in the schema of %s', async (provider) => {
  const engine = createEngine(resolveEngineOptions());
  const schema = await engine.schema(defaultProviderVersions[provider]).finally(() => engine.close());
  const hasAttribute = (block, [name, ...rest]) => {
    const nested = block?.block_types?.[name]?.block ?? block?.attributes?.[name]?.nested_type;
    if (rest.length === 0) return Boolean(nested ?? block?.attributes?.[name]);
    const objectType = block?.attributes?.[name]?.type?.[1]?.[1];
    return hasAttribute(nested ?? { attributes: objectType }, rest);
  };
  const entries = [...rulesByType].filter(([type]) => type.startsWith(`${provider}_`));
  const missing = entries.flatMap(([type, rules]) =>
    rules
      .flatMap((rule) => rule.attributes)
      .filter((attribute) => !hasAttribute(schema.resource(type)?.block, attribute.split('.')))
      .map((attribute) => `${type}.${attribute}`),
  );
  expect(entries.length).toBeGreaterThan(30);
  expect(missing).toEqual([]);
});

test('no rule flags an update of another attribute', () => {
  expect(
    [...rulesByType.keys()].flatMap((type) => listPaths(type, { tags: {} }, { tags: { a: 'b' } }, [['arn']])),
  ).toEqual([]);
});

const toColumns = (...columns) => JSON.stringify(columns);
const toEcrPolicy = (...selections) =>
  JSON.stringify({
    rules: selections.map((selection, index) => ({ rulePriority: index + 1, selection, action: { type: 'expire' } })),
  });
const anyImages = (countNumber) => ({ tagStatus: 'any', countType: 'imageCountMoreThan', countNumber });
const releaseImages = { tagStatus: 'tagged', tagPrefixList: ['v'], countType: 'imageCountMoreThan', countNumber: 999 };
const toS3Rule = (days, filter = {}, status = 'Enabled') => ({
  id: 'r',
  status,
  filter: [{ prefix: '', and: [], tag: [], ...filter }],
  expiration: [{ days, date: null }],
});
const toGcsRule = (condition, type = 'Delete') => ({
  action: [{ type }],
  condition: [{ with_state: 'ANY', ...condition }],
});
const toBlobRule = (days, prefixes = []) => ({
  enabled: true,
  filters: [{ blob_types: ['blockBlob'], prefix_match: prefixes }],
  actions: [{ base_blob: [{ delete_after_days_since_modification_greater_than: days }] }],
});
const toBackupRule = (days, name = 'daily') => ({ rule_name: name, lifecycle: [{ delete_after: days }] });
const deleteOld = { id: 'old', action: 'DELETE', condition: [{ older_than: '30d' }] };
const toKeepPolicy = (count) => ({ id: 'keep', action: 'KEEP', most_recent_versions: [{ keep_count: count }] });
const toGcRules = (mode) => JSON.stringify({ mode, rules: [{ max_age: '168h' }, { max_version: 2 }] });

// In each row, the change from the first value to the second loses data, and the reverse change does not.
test.each(
  [
    ['aws_cloudwatch_log_group', 'retention_in_days', 3653, 1],
    ['aws_cloudwatch_log_group', 'retention_in_days', 0, 3653],
    ['aws_cloudwatch_log_group', 'retention_in_days', null, 30],
    ['aws_db_instance', 'backup_retention_period', 7, 0],
    ['aws_redshift_cluster', 'manual_snapshot_retention_period', -1, 3653],
    ['aws_sqs_queue', 'message_retention_seconds', null, 60],
    ['aws_sqs_queue', 'message_retention_seconds', 1209600, null],
    ['aws_sns_topic', 'archive_policy', '{"MessageRetentionPeriod":"30"}', ''],
    ['aws_kinesis_stream', 'retention_period', 168, 24],
    ['aws_msk_topic', 'configs', '{"retention.ms":"-1"}', '{}'],
    ['aws_msk_configuration', 'server_properties', 'log.retention.hours = 48', 'log.retention.ms=3600000'],
    ['aws_dynamodb_table', 'replica', [{ region_name: 'a' }, { region_name: 'b' }], [{ region_name: 'b' }]],
    ['aws_dynamodb_table', 'ttl.enabled', false, true],
    [
      'aws_dynamodb_table',
      'point_in_time_recovery',
      [{ enabled: true, recovery_period_in_days: 7 }],
      [{ enabled: false, recovery_period_in_days: 0 }],
    ],
    ['aws_keyspaces_table', 'point_in_time_recovery.status', 'ENABLED', 'DISABLED'],
    ['aws_ebs_volume', 'size', 100, 20],
    ['aws_backup_plan', 'rule', [toBackupRule(0)], [toBackupRule(35)]],
    ['aws_backup_plan', 'rule', [toBackupRule(35)], [toBackupRule(7, 'renamed')]],
    [
      'aws_dlm_lifecycle_policy',
      'policy_details.schedule.retain_rule',
      [{ interval: 2, interval_unit: 'MONTHS' }],
      [{ interval: 10, interval_unit: 'DAYS' }],
    ],
    ['aws_cloudformation_stack_instances', 'regions', ['a', 'b'], ['a']],
    [
      'aws_cloudcontrolapi_resource',
      'desired_state',
      '{"RetentionInDays":30}',
      '{"RetentionInDays":1}',
      { type_name: 'AWS::Logs::LogGroup' },
    ],
    ['aws_s3_bucket_lifecycle_configuration', 'rule', [], [toS3Rule(30)]],
    ['aws_s3_bucket_lifecycle_configuration', 'rule', [toS3Rule(90)], [toS3Rule(30)]],
    ['aws_s3_bucket_lifecycle_configuration', 'rule', [toS3Rule(30, {}, 'Disabled')], [toS3Rule(30)]],
    [
      'aws_s3_bucket_lifecycle_configuration',
      'rule',
      [toS3Rule(30, { prefix: 'logs/tmp/' })],
      [toS3Rule(30, { prefix: 'logs/' })],
    ],
    [
      'aws_s3_bucket_lifecycle_configuration',
      'rule',
      [toS3Rule(30, { tag: [{ key: 'a', value: 'b' }] })],
      [toS3Rule(30)],
    ],
    [
      'aws_s3_bucket_lifecycle_configuration',
      'rule',
      [toS3Rule(30, { and: [{ prefix: null, tags: { a: 'b', c: 'd' } }] })],
      [toS3Rule(30, { tag: [{ key: 'a', value: 'b' }] })],
    ],
    ['aws_ecr_lifecycle_policy', 'policy', toEcrPolicy(anyImages(30)), toEcrPolicy(anyImages(5))],
    ['google_pubsub_subscription', 'message_retention_duration', '604800s', '86400s'],
    ['google_pubsub_topic', 'message_retention_duration', '600s', ''],
    ['google_managed_kafka_topic', 'configs', { 'cleanup.policy': 'compact' }, { 'cleanup.policy': 'compact,delete' }],
    ['google_secret_manager_secret', 'expire_time', '2031-01-01T00:00:00Z', '2030-01-01T00:00:00Z'],
    ['google_sql_database_instance', 'settings.backup_configuration.point_in_time_recovery_enabled', true, false],
    [
      'google_firestore_database',
      'point_in_time_recovery_enablement',
      'POINT_IN_TIME_RECOVERY_ENABLED',
      'POINT_IN_TIME_RECOVERY_DISABLED',
    ],
    ['google_firestore_field', 'ttl_config', [], [{ state: null }]],
    ['google_bigquery_table', 'schema', toColumns({ name: 'a' }, { name: 'b' }), toColumns({ name: 'A' })],
    [
      'google_bigquery_table',
      'schema',
      toColumns({ name: 'a', fields: [{ name: 'b' }] }),
      toColumns({ name: 'a', fields: [] }),
    ],
    ['google_bigtable_table', 'column_family', [{ family: 'a' }, { family: 'b' }], [{ family: 'a' }]],
    ['google_bigtable_table', 'change_stream_retention', '72h0m0s', '24h'],
    ['google_bigtable_gc_policy', 'gc_rules', toGcRules('intersection'), toGcRules('union')],
    ['google_spanner_database', 'ddl', ['CREATE TABLE t'], ['CREATE TABLE t', 'alter table t drop column c']],
    ['google_storage_bucket', 'lifecycle_rule', [toGcsRule({ age: 30 }, 'SetStorageClass')], [toGcsRule({ age: 30 })]],
    [
      'google_storage_bucket',
      'lifecycle_rule',
      [toGcsRule({ age: 30, with_state: 'ARCHIVED' })],
      [toGcsRule({ age: 30 })],
    ],
    ['google_storage_bucket', 'lifecycle_rule', [toGcsRule({ age: 30 })], [toGcsRule({ age: 0 })]],
    [
      'google_artifact_registry_repository',
      'cleanup_policies',
      [deleteOld, toKeepPolicy(10)],
      [deleteOld, toKeepPolicy(2)],
    ],
    ['google_artifact_registry_repository', 'cleanup_policies', [deleteOld, toKeepPolicy(10)], [deleteOld]],
    ['google_artifact_registry_repository', 'cleanup_policy_dry_run', true, false, { cleanup_policies: [deleteOld] }],
    ['azurerm_resource_group_template_deployment', 'deployment_mode', 'Incremental', 'Complete'],
    ['azurerm_servicebus_queue', 'default_message_ttl', 'P1M', 'PT1M'],
    ['azurerm_servicebus_queue', 'default_message_ttl', 'P10675199DT2H48M5.4775807S', 'P14D'],
    ['azurerm_mssql_database', 'long_term_retention_policy.yearly_retention', 'P5Y', 'PT0S'],
    ['azurerm_cosmosdb_sql_container', 'default_ttl', -1, 3600],
    ['azurerm_backup_policy_vm', 'retention_weekly', [{ count: 4 }], []],
    ['azurerm_storage_management_policy', 'rule', [toBlobRule(-1)], [toBlobRule(365)]],
    ['azurerm_storage_management_policy', 'rule', [toBlobRule(30, ['logs/'])], [toBlobRule(30)]],
    ['alicloud_polardb_backup_policy', 'data_level2_backup_retention_period', -1, 30],
  ].map(([type, attribute, safe, lossy, rest = {}]) => ({ type, attribute, safe, lossy, rest })),
)('$type: $attribute, case $#', ({ type, attribute, safe, lossy, rest }) => {
  const [before, after] = [safe, lossy].map((value) => ({ ...rest, ...nestValue(attribute, value) }));
  expect(listPaths(type, before, after)).toEqual([expect.stringMatching(`^${attribute.split('.')[0]}`)]);
  expect(listPaths(type, after, before)).toEqual([]);
});

test('removing an ECR rule exposes its images to a rule of lower priority', () => {
  const [before, after] = [toEcrPolicy(releaseImages, anyImages(5)), toEcrPolicy(anyImages(5))];
  expect(listPaths('aws_ecr_lifecycle_policy', { policy: before }, { policy: after })).toEqual(['policy']);
});

test('a value that does not parse is a possible loss', () => {
  expect(listPaths('google_bigquery_table', { schema: '[]' }, { schema: '[' })).toEqual(['schema']);
  expect(listPaths('aws_ecr_lifecycle_policy', { policy: '{}' }, { policy: '{' })).toEqual(['policy']);
  expect(
    listPaths('azurerm_kusto_database', { soft_delete_period: 'P1D' }, { soft_delete_period: 'long' }),
  ).toHaveLength(1);
});

test('an unknown value is a possible loss, unless nothing was retained', () => {
  const check = (type, name, value) => listPaths(type, { [name]: value }, { [name]: null }, [[name]]);
  expect(check('aws_cloudwatch_log_group', 'retention_in_days', 0)).toEqual(['retention_in_days']);
  expect(check('aws_db_instance', 'backup_retention_period', 7)).toEqual(['backup_retention_period']);
  expect(check('aws_db_instance', 'backup_retention_period', 0)).toEqual([]);
  expect(check('aws_dynamodb_table', 'replica', [{ region_name: 'a' }])).toContain('replica');
  expect(check('aws_backup_plan', 'rule', [toBackupRule(7)])).toEqual(['rule']);
  expect(check('aws_cloudformation_stack', 'template_body', '{}')).toEqual(['template_body']);
  const [plan, unknown] = [{ rule: [toBackupRule(7)] }, ['rule', 0, 'lifecycle', 0, 'delete_after']];
  expect(listPaths('aws_backup_plan', plan, { rule: [toBackupRule(null)] }, [unknown])).toEqual([unknown.join('.')]);
});

test('an unknown value that decides nothing is no loss', () => {
  const table = { replica: [{ region_name: 'a', arn: null }] };
  expect(listPaths('aws_dynamodb_table', table, table, [['replica', 0, 'arn']])).toEqual([]);
});

test('a new expiry policy is a loss, and a new store with a retention is not', () => {
  expect(findDataLossOnCreate('aws_s3_bucket_lifecycle_configuration', { rule: [toS3Rule(1)] }, [])).toHaveLength(1);
  expect(findDataLossOnCreate('aws_cloudwatch_log_group', { retention_in_days: 1 }, [])).toEqual([]);
});

describe('a CloudFormation stack', () => {
  const template = `
Parameters:
  Name: {Type: String, Default: orders}
  Memory: {Type: Number, Default: 128}
  Stage: {Type: String, Default: prod}
Conditions:
  IsProd: !Equals [!Ref Stage, prod]
Resources:
  Table:
    Type: AWS::DynamoDB::Table
    Properties:
      TableName: !Sub "\${Name}-table"
      BillingMode: PROVISIONED
  Logs:
    Type: AWS::Logs::LogGroup
    Condition: IsProd
    Properties: {RetentionInDays: 30}
  Subnet: {Type: AWS::EC2::Subnet, Properties: {CidrBlock: 10.0.0.0/24}}
  Server: {Type: AWS::EC2::Instance, Properties: {SubnetId: !GetAtt Subnet.SubnetId}}
  Handler: {Type: AWS::Lambda::Function, Properties: {MemorySize: !Ref Memory}}
  Kept: {Type: AWS::S3::Bucket, DeletionPolicy: Retain}
  Bucket: {Type: AWS::S3::Bucket}
`;
  const editTemplate = (from, to) => {
    if (template.replace(from, to) === template) throw new Error(`The template does not contain ${from}`);
    return { template_body: template.replace(from, to) };
  };
  const findLosses = (change, unknown = []) =>
    findDataLoss(
      'aws_cloudformation_stack',
      { template_body: template },
      { template_body: template, ...change },
      unknown,
    );

  test.each([
    ['a dropped resource', editTemplate(/ {2}Bucket: .*/, ''), 'drops'],
    ['a renamed resource', editTemplate('  Table:', '  Orders:'), 'drops'],
    ['a changed type', editTemplate('DynamoDB::Table', 'DynamoDB::GlobalTable'), 'type'],
    ['a property that may force a replacement', editTemplate('-table', '-hunter2'), 'may replace'],
    ['a shorter retention', editTemplate('Days: 30', 'Days: 1'), 'may replace'],
    ['a new condition', editTemplate('Bucket: {', 'Bucket: {Condition: IsProd, '), 'may replace'],
    ['a replacement that cascades', editTemplate('10.0.0.0', '10.0.1.0'), 'may replace'],
    ['a default that names a table', editTemplate('Default: orders', 'Default: hunter2'), 'may replace'],
    ['a parameter that names a table', { parameters: { Name: 'hunter2' } }, 'may replace'],
    ['a parameter behind a condition', { parameters: { Stage: 'dev' } }, 'may replace'],
    ['a macro', editTemplate('Resources:', 'Transform: Rewrite\nResources:'), 'transform'],
    ['a URL', { template_url: 'https://example.com/hunter2' }, 'URL'],
    ['invalid YAML', { template_body: 'hunter2: [' }, 'parsed'],
    ['an alias', editTemplate('Resources:', 'Metadata: {a: &a [], b: *a}\nResources:'), 'parsed'],
  ])('may lose data through %s', (_name, change, expectedReason) => {
    const losses = findLosses(change);
    expect(losses).toEqual([{ path: Object.keys(change), reason: expect.stringContaining(expectedReason) }]);
    expect(losses[0].reason).not.toMatch(/hunter2|Table|Bucket/);
  });

  test.each([
    ['an added resource', editTemplate('Resources:', 'Resources:\n  Queue: {Type: AWS::SQS::Queue}')],
    ['a dropped resource that is retained', editTemplate(/ {2}Kept: .*/, '')],
    ['a new deletion policy', editTemplate('Bucket: {', 'Bucket: {DeletionPolicy: Retain, ')],
    ['a longer retention', editTemplate('Days: 30', 'Days: 90')],
    ['an in-place property', editTemplate('PROVISIONED', 'PAY_PER_REQUEST')],
    ['an output', editTemplate('Resources:', 'Outputs: {Zones: {Value: !Join [",", !GetAZs ""]}}\nResources:')],
    ['the long form of a function', editTemplate('!GetAtt Subnet.SubnetId', '{"Fn::GetAtt": [Subnet, SubnetId]}')],
    ['a parameter of a stateless resource', { parameters: { Memory: '256' } }],
    ['a parameter set to its default', { parameters: { Name: 'orders' } }],
  ])('loses nothing through %s', (_name, change) => {
    expect(findLosses(change)).toEqual([]);
  });

  test('may lose data through an unknown parameter only if a stateful resource uses it', () => {
    expect(findLosses({ parameters: { Name: null } }, [['parameters', 'Name']])).toHaveLength(1);
    expect(findLosses({ parameters: { Memory: null } }, [['parameters', 'Memory']])).toEqual([]);
  });

  test('is compared by content across JSON and YAML', () => {
    const yaml = { template_body: 'Resources:\n  Queue: {Type: AWS::SQS::Queue, Properties: {FifoQueue: true}}' };
    const toJson = (Resources) => ({ template_body: JSON.stringify({ Resources }, null, '\t') });
    const queue = { Type: 'AWS::SQS::Queue', Properties: { FifoQueue: true } };
    expect(listPaths('aws_cloudformation_stack', yaml, toJson({ Queue: queue }))).toEqual([]);
    expect(listPaths('aws_cloudformation_stack', yaml, toJson({ Other: queue }))).toEqual(['template_body']);
  });
});
