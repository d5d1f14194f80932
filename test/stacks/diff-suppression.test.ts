import { findSuppressedPaths } from '../../stacks/diff-suppression/diff-suppression.ts';

const findPaths = (...args) => findSuppressedPaths(...args).map((path) => path.join('.'));

test.each([
  ['aws_db_instance', '16.3', '16.8', true],
  ['aws_db_instance', '16.9', '16.10', true],
  ['aws_db_instance', '16', '16.8', true],
  ['aws_db_instance', '15.4', '16.8', true],
  ['aws_db_instance', '16.10', '16.8', false],
  ['aws_db_instance', '17', '16.8', false],
  ['aws_db_instance', null, '16.8', false],
  ['aws_db_instance', '19.0.0.0.ru-2024-01.rur-2024-01.r1', '19.0.0.0.ru-2024-04.rur-2024-04.r1', true],
  ['aws_db_instance', '19.0.0.0.ru-2024-07.rur-2024-07.r1', '19.0.0.0.ru-2024-04.rur-2024-04.r1', false],
  ['aws_db_instance', '11.22-rds.20240418', '11.22', false],
  ['aws_rds_cluster', '8.0.mysql_aurora.3.04.0', '8.0.mysql_aurora.3.10.1', true],
  ['aws_rds_cluster', '8.0.mysql_aurora.3.10.1', '5.7.mysql_aurora.2.12.0', false],
  ['aws_neptune_cluster', '1.2.0.1', '1.2.1.0', true],
  ['aws_docdb_cluster', '4.0.0', '5.0.0', false],
  ['aws_elasticache_replication_group', '7.0', '7.1', false],
])(
  '%s with engine version %s in the manifest and %s in the cloud: suppressed is %s',
  (type, desired, observed, expected) => {
    expect(findPaths(type, { engine_version: desired }, { engine_version: observed })).toEqual(
      expected ? ['engine_version'] : [],
    );
  },
);

const statement = { Effect: 'Allow', Principal: { AWS: ['111111111111', '222222222222'] }, Action: ['*'] };
const buildPolicy = (fields, Version) => ({
  policy: JSON.stringify({ Version, Statement: [{ ...statement, ...fields }] }),
});
const storedPrincipals = { Principal: { AWS: ['arn:aws:iam::222222222222:root', 'arn:aws:iam::111111111111:root'] } };
const buildFileSystemPolicy = (id) => ({
  ...buildPolicy({ Resource: `arn:aws:elasticfilesystem:us-east-1:111111111111:file-system/${id}` }),
  file_system_id: 'fs-1',
});
const buildParameters = (...parameters) => ({
  parameter: parameters.map(([name, value, apply_method]) => ({ name, value, apply_method })),
});
const buildSettings = (permissions) => ({
  user_settings: Object.entries(permissions).map(([action, permission]) => ({ action, permission })),
});
const buildComponents = (...enable_components) => ({ monitoring_config: [{ enable_components }] });
const buildAddons = (enabled) => ({ addons_config: [{ monetization_config: [{ enabled }] }] });
const taskArn = 'arn:aws:ecs:us-east-1:111111111111:task-definition/web:3';
const gatewayApi = 'azurerm_api_management_gateway_api';
const hsmKey = 'azurerm_key_vault_managed_hardware_security_module_key';
const alert = 'azurerm_monitor_scheduled_query_rules_alert_v2';

test.each([
  [
    'aws_db_instance',
    'engine_version',
    { engine_version: '16.5' },
    { engine_version: '16', engine_version_actual: '16.8' },
  ],
  [
    'aws_db_parameter_group',
    'parameter',
    buildParameters(['b', '2'], ['A', '1']),
    buildParameters(['a', '1', 'pending-reboot'], ['b', '2', 'immediate']),
  ],
  ['aws_sqs_queue', 'policy', buildPolicy(), buildPolicy({ ...storedPrincipals, Action: '*' }, '2008-10-17')],
  ['aws_efs_file_system_policy', 'policy', buildPolicy(), buildFileSystemPolicy('fs-1')],
  [
    'aws_redshift_resource_policy',
    'policy',
    buildPolicy(),
    { ...buildPolicy({ Resource: 'arn:a' }), resource_arn: 'arn:a' },
  ],
  [
    'aws_appstream_stack',
    'user_settings',
    buildSettings({ FILE_UPLOAD: 'DISABLED' }),
    buildSettings({ FILE_UPLOAD: 'DISABLED', FILE_DOWNLOAD: 'ENABLED' }),
  ],
  ['aws_ecs_service', 'task_definition', { task_definition: taskArn }, { task_definition: 'web:3' }],
  ['aws_vpc', 'tags.aws:owner', { tags: { 'aws:owner': 'a', team: 'b' } }, { tags: {} }],
  ['google_container_node_pool', 'initial_node_count', { initial_node_count: 1 }, { initial_node_count: 4 }],
  [
    'google_container_cluster',
    'monitoring_config.0.enable_components',
    buildComponents('POD', 'HPA'),
    buildComponents('HPA', 'POD'),
  ],
  ['google_cloud_run_v2_job', 'launch_stage', { launch_stage: 'BETA', name: 'a' }, { launch_stage: 'GA', name: 'a' }],
  ['google_apigee_addons_config', 'addons_config', buildAddons(false), { addons_config: [] }],
  [gatewayApi, 'api_id', { api_id: '/apis/a;rev=1' }, { api_id: '/apis/a' }],
  [hsmKey, 'key_size', { key_size: 256 }, { key_type: 'oct-HSM', key_size: 0 }],
  ['azurerm_mongo_cluster', 'shard_count', { create_mode: 'GeoReplica' }, { shard_count: 1 }],
  [alert, 'window_duration', { window_duration: 'PT24H' }, { window_duration: 'P1D' }],
])('%s keeps the observed %s', (type, expected, desired, observed) => {
  expect(findPaths(type, desired, observed)).toEqual([expected]);
});

