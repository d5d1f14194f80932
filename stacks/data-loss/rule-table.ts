/** The update rules of each Terraform type. */
import { cloudControlProperties, cloudFormationTemplate } from './cloudformation.ts';
import {
  artifactRegistryCleanup,
  bigtableGarbageCollection,
  blobLifecycle,
  checkBucketLifecycle,
  cloudStorageLifecycle,
  ecrLifecycle,
} from './lifecycle.ts';
import {
  checkAnyChange,
  checkDisabling,
  checkEnabling,
  checkExpiry,
  checkIf,
  checkItems,
  checkRemoval,
  checkRetention,
  checkSize,
  compareValues,
  type DataLossRule,
  getValue,
  isUnset,
  parseJson,
  retentionReason,
} from './rule.ts';
import {
  bigQueryColumns,
  checkKafkaRetention,
  checkRetainRule,
  completeDeployment,
  parseBrokerProperties,
  spannerStatements,
} from './service-rules.ts';
import { checkUpload, s3ObjectCopy, s3UploadAttributes, tableItemKey } from './stored-objects.ts';

const redeployReason = 'The deployment is updated from a template that may delete or replace its resources';

function checkRedeploy(...attributes: string[]): DataLossRule[] {
  return attributes.map((attribute) => checkAnyChange(attribute, redeployReason));
}

/** The expiry of optional logs or backups. Adding their block loses nothing, since none existed. */
function checkExistingExpiry(attribute: string): DataLossRule {
  return checkIf(attribute, (before) => before !== undefined, [checkExpiry(attribute)]);
}

const azureBackupCounts = ['daily', 'weekly', 'monthly', 'yearly'].map((period) =>
  checkRetention(`retention_${period}.count`),
);
const azureLongTermRetention = ['weekly', 'monthly', 'yearly'].map((period) =>
  checkRetention(`long_term_retention_policy.${period}_retention`),
);
const azureQueueLogs = ['logging', 'hour_metrics', 'minute_metrics'].map((name) => `${name}.retention_policy_days`);
const netAppSnapshots = ['hourly', 'daily', 'weekly', 'monthly'].map(
  (period) => `${period}_schedule.snapshots_to_keep`,
);

/** Each row has type names without the provider's prefix, separated by spaces, then their rules. */
type Row = [types: string, ...rules: DataLossRule[]];

