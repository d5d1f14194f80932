// The real Google provider, on a loopback fake of Google's APIs.

import { createAmbientCredentialResolver } from '../../reconciler/credentials/ambient.ts';
import { startFakeGoogle } from '../../sandbox/google.ts';
import { useFixture } from '../support/fixture.ts';
import { externalName, managed } from '../support/manifests.ts';

const fixture = useFixture({ cloud: false });
let google;
let access;
beforeEach(async () => {
  google = await startFakeGoogle();
  access = createAmbientCredentialResolver(google.environment);
});
afterEach(() => google.stop());

const tree = [
  managed('cloudplatform.gcp.jet.crossplane.io/v1alpha2', 'Project', 'shop', {
    name: 'Shop',
    projectId: 'acme-shop',
    folderId: '123',
    billingAccount: '0000-1111',
    autoCreateNetwork: false,
  }),
];
const listCreateCalls = () => google.calls.filter((call) => call === 'POST /resourcemanager/v1/projects');

test('a slow project is created once, with billing and without its default network', async () => {
  google.createSeconds = 2;
  const result = await fixture.repository.apply(tree, { access });
  expect(result.problems).toEqual([]);
  expect(google.projects.get('acme-shop')).toMatchObject({ billingAccount: 'billingAccounts/0000-1111', networks: [] });
  expect([(await fixture.repository.state())['google_project.shop'].id, listCreateCalls().length]).toEqual([
    'projects/acme-shop',
    1,
  ]);
});

test('a project whose create ignores the stop is adopted and completed, with a warning for the field that was not applied', async () => {
  google.createSeconds = 600;
  const onStep = (number) => number === 3 && Object.assign(google.projects.get('acme-shop'), { readyAt: 0 });
  const result = await fixture.repository.apply(tree, { access, stepSeconds: 4, onStep, limits: { searchMs: 60_000 } });
  expect(result.problems).toEqual([
    expect.objectContaining({ severity: 'warning', message: expect.stringContaining('autoCreateNetwork') }),
  ]);
  expect(google.projects.get('acme-shop').billingAccount).toBe('billingAccounts/0000-1111');
  expect([(await fixture.repository.state())['google_project.shop'].id, listCreateCalls().length]).toEqual([
    'projects/acme-shop',
    1,
  ]);
});

test('a project is imported by the ID that the catalog gives, then renamed and deleted', async () => {
  const project = (name) => {
    const fields = { name, projectId: 'acme-shop', folderId: '123', deletionPolicy: 'DELETE' };
    return [
      managed(
        'cloudplatform.gcp.upbound.io/v1beta1',
        'Project',
        'shop',
        fields,
        {},
        externalName('acme-shop').metadata,
      ),
    ];
  };
  const resource = {
    projectId: 'acme-shop',
    projectNumber: '1',
    name: 'Shop',
    parent: { type: 'folder', id: '123' },
    lifecycleState: 'ACTIVE',
  };
  google.projects.set('acme-shop', { resource, services: [], networks: [], readyAt: 0 });
  const apply = (manifests) => fixture.repository.apply(manifests, { access });
  expect(await apply(project('Shop'))).toMatchObject({ errors: [], actions: { shop: 'import' } });
  expect(await apply(project('Store'))).toMatchObject({ errors: [], actions: { shop: 'update' } });
  expect(resource.name).toBe('Store');
  expect(await apply([])).toMatchObject({ errors: [], actions: { shop: 'delete' } });
  expect(resource.lifecycleState).toBe('DELETE_REQUESTED');
});
