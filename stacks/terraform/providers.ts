import type { ProviderVersion } from '../../model/provider-schema.ts';

/** The providers that Crossplane kinds stand for, by local name. The settings can pin another version. */
export const defaultProviderVersions: Readonly<Record<string, ProviderVersion>> = {
  aws: { source: 'hashicorp/aws', version: '6.46.0' },
  google: { source: 'hashicorp/google', version: '7.33.0' },
  azurerm: { source: 'hashicorp/azurerm', version: '4.74.0' },
  alicloud: { source: 'aliyun/alicloud', version: '1.247.0' },
  equinix: { source: 'equinix/equinix', version: '2.2.0' },
  metal: { source: 'equinix/metal', version: '3.2.0' },
};

export function getProviderLocalName({ source }: ProviderVersion): string {
  return source.slice(source.lastIndexOf('/') + 1);
}

/** With its host, so that OpenTofu and Terraform write the same state. */
export function getQualifiedSource({ source }: ProviderVersion): string {
  return source.split('/').length > 2 ? source : `registry.terraform.io/${source}`;
}

/** How a state file names a provider configuration. */
export function formatProviderAddress({ alias, release }: { alias: string; release: ProviderVersion }): string {
  return `provider["${getQualifiedSource(release)}"].${alias}`;
}
