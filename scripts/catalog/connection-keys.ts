/** The keys of connection secrets. The tables restate each provider's `AdditionalConnectionDetailsFn`. */
import type { Kind } from '../../stacks/catalog/kind.ts';

type ConnectionKeys = Kind['connectionKeys'];

export const connectionDetailsAssignment = 'AdditionalConnectionDetailsFn =';

/** Each attribute under its own path, with underscores for dots: `endpoint.*.port` is `endpoint_*_port`. */
const mapPaths = (...paths: string[]): ConnectionKeys =>
  Object.fromEntries(paths.map((path) => [path.replaceAll('.', '_'), path]));

const azureUsername = { template: '{administrator_login}@{name}' };
const mapAzureServer = (port: number, password = 'administrator_login_password'): ConnectionKeys => ({
  username: azureUsername,
  password,
  endpoint: 'fqdn',
  port: { template: String(port) },
});

const keysByType: Record<string, ConnectionKeys> = {
  aws_acmpca_certificate: mapPaths('certificate', 'certificate_chain'),
  aws_acmpca_certificate_authority: mapPaths('certificate', 'certificate_chain', 'certificate_signing_request'),
  aws_bedrockagentcore_harness: mapPaths('arn'),
  aws_db_instance: { ...mapPaths('address', 'endpoint', 'password', 'port', 'username'), host: 'address' },
  aws_docdb_cluster: { ...mapPaths('arn', 'endpoint'), password: 'master_password' },
  aws_efs_file_system: mapPaths('id'),
  aws_elasticache_cluster: mapPaths('cluster_address', 'port'),
  aws_elasticache_replication_group: mapPaths(
    'configuration_endpoint_address',
    'port',
    'primary_endpoint_address',
    'reader_endpoint_address',
  ),
  aws_elasticache_serverless_cache: mapPaths(
    'endpoint.*.address',
    'endpoint.*.port',
    'reader_endpoint.*.address',
    'reader_endpoint.*.port',
  ),
  aws_iam_access_key: { username: 'id', password: 'secret' },
  aws_memorydb_cluster: {
    ...mapPaths('cluster_endpoint.*.address', 'cluster_endpoint.*.port'),
    'shard_node_#_#_endpoint_address': 'shards.*.nodes.*.endpoint.0.address',
    'shard_node_#_#_endpoint_port': 'shards.*.nodes.*.endpoint.0.port',
  },
  aws_mq_broker: {
    'instance_*_console_url': 'instances.*.console_url',
    'instance_*_ip_address': 'instances.*.ip_address',
    'instance_*_endpoint_*': 'instances.*.endpoints.*',
  },
  aws_opensearch_domain: mapPaths('endpoint'),
  aws_rds_cluster: mapPaths('endpoint', 'master_username', 'port', 'reader_endpoint'),
  aws_rds_global_cluster: mapPaths('endpoint'),
  aws_s3_bucket: mapPaths('arn', 'id', 'region'),
  aws_sns_topic: mapPaths('arn'),
  aws_sqs_queue: mapPaths('url'),

  azurerm_kubernetes_cluster: {
    kubeconfig: 'kube_config_raw',
    'kubeconfig.clustercacertificate': { base64: 'kube_config.0.cluster_ca_certificate' },
    'kubeconfig.clientcertificate': { base64: 'kube_config.0.client_certificate' },
    'kubeconfig.clientkey': { base64: 'kube_config.0.client_key' },
  },
  azurerm_mariadb_server: mapAzureServer(3306),
  azurerm_mssql_server: {
    username: azureUsername,
    password: 'administrator_login_password',
    endpoint: 'fully_qualified_domain_name',
  },
  azurerm_mysql_server: mapAzureServer(3306),
  azurerm_postgresql_flexible_server: mapAzureServer(5432, 'administrator_password'),
  azurerm_postgresql_server: mapAzureServer(5432),

  google_alloydb_user: mapPaths('password'),
  google_container_cluster: { kubeconfig: { generator: 'gke-kubeconfig' } },
  google_pubsub_lite_subscription: { ...mapPaths('id', 'project', 'region', 'topic', 'zone'), subscription: 'name' },
  google_pubsub_lite_topic: { ...mapPaths('id', 'project', 'region', 'zone'), topic: 'name' },
  google_pubsub_subscription: { ...mapPaths('id', 'project', 'topic'), subscription: 'name' },
  google_pubsub_topic: { ...mapPaths('id', 'project'), topic: 'name' },
  google_redis_cluster: mapPaths('discovery_endpoints.*.address', 'discovery_endpoints.*.port'),
  google_redis_instance: mapPaths('host', 'port', 'server_ca_certs.*.cert'),
  google_service_account_key: { private_key: { base64: 'private_key' } },
  google_sql_database_instance: {
    connectionName: 'connection_name',
    password: 'root_password',
    privateIP: 'private_ip_address',
    publicIP: 'public_ip_address',
    serverCACertificateCert: 'server_ca_cert.0.cert',
    serverCACertificateCommonName: 'server_ca_cert.0.common_name',
    serverCACertificateCreateTime: 'server_ca_cert.0.create_time',
    serverCACertificateExpirationTime: 'server_ca_cert.0.expiration_time',
    serverCACertificateSha1Fingerprint: 'server_ca_cert.0.sha1_fingerprint',
  },
  google_sql_user: mapPaths('password'),
};

/** What the older `*.jet.crossplane.io` kinds write in addition. */
const jetKeysByType: typeof keysByType = {
  google_sql_user: { username: 'name' },
};

/** `hasFunction`: the release sets `AdditionalConnectionDetailsFn` for `type`. */
export function lookUpConnectionKeys(group: string, type: string, hasFunction: boolean): ConnectionKeys {
  if (hasFunction && !keysByType[type]) {
    throw new Error(
      `${type} sets AdditionalConnectionDetailsFn. Add the keys that it returns to scripts/catalog/connection-keys.ts.`,
    );
  }
  return { ...keysByType[type], ...(group.includes('.jet.') && jetKeysByType[type]) };
}

/** The Terraform paths in the Go map that `GetConnectionDetailsMapping` returns. */
export function readConnectionAttributes(mapping: string): string[] {
  return [...mapping.matchAll(/"([^"]+)": "/g)].map(([, path = '']) => path.replace(/\[([*\d])\]/g, '.$1'));
}