const awsRows: Row[] = [
  // Templates
  ['cloudformation_stack cloudformation_stack_set', cloudFormationTemplate],
  ['cloudformation_stack_set_instance cloudformation_stack_instances', ...checkRedeploy('parameter_overrides')],
  [
    'cloudformation_stack_instances',
    checkIf(
      'retain_stacks',
      (_before, after) => !after,
      ['accounts', 'regions', 'deployment_targets.accounts', 'deployment_targets.organizational_unit_ids'].map((name) =>
        checkRemoval(name, undefined, 'stack instance'),
      ),
    ),
  ],
  ['cloudcontrolapi_resource', cloudControlProperties],
  ['serverlessapplicationrepository_cloudformation_stack', ...checkRedeploy('semantic_version', 'parameters')],
  [
    'servicecatalog_provisioned_product',
    ...checkRedeploy(
      'product_id',
      'product_name',
      'provisioning_artifact_id',
      'provisioning_artifact_name',
      'provisioning_parameters',
    ),
  ],
  // Logs, metrics and events
  ['cloudwatch_log_group', checkExpiry('retention_in_days')],
  ['cloudwatch_event_archive', checkExpiry('retention_days')],
  ['cloudtrail_event_data_store', checkRetention('retention_period')],
  ['config_retention_configuration', checkRetention('retention_period_in_days')],
  ['prometheus_workspace_configuration', checkRetention('retention_period_in_days', 150)],
  [
    'securitylake_data_lake',
    checkItems('configuration', 'region', [checkExpiry('lifecycle_configuration.expiration.days')]),
  ],
  ['synthetics_canary', checkRetention('failure_retention_period'), checkRetention('success_retention_period')],
  ['lambda_function', checkRetention('durable_config.retention_period', 14)],
  ['bedrockagent_agent', checkRetention('memory_configuration.storage_days')],
  ['bedrockagentcore_memory', checkRetention('event_expiry_duration')],
  ['customerprofiles_domain', checkRetention('default_expiration_days')],
  // Queues and streams
  ['sqs_queue', checkRetention('message_retention_seconds', 345_600)],
  [
    'sns_topic',
    compareValues(
      'archive_policy',
      retentionReason,
      (before, after) =>
        Number(getValue(parseJson(after), 'MessageRetentionPeriod') ?? 0) <
        Number(getValue(parseJson(before), 'MessageRetentionPeriod') ?? 0),
      (before) => !isUnset(before),
    ),
  ],
  ['kinesis_stream', checkRetention('retention_period', 24)],
  ['kinesis_video_stream', checkRetention('data_retention_in_hours')],
  ['chime_voice_connector_streaming', checkRetention('data_retention')],
  [
    'connect_instance_storage_config',
    checkRetention('storage_config.kinesis_video_stream_config.retention_period_hours'),
  ],
  ['msk_topic', checkKafkaRetention('configs')],
  ['msk_configuration', checkKafkaRetention('server_properties', parseBrokerProperties)],
  // Databases
  [
    'db_instance rds_cluster docdb_cluster docdbelastic_cluster neptune_cluster',
    checkRetention('backup_retention_period'),
  ],
  [
    'db_instance rds_cluster rds_cluster_instance',
    checkRetention('performance_insights_retention_period'),
    checkDisabling('performance_insights_enabled'),
  ],
  ['rds_cluster', checkRetention('backtrack_window')],
  [
    'db_instance_automated_backups_replication redshift_snapshot_copy redshiftserverless_snapshot',
    checkRetention('retention_period'),
  ],
  ['redshift_cluster', checkRetention('automated_snapshot_retention_period')],
  [
    'redshift_cluster redshift_cluster_snapshot redshift_snapshot_copy',
    checkExpiry('manual_snapshot_retention_period'),
  ],
  [
    'elasticache_cluster elasticache_replication_group elasticache_serverless_cache memorydb_cluster',
    checkRetention('snapshot_retention_limit'),
  ],
  ['lightsail_database', checkDisabling('backup_retention_enabled')],
  ['dynamodb_table dynamodb_global_table', checkRemoval('replica', 'region_name', 'replica')],
  [
    'dynamodb_table',
    checkEnabling('ttl.enabled'),
    checkIf('ttl.enabled', (before, after) => Boolean(before && after), [
      checkAnyChange('ttl.attribute_name', 'Items expire by another attribute, and expired items are deleted'),
    ]),
    checkDisabling('point_in_time_recovery.enabled'),
    checkIf('point_in_time_recovery.enabled', (before, after) => Boolean(before && after), [
      checkRetention('point_in_time_recovery.recovery_period_in_days', 35),
    ]),
    checkItems('replica', 'region_name', [checkDisabling('point_in_time_recovery')]),
  ],
  ['dynamodb_table_item', tableItemKey],
  ['dynamodb_table_replica', checkDisabling('point_in_time_recovery')],
  [
    'keyspaces_table',
    checkExpiry('default_time_to_live'),
    checkDisabling('point_in_time_recovery.status'),
    checkRemoval('schema_definition.column', 'name', 'column'),
  ],
  ['timestreamwrite_table', checkRetention('retention_properties.magnetic_store_retention_period_in_days')],
  [
    'glue_catalog_table_optimizer',
    ...['number_of_snapshots_to_retain', 'snapshot_retention_period_in_days'].map((name) =>
      checkRetention(`configuration.retention_configuration.iceberg_configuration.${name}`),
    ),
  ],
  [
    'opensearchserverless_lifecycle_policy',
    checkAnyChange('policy', 'The lifecycle policy changes, and may expire data sooner'),
  ],
  [
    'sagemaker_feature_group',
    checkExpiry('online_store_config.ttl_duration.value'),
    checkIf('online_store_config.ttl_duration.value', (_before, after) => !isUnset(after), [
      checkAnyChange(
        'online_store_config.ttl_duration.unit',
        'The unit of the expiry changes, so data may expire sooner',
      ),
    ]),
  ],
  ['secretsmanager_secret', checkRemoval('replica', 'region', 'replica')],
  // Objects, images and backups
  ['s3_object', checkUpload([...s3UploadAttributes, 'checksum_algorithm'])],
  ['s3_bucket_object', checkUpload(s3UploadAttributes)],
  ['s3_object_copy', ...s3ObjectCopy],
  ['s3_bucket', checkBucketLifecycle('lifecycle_rule')],
  ['s3_bucket_lifecycle_configuration s3control_bucket_lifecycle_configuration', checkBucketLifecycle('rule')],
  [
    's3_bucket_metadata_configuration',
    checkExpiry('metadata_configuration.journal_table_configuration.record_expiration.days'),
  ],
  ['ecr_lifecycle_policy', ecrLifecycle],
  [
    'elastic_beanstalk_application',
    checkExpiry('appversion_lifecycle.max_age_in_days'),
    checkExpiry('appversion_lifecycle.max_count'),
    checkEnabling('appversion_lifecycle.delete_source_from_s3'),
  ],
  [
    'imagebuilder_lifecycle_policy',
    checkEnabling('status'),
    ...['policy_detail', 'resource_selection'].map((name) =>
      checkAnyChange(name, 'The lifecycle policy changes, and may delete more images'),
    ),
  ],
  [
    'backup_plan',
    checkItems('rule', 'rule_name', [
      checkExpiry('lifecycle.delete_after'),
      checkDisabling('enable_continuous_backup'),
      checkItems('copy_action', 'destination_vault_arn', [checkExpiry('lifecycle.delete_after')]),
    ]),
  ],
  [
    'dlm_lifecycle_policy',
    checkRetention('policy_details.retain_interval', 7),
    checkItems('policy_details.action.cross_region_copy', 'target', [checkRetainRule('retain_rule')]),
    checkItems('policy_details.schedule', 'name', [
      checkRetainRule('retain_rule'),
      checkRetainRule('archive_rule.archive_retain_rule.retention_archive_tier'),
      checkItems('cross_region_copy_rule', 'target', [checkRetainRule('retain_rule')]),
    ]),
  ],
  ['drs_replication_configuration_template', checkItems('pit_policy', 'units', [checkRetention('retention_duration')])],
  ['rbin_rule', checkRetention('retention_period.retention_period_value')],
  // Disks
  [
    'fsx_lustre_file_system fsx_ontap_file_system fsx_openzfs_file_system fsx_windows_file_system',
    checkRetention('automatic_backup_retention_days'),
    checkSize('storage_capacity'),
  ],
  ['fsx_ontap_volume', checkSize('size_in_megabytes'), checkSize('size_in_bytes')],
  ['ebs_volume', checkSize('size')],
  ['instance', checkSize('root_block_device.volume_size')],
  [
    'db_instance rds_cluster timestreaminfluxdb_db_cluster timestreaminfluxdb_db_instance',
    checkSize('allocated_storage'),
  ],
  ['opensearch_domain elasticsearch_domain', checkSize('ebs_options.volume_size')],
  ['msk_cluster', checkSize('broker_node_group_info.storage_info.ebs_storage_info.volume_size')],
];

