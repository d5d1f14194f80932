// The keys of each kind, checked against the real providers' schemas.
import { createEngine } from '../../engine/engine.ts';
import { findKind, getCatalogProvider, listCatalogKinds } from '../../stacks/catalog/catalog.ts';
import {
  getConnectionDetails,
  isIndexedKey,
  listBinaryKeys,
} from '../../stacks/connection-details/connection-details.ts';
import { getBlockType } from '../../stacks/terraform/schema-types.ts';
import { resolveEngineOptions } from '../../toolchain/engine-options.ts';
import { pinnedVersions } from '../../toolchain/programs.js';

const providers = ['aws', 'azurerm', 'google'];
const schemas = {};

beforeAll(async () => {
  const engine = createEngine(resolveEngineOptions());
  try {
    for (const name of providers) {
      const version = pinnedVersions[`terraform-provider-${name}`];
      schemas[name] = await engine.schema({ source: `hashicorp/${name}`, version });
    }
  } finally {
    await engine.close();
  }
});

const encodeBase64 = (text) => Buffer.from(text).toString('base64');
const toIdentity = ({ group, kind }) => ({ apiVersion: `${group}/v1beta1`, kind });

function findByName(name) {
  const [group, kind] = name.split('/');
  return findKind(group.includes('.io') ? group : `${group}.upbound.io`, kind);
}

function getDetails(name, attributes) {
  const kind = findByName(name);
  const { block } = schemas[getCatalogProvider(kind.group)].resource(kind.type);
  return getConnectionDetails(toIdentity(kind), attributes, block);
}

const azureServer = { name: 'db', administrator_login: 'admin' };
const createEndpoint = (address, port) => [{ address, port }];

test.each([
  [
    'elasticache.aws/ServerlessCache',
    { endpoint: createEndpoint('w', 6379), reader_endpoint: createEndpoint('r', 6380) },
    {
      endpoint_0_address: 'w',
      endpoint_0_port: '6379',
      reader_endpoint_0_address: 'r',
      reader_endpoint_0_port: '6380',
    },
  ],
  [
    'memorydb.aws/Cluster',
    {
      cluster_endpoint: createEndpoint('c', 1),
      shards: [{ nodes: [] }, { nodes: [{ endpoint: createEndpoint('n', 2) }, { endpoint: [] }] }],
    },
    {
      cluster_endpoint_0_address: 'c',
      cluster_endpoint_0_port: '1',
      shard_node_2_1_endpoint_address: 'n',
      shard_node_2_1_endpoint_port: '2',
    },
  ],
  [
    'mq.aws/Broker',
    { instances: [{ console_url: 'c', ip_address: null, endpoints: ['a', 'b'] }], user: [{ password: 'p' }] },
    {
      instance_0_console_url: 'c',
      instance_0_endpoint_0: 'a',
      instance_0_endpoint_1: 'b',
      'attribute.user.0.password': 'p',
    },
  ],
  ['elasticache.aws/User', { passwords: ['a', 'b'] }, { 'attribute.passwords.0': 'a', 'attribute.passwords.1': 'b' }],
  [
    'mwaa.aws/Environment',
    { airflow_configuration_options: { 'core.parallelism': '4' } },
    { 'attribute.airflow_configuration_option.core.parallelism': '4' },
  ],
  ['lightsail.aws/KeyPair', { private_key: 'k' }, { 'attribute.private_key': 'k' }],
  [
    'cloudplatform.gcp/ServiceAccountKey',
    { private_key: encodeBase64('{"type": "é"}') },
    { private_key: '{"type": "é"}', 'attribute.private_key': encodeBase64('{"type": "é"}') },
  ],
  ['cloudplatform.gcp/ServiceAccountKey', { private_key: null }, {}],
  [
    'redis.gcp/Instance',
    { host: 'h', port: 6378, server_ca_certs: [{ cert: 'a' }, { cert: 'b' }] },
    { host: 'h', port: '6378', server_ca_certs_0_cert: 'a', server_ca_certs_1_cert: 'b' },
  ],
  [
    'pubsub.gcp/LiteSubscription',
    { id: 'i', name: 's', topic: 't', project: 'p', zone: 'z', region: null },
    { id: 'i', subscription: 's', topic: 't', project: 'p', zone: 'z' },
  ],
  [
    'sql.gcp/DatabaseInstance',
    { server_ca_cert: [{ cert: 'c' }] },
    { serverCACertificateCert: 'c', 'attribute.server_ca_cert.0.cert': 'c' },
  ],
  ['sql.gcp.jet.crossplane.io/User', { name: 'app' }, { username: 'app' }],
  [
    'containerservice.azure/KubernetesCluster',
    { kube_config_raw: 'raw', kube_config: [{ host: 'h', client_key: encodeBase64('key') }] },
    {
      kubeconfig: 'raw',
      'kubeconfig.clientkey': 'key',
      'attribute.kube_config_raw': 'raw',
      'attribute.kube_config.0.host': 'h',
      'attribute.kube_config.0.client_key': encodeBase64('key'),
    },
  ],
  [
    'dbforpostgresql.azure/FlexibleServer',
    { ...azureServer, fqdn: 'f', administrator_password: 'p' },
    { username: 'admin@db', endpoint: 'f', port: '5432', password: 'p', 'attribute.administrator_password': 'p' },
  ],
  [
    'dbforpostgresql.azure/FlexibleServer',
    { name: 'db', administrator_login: null, fqdn: 'f' },
    { endpoint: 'f', port: '5432' },
  ],
  [
    'sql.azure/MSSQLServer',
    { ...azureServer, fully_qualified_domain_name: 'f' },
    { username: 'admin@db', endpoint: 'f' },
  ],
])("%s has Crossplane's keys", (name, attributes, expected) => {
  expect(getDetails(name, attributes)).toEqual(expected);
});

