import { EC2 } from '@aws-sdk/client-ec2';
import { getAwsClientConfig } from '../../sandbox/moto.ts';
import {
  createSystemRepository,
  mergeAndApply,
  openPullAndPlan,
  pushAndApply,
  runDriftScan,
  system,
  useSystem,
} from '../pull-requests/harness.ts';
import { aws, fromSecret, providerConfig, subnet, toYaml, vpc, withLabels } from '../support/manifests.ts';

useSystem();

const joinManifests = (...manifests) => manifests.map(toYaml).join('');

test('a network written for an older cluster is planned, applied and scanned as it is', async () => {
  const repository = await createSystemRepository(undefined, { identities: { aws: { pod: {} } } });
  const ini = '[default]\naws_access_key_id = testing\naws_secret_access_key = testing\n';
  await system.store(repository.fullName).secrets.update('ops', 'keys', () => ({ ini }));
  await pushAndApply(repository, {
    'configs.yaml': joinManifests(
      providerConfig('default', fromSecret('keys')),
      providerConfig('pod', { credentials: { source: 'IRSA' } }),
    ),
  });
  const inVpc = { vpcIdSelector: { matchLabels: { network: 'edge' } } };
  const routeTableIdRef = { name: 'egress' };
  const network = joinManifests(
    vpc(
      'edge',
      { enableClassiclink: false },
      { ...withLabels({ network: 'edge' }), spec: { providerConfigRef: { name: 'pod', kind: 'ProviderConfig' } } },
    ),
    subnet('outer', 'edge'),
    aws('ec2/EIP', 'address', { vpc: true }),
    aws('ec2/NATGateway', 'nat', { allocationIdRef: { name: 'address' }, subnetIdRef: { name: 'outer' } }),
    aws('ec2/RouteTable', 'egress', inVpc),
    aws('ec2/RouteTableAssociation', 'outer', { routeTableIdRef, subnetIdRef: { name: 'outer' } }),
    aws('ec2/Route', 'out', { routeTableIdRef, destinationCidrBlock: '0.0.0.0/0', natGatewayIdRef: { name: 'nat' } }),
  );

  const { pull, plan } = await openPullAndPlan(repository, { 'network.yaml': network });
  expect(plan).toMatchObject({ conclusion: 'success', title: expect.stringContaining('7 to create') });
  for (const field of ['forProvider.vpc', 'forProvider.enableClassiclink', 'providerConfigRef.kind'])
    expect(plan.text).toContain(`${field} is ignored`);
  expect(await mergeAndApply(repository, pull)).toMatchObject({ conclusion: 'success', title: '7 created' });
  expect(await runDriftScan(repository)).toMatchObject({
    conclusion: 'success',
    title: expect.stringContaining('No drift'),
  });

  const ec2 = new EC2(getAwsClientConfig(system.cloudUrl));
  const [address] = (await ec2.describeAddresses({})).Addresses;
  const [gateway] = (await ec2.describeNatGateways({})).NatGateways;
  expect(address.Domain).toBe('vpc');
  expect(gateway.NatGatewayAddresses).toMatchObject([{ AllocationId: address.AllocationId }]);
  const routes = (await ec2.describeRouteTables({})).RouteTables.flatMap(({ Routes }) => Routes);
  expect(routes).toContainEqual(expect.objectContaining({ NatGatewayId: gateway.NatGatewayId }));
});
