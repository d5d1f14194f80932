/**
 * Types whose create only writes a setting of another object or of the account, and so would overwrite what is there.
 * The catalog's `alwaysExists` names more, which need no rule: they have an ID, and are empty by default.
 */
import { getValueAt } from '../../model/attribute-path.ts';
import type { Json, JsonObject } from '../../model/json.ts';

export interface SettingRule {
  /** The import ID, over `{argument}`, `{account}` and `{region}`, where the catalog has none. */
  id?: string;
  /** Another type to read with that ID, and its attribute that holds the setting. */
  readFrom?: [type: string, attribute: string];
  /** The arguments with which the data source of the same name finds the current value. */
  dataSourceArguments?: string[];
  /** A data source that gives the import ID from `dataSourceArguments` and these constants. */
  idFrom?: [type: string, constants: JsonObject];
  /** Attributes that are not empty by default. Absent attributes must be empty. */
  defaults?: JsonObject;
  /** Overrides `defaults`. `unknown` is for a type whose reads do not tell a default from a choice. */
  isDefault?: ((attributes: JsonObject) => boolean) | 'unknown';
}

const getListAtPath = (value: Json | undefined, ...path: Array<string | number>): JsonObject[] =>
  [getValueAt(value, path) ?? []].flat() as JsonObject[];
const parseDocument = (text: Json | undefined): Json => (typeof text === 'string' && text ? JSON.parse(text) : {});

const isDefaultBucketAcl = ({ access_control_policy: policy }: JsonObject): boolean =>
  getListAtPath(policy, 0, 'grant').every(
    (grant) => getValueAt(grant, ['grantee', 0, 'id']) === getValueAt(policy, [0, 'owner', 0, 'id']),
  );
const isDefaultBucketEncryption = (attributes: JsonObject): boolean =>
  getListAtPath(attributes, 'rule').every(
    (rule) =>
      (getValueAt(rule, ['apply_server_side_encryption_by_default', 0, 'sse_algorithm']) ?? 'AES256') === 'AES256',
  );
const isDefaultTopicPolicy = ({ policy }: JsonObject): boolean =>
  getListAtPath(parseDocument(policy), 'Statement').every(({ Sid }) => Sid === '__default_statement_ID');
const isDefaultNetworkAcl = (attributes: JsonObject): boolean =>
  [...getListAtPath(attributes, 'ingress'), ...getListAtPath(attributes, 'egress')].every(
    ({ action, protocol, rule_no }) => action === 'allow' && protocol === '-1' && (rule_no === 100 || rule_no === 101),
  );
const isDefaultSecurityGroup = (attributes: JsonObject): boolean =>
  getListAtPath(attributes, 'egress').every(({ protocol }) => protocol === '-1') &&
  getListAtPath(attributes, 'ingress').every(
    (rule) =>
      rule.self &&
      ['cidr_blocks', 'ipv6_cidr_blocks', 'security_groups'].every((name) => !getListAtPath(rule, name)[0]),
  );
/** A new bucket grants its project's owners, editors and viewers. */
const isDefaultIamPolicy = ({ policy_data }: JsonObject): boolean =>
  getListAtPath(parseDocument(policy_data), 'bindings')
    .flatMap(({ members }) => members ?? [])
    .every((member) => /^project(Owner|Editor|Viewer):/.test(String(member)));
const isDisabled = (attributes: JsonObject): boolean =>
  attributes.enabled !== true && (attributes.state ?? attributes.policy_state) !== 'Enabled';

const publicAccessFlags = ['block_public_acls', 'block_public_policy', 'ignore_public_acls', 'restrict_public_buckets'];

