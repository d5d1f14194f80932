// Which manifest an object belongs to, when several stacks, kinds or environments could claim it.
import { CreateVpcCommand } from '@aws-sdk/client-ec2';
import { CreateRoleCommand, GetRoleCommand } from '@aws-sdk/client-iam';
import { createDirectoryWith, writeFiles } from '../cli/support.ts';
import { useFixture } from '../support/fixture.ts';
import * as m from '../support/manifests.ts';
import { commitAll, createRunner, removePath, roleYaml } from './removals-support.ts';

const fixture = useFixture();
const { plan, apply, listRoles } = createRunner(fixture);
const observe = { spec: { managementPolicies: ['Observe'] } };
const orphan = { spec: { deletionPolicy: 'Orphan' } };
const listCodes = ({ errors }) => errors.map(({ code }) => code);
const listVpcIds = async () => (await fixture.listVpcs()).map(({ VpcId }) => VpcId);
const createRole = (RoleName) =>
  fixture.iam.send(new CreateRoleCommand({ RoleName, AssumeRolePolicyDocument: m.trustPolicy }));
const getRole = async (RoleName) => (await fixture.iam.send(new GetRoleCommand({ RoleName }))).Role;
const createVpc = async () => (await fixture.ec2.send(new CreateVpcCommand({ CidrBlock: '10.0.0.0/16' }))).Vpc.VpcId;

function createTree(a, b, settings = 'stacks: [a, b]') {
  const configs = [
    m.providerConfig('default'),
    m.providerConfig('other'),
    { ...m.providerConfig('default', {}, 'aws.m.upbound.io/v1beta1'), kind: 'ClusterProviderConfig' },
  ];
  return { 'sailplane.yaml': settings, 'configs.yaml': configs, 'a/main.yaml': a, 'b/main.yaml': b };
}

describe('an object that another stack imports or holds', () => {
  const importing = (name, spec = {}) => m.role(name, { description: 'moved' }, { ...m.externalName(name), spec });
  const before = [
    m.role('adopted', {}, m.externalName('adopted')),
    m.role('grouped'),
    m.nativeResource('aws/IamRole', 'direct', { name: 'direct', assumeRolePolicy: m.trustPolicy }),
  ];
  const after = [
    importing('adopted', { providerConfigRef: { name: 'other' } }),
    m.namespaced(importing('grouped'), 'team'),
    importing('direct'),
  ];

  test.each([[[undefined]], [[['a'], ['b'], ['a']]], [[['b'], ['a']]]])('moves in the order %j', async (runs) => {
    const { repository } = fixture;
    await createRole('adopted');
    await repository.apply(createTree(before, []));
    const names = await listRoles();
    const ids = (await Promise.all(names.map(getRole))).map(({ RoleId }) => RoleId);

    const planned = await repository.plan(createTree([], after));
    expect(planned.errors).toEqual([]);
    expect(Object.values(planned.actions)).not.toContain('delete');
    let result;
    for (const stacks of runs) result = await repository.push(createTree([], after), { stacks });

    expect(result.outcome).toBe('succeeded');
    const roles = await Promise.all(names.map(getRole));
    expect(roles.map(({ RoleId, Description }) => [RoleId, Description])).toEqual(ids.map((id) => [id, 'moved']));
    expect(await repository.state('a')).toEqual({});
    expect(Object.keys(await repository.state('b'))).toHaveLength(3);
  });

  test('is not deleted through the record that a half-applied move left', async () => {
    const { repository } = fixture;
    await repository.apply(createTree([m.role('kept'), m.vpc('main')], []));
    const [id] = await listVpcIds();
    await repository.apply(createTree([], [m.role('kept', {}, orphan), m.vpc('main')]), { stacks: ['b'] });
    const renamed = m.vpc('core', {}, m.withAnnotations({ 'sailplane.io/renamed-from': 'main' }));
    await repository.apply(createTree([], [m.role('kept', {}, orphan), renamed]), { stacks: ['b'] });

    const result = await repository.apply(createTree([], [m.vpc('core')]));

    expect(result.actions).toEqual({ kept: 'forget', main: 'forget' });
    expect([await listRoles(), await listVpcIds()]).toEqual([['kept'], [id]]);
  });

  test('is deleted if the other stack only observes it', async () => {
    const observer = m.role('watcher', {}, { ...m.externalName('owned'), ...observe });
    await fixture.repository.apply(createTree([m.role('owned')], []));
    await fixture.repository.apply(createTree([m.role('owned')], [observer]));
    expect((await fixture.repository.apply(createTree([], [observer]))).actions).toEqual({ owned: 'delete' });
    expect(await listRoles()).toEqual([]);
  });
});

