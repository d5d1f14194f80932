// Plain values for the table tests: no provider, no Terraform, no store and no real clock.
import { indexDesiredState } from '../../reconciler/stack/desired-state.ts';
import { openInMemoryState } from '../../reconciler/stack/stack-state.ts';
import { createEmptySnapshot } from '../../state/snapshot.ts';

export const stackName = 'prod';
export const startTime = '2030-01-01T00:00:00.000Z';

export function createFakeClock() {
  let time = Date.parse(startTime);
  return {
    now: () => time,
    advance(ms) {
      time += ms;
    },
  };
}

export const configuration = {
  alias: 'default',
  release: { source: 'hashicorp/aws', version: '6.0.0' },
  configName: 'default',
  settings: {},
  credentials: { kind: 'ambient' },
};

export function createRef(address) {
  const [type, name] = address.split('.');
  return { apiVersion: 'test/v1', kind: type, name, file: 'main.yaml', line: 1, address };
}

export function createResource(address, values = {}, overrides = {}) {
  return {
    ...createRef(address),
    type: address.split('.')[0],
    provider: 'default',
    arguments: values,
    inputs: [],
    dependsOn: [],
    createOnly: [],
    lines: {},
    naming: { annotated: false, providerAssigned: true, idForm: '{id}' },
    policy: { create: true, update: true, delete: true, paused: false },
    holdsData: false,
    ...overrides,
  };
}

export function createRecord(address, overrides = {}) {
  const { address: _, ...manifest } = createRef(address);
  return { manifest, provider: 'default', dependsOn: [], onRemoval: 'delete', holdsData: false, ...overrides };
}

/** `entries` maps each address to `{record, attributes}`. One without attributes has no object. */
export function createState(entries = {}) {
  const snapshot = createEmptySnapshot();
  snapshot.applyEntry({ alias: 'default', provider: configuration });
  for (const [address, { record, attributes }] of Object.entries(entries)) {
    const state = attributes && { provider: 'provider', object: { schema_version: 0, attributes } };
    snapshot.applyEntry({ address, record: createRecord(address, record), state });
  }
  return openInMemoryState(snapshot);
}

export function createView(resources, state) {
  return {
    stackName,
    desired: indexDesiredState(stackName, resources, []),
    state,
    upstream: new Map(),
    secrets: { get: () => undefined, getReadError: () => undefined },
    providers: { getConfiguration: () => configuration, getBlock: async () => ({}) },
  };
}