const rules: Record<string, SettingRule> = {
  aws_account_region: { isDefault: 'unknown' },
  aws_api_gateway_account: { id: '{account}' },
  aws_api_gateway_gateway_response: { isDefault: 'unknown' },
  aws_backup_global_settings: { id: '{account}', isDefault: 'unknown' },
  aws_backup_region_settings: { id: '{region}', isDefault: 'unknown' },
  aws_backup_vault_lock_configuration: { id: '{backup_vault_name}' },
  aws_backup_vault_notifications: { id: '{backup_vault_name}' },
  aws_backup_vault_policy: { id: '{backup_vault_name}' },
  aws_cloudsearch_domain_service_access_policy: { id: '{domain_name}' },
  aws_cloudwatch_event_bus_policy: { id: '{event_bus_name}' },
  aws_codecommit_trigger: { id: '{repository_name}' },
  aws_cognito_identity_pool_roles_attachment: { id: '{identity_pool_id}' },
  aws_cognito_risk_configuration: { id: '{user_pool_id}' },
  aws_default_network_acl: { id: '{default_network_acl_id}', isDefault: isDefaultNetworkAcl },
  aws_default_route_table: { id: '{default_route_table_id}', readFrom: ['aws_route_table', 'route'] },
  aws_default_security_group: {
    dataSourceArguments: ['vpc_id'],
    idFrom: ['aws_security_group', { name: 'default' }],
    isDefault: isDefaultSecurityGroup,
  },
  aws_ebs_default_kms_key: {
    dataSourceArguments: [],
    isDefault: ({ key_arn }) => /alias\/aws\/ebs$/.test(`${key_arn}`),
  },
  aws_ebs_encryption_by_default: { id: 'default' },
  aws_ec2_availability_zone_group: { defaults: { opt_in_status: 'not-opted-in' } },
  aws_ec2_serial_console_access: { id: '{region}' },
  aws_ecr_registry_policy: { id: '{account}' },
  aws_ecr_registry_scanning_configuration: { id: '{account}', defaults: { scan_type: 'BASIC' } },
  aws_ecr_replication_configuration: { id: '{account}' },
  aws_ecrpublic_repository_policy: { id: '{repository_name}' },
  aws_ecs_cluster_capacity_providers: { id: '{cluster_name}' },
  aws_efs_backup_policy: { id: '{file_system_id}', defaults: { backup_policy: [{ status: 'DISABLED' }] } },
  aws_elasticsearch_domain_policy: { id: '{domain_name}', readFrom: ['aws_elasticsearch_domain', 'access_policies'] },
  aws_glue_resource_policy: { id: '{region}' },
  aws_iam_account_password_policy: { id: 'iam-account-password-policy' },
  aws_iam_group_policy: { id: '{group}:{name}' },
  aws_iam_user_policy: { id: '{user}:{name}' },
  aws_lakeformation_data_lake_settings: {
    id: '{account}',
    isDefault: (found) => getListAtPath(found, 'admins').length === 0,
  },
  aws_lambda_function_event_invoke_config: { id: '{function_name}' },
  aws_networkfirewall_logging_configuration: { id: '{firewall_arn}' },
  aws_opensearch_domain_policy: { id: '{domain_name}', readFrom: ['aws_opensearch_domain', 'access_policies'] },
  aws_opensearch_domain_saml_options: { id: '{domain_name}' },
  aws_prometheus_alert_manager_definition: { id: '{workspace_id}' },
  aws_redshiftserverless_resource_policy: { id: '{resource_arn}' },
  aws_s3_account_public_access_block: { id: '{account}' },
  aws_s3_bucket_abac: { id: '{bucket}', defaults: { abac_status: [{ status: 'Disabled' }] } },
  aws_s3_bucket_accelerate_configuration: { id: '{bucket}', defaults: { status: 'Suspended' } },
  aws_s3_bucket_acl: { isDefault: isDefaultBucketAcl },
  aws_s3_bucket_object_lock_configuration: { id: '{bucket}', defaults: { object_lock_enabled: 'Enabled' } },
  aws_s3_bucket_ownership_controls: { defaults: { rule: [{ object_ownership: 'BucketOwnerEnforced' }] } },
  aws_s3_bucket_public_access_block: { isDefault: (found) => publicAccessFlags.every((name) => found[name]) },
  aws_s3_bucket_request_payment_configuration: { id: '{bucket}', defaults: { payer: 'BucketOwner' } },
  aws_s3_bucket_server_side_encryption_configuration: { isDefault: isDefaultBucketEncryption },
  aws_s3_bucket_versioning: {
    isDefault: (found) => getValueAt(found, ['versioning_configuration', 0, 'status']) !== 'Enabled',
  },
  aws_s3_object_copy: { id: '{bucket}/{key}', readFrom: ['aws_s3_object', 'etag'] },
  aws_s3control_access_point_policy: { id: '{access_point_arn}' },
  aws_sagemaker_model_package_group_policy: { id: '{model_package_group_name}' },
  aws_secretsmanager_secret_version: { dataSourceArguments: ['secret_id'], isDefault: () => false },
  aws_servicequotas_service_quota: { isDefault: (found) => found.value === found.default_value },
  aws_ses_domain_mail_from: { id: '{domain}', defaults: { behavior_on_mx_failure: 'UseDefaultValue' } },
  aws_ses_identity_policy: { id: '{identity}|{name}' },
  aws_sesv2_email_identity_feedback_attributes: { isDefault: (found) => found.email_forwarding_enabled === true },
  aws_sesv2_email_identity_mail_from_attributes: { defaults: { behavior_on_mx_failure: 'USE_DEFAULT_VALUE' } },
  aws_sns_sms_preferences: { id: 'aws_sns_sms_id', defaults: { monthly_spend_limit: 1 } },
  aws_sns_topic_policy: { isDefault: isDefaultTopicPolicy },
  // A read of a queue's absent setting waits for it to appear, and a read of the queue does not.
  aws_sqs_queue_policy: { id: '{queue_url}', readFrom: ['aws_sqs_queue', 'policy'] },
  aws_sqs_queue_redrive_allow_policy: { id: '{queue_url}', readFrom: ['aws_sqs_queue', 'redrive_allow_policy'] },
  aws_sqs_queue_redrive_policy: { id: '{queue_url}', readFrom: ['aws_sqs_queue', 'redrive_policy'] },
  aws_ssm_service_setting: { id: '{setting_id}', isDefault: ({ status }) => status === 'Default' },
  aws_vpclattice_auth_policy: { id: '{resource_identifier}' },
  aws_vpclattice_resource_policy: { id: '{resource_arn}' },
  aws_xray_encryption_config: { id: '{region}', defaults: { type: 'NONE' } },
  azurerm_api_management_email_template: { isDefault: 'unknown' },
  azurerm_api_management_policy: { isDefault: 'unknown' },
  azurerm_iothub_fallback_route: { isDefault: 'unknown' },
  azurerm_mysql_flexible_server_configuration: { isDefault: 'unknown' },
  azurerm_postgresql_flexible_server_configuration: { id: '{server_id}/configurations/{name}', isDefault: 'unknown' },
  google_secret_manager_secret_version: { dataSourceArguments: ['secret'], isDefault: () => false },
  google_storage_bucket_iam_policy: { id: 'b/{bucket}', isDefault: isDefaultIamPolicy },
};

const ruleByPattern: Array<[RegExp, SettingRule]> = [
  [/^google_\w+_iam_policy$/, { isDefault: isDefaultIamPolicy }],
  [/^azurerm_\w+_(security_alert|auditing)_policy$/, { isDefault: isDisabled }],
];

export function findSettingRule(type: string): SettingRule | undefined {
  return rules[type] ?? ruleByPattern.find(([pattern]) => pattern.test(type))?.[1];
}
