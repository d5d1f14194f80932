// Kinds that Crossplane's releases name differently. The manifests of each release must identify the same object.
import { useCompiler } from '../stacks/support.ts';
import { aws, externalName } from '../support/manifests.ts';

const { compileValidTree } = useCompiler();

const createManifest = (apiVersion, kind, name, forProvider) => ({
  apiVersion,
  kind,
  metadata: { name },
  spec: { forProvider, managementPolicies: ['Observe'] },
});

/** The implied ID, with the arguments filled in. */
function formatId({ naming, arguments: values }) {
  const formatPart = (part) => (part.argument ? values[part.argument[0]] : `{${part.setting ?? part.client}}`);
  return naming.impliedId?.map((part) => (typeof part === 'string' ? part : formatPart(part))).join('');
}

const resourceGroup = '/subscriptions/{subscription_id}/resourceGroups/rg/providers';

test.each([
  [
    'cloudplatform.gcp/ServiceAccount',
    { project: 'p' },
    'account_id',
    'projects/p/serviceAccounts/main@p.iam.gserviceaccount.com',
  ],
  [
    'eventhub.azure/EventHub',
    { resourceGroupName: 'rg', namespaceName: 'ns' },
    'name',
    `${resourceGroup}/Microsoft.EventHub/namespaces/ns/eventhubs/main`,
  ],
  ['eventhub.azure/EventHub', { namespaceId: '/ns' }, 'name', '/ns/eventhubs/main'],
  [
    'network.azure/PrivateDNSARecord',
    { resourceGroupName: 'rg', zoneName: 'z' },
    'name',
    `${resourceGroup}/Microsoft.Network/privateDnsZones/z/A/main`,
  ],
  [
    'managedidentity.azure/FederatedIdentityCredential',
    { parentId: '/i' },
    'name',
    '/i/federatedIdentityCredentials/main',
  ],
  [
    'managedidentity.azure/FederatedIdentityCredential',
    { userAssignedIdentityId: '/i' },
    'name',
    '/i/federatedIdentityCredentials/main',
  ],
  ['chime.aws/VoiceConnector', { region: 'us-east-1' }, 'name', undefined],
  ['cloudfront.aws/OriginRequestPolicy', {}, 'name', undefined],
  [
    'managedkafka.gcp/ACL',
    { project: 'p', location: 'l', cluster: 'c' },
    'acl_id',
    'projects/p/locations/l/clusters/c/acls/main',
  ],
])('%s with %j is named after metadata.name', async (name, forProvider, nameArgument, expectedId) => {
  const [group, kind] = name.split('/');
  const [resource] = (
    await compileValidTree([createManifest(`${group}.upbound.io/v1beta1`, kind, 'main', forProvider)])
  ).resources;
  expect(resource.arguments[nameArgument]).toBe('main');
  expect(resource.naming).toMatchObject({ externalName: 'main', providerAssigned: false });
  expect(formatId(resource)).toBe(expectedId);
});

test.each([
  ['v1beta2', 'SecurityGroup'],
  ['v1beta3', 'VirtualNetwork'],
])("a %s flow log's targetResourceIdRef names a %s", async (version, targetKind) => {
  const { get } = await compileValidTree([
    createManifest('network.azure.upbound.io/v1beta1', targetKind, 'target', { resourceGroupName: 'rg' }),
    createManifest(`network.azure.upbound.io/${version}`, 'WatcherFlowLog', 'log', {
      targetResourceIdRef: { name: 'target' },
    }),
  ]);
  expect(get('log').inputs).toMatchObject([{ reference: { address: get('target').address, attribute: ['id'] } }]);
});

test('a kind whose ID the cloud assigns is looked up by its arguments, and referred to by its name', async () => {
  const { get } = await compileValidTree([
    aws('sesv2/Tenant', 'tenant', { tenantName: 'acme' }),
    aws('sesv2/TenantResourceAssociation', 'link', { tenantNameRef: { name: 'tenant' }, resourceArn: 'arn' }),
  ]);
  expect(formatId(get('tenant'))).toBe('acme');
  expect(get('link').inputs).toMatchObject([{ reference: { attribute: ['tenant_name'] } }]);
});

const policyId = 'ccca32ef-dce3-4df3-80df-1bd3000bc4d3';

test.each([
  [undefined, undefined, 'main', undefined],
  ['my-policy', undefined, 'my-policy', undefined],
  [undefined, 'my-policy', 'my-policy', undefined],
  [policyId, 'my-policy', 'my-policy', policyId],
  [policyId, undefined, 'main', policyId],
])(
  'an OriginRequestPolicy with the annotation %s and name %s is named %s, with the ID %s',
  async (annotation, name, expectedName, expectedId) => {
    const options = { ...(annotation && externalName(annotation)), spec: { managementPolicies: ['Observe'] } };
    const { get, warnings } = await compileValidTree([
      aws('cloudfront/OriginRequestPolicy', 'main', { name }, options),
    ]);
    expect(warnings).toEqual([]);
    expect(get('main').arguments.name).toBe(expectedName);
    expect(formatId(get('main'))).toBe(expectedId);
  },
);