describe('an object that was only observed', () => {
  test('is left alone by a manifest that does not name it', async () => {
    const { repository } = fixture;
    const ids = [await createVpc(), await createVpc()];
    await createRole('theirs');
    const observers = ['moved', 'edited'].map((name, index) =>
      m.vpc(name, {}, { ...m.externalName(ids[index]), ...observe }),
    );
    await repository.apply(createTree([...observers, m.role('theirs', {}, observe)], []));

    const tree = createTree([m.vpc('edited'), m.role('theirs', { description: 'ours' })], [m.vpc('moved')]);
    expect(listCodes(await repository.plan(tree))).toEqual(['already-exists']);
    expect(listCodes(await repository.push(tree))).toEqual(['already-exists']);
    expect(await listVpcIds()).toHaveLength(4);
    await repository.apply(createTree([], []));

    expect((await listVpcIds()).sort()).toEqual(ids.sort());
    expect((await getRole('theirs')).Description).toBeFalsy();
  });

  test('is imported with the annotation, unlike one that was managed before', async () => {
    const { repository } = fixture;
    for (const name of ['observed', 'adopted']) await createRole(name);
    const observer = m.role('observed', {}, observe);
    await repository.apply([observer, m.role('adopted', {}, m.externalName('adopted')), m.role('created')]);
    await repository.apply([observer, m.role('adopted', {}, observe), m.role('created', {}, observe)]);

    const fields = { description: 'ours' };
    const managed = [
      m.role('observed', fields, m.externalName('observed')),
      m.role('adopted', fields),
      m.role('created', fields),
    ];
    expect((await repository.apply(managed)).actions).toEqual({
      observed: 'import',
      adopted: 'update',
      created: 'update',
    });
    await repository.apply([]);
    expect(await listRoles()).toEqual([]);
  });
});

describe('a manifest of the same name in another environment', () => {
  test.each([
    ['in Git', commitAll],
    ['outside Git', (directory) => directory],
  ])('is not a move target %s', async (_title, commit) => {
    const content = m.toYaml(m.vpc('main'));
    const settings = 'stacks: [dev, {path: prod, mode: observe}]';
    const files = { 'dev/vpc.yaml': content, 'dev/role.yaml': roleYaml('app'), 'prod/vpc.yaml': content };
    const directory = commit(createDirectoryWith({ 'sailplane.yaml': settings, ...files }));
    await apply(directory);
    removePath(directory, 'dev/vpc.yaml');

    expect((await apply(commit(directory))).errors).toEqual([]);
    expect(await listVpcIds()).toEqual([]);
  });

  test('holds the delete if it may be a copy that was meant as a move', async () => {
    const content = m.toYaml(m.vpc('main'));
    const directory = commitAll(createDirectoryWith({ 'sailplane.yaml': 'stacks: [a, b]', 'a/vpc.yaml': content }));
    await apply(directory);
    const [id] = await listVpcIds();
    commitAll(writeFiles(directory, { 'b/vpc.yaml': content }));
    removePath(directory, 'a');

    const { rows } = await apply(commitAll(directory), 'reviewed');
    expect(rows.find(({ action }) => action === 'delete').phase).toBe('held');
    expect(await listVpcIds()).toContain(id);
  });

  test('is not a move target if it names another object', async () => {
    const createGroup = (name) => m.aws('ec2/SecurityGroup', 'web', { name, description: 'Web' }, orphan);
    await fixture.repository.apply(createTree([createGroup('dev')], []));
    const { rows } = await fixture.repository.plan(createTree([], [createGroup('prod')]));
    expect(rows.map(({ action }) => action).sort()).toEqual(['create', 'forget']);
  });

  test('does not block a removal from an excluded file, unlike the manifest itself', async () => {
    const createApp = (name) => m.toYaml(m.role('app', {}, m.externalName(name)));
    const files = {
      'dev/app.yaml': createApp('dev-app'),
      'dev/copied.yaml': roleYaml('copied'),
      'dev/hidden.yaml': roleYaml('hidden'),
    };
    const excluded = { 'prod/app.yaml': createApp('prod-app'), 'prod/copied.yaml': roleYaml('copied') };
    const directory = commitAll(createDirectoryWith({ 'sailplane.yaml': 'exclude: [prod]', ...files, ...excluded }));
    await apply(directory);
    removePath(directory, 'dev');
    commitAll(writeFiles(directory, { 'prod/hidden.yaml': roleYaml('hidden') }));

    expect((await plan(directory)).problems).toMatchObject([
      { code: 'left-alone', message: expect.stringContaining('prod/hidden.yaml') },
    ]);
    await apply(directory);
    expect(await listRoles()).toEqual(['hidden']);
  });
});