const googleRows: Row[] = [
  ['deployment_manager_deployment', ...checkRedeploy('target')],
  // Logs, queues and streams
  [
    'logging_project_bucket_config logging_folder_bucket_config logging_organization_bucket_config logging_billing_account_bucket_config',
    checkRetention('retention_days', 30),
  ],
  [
    'composer_environment',
    checkEnabling('config.data_retention_config.airflow_metadata_retention_config.retention_mode'),
    checkExpiry('config.data_retention_config.airflow_metadata_retention_config.retention_days'),
  ],
  ['pubsub_topic', checkRetention('message_retention_duration')],
  [
    'pubsub_subscription',
    checkRetention('message_retention_duration', 604_800),
    checkDisabling('retain_acked_messages'),
    checkExpiry('expiration_policy.ttl'),
  ],
  ['pubsub_lite_topic', checkExpiry('retention_config.period'), checkRetention('retention_config.per_partition_bytes')],
  ['managed_kafka_topic', checkKafkaRetention('configs')],
  ['chronicle_data_table chronicle_data_table_row', checkExpiry('row_time_to_live')],
  [
    'storage_insights_dataset_config',
    checkRetention('retention_period_days'),
    checkRetention('activity_data_retention_period_days'),
  ],
  // Databases
  [
    'bigquery_dataset',
    checkExpiry('default_table_expiration_ms'),
    checkExpiry('default_partition_expiration_ms'),
    checkRetention('max_time_travel_hours', 168),
  ],
  ['bigquery_table', bigQueryColumns, checkExpiry('expiration_time'), checkExpiry('time_partitioning.expiration_ms')],
  ['bigtable_instance', checkRemoval('cluster', 'cluster_id', 'cluster')],
  [
    'bigtable_table',
    checkRemoval('column_family', 'family', 'column family'),
    checkRetention('change_stream_retention'),
    checkRetention('automated_backup_policy.retention_period'),
  ],
  ['bigtable_gc_policy', bigtableGarbageCollection],
  ['firestore_database', checkDisabling('point_in_time_recovery_enablement')],
  ['firestore_field', checkEnabling('ttl_config')],
  ['firestore_backup_schedule', checkRetention('retention')],
  ['spanner_database', spannerStatements, checkRetention('version_retention_period', 3600)],
  ['spanner_backup_schedule', checkRetention('retention_duration')],
  [
    'sql_database_instance',
    ...['enabled', 'binary_log_enabled', 'point_in_time_recovery_enabled'].map((name) =>
      checkDisabling(`settings.backup_configuration.${name}`),
    ),
    ...['transaction_log_retention_days', 'backup_retention_settings.retained_backups'].map((name) =>
      checkRetention(`settings.backup_configuration.${name}`),
    ),
    checkRetention('settings.sql_server_audit_config.retention_interval'),
    checkSize('settings.disk_size'),
  ],
  [
    'alloydb_cluster',
    checkDisabling('continuous_backup_config.enabled'),
    checkRetention('continuous_backup_config.recovery_window_days', 14),
    checkRetention('automated_backup_policy.quantity_based_retention.count'),
    checkRetention('automated_backup_policy.time_based_retention.retention_period'),
  ],
  ['redis_cluster memorystore_instance', checkRetention('automated_backup_config.retention')],
  ['redis_instance', checkSize('memory_size_gb')],
  ['oracle_database_autonomous_database', checkRetention('properties.backup_retention_period_days')],
  ['healthcare_consent_store', checkExpiry('default_consent_ttl')],
  [
    'secret_manager_secret secret_manager_regional_secret',
    checkExpiry('ttl'),
    checkExpiry('expire_time'),
    checkRetention('version_destroy_ttl'),
  ],
  // Objects, images and backups
  ['storage_bucket_object', checkUpload(['content', 'detect_md5hash', 'source_md5hash'])],
  ['storage_bucket', cloudStorageLifecycle, checkRetention('soft_delete_policy.retention_duration_seconds')],
  ['artifact_registry_repository', artifactRegistryCleanup],
  [
    'backup_dr_backup_plan',
    checkRetention('log_retention_days'),
    checkItems('backup_rules', 'rule_id', [checkRetention('backup_retention_days')]),
  ],
  ['gke_backup_backup_plan', checkExpiry('retention_policy.backup_retain_days')],
  ['compute_resource_policy', checkExpiry('snapshot_schedule_policy.retention_policy.max_retention_days')],
  ['netapp_volume', ...netAppSnapshots.map((name) => checkRetention(`snapshot_policy.${name}`))],
  ['netapp_backup_policy', ...['daily', 'weekly', 'monthly'].map((period) => checkRetention(`${period}_backup_limit`))],
  // Disks
  ['compute_disk compute_region_disk', checkSize('size')],
  ['compute_instance', checkSize('boot_disk.initialize_params.size')],
  ['filestore_instance', checkSize('file_shares.capacity_gb')],
  ['netapp_volume lustre_instance parallelstore_instance', checkSize('capacity_gib')],
  ['workbench_instance', checkSize('gce_setup.boot_disk.disk_size_gb'), checkSize('gce_setup.data_disks.disk_size_gb')],
];

