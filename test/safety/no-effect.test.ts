// Every edit either appears in the plan or is reported as having no effect.

import { createDirectoryWith, startAsOperator, writeFiles } from '../cli/support.ts';
import {
  createSystemRepository,
  iam,
  openPullAndPlan,
  pushAndApply,
  system,
  useSystem,
} from '../pull-requests/harness.ts';
import {
  aws,
  externalName,
  logGroup,
  role,
  subnet,
  toYaml,
  trustPolicy,
  vpc,
  withAnnotations,
  withSpec,
} from '../support/manifests.ts';

useSystem();

const toFiles = (manifests) =>
  Object.fromEntries(manifests.map((manifest) => [`${manifest.metadata.name}.yaml`, toYaml(manifest)]));
const listWarnings = (run) =>
  run.annotations.filter(({ message }) => message.includes('no effect')).map(({ message }) => message);

test('the checks give the reason for each edit with no effect, once', async () => {
  const noUpdate = withSpec({ managementPolicies: ['Observe', 'Create', 'Delete'] });
  const initial = (description) => withSpec({ initProvider: { description } });
  const paused = withAnnotations({ 'crossplane.io/paused': 'true' });
  const network = { cidrBlock: '10.0.0.0/16' };
  const group = (name, ingress, rest) =>
    aws('ec2/SecurityGroup', name, { name, vpcIdRef: { name: 'net' }, ingress }, rest);
  const toRule = (port) => ({ protocol: 'tcp', fromPort: port, toPort: port, cidrBlocks: ['10.0.0.0/8'] });
  const initialRule = withSpec({ initProvider: { ingress: [{ description: 'first' }] } });
  const repository = await createSystemRepository(
    toFiles([
      aws('ec2/VPC', 'net', { ...network, enableDnsHostnames: true }),
      role('initial', {}, initial('first')),
      role('frozen', { description: 'first' }, noUpdate),
      role('paused', { description: 'first' }),
      role('equivalent'),
      role('formatted'),
      group('hidden', [toRule(80)], initialRule),
      group('reordered', [toRule(80), toRule(443)]),
    ]),
  );
  const edits = toFiles([
    aws('ec2/VPC', 'net', network),
    role('initial', {}, initial('second')),
    role('frozen', { description: 'second' }, noUpdate),
    role('paused', { description: 'second' }, paused),
    role('equivalent', { assumeRolePolicy: trustPolicy.replace('"sts:AssumeRole"', '["sts:AssumeRole"]') }),
    role('formatted', { assumeRolePolicy: JSON.stringify(JSON.parse(trustPolicy), null, 2) }),
    group('hidden', [toRule(8080)], initialRule),
    group('reordered', [toRule(443), toRule(80)]),
  ]);
  const expected = [
    /^Role\/equivalent: Changing assumeRolePolicy has no effect: the provider ignores/,
    /^Role\/frozen: Changing description has no effect: managementPolicies/,
    /^Role\/initial: Changing description has no effect: initProvider is only used/,
    /^Role\/paused: Changing description has no effect: the resource is paused/,
    /^SecurityGroup\/hidden: Changing ingress has no effect: initProvider sets a part/,
    /^VPC\/net: Removing enableDnsHostnames has no effect: the cloud keeps/,
  ].map((pattern) => expect.stringMatching(pattern));

  const { plan } = await openPullAndPlan(repository, edits);
  expect([plan.conclusion, plan.title]).toEqual(['success', '1 to update · 6 edits have no effect']);
  expect(plan.text).toMatch(/Role\/paused.*metadata only/);
  expect(listWarnings(plan).sort()).toEqual(expected);
  expect(plan.text).toContain('Changing description has no effect');
  const line = edits['initial.yaml'].split('\n').findIndex((text) => text.includes('description')) + 1;
  expect(plan.annotations).toContainEqual(expect.objectContaining({ path: 'initial.yaml', start_line: line }));

  const apply = await pushAndApply(repository, edits);
  expect(listWarnings(apply).sort()).toEqual(expected);
  expect(apply.text).toContain('Changing description has no effect');

  const later = await openPullAndPlan(
    repository,
    toFiles([role('frozen', { description: 'second', tags: {} }, noUpdate), logGroup('new')]),
  );
  expect([later.plan.conclusion, listWarnings(later.plan)]).toEqual(['success', []]);
});

test('the CLI shows the warning when there are no changes', async () => {
  const toTree = (description) => toFiles([role('local', {}, withSpec({ initProvider: { description } }))]);
  const directory = createDirectoryWith(toTree('first'));
  const runCommand = (...args) => startAsOperator(args, directory, system.cloudUrl).ended;
  expect((await runCommand('apply', '--yes')).status).toBe(0);
  writeFiles(directory, toTree('second'));
  for (const command of [['plan'], ['apply', '--yes']]) {
    const { status, stdout } = await runCommand(...command);
    expect([status, stdout]).toEqual([0, expect.stringMatching(/Changing description has no effect/)]);
    expect(stdout).toMatch(/local\.yaml:\d+/);
  }
});

test('an import reports the fields that it ignores, and a list that stays full is reported', async () => {
  await iam.createRole({ RoleName: 'found', Description: 'by hand', AssumeRolePolicyDocument: trustPolicy });
  const buildFiles = (fields) =>
    toFiles([
      role('found', {}, { ...externalName('found'), ...withSpec({ initProvider: { description: 'from Git' } }) }),
      vpc('net'),
      subnet('a', 'net'),
      aws('ec2/NetworkInterface', 'nic', { subnetIdRef: { name: 'a' }, ...fields }),
    ]);
  const repository = await createSystemRepository();
  expect(listWarnings(await pushAndApply(repository, buildFiles()))).toEqual([
    expect.stringMatching(/^Role\/found: Setting description has no effect: initProvider/),
  ]);
  expect(listWarnings((await openPullAndPlan(repository, buildFiles({ privateIps: [] }))).plan)).toEqual([
    expect.stringMatching(/^NetworkInterface\/nic: Setting privateIps has no effect: an empty value counts as unset/),
  ]);
});
