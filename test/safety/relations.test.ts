// A relation is managed by a field of the parent or by other manifests, never by both.

import { useCompiler } from '../stacks/support.ts';
import { attributeReference, aws, managed, providerConfig, role, vpc, withSpec } from '../support/manifests.ts';

const { compileTree } = useCompiler();

const policyArn = 'arn:aws:iam::aws:policy/ReadOnlyAccess';
const app = role('app', { managedPolicyArns: [policyArn] }, { metadata: { labels: { team: 'web' } } });
const attachment = (fields, rest) => aws('iam/RolePolicyAttachment', 'read', { policyArn, ...fields }, rest);
const ssh = { protocol: 'tcp', fromPort: 22, toPort: 22, cidrBlocks: ['10.0.0.0/8'] };
const group = [vpc('net'), aws('ec2/SecurityGroup', 'web', { vpcIdRef: { name: 'net' }, ingress: [ssh] })];
const groupRule = (type) => aws('ec2/SecurityGroupRule', 'ssh', { type, securityGroupIdRef: { name: 'web' }, ...ssh });
const azure = (kind, name, fields) => managed('network.azure.upbound.io/v1beta1', kind, name, fields);
const route = { addressPrefix: '10.0.0.0/8', nextHopType: 'None' };
const routeTable = azure('RouteTable', 'main', {
  location: 'westeurope',
  resourceGroupName: 'prod',
  route: [{ name: 'a', ...route }],
});
const azureRoute = (resourceGroupName) => azure('Route', 'b', { routeTableName: 'main', resourceGroupName, ...route });

test.each([
  ['a Ref', [app, attachment({ roleRef: { name: 'app' } })]],
  ['a selector', [app, attachment({ roleSelector: { matchLabels: { team: 'web' } } })]],
  ['fromResource', [app, attachment({ role: attributeReference(app, 'name') })]],
  ['a literal name', [app, attachment({ role: 'app' })]],
  ['an assigned ID', [...group, groupRule('ingress')]],
  [
    'a literal URL',
    [
      aws('sqs/Queue', 'jobs', { name: 'jobs', policy: '{"Statement":[]}' }),
      aws('sqs/QueuePolicy', 'jobs', {
        queueUrl: 'https://sqs.us-east-1.amazonaws.com/123456789012/jobs',
        policy: '{}',
      }),
    ],
  ],
  ['a name in a resource group', [routeTable, azureRoute('prod')]],
])('a field that another manifest manages through %s is an error that names both', async (_how, tree) => {
  const [parent, child] = tree.slice(-2).map(({ kind, metadata }) => `${kind} ${metadata.name} \\(main.yaml:\\d+\\)`);
  expect((await compileTree(tree)).errors).toMatchObject([
    { code: 'relation-conflict', message: expect.stringMatching(`${parent} sets .* ${child}`) },
  ]);
});

test('a conflict between two stacks stops both', async () => {
  const { errors } = await compileTree({
    'sailplane.yaml': 'stacks: [a, b]',
    'a/role.yaml': [app],
    'b/attachment.yaml': [attachment({ role: 'app' })],
  });
  expect(errors.map(({ code, file }) => [code, file])).toEqual([
    ['relation-conflict', 'a/role.yaml'],
    ['relation-conflict', 'b/attachment.yaml'],
  ]);
});

test.each([
  ['an empty list', [role('app', { managedPolicyArns: [] }), attachment({ role: 'app' })]],
  ['another name', [app, attachment({ role: 'other' })]],
  [
    'another account',
    [app, providerConfig('prod'), attachment({ role: 'app' }, withSpec({ providerConfigRef: { name: 'prod' } }))],
  ],
  ['another resource group', [routeTable, azureRoute('dev')]],
  ['the other direction', [...group, groupRule('egress')]],
  ['a manifest that only observes', [app, attachment({ role: 'app' }, withSpec({ managementPolicies: ['Observe'] }))]],
  [
    'initProvider',
    [role('app', {}, withSpec({ initProvider: { managedPolicyArns: [policyArn] } })), attachment({ role: 'app' })],
  ],
])('there is no conflict with %s', async (_what, tree) => {
  expect((await compileTree(tree)).errors).toEqual([]);
});
