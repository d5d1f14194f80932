/**
 * Fields that grant access and that Terraform leaves as they are when a configuration omits them, because they are
 * optional and computed. Each rule says what clears one, from the provider's source.
 */
import { type AttributePath, getValueAt, parseDottedPath } from '../../model/attribute-path.ts';
import { isEmpty, type Json, type JsonObject } from '../../model/json.ts';
import type { SchemaBlock } from '../../model/provider-schema.ts';

/** A rule with neither `cleared` nor `policyResource` has no safe clearing value. */
export interface AccessRule {
  path: AttributePath;
  /** The argument value that grants nothing, given the object's attributes. */
  cleared?(attributes: JsonObject): Json;
  /** The path that receives `cleared`, if it is not `path`. */
  clearedPath?: AttributePath;
  /** For a list of objects: the attributes that identify an item. */
  itemKeys?: string[];
  /** Each item is a security group rule, which grants access to several sources. */
  hasSources?: boolean;
  /** No argument value deletes this policy, but deleting a resource of this type does. `argument` names the parent. */
  policyResource?: { type: string; argument: string };
  /** Whether nothing needs clearing, given the manifest's arguments and the field's value in the cloud. */
  isExempt?(values: JsonObject, observed: Json): boolean;
}

type Rule = Omit<AccessRule, 'path'>;

const noSafeValue: Rule = {};
const emptyList: Rule = { cleared: () => [] };
const disabled: Rule = { cleared: () => false };
/** The provider ignores `""` here, and takes `{}` as the request to delete the policy. */
const emptyPolicy: Rule = { cleared: () => '{}' };
const listKeyedBy = (...itemKeys: string[]): Rule => ({ ...emptyList, itemKeys });
const deletedAs = (type: string, argument: string): Rule => ({ ...emptyPolicy, policyResource: { type, argument } });
const unlessSet = (argument: string, rule: Rule): Rule => ({
  ...rule,
  isExempt: (values) => Object.hasOwn(values, argument),
});

/** KMS requires a policy. The default one leaves every decision to IAM in the key's account. */
function getDefaultKeyPolicy({ arn }: JsonObject): string {
  const [, partition, , , account] = String(arn).split(':');
  const statement = {
    Sid: 'Enable IAM User Permissions',
    Effect: 'Allow',
    Principal: { AWS: `arn:${partition}:iam::${account}:root` },
    Action: 'kms:*',
    Resource: '*',
  };
  return JSON.stringify({ Version: '2012-10-17', Id: 'key-default-1', Statement: [statement] });
}

/** SNS requires a policy. The default one admits only the topic's account. */
function getDefaultTopicPolicy({ arn = null }: JsonObject): string {
  const actions = `GetTopicAttributes SetTopicAttributes AddPermission RemovePermission DeleteTopic Subscribe
    ListSubscriptionsByTopic Publish`.split(/\s+/);
  const statement = {
    Sid: '__default_statement_ID',
    Effect: 'Allow',
    Principal: { AWS: '*' },
    Action: actions.map((action) => `SNS:${action}`),
    Resource: arn,
    Condition: { StringEquals: { 'AWS:SourceOwner': String(arn).split(':')[4] } },
  };
  return JSON.stringify({ Version: '2008-10-17', Id: '__default_policy_ID', Statement: [statement] });
}

const keyRules = { policy: { cleared: getDefaultKeyPolicy } };
const privateAcl: Rule = { cleared: () => 'private' };
const securityGroupRule: Rule = { ...listKeyedBy('protocol', 'from_port', 'to_port'), hasSources: true };
const securityGroupRules = { ingress: securityGroupRule, egress: securityGroupRule };
const oauthRules = { allowed_oauth_flows: emptyList, allowed_oauth_scopes: emptyList, callback_urls: emptyList };
const roleEntityRules = { role_entity: unlessSet('predefined_acl', emptyList) };