const azureRows: Row[] = [
  ['resource_group_template_deployment', completeDeployment],
  // Logs
  ['log_analytics_workspace application_insights', checkRetention('retention_in_days')],
  // Unset, a table has the retention of its workspace, which can be longer or shorter.
  [
    'log_analytics_workspace_table log_analytics_workspace_table_custom_log',
    ...['retention_in_days', 'total_retention_in_days'].flatMap((name) => [checkRetention(name), checkExpiry(name)]),
  ],
  ['log_analytics_workspace_table_custom_log', checkRemoval('column', 'name', 'column')],
  ['firewall_policy', checkRetention('insights.retention_in_days')],
  ['network_watcher_flow_log', checkEnabling('retention_policy.enabled'), checkExpiry('retention_policy.days')],
  [
    'mssql_database_extended_auditing_policy mssql_server_extended_auditing_policy synapse_sql_pool_extended_auditing_policy synapse_workspace_extended_auditing_policy',
    checkExpiry('retention_in_days'),
  ],
  [
    'mssql_server_security_alert_policy mssql_managed_instance_security_alert_policy synapse_sql_pool_security_alert_policy synapse_workspace_security_alert_policy',
    checkExpiry('retention_days'),
  ],
  ['mssql_database postgresql_server', checkExpiry('threat_detection_policy.retention_days')],
  [
    'app_service app_service_slot linux_web_app linux_web_app_slot windows_web_app windows_web_app_slot',
    ...['application_logs.azure_blob_storage', 'http_logs.azure_blob_storage', 'http_logs.file_system'].map((name) =>
      checkExistingExpiry(`logs.${name}.retention_in_days`),
    ),
  ],
  [
    'linux_function_app linux_function_app_slot windows_function_app windows_function_app_slot function_app_flex_consumption',
    checkExistingExpiry('site_config.app_service_logs.retention_period_days'),
  ],
  // Queues and streams
  [
    'eventhub',
    checkRetention('message_retention'),
    checkRetention('retention_description.retention_time_in_hours'),
    checkRetention('retention_description.tombstone_retention_time_in_hours'),
  ],
  ['eventgrid_namespace_topic', checkRetention('event_retention_in_days')],
  [
    'eventgrid_event_subscription eventgrid_system_topic_event_subscription',
    checkRetention('storage_queue_endpoint.queue_message_time_to_live_in_seconds', 604_800),
  ],
  ['iothub', checkRetention('event_hub_retention_in_days'), checkRetention('cloud_to_device.default_ttl')],
  [
    'servicebus_queue servicebus_topic servicebus_subscription',
    checkExpiry('default_message_ttl'),
    checkExpiry('auto_delete_on_idle'),
  ],
  // Databases
  [
    'cosmosdb_account',
    checkRemoval('geo_location', 'location', 'replica'),
    checkIf('backup.type', (_before, after) => after !== 'Continuous', [checkRetention('backup.retention_in_hours')]),
    compareValues(
      'backup.tier',
      retentionReason,
      (before, after) => before === 'Continuous30Days' && after === 'Continuous7Days',
      (before) => before === 'Continuous30Days',
    ),
  ],
  [
    'cosmosdb_sql_container cosmosdb_cassandra_table cosmosdb_gremlin_graph',
    checkExpiry('default_ttl'),
    checkRetention('analytical_storage_ttl'),
  ],
  ['cosmosdb_mongo_collection', checkExpiry('default_ttl_seconds'), checkRetention('analytical_storage_ttl')],
  ['cosmosdb_cassandra_table', checkRemoval('schema.column', 'name', 'column')],
  ['kusto_database', checkExpiry('soft_delete_period')],
  [
    'mssql_database',
    checkRetention('short_term_retention_policy.retention_days'),
    ...azureLongTermRetention,
    checkSize('max_size_gb'),
  ],
  ['mssql_managed_database', checkRetention('short_term_retention_days'), ...azureLongTermRetention],
  ['mssql_virtual_machine', checkRetention('auto_backup.retention_period_in_days')],
  ['mysql_flexible_server postgresql_flexible_server postgresql_server', checkRetention('backup_retention_days')],
  [
    'oracle_autonomous_database oracle_autonomous_database_clone_from_backup oracle_autonomous_database_clone_from_database',
    checkRetention('backup_retention_period_in_days'),
  ],
  ['oracle_autonomous_database', checkRetention('long_term_backup_schedule.retention_period_in_days')],
  ['oracle_autonomous_database_backup', checkRetention('retention_period_in_days')],
  // Objects, images and backups
  ['storage_management_policy', blobLifecycle],
  [
    'storage_account',
    ...['delete_retention_policy', 'container_delete_retention_policy', 'restore_policy'].map((name) =>
      checkRetention(`blob_properties.${name}.days`),
    ),
    checkRetention('share_properties.retention_policy.days'),
    checkDisabling('blob_properties.change_feed_enabled'),
    checkIf('blob_properties.change_feed_enabled', (before) => before === true, [
      checkExpiry('blob_properties.change_feed_retention_in_days'),
    ]),
    ...azureQueueLogs.map((name) => checkExpiry(`queue_properties.${name}`)),
  ],
  ['storage_account_queue_properties', ...azureQueueLogs.map((name) => checkExpiry(name))],
  ['container_registry', checkExpiry('retention_policy_in_days')],
  ['app_configuration key_vault', checkRetention('soft_delete_retention_days')],
  ['app_service', checkExistingExpiry('backup.schedule.retention_period_in_days')],
  [
    'linux_web_app linux_web_app_slot windows_web_app windows_web_app_slot linux_function_app linux_function_app_slot windows_function_app windows_function_app_slot',
    checkExistingExpiry('backup.schedule.retention_period_days'),
  ],
  ['backup_policy_vm', ...azureBackupCounts, checkRetention('instant_restore_retention_days')],
  ['backup_policy_file_share', ...azureBackupCounts, checkRetention('snapshot_retention_in_days')],
  [
    'backup_policy_vm_workload',
    checkItems('protection_policy', 'policy_type', [...azureBackupCounts, checkRetention('simple_retention.count')]),
  ],
  ['data_protection_backup_vault', checkRetention('retention_duration_in_days')],
  [
    'site_recovery_replication_policy site_recovery_vmware_replication_policy',
    checkRetention('recovery_point_retention_in_minutes'),
  ],
  ['site_recovery_hyperv_replication_policy', checkRetention('recovery_point_retention_in_hours')],
  [
    'netapp_backup_policy',
    ...['daily', 'weekly', 'monthly'].map((period) => checkRetention(`${period}_backups_to_keep`)),
  ],
  ['netapp_snapshot_policy', ...netAppSnapshots.map((name) => checkRetention(name))],
  // Disks
  ['managed_disk', checkSize('disk_size_gb')],
  ['linux_virtual_machine windows_virtual_machine', checkSize('os_disk.disk_size_gb')],
  [
    'linux_virtual_machine_scale_set windows_virtual_machine_scale_set orchestrated_virtual_machine_scale_set',
    checkRemoval('data_disk', 'lun', 'data disk'),
  ],
  ['elastic_san_volume', checkSize('size_in_gib')],
  ['netapp_volume', checkSize('storage_quota_in_gb')],
  ['storage_share', checkSize('quota')],
  ['mongo_cluster mssql_managed_instance', checkSize('storage_size_in_gb')],
  ['mysql_flexible_server', checkSize('storage.size_gb')],
  ['postgresql_flexible_server postgresql_server', checkSize('storage_mb')],
];

