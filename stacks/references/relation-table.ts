/** Relations that can be managed either by a field of the parent object or by resources of another type. */
import type { JsonObject } from '../../model/json.ts';

export interface Relation {
  parentType: string;
  /** The parent's top-level argument. */
  field: string;
  childType: string;
  /** The child's argument that identifies the parent: a name, an ID, an ARN or a URL. */
  parentArgument: string;
  /** For a child type that manages one of several fields: whether these arguments select `field`. */
  selectsField?(child: JsonObject): boolean;
  /**
   * The child's arguments that describe its item of `field`, by the item's attribute. `''` is a scalar item.
   * For a field that grants access, absent means that the child overwrites the whole field.
   */
  itemArguments?: Record<string, string>;
}

type Options = Pick<Relation, 'selectsField' | 'itemArguments'>;
type Row = [field: string, childType: string, parentArgument: string, options?: Options];

function mapToSameNames(...names: string[]): Record<string, string> {
  return Object.fromEntries(names.map((name) => [name, name]));
}

function listSecurityGroupRules(direction: 'ingress' | 'egress'): Row[] {
  return [
    [
      direction,
      'aws_security_group_rule',
      'security_group_id',
      {
        selectsField: ({ type }) => type === direction,
        itemArguments: {
          ...mapToSameNames(
            'protocol',
            'from_port',
            'to_port',
            'cidr_blocks',
            'ipv6_cidr_blocks',
            'prefix_list_ids',
            'self',
          ),
          security_groups: 'source_security_group_id',
        },
      },
    ],
    [
      direction,
      `aws_vpc_security_group_${direction}_rule`,
      'security_group_id',
      {
        itemArguments: {
          ...mapToSameNames('from_port', 'to_port'),
          protocol: 'ip_protocol',
          cidr_blocks: 'cidr_ipv4',
          ipv6_cidr_blocks: 'cidr_ipv6',
          prefix_list_ids: 'prefix_list_id',
          security_groups: 'referenced_security_group_id',
        },
      },
    ],
  ];
}

const securityGroupRules = [...listSecurityGroupRules('ingress'), ...listSecurityGroupRules('egress')];
const networkAclRules = ['ingress', 'egress'].map((field): Row => {
  const selectsField = ({ egress }: JsonObject) => (egress === true) === (field === 'egress');
  const itemArguments = {
    ...mapToSameNames('protocol', 'from_port', 'to_port', 'cidr_block', 'ipv6_cidr_block'),
    rule_no: 'rule_number',
    action: 'rule_action',
  };
  return [field, 'aws_network_acl_rule', 'network_acl_id', { selectsField, itemArguments }];
});
const routes: Row[] = [
  ['route', 'aws_route', 'route_table_id'],
  ['propagating_vgws', 'aws_vpn_gateway_route_propagation', 'route_table_id'],
];
const matchByName: Options = { itemArguments: { name: 'name' } };
const matchByValue = (argument: string): Options => ({ itemArguments: { '': argument } });
const selectIfSet = (argument: string): Options => ({ selectsField: (child) => Object.hasOwn(child, argument) });