describe("a GKE cluster's kubeconfig", () => {
  const cluster = {
    name: 'main',
    endpoint: '203.0.113.7',
    master_auth: [{ cluster_ca_certificate: 'Y2E=', client_certificate: '', client_key: '' }],
    control_plane_endpoints_config: [{ dns_endpoint_config: [{ endpoint: 'gke.example' }] }],
  };
  const getKubeconfig = (attributes) => getDetails('container.gcp/Cluster', { ...cluster, ...attributes }).kubeconfig;

  test('has the layout that client-go writes', () => {
    expect(getKubeconfig({})).toBe(`apiVersion: v1
clusters:
- cluster:
    certificate-authority-data: Y2E=
    server: https://203.0.113.7
  name: main
contexts:
- context:
    cluster: main
    user: main
  name: main
current-context: main
kind: Config
users:
- name: main
  user: {}
`);
  });

  test('has the client certificate, if one was issued', () => {
    const master_auth = [{ client_certificate: 'Y2VydA==', client_key: 'a2V5' }];
    expect(getKubeconfig({ master_auth })).toContain('client-certificate-data: Y2VydA==\n    client-key-data: a2V5\n');
  });

  test("omits the cluster's CA for the DNS endpoint", () => {
    expect(getKubeconfig({ endpoint: 'gke.example' })).toContain('- cluster:\n    server: https://gke.example\n');
  });
});

test('a PKCS #12 key is reported as binary, and only its base64 is written', () => {
  const attributes = { private_key: Buffer.from([0x30, 0x82, 0xff]).toString('base64') };
  const name = 'cloudplatform.gcp/ServiceAccountKey';
  expect(getDetails(name, attributes)).toEqual({ 'attribute.private_key': attributes.private_key });
  expect(listBinaryKeys(toIdentity(findByName(name)), attributes)).toEqual([['private_key', 'private_key']]);
});

test.each([
  ['shard_node_3_12_endpoint_port', true],
  ['cluster_endpoint_0_address', true],
  ['shard_node_3_endpoint_port', false],
  ['custom_1', false],
])('whether %s is an indexed key of a MemoryDB cluster: %s', (key, expected) => {
  expect(isIndexedKey(toIdentity(findByName('memorydb.aws/Cluster')), key)).toBe(expected);
});

/** State with every attribute set, each string to the base64 of its path. Adds the sensitive strings to `secrets`. */
function generateValue(shape, path, secrets, isSensitive = false) {
  if (shape.kind === 'object') {
    const entries = shape.fields.values().map((member) => {
      const memberShape = member.block === 'single' ? member.type.of : member.type;
      const memberPath = `${path}.${member.name}`;
      return [member.name, generateValue(memberShape, memberPath, secrets, isSensitive || member.sensitive)];
    });
    return Object.fromEntries(entries);
  }
  if ('of' in shape) {
    const item = generateValue(shape.of, path, secrets, isSensitive);
    return shape.kind === 'map' ? { entry: item } : [item];
  }
  if (isSensitive) secrets.push(encodeBase64(path));
  return encodeBase64(path);
}

test.each(providers)('every custom key and sensitive attribute of %s is written from a complete state', (provider) => {
  const kinds = listCatalogKinds(provider).filter(
    ({ type, connectionAttributes, connectionKeys }) =>
      schemas[provider].resource(type) && connectionAttributes.length + Object.keys(connectionKeys).length > 0,
  );
  expect(kinds.length).toBeGreaterThan(50);
  const missing = kinds.flatMap((kind) => {
    const { block } = schemas[provider].resource(kind.type);
    const secrets = [];
    const details = getConnectionDetails(
      toIdentity(kind),
      generateValue(getBlockType(block), kind.type, secrets),
      block,
    );
    const expectedKeys = Object.keys(kind.connectionKeys).map((key) => key.replaceAll('*', '0').replaceAll('#', '1'));
    const unwrittenSecrets = secrets.filter((secret) => !Object.values(details).includes(secret));
    return [
      ...expectedKeys.filter((key) => !(key in details)).map((key) => `${kind.type}: ${key}`),
      ...unwrittenSecrets.map((secret) => Buffer.from(secret, 'base64').toString()),
    ];
  });
  expect(missing).toEqual([]);
});
