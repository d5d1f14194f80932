import { useCompiler } from '../stacks/support.ts';
import { aws, managed, namespaced, providerConfig, subnet, toYaml, vpc, withSpec } from '../support/manifests.ts';

const { compileTree, compileValidTree } = useCompiler();

/** Observed, so that it needs no required argument. */
const observeOnly = { managementPolicies: ['Observe'] };
const buildManifest = (groupAndKind, fields) => {
  const [group, kind] = groupAndKind.split('/');
  const region = group.endsWith('.aws') ? { region: 'us-east-1' } : {};
  return managed(`${group}.upbound.io/v1beta1`, kind, 'a', { ...region, ...fields }, observeOnly);
};
const compileArguments = async (groupAndKind, fields) =>
  (await compileValidTree([buildManifest(groupAndKind, fields)])).get('a').arguments;

describe('a field that the provider has removed', () => {
  test.each([
    ['ec2.aws/EIP', { vpc: true }, {}],
    ['ec2.aws/VPC', { enableClassiclink: false }, {}],
    ['eks.aws/Addon', { resolveConflicts: 'NONE' }, {}],
    ['rds.aws/Instance', { securityGroupNames: [] }, {}],
    ['elasticache.aws/User', { arn: 'arn:aws:elasticache:us-east-1:111111111111:user:a' }, {}],
    ['elasticache.aws/ReplicationGroup', { authTokenUpdateStrategy: 'ROTATE' }, {}],
    ['redshift.aws/Cluster', { logging: [{ enable: false }] }, {}],
    [
      'sql.gcp/DatabaseInstance',
      { settings: [{ ipConfiguration: [{ requireSsl: false }] }] },
      { settings: [{ ipConfiguration: [{}] }] },
    ],
    ['network.azure/RouteTable', { disableBgpRoutePropagation: false }, {}],
  ])('%s accepts %j with a warning', async (kind, fields, equivalent) => {
    const { warnings, get } = await compileValidTree([buildManifest(kind, fields)]);
    expect(warnings).toMatchObject([{ code: 'field-ignored', file: 'main.yaml', line: expect.any(Number) }]);
    expect(get('a').arguments).toEqual(await compileArguments(kind, equivalent));
  });

  test.each([
    ['ec2.aws/EIP', { vpc: false }, 'Use domain instead'],
    ['ec2.aws/VPC', { enableClassiclink: true }, 'no replacement'],
    ['ec2.aws/Route', { instanceIdSelector: {} }, 'networkInterfaceId'],
    ['eks.aws/Addon', { resolveConflicts: 'OVERWRITE' }, 'resolveConflictsOnCreate'],
    ['redshift.aws/Cluster', { logging: { enable: true } }, 'aws_redshift_logging'],
    ['sql.gcp/DatabaseInstance', { settings: [{ ipConfiguration: [{ requireSsl: true }] }] }, 'sslMode'],
    ['containerservice.azure/KubernetesCluster', { apiServerAuthorizedIpRanges: ['10.0.0.0/8'] }, 'authorizedIpRanges'],
  ])('%s refuses %j', async (kind, fields, expected) => {
    const { errors } = await compileTree([buildManifest(kind, fields)]);
    expect(errors).toMatchObject([{ code: 'removed-field', message: expect.stringContaining(expected) }]);
  });

  test('a token keeps its update strategy', async () => {
    const fields = { authTokenUpdateStrategy: 'ROTATE', authTokenSecretRef: { namespace: 'a', name: 'b', key: 'c' } };
    expect(await compileArguments('elasticache.aws/ReplicationGroup', fields)).toMatchObject({
      auth_token_update_strategy: 'ROTATE',
    });
  });
});

describe('a field that a cluster prunes', () => {
  test('is ignored with a warning, and changes neither the ProviderConfig nor the target', async () => {
    const providerConfigRef = { name: 'other', kind: 'ClusterProviderConfig', namespace: 'team' };
    const { get, warnings } = await compileValidTree([
      providerConfig('other'),
      vpc('main', {}, withSpec({ providerConfigRef })),
      subnet(
        'a',
        'main',
        { vpcIdRef: { name: 'main', namespace: 'team', kind: 'VPC' } },
        withSpec({ providerRef: { name: 'default' } }),
      ),
    ]);
    expect(get('main').provider).toBe('aws_other_us-east-1');
    expect(get('a').dependsOn).toEqual([{ stack: 'default', address: 'aws_vpc.main' }]);
    expect(warnings.map(({ code, field }) => `${code} ${field}`).sort()).toEqual([
      'field-ignored spec.forProvider.vpcIdRef.kind',
      'field-ignored spec.forProvider.vpcIdRef.namespace',
      'field-ignored spec.providerConfigRef.kind',
      'field-ignored spec.providerConfigRef.namespace',
      'field-ignored spec.providerRef',
    ]);
  });

  test("includes a namespaced kind's providerConfigRef.policy", async () => {
    const providerConfigRef = { name: 'default', kind: 'ClusterProviderConfig', policy: { resolve: 'Always' } };
    const { warnings } = await compileValidTree([namespaced(vpc('main', {}, withSpec({ providerConfigRef })), 'team')]);
    expect(warnings).toMatchObject([{ code: 'field-ignored', field: 'spec.providerConfigRef.policy' }]);
  });

  test.each([
    [{}, { providerRef: { name: 'other' } }],
    [{}, { providerConfigRef: { name: 'default', knd: 'ProviderConfig' } }],
    [{ vpcIdRef: { name: 'main', kind: 'DefaultVPC' } }, {}],
  ])('stays an error if it is misspelt or means something else: %j %j', async (fields, spec) => {
    const { codes } = await compileTree([vpc('main'), subnet('a', 'main', fields, withSpec(spec))]);
    expect(codes).toEqual(['unknown-field']);
  });
});