const alibabaRows: Row[] = [
  ['oss_bucket', checkBucketLifecycle('lifecycle_rule')],
  [
    'oss_bucket_object',
    checkUpload(
      `acl cache_control content content_disposition content_encoding content_md5 content_type expires kms_key_id
    server_side_encryption`.split(/\s+/),
    ),
  ],
  ['message_service_queue', checkRetention('message_retention_period', 345_600)],
  ['kvstore_audit_log_config', checkRetention('retention')],
  ['ecs_snapshot ecs_auto_snapshot_policy', checkExpiry('retention_days')],
  ['ecs_auto_snapshot_policy', checkExpiry('copied_snapshots_retention_days')],
  ['ecs_disk', checkSize('size')],
  [
    'polardb_backup_policy',
    ...[
      'data_level1_backup',
      'data_level2_backup',
      'data_level2_backup_another_region',
      'log_backup',
      'log_backup_another_region',
    ].map((name) => checkRetention(`${name}_retention_period`)),
  ],
];

function indexRules(rowsByProvider: Record<string, Row[]>): Map<string, DataLossRule[]> {
  const index = new Map<string, DataLossRule[]>();
  for (const [provider, rows] of Object.entries(rowsByProvider)) {
    for (const [names, ...rules] of rows) {
      for (const name of names.split(' ')) index.getOrInsert(`${provider}_${name}`, []).push(...rules);
    }
  }
  return index;
}

export const rulesByType: ReadonlyMap<string, DataLossRule[]> = indexRules({
  aws: awsRows,
  google: googleRows,
  azurerm: azureRows,
  alicloud: alibabaRows,
});