/** By type, then by dotted path. */
export const accessRuleTable: Record<string, Record<string, Rule>> = {
  aws_api_gateway_rest_api: { policy: deletedAs('aws_api_gateway_rest_api_policy', 'rest_api_id') },
  aws_codeartifact_domain_permissions_policy: { policy_document: noSafeValue },
  aws_cognito_managed_user_pool_client: oauthRules,
  aws_cognito_user_pool_client: oauthRules,
  aws_default_security_group: securityGroupRules,
  aws_dms_replication_instance: { publicly_accessible: disabled },
  aws_eks_cluster: {
    // The default is the whole internet.
    'vpc_config.0.public_access_cidrs': {
      isExempt: (values, observed) =>
        getValueAt(values, ['vpc_config', 0, 'endpoint_public_access']) === false || String(observed) === '0.0.0.0/0',
    },
  },
  aws_elasticsearch_domain: { access_policies: deletedAs('aws_elasticsearch_domain_policy', 'domain_name') },
  aws_iam_role: {
    managed_policy_arns: emptyList,
    // No blocks at all would mean "unset".
    inline_policy: { cleared: () => [{}], itemKeys: ['name'] },
  },
  aws_instance: { iam_instance_profile: unlessSet('launch_template', noSafeValue) },
  aws_kms_external_key: keyRules,
  aws_kms_key: keyRules,
  aws_kms_replica_external_key: keyRules,
  aws_kms_replica_key: keyRules,
  aws_lakeformation_data_lake_settings: {
    admins: emptyList,
    external_data_filtering_allow_list: emptyList,
    read_only_admins: emptyList,
    trusted_resource_owners: emptyList,
  },
  aws_lakeformation_permissions: { permissions_with_grant_option: emptyList },
  aws_network_acl: { ingress: listKeyedBy('rule_no'), egress: listKeyedBy('rule_no') },
  aws_opensearch_domain: {
    access_policies: deletedAs('aws_opensearch_domain_policy', 'domain_name'),
    'advanced_security_options.0.anonymous_auth_enabled': disabled,
  },
  aws_rds_cluster: { iam_roles: emptyList },
  aws_rds_cluster_instance: { publicly_accessible: disabled },
  aws_redshift_cluster: { iam_roles: emptyList },
  aws_redshift_cluster_iam_roles: { iam_role_arns: emptyList },
  aws_redshiftserverless_namespace: { iam_roles: emptyList },
  aws_s3_access_point: { policy: emptyPolicy },
  aws_s3_bucket: {
    acl: unlessSet('grant', privateAcl),
    grant: {
      ...privateAcl,
      clearedPath: ['acl'],
      // A private bucket has one grant, its owner's.
      isExempt: (values, observed) =>
        Object.hasOwn(values, 'acl') ||
        (getValueAt(observed, [1]) === undefined && getValueAt(observed, [0, 'type']) === 'CanonicalUser'),
    },
    policy: deletedAs('aws_s3_bucket_policy', 'bucket'),
  },
  aws_s3_object: { acl: privateAcl },
  aws_s3_object_copy: { acl: unlessSet('grant', privateAcl) },
  aws_secretsmanager_secret: { policy: emptyPolicy },
  aws_security_group: securityGroupRules,
  aws_sns_topic: { policy: { cleared: getDefaultTopicPolicy } },
  aws_sqs_queue: { policy: deletedAs('aws_sqs_queue_policy', 'queue_url') },
  aws_timestreaminfluxdb_db_cluster: { publicly_accessible: disabled },
  aws_timestreaminfluxdb_db_instance: { publicly_accessible: disabled },
  // The default policy allows everything.
  aws_vpc_endpoint: { policy: noSafeValue },
  aws_vpc_endpoint_service: { allowed_principals: emptyList },

  azurerm_container_registry: { network_rule_set: noSafeValue },
  azurerm_eventhub_namespace: { network_rulesets: noSafeValue },
  azurerm_key_vault: { access_policy: listKeyedBy('object_id') },
  azurerm_kusto_cluster: { trusted_external_tenants: emptyList },
  azurerm_network_security_group: { security_rule: listKeyedBy('name') },
  azurerm_storage_account: {
    'network_rules.0.ip_rules': emptyList,
    'network_rules.0.virtual_network_subnet_ids': emptyList,
  },

  // A dataset must keep an owner.
  google_bigquery_dataset: {
    access: { itemKeys: ['role', 'user_by_email', 'group_by_email', 'domain', 'special_group', 'iam_member'] },
  },
  google_bigquery_datapolicyv2_data_policy: { grantees: emptyList },
  google_compute_security_policy: { rule: { itemKeys: ['priority'] } },
  google_container_cluster: { 'master_authorized_networks_config.0.cidr_blocks': noSafeValue },
  google_identity_platform_config: { authorized_domains: emptyList },
  google_sql_database_instance: { 'settings.0.ip_configuration.0.authorized_networks': noSafeValue },
  google_storage_bucket_acl: roleEntityRules,
  google_storage_default_object_acl: { role_entity: emptyList },
  google_storage_object_acl: roleEntityRules,
};

function listSecurityGroupPaths(block: SchemaBlock, path: AttributePath = []): AttributePath[] {
  const own = Object.entries(block.attributes ?? {})
    .filter(([name, { optional, computed }]) => optional && computed && /^(vpc_)?security_group(_id)?s$/.test(name))
    .map(([name]) => [...path, name]);
  const nested = Object.entries(path.length < 4 ? (block.block_types ?? {}) : {})
    .filter(([, { nesting_mode }]) => nesting_mode === 'list')
    .flatMap(([name, inner]) => listSecurityGroupPaths(inner.block, [...path, name, 0]));
  return [...own, ...nested];
}

/** AWS ignores an empty list of security groups, refuses it, or substitutes the VPC's default group. */
function listSecurityGroupRules(block: SchemaBlock): AccessRule[] {
  const paths = listSecurityGroupPaths(block);
  // An Instance has two such lists, and either replaces the other.
  const isExempt = (values: JsonObject): boolean => paths.some((path) => !isEmpty(getValueAt(values, path)));
  return paths.map((path) => ({ path, isExempt }));
}

const rulesByBlock = new WeakMap<SchemaBlock, AccessRule[]>();

export function getAccessRules(type: string, block: SchemaBlock): AccessRule[] {
  return rulesByBlock.getOrInsertComputed(block, () => [
    ...Object.entries(accessRuleTable[type] ?? {}).map(([dotted, rule]) => ({
      path: parseDottedPath(dotted),
      ...rule,
    })),
    ...(type.startsWith('aws_') ? listSecurityGroupRules(block) : []),
  ]);
}