test.each([
  [
    'another engine',
    'aws_db_instance',
    { engine: 'mysql', engine_version: '8.0' },
    { engine: 'postgres', engine_version: '16.3' },
  ],
  [
    'a cancelled upgrade',
    'aws_db_instance',
    { engine_version: '16.3' },
    { engine_version: '17.2', engine_version_actual: '16.3' },
  ],
  ['a new value', 'aws_db_parameter_group', buildParameters(['a', '2']), buildParameters(['a', '1'])],
  ['an unknown value', 'aws_db_parameter_group', buildParameters(['a', null]), buildParameters(['a', '1'])],
  [
    'a removed parameter',
    'aws_db_parameter_group',
    buildParameters(['a', '1']),
    buildParameters(['a', '1'], ['b', '2']),
  ],
  [
    'a revoked principal',
    'aws_sqs_queue',
    buildPolicy({ Principal: { AWS: '111111111111' } }),
    buildPolicy(storedPrincipals, '2008-10-17'),
  ],
  ['an added condition', 'aws_sns_topic', buildPolicy({ Condition: { Bool: { a: true } } }), buildPolicy()],
  ['a new policy version', 'aws_sns_topic', buildPolicy({}, '2012-10-17'), buildPolicy({}, '2008-10-17')],
  ['a removed policy', 'aws_sqs_queue', {}, buildPolicy()],
  ['an emptied policy', 'aws_sqs_queue', { policy: '' }, buildPolicy()],
  ['a removed wildcard', 'aws_efs_file_system_policy', buildPolicy(), buildFileSystemPolicy('*')],
  [
    'a revoked permission',
    'aws_appstream_stack',
    buildSettings({ FILE_UPLOAD: 'DISABLED' }),
    buildSettings({ FILE_UPLOAD: 'ENABLED' }),
  ],
  [
    'a removed opt-in',
    'aws_appstream_stack',
    buildSettings({ FILE_UPLOAD: 'ENABLED' }),
    buildSettings({ FILE_UPLOAD: 'ENABLED', DOMAIN_SMART_CARD_SIGNIN: 'ENABLED' }),
  ],
  ['another revision', 'aws_ecs_service', { task_definition: taskArn }, { task_definition: 'web:2' }],
  ['a removed component', 'google_container_cluster', buildComponents('POD'), buildComponents('HPA', 'POD')],
  [
    'a preview stage beside another edit',
    'google_cloud_run_v2_job',
    { launch_stage: 'BETA', labels: { a: 'b' } },
    { launch_stage: 'GA', labels: {} },
  ],
  ['a more mature stage', 'google_cloud_run_v2_job', { launch_stage: 'GA' }, { launch_stage: 'BETA' }],
  ['an enabled add-on', 'google_apigee_addons_config', buildAddons(true), { addons_config: [] }],
  ['a disabled add-on', 'google_apigee_addons_config', buildAddons(false), buildAddons(true)],
  ['another API', gatewayApi, { api_id: '/apis/b;rev=1' }, { api_id: '/apis/a' }],
  ['the size of an RSA key', hsmKey, { key_size: 4096 }, { key_type: 'RSA-HSM', key_size: 2048 }],
  [
    "a replica's own tier",
    'azurerm_mongo_cluster',
    { create_mode: 'GeoReplica', compute_tier: 'M40' },
    { compute_tier: 'M30' },
  ],
  ['another duration', alert, { window_duration: 'PT30M' }, { window_duration: 'PT1H' }],
])('%s is not suppressed on %s', (_edit, type, desired, observed) => {
  expect(findPaths(type, desired, observed)).toEqual([]);
});
