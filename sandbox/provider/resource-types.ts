import { randomUUID } from 'node:crypto';
import type { JsonObject } from '../../model/json.ts';
import type { SchemaAttribute } from '../../model/provider-schema.ts';

export interface ResourceType {
  schemaVersion: number;
  attributes: Record<string, SchemaAttribute>;
  /** Arguments whose change forces a replacement. */
  forceNew: string[];
  conflicting?: [string, string];
  /** The attributes that the cloud computes on create, unless they are configured. */
  assign(planned: JsonObject): JsonObject & { id: string };
}

export interface ProviderDefinition {
  settings: Record<string, SchemaAttribute>;
  types: Record<string, ResourceType>;
}

const required = { type: 'string', required: true };
const optional = { type: 'string', optional: true };
const computed = { type: 'string', computed: true };
const secret = { ...optional, sensitive: true };
const number = { type: 'number', optional: true };
const flag = { type: 'bool', optional: true };
const list = { type: ['list', 'string'], optional: true };

const alicloud: ProviderDefinition = {
  settings: { access_key: optional, secret_key: optional, security_token: optional, region: optional },
  types: {
    alicloud_cs_managed_kubernetes: {
      schemaVersion: 0,
      attributes: {
        id: computed,
        name: optional,
        availability_zone: optional,
        cluster_spec: optional,
        key_name: optional,
        new_nat_gateway: flag,
        password: secret,
        pod_cidr: optional,
        pod_vswitch_ids: list,
        service_cidr: optional,
        slb_internet_enabled: flag,
        vswitch_ids: list,
        version: { ...optional, computed: true },
        worker_instance_types: list,
        worker_number: number,
        worker_vswitch_ids: list,
      },
      forceNew: ['pod_cidr', 'service_cidr'],
      // A cluster is found by this ID, never by its name.
      assign: () => ({ id: `c${randomUUID().replaceAll('-', '')}`, version: '1.22.3' }),
    },
  },
};

const metal: ProviderDefinition = {
  settings: { auth_token: secret, max_retries: number, max_retry_wait_seconds: number },
  types: {
    metal_project: {
      schemaVersion: 0,
      attributes: { id: computed, name: required },
      forceNew: [],
      assign: () => ({ id: randomUUID() }),
    },
    metal_device: {
      schemaVersion: 0,
      attributes: {
        id: computed,
        project_id: required,
        plan: required,
        operating_system: required,
        hostname: optional,
        billing_cycle: optional,
        metro: { ...optional, computed: true },
        facilities: { ...list, computed: true },
        tags: list,
        user_data: secret,
        custom_data: secret,
        root_password: { ...computed, sensitive: true },
        access_public_ipv4: computed,
      },
      forceNew: ['project_id', 'plan', 'operating_system', 'metro', 'facilities'],
      // Only one may be configured, yet the cloud reports both.
      conflicting: ['metro', 'facilities'],
      assign: ({ metro }) => ({
        id: randomUUID(),
        metro: 'da',
        facilities: [`${metro ?? 'da'}11`],
        root_password: `root-${randomUUID()}`,
        access_public_ipv4: '192.0.2.10',
      }),
    },
  },
};

/** A type whose arguments select the fault to inject. Its second schema version has no `legacy`. */
function defineThingType(schemaVersion: number): ResourceType {
  return {
    schemaVersion,
    attributes: {
      id: computed,
      name: required,
      note: optional,
      secret,
      ...(schemaVersion === 0 && { legacy: optional }),
      /** `creating`, then `available`. */
      status: computed,
      /** `plan`, `read`, `create`, `update`, `delete`, or `created`: just after the cloud accepted the create. */
      panic_on: optional,
      /** The same steps, but the provider returns an error. */
      fail_on: optional,
      create_seconds: number,
      ignore_stop: flag,
    },
    forceNew: ['name'],
    assign: () => ({ id: `thing-${randomUUID()}`, status: 'available' }),
  };
}

/** `alicloud` and `metal` imitate those providers. Any other name serves `<name>_thing`. */
export function getProviderDefinition(provider: string, schemaVersion: number): ProviderDefinition {
  const generic = { settings: { account: optional }, types: { [`${provider}_thing`]: defineThingType(schemaVersion) } };
  return { alicloud, metal }[provider] ?? generic;
}
