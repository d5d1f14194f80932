/** Checks a ProviderConfig's variables, files and endpoints against the deployment's `allow` settings. */
import { isAbsolute } from 'node:path';
import type { Json } from '../../model/json.ts';
import type { ProviderConfiguration } from '../../stacks/index.ts';
import type { RepositorySettings } from '../deployment/settings.ts';
import { createProviderConfigError } from './provider-arguments.ts';

type Allowlist = RepositorySettings['allow'];

/** Provider arguments that determine where requests, and so credentials, are sent. */
const addressArgumentPattern = /endpoint|proxy|host|url|domain/;
/** Lambda's own variables hold the function's credentials. */
const reservedVariablePattern = /^(AWS_|_|LAMBDA_)/;

export function checkAllowlist(
  providerConfig: ProviderConfiguration,
  allowed: Allowlist,
  usesDeploymentIdentity: boolean,
): void {
  const createAllowlistError = (description: string, list: keyof Allowlist) =>
    createProviderConfigError(
      providerConfig,
      'consent-needed',
      `${description}. To permit that, add it to this repository's allow.${list} in the deployment's settings.`,
    );
  const source = providerConfig.credentials;
  if (source.kind === 'env' && reservedVariablePattern.test(source.name)) {
    throw createProviderConfigError(
      providerConfig,
      'reserved-variable',
      `reads ${source.name}, which is reserved for the worker. Use a Secret.`,
    );
  }
  if (source.kind === 'env' && !allowed.env.includes(source.name)) {
    throw createAllowlistError(`reads the worker's variable ${source.name}`, 'env');
  }
  if (source.kind === 'file' && !allowed.files.includes(source.path)) {
    throw createAllowlistError(`reads the worker's file ${source.path}`, 'files');
  }
  // A region becomes part of a host name.
  if (providerConfig.region && !/^[a-zA-Z0-9-]+$/.test(providerConfig.region)) {
    throw createProviderConfigError(
      providerConfig,
      'invalid-region',
      `is used with "${providerConfig.region}", which is not a valid region. Correct it.`,
    );
  }
  for (const [argument, value] of listStringArguments(providerConfig.settings)) {
    if (isFilePath(argument, value) && !allowed.files.includes(value)) {
      throw createAllowlistError(`names the worker's file ${value} in ${argument}`, 'files');
    }
    if (
      usesDeploymentIdentity &&
      addressArgumentPattern.test(argument) &&
      !isAllowedEndpoint(value, allowed.endpoints)
    ) {
      throw createAllowlistError(`would send the deployment's credentials to ${value} (${argument})`, 'endpoints');
    }
  }
}

function isFilePath(argument: string, value: string): boolean {
  if (argument.startsWith('assume_role.')) return false;
  return isAbsolute(value) || value.startsWith('~') || value.split('/').includes('..');
}

function isAllowedEndpoint(address: string, endpoints: string[]): boolean {
  const origin = URL.parse(address.includes('://') ? address : `https://${address}`)?.origin;
  return endpoints.some((endpoint) => new URL(endpoint).origin === origin);
}

/** Each string in `value`, with its dotted path. */
function listStringArguments(value: Json, path = ''): Array<[string, string]> {
  if (typeof value === 'string') return value ? [[path, value]] : [];
  if (Array.isArray(value)) return value.flatMap((item) => listStringArguments(item, path));
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value)
    .filter(([name]) => !name.endsWith('tags'))
    .flatMap(([name, item]) => listStringArguments(item, path ? `${path}.${name}` : name));
}