const rowsByParentType: Record<string, Row[]> = {
  aws_api_gateway_rest_api: [['policy', 'aws_api_gateway_rest_api_policy', 'rest_api_id']],
  aws_autoscaling_group: [
    ['load_balancers', 'aws_autoscaling_attachment', 'autoscaling_group_name', selectIfSet('elb')],
    ['target_group_arns', 'aws_autoscaling_attachment', 'autoscaling_group_name', selectIfSet('lb_target_group_arn')],
    ['traffic_source', 'aws_autoscaling_traffic_source_attachment', 'autoscaling_group_name'],
  ],
  aws_default_route_table: routes,
  aws_default_security_group: securityGroupRules,
  aws_dynamodb_table: [['replica', 'aws_dynamodb_table_replica', 'global_table_arn']],
  aws_ec2_managed_prefix_list: [['entry', 'aws_ec2_managed_prefix_list_entry', 'prefix_list_id']],
  aws_elasticsearch_domain: [['access_policies', 'aws_elasticsearch_domain_policy', 'domain_name']],
  aws_elb: [['instances', 'aws_elb_attachment', 'elb']],
  aws_iam_role: [
    ['managed_policy_arns', 'aws_iam_role_policy_attachment', 'role', matchByValue('policy_arn')],
    ['managed_policy_arns', 'aws_iam_policy_attachment', 'roles', matchByValue('policy_arn')],
    ['inline_policy', 'aws_iam_role_policy', 'role', matchByName],
  ],
  aws_kms_external_key: [['policy', 'aws_kms_key_policy', 'key_id']],
  aws_kms_key: [['policy', 'aws_kms_key_policy', 'key_id']],
  aws_kms_replica_external_key: [['policy', 'aws_kms_key_policy', 'key_id']],
  aws_kms_replica_key: [['policy', 'aws_kms_key_policy', 'key_id']],
  aws_nat_gateway: [['secondary_allocation_ids', 'aws_nat_gateway_eip_association', 'nat_gateway_id']],
  aws_network_acl: [...networkAclRules, ['subnet_ids', 'aws_network_acl_association', 'network_acl_id']],
  aws_network_interface: [
    ['attachment', 'aws_network_interface_attachment', 'network_interface_id'],
    [
      'security_groups',
      'aws_network_interface_sg_attachment',
      'network_interface_id',
      matchByValue('security_group_id'),
    ],
  ],
  aws_opensearch_domain: [['access_policies', 'aws_opensearch_domain_policy', 'domain_name']],
  aws_rds_cluster: [
    ['iam_roles', 'aws_rds_cluster_role_association', 'db_cluster_identifier', matchByValue('role_arn')],
  ],
  aws_redshift_cluster: [
    ['iam_roles', 'aws_redshift_cluster_iam_roles', 'cluster_identifier', matchByValue('iam_role_arns')],
  ],
  aws_route_table: routes,
  aws_s3_access_point: [['policy', 'aws_s3control_access_point_policy', 'access_point_arn']],
  aws_s3_bucket: [
    ['acceleration_status', 'aws_s3_bucket_accelerate_configuration', 'bucket'],
    ['acl', 'aws_s3_bucket_acl', 'bucket'],
    ['cors_rule', 'aws_s3_bucket_cors_configuration', 'bucket'],
    ['grant', 'aws_s3_bucket_acl', 'bucket'],
    ['lifecycle_rule', 'aws_s3_bucket_lifecycle_configuration', 'bucket'],
    ['logging', 'aws_s3_bucket_logging', 'bucket'],
    ['policy', 'aws_s3_bucket_policy', 'bucket'],
    ['replication_configuration', 'aws_s3_bucket_replication_configuration', 'bucket'],
    ['request_payer', 'aws_s3_bucket_request_payment_configuration', 'bucket'],
    ['server_side_encryption_configuration', 'aws_s3_bucket_server_side_encryption_configuration', 'bucket'],
    ['versioning', 'aws_s3_bucket_versioning', 'bucket'],
    ['website', 'aws_s3_bucket_website_configuration', 'bucket'],
  ],
  aws_secretsmanager_secret: [['policy', 'aws_secretsmanager_secret_policy', 'secret_arn']],
  aws_security_group: securityGroupRules,
  aws_sns_topic: [['policy', 'aws_sns_topic_policy', 'arn']],
  aws_sqs_queue: [
    ['policy', 'aws_sqs_queue_policy', 'queue_url'],
    ['redrive_allow_policy', 'aws_sqs_queue_redrive_allow_policy', 'queue_url'],
    ['redrive_policy', 'aws_sqs_queue_redrive_policy', 'queue_url'],
  ],
  aws_vpc_endpoint: [
    ['policy', 'aws_vpc_endpoint_policy', 'vpc_endpoint_id'],
    ['route_table_ids', 'aws_vpc_endpoint_route_table_association', 'vpc_endpoint_id'],
    [
      'security_group_ids',
      'aws_vpc_endpoint_security_group_association',
      'vpc_endpoint_id',
      matchByValue('security_group_id'),
    ],
    ['subnet_ids', 'aws_vpc_endpoint_subnet_association', 'vpc_endpoint_id'],
  ],
  aws_vpc_endpoint_service: [
    [
      'allowed_principals',
      'aws_vpc_endpoint_service_allowed_principal',
      'vpc_endpoint_service_id',
      matchByValue('principal_arn'),
    ],
  ],
  aws_vpc_peering_connection: [
    ['accepter', 'aws_vpc_peering_connection_options', 'vpc_peering_connection_id', selectIfSet('accepter')],
    ['requester', 'aws_vpc_peering_connection_options', 'vpc_peering_connection_id', selectIfSet('requester')],
  ],

  azurerm_api_management: [['hostname_configuration', 'azurerm_api_management_custom_domain', 'api_management_id']],
  azurerm_cognitive_account: [
    ['customer_managed_key', 'azurerm_cognitive_account_customer_managed_key', 'cognitive_account_id'],
  ],
  azurerm_iothub: [
    ...['cosmosdb_account', 'eventhub', 'servicebus_queue', 'servicebus_topic', 'storage_container'].map(
      (service): Row => ['endpoint', `azurerm_iothub_endpoint_${service}`, 'iothub_id'],
    ),
    ['enrichment', 'azurerm_iothub_enrichment', 'iothub_name'],
    ['fallback_route', 'azurerm_iothub_fallback_route', 'iothub_name'],
    ['file_upload', 'azurerm_iothub_file_upload', 'iothub_id'],
    ['route', 'azurerm_iothub_route', 'iothub_name'],
  ],
  azurerm_key_vault: [
    ['access_policy', 'azurerm_key_vault_access_policy', 'key_vault_id', { itemArguments: { object_id: 'object_id' } }],
  ],
  azurerm_network_security_group: [
    ['security_rule', 'azurerm_network_security_rule', 'network_security_group_name', matchByName],
  ],
  azurerm_route_table: [['route', 'azurerm_route', 'route_table_name']],
  azurerm_storage_account: [
    ['customer_managed_key', 'azurerm_storage_account_customer_managed_key', 'storage_account_id'],
    ['network_rules', 'azurerm_storage_account_network_rules', 'storage_account_id'],
  ],
  azurerm_virtual_network: [
    ['dns_servers', 'azurerm_virtual_network_dns_servers', 'virtual_network_id'],
    ['subnet', 'azurerm_subnet', 'virtual_network_name'],
  ],

  google_bigquery_dataset: [
    [
      'access',
      'google_bigquery_dataset_access',
      'dataset_id',
      {
        itemArguments: mapToSameNames(
          'role',
          'user_by_email',
          'group_by_email',
          'domain',
          'special_group',
          'iam_member',
        ),
      },
    ],
    // These name their members in another form, so they describe no item provably.
    ['access', 'google_bigquery_dataset_iam_binding', 'dataset_id', { itemArguments: {} }],
    ['access', 'google_bigquery_dataset_iam_member', 'dataset_id', { itemArguments: {} }],
    ['access', 'google_bigquery_dataset_iam_policy', 'dataset_id'],
  ],
  google_compute_instance_group: [
    ['instances', 'google_compute_instance_group_membership', 'instance_group'],
    ['named_port', 'google_compute_instance_group_named_port', 'group'],
  ],
  google_compute_security_policy: [
    ['rule', 'google_compute_security_policy_rule', 'security_policy', { itemArguments: mapToSameNames('priority') }],
  ],
  google_container_cluster: [['node_pool', 'google_container_node_pool', 'cluster']],
};

export const relations: Relation[] = Object.entries(rowsByParentType).flatMap(([parentType, rows]) =>
  rows.map(([field, childType, parentArgument, options]) => ({
    parentType,
    field,
    childType,
    parentArgument,
    ...options,
  })),
);