test("a boolean that the provider declares as a string gets the provider's spelling, and text stays as typed", async () => {
  const manifests = [
    ['elasticache.aws/ReplicationGroup', { atRestEncryptionEnabled: '=True', description: '=True' }],
    [
      'ec2.aws/LaunchTemplate',
      { ebsOptimized: '=yes', blockDeviceMappings: [{ ebs: [{ encrypted: '=FALSE' }] }], tags: { encrypted: '=True' } },
    ],
    [
      'elbv2.aws/LBTargetGroup',
      { preserveClientIp: '=Off', loadBalancingCrossZoneEnabled: 'use_load_balancer_configuration' },
    ],
    ['container.gcp/NodePool', { nodeConfig: [{ kubeletConfig: [{ insecureKubeletReadonlyPortEnabled: false }] }] }],
  ];
  const text = manifests.map(([kind, fields]) => toYaml(buildManifest(kind, fields))).join('');
  const { resources } = await compileValidTree({ 'a.yaml': text.replaceAll(': =', ': ') });
  expect(Object.fromEntries(resources.map((resource) => [resource.kind, resource.arguments]))).toMatchObject({
    ReplicationGroup: { at_rest_encryption_enabled: 'true', description: 'True' },
    LaunchTemplate: {
      ebs_optimized: 'true',
      block_device_mappings: [{ ebs: [{ encrypted: 'false' }] }],
      tags: { encrypted: 'True' },
    },
    LBTargetGroup: {
      preserve_client_ip: 'false',
      load_balancing_cross_zone_enabled: 'use_load_balancer_configuration',
    },
    NodePool: { node_config: [{ kubelet_config: [{ insecure_kubelet_readonly_port_enabled: 'FALSE' }] }] },
  });
});

test('reserved tag keys are dropped wherever they tag an object, and kept in a filter', async () => {
  const tags = { 'aws:a': '1', 'elasticbeanstalk:b': '2', Name: '3' };
  const { 'aws:a': _reserved, ...kept } = tags;
  expect(await compileArguments('ec2.aws/Instance', { volumeTags: tags })).toHaveProperty('volume_tags', kept);
  expect(await compileArguments('elasticbeanstalk.aws/Application', { tags })).toHaveProperty('tags', {});
  const tag = ['aws:a', 'team'].map((key) => ({ key, value: '1' }));
  expect(await compileArguments('autoscaling.aws/AutoscalingGroup', { tag })).toHaveProperty('tag', [tag[1]]);
  expect(await compileArguments('s3.aws/BucketMetric', { filter: [{ tags }] })).toHaveProperty('filter', [{ tags }]);
});

describe('a reference whose target only another stack has', () => {
  async function getMessage(own, others, { uses = {}, files = {}, reference = {} } = {}) {
    const stacks = [...new Set([own, ...others, ...Object.keys(uses)])].map((path) => ({ path, uses: uses[path] }));
    const { errors } = await compileTree({
      'sailplane.yaml': toYaml({ stacks }),
      [`${own}/a.yaml`]: [subnet('web', 'main', reference)],
      ...Object.fromEntries(others.map((stack) => [`${stack}/a.yaml`, [vpc('main')]])),
      ...files,
    });
    expect(errors).toMatchObject([{ file: `${own}/a.yaml` }]);
    return errors[0].message;
  }

  test.each([
    ['envs/dev', 'envs/prod'],
    ['staging', 'production'],
    ['envs/dev/app', 'envs/prod/network'],
    ['app-dev', 'network-prod'],
    ['tenants/acme', 'tenants/globex'],
    ['tenants/acme/app', 'tenants/globex/network'],
    ['eu-west-1', 'us-east-1'],
  ])('%s is not advised to use %s', async (own, other) => {
    const message = await getMessage(own, [other]);
    expect(message).toMatch(/^There is no VPC "main"\. Add its manifest/);
    expect(message).not.toContain(other);
  });

  test.each([
    ['envs/dev', ['envs/prod', 'network'], 'network'],
    ['envs/dev', ['envs/prod', 'envs/shared'], 'envs/shared'],
    ['envs/dev/app', ['envs/a/network', 'envs/dev/edge', 'envs/prod/edge'], 'envs/dev/edge'],
    ['app-dev', ['network-dev', 'network-prod'], 'network-dev'],
  ])('%s is advised to use the shared one of %j', async (own, others, expected) => {
    expect(await getMessage(own, others)).toContain(`The stack ${expected} has one`);
  });

  test('a stack that another one already uses counts as shared', async () => {
    const options = { uses: { billing: ['edge'] }, files: { 'billing/a.yaml': [subnet('b', 'main')] } };
    expect(await getMessage('shop', ['edge'], options)).toContain('The stack edge has one');
  });

  test.each([
    [
      'would form a cycle',
      { uses: { network: ['dns'], dns: ['app'] }, files: { 'dns/a.yaml': [aws('ec2/EIP', 'a')] } },
    ],
    ['declares the same resources', { files: { 'network/b.yaml': [subnet('web', 'main')] } }],
    [
      'is out of reach of matchControllerRef',
      { reference: { vpcIdRef: null, vpcIdSelector: { matchControllerRef: true } } },
    ],
  ])('there is no advice to use a stack that %s', async (_reason, options) => {
    expect(await getMessage('app', ['network'], options)).not.toContain('"uses"');
  });
});
