/** The role chain, endpoint and boolean flags of an AWS ProviderConfig. */

import { formatSuggestion, quoteText } from '../../model/diagnostic.ts';
import type { Json, JsonObject } from '../../model/json.ts';
import type { LoadedProvider } from '../resources/kinds.ts';
import type { Field } from '../yaml/field.ts';

const booleanFlags = [
  'skip_credentials_validation',
  'skip_region_validation',
  'skip_requesting_account_id',
  's3_use_path_style',
];

export const awsFields = ['assumeRoleChain', 'endpoint', 'skip_metadata_api_check', ...booleanFlags];

export function readAwsSettings(
  spec: Field,
  provider: LoadedProvider,
  region: string | undefined,
): Record<string, Json | undefined> {
  const chain = spec.get('assumeRoleChain').readItems().map(readRole);
  return {
    ...Object.fromEntries(booleanFlags.map((name) => [name, spec.get(name).readBoolean()])),
    // The provider has this one as a string.
    skip_metadata_api_check: spec.get('skip_metadata_api_check').readBoolean()?.toString(),
    assume_role: chain.length > 0 ? chain : undefined,
    endpoints: spec.get('endpoint').isSet
      ? readEndpoints(spec.get('endpoint'), provider, region ?? 'us-east-1')
      : undefined,
  };
}

function readRole(role: Field): JsonObject {
  role.rejectUnknownKeys(['roleARN', 'externalID', 'tags', 'transitiveTagKeys']);
  const externalId = role.get('externalID').readString();
  const tags = role
    .get('tags')
    .readItems()
    .map((tag) =>
      ['key', 'value'].map((name) => tag.rejectUnknownKeys(['key', 'value']).get(name).requireValue().readString()),
    );
  const transitive = role.get('transitiveTagKeys').readStrings();
  return {
    role_arn: role.get('roleARN').requireValue().readString() ?? '',
    ...(externalId ? { external_id: externalId } : {}),
    ...(tags.length > 0 ? { tags: Object.fromEntries(tags) } : {}),
    ...(transitive.length > 0 ? { transitive_tag_keys: transitive } : {}),
  };
}

/** Without `services`, covers all services: a ProviderConfig for an emulator must never reach the real cloud. */
function readEndpoints(endpoint: Field, { schema }: LoadedProvider, region: string): JsonObject[] | undefined {
  endpoint.rejectUnknownKeys([
    'url',
    'services',
    'partitionId',
    'hostnameImmutable',
    'signingName',
    'signingRegion',
    'signingMethod',
    'source',
  ]);
  const url = endpoint.get('url').rejectUnknownKeys(['type', 'static', 'dynamic']);
  const type = url.get('type').requireValue().readEnum(['Static', 'Dynamic', 'Auto']);
  if (type === undefined || type === 'Auto') return undefined;
  const knownServices = Object.keys(schema.provider.block_types?.endpoints?.block.attributes ?? {});
  const selectedServices = endpoint
    .get('services')
    .readItems()
    .flatMap((item) => {
      const service = item.requireValue().readString()?.toLowerCase();
      if (service === undefined || knownServices.includes(service)) return service ?? [];
      const hint = formatSuggestion(service, knownServices, "Use a name from the provider's endpoints block.");
      return item.reportError('invalid-value', `The AWS provider has no service ${quoteText(service)}. ${hint}`) ?? [];
    });
  const dynamic = url.get('dynamic').rejectUnknownKeys(['protocol', 'host']);
  const staticUrl = type === 'Static' ? (url.get('static').requireValue().readString() ?? '') : undefined;
  const [protocol, host] =
    staticUrl === undefined ? ['protocol', 'host'].map((name) => dynamic.get(name).requireValue().readString()) : [];
  const getServiceUrl = (service: string) =>
    staticUrl ?? `${protocol}://${service}.${service === 'iam' ? '' : `${region}.`}${host}`;
  return [
    Object.fromEntries(
      (selectedServices.length > 0 ? selectedServices : knownServices).map((service) => [
        service,
        getServiceUrl(service),
      ]),
    ),
  ];
}
