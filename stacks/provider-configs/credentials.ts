import { parse as parseIni } from 'ini';
import type { JsonObject } from '../../model/json.ts';
import type { ProviderConfiguration } from '../model.ts';
import { getProviderLocalName } from '../terraform/providers.ts';

/** The message never includes the credential text. */
export class CredentialsError extends Error {
  override readonly name = 'CredentialsError';
  readonly code = 'invalid-credentials';
}

/** By provider: the keys of the JSON that Crossplane reads, each with the provider argument that it sets. */
const jsonKeys: Record<string, Record<string, string>> = {
  azurerm: {
    subscriptionId: 'subscription_id',
    tenantId: 'tenant_id',
    clientId: 'client_id',
    clientSecret: 'client_secret',
    clientCertificate: 'client_certificate',
    clientCertificatePassword: 'client_certificate_password',
  },
  alicloud: {
    accessKeyID: 'access_key',
    accessKeySecret: 'secret_key',
    securityToken: 'security_token',
    access_key: 'access_key',
    secret_key: 'secret_key',
    security_token: 'security_token',
    region_id: 'region',
    region: 'region',
  },
  equinix: { client_id: 'client_id', client_secret: 'client_secret', token: 'token', auth_token: 'auth_token' },
  metal: { auth_token: 'auth_token' },
};

const iniKeys = { aws_access_key_id: 'access_key', aws_secret_access_key: 'secret_key', aws_session_token: 'token' };

/**
 * Converts the content of a ProviderConfig's Secret, variable or file to the provider arguments that
 * `configuration.settings` does not set.
 */
export function parseCredentialSettings(configuration: ProviderConfiguration, text: string): JsonObject {
  const supplied = Object.entries(parseCredentials(configuration, text.trim()));
  return Object.fromEntries(supplied.filter(([name]) => !Object.hasOwn(configuration.settings, name)));
}

function parseCredentials(configuration: ProviderConfiguration, text: string): JsonObject {
  const createFormatError = (expectedFormat: string) =>
    new CredentialsError(
      `The credentials of ProviderConfig ${configuration.configName} must be ${expectedFormat}. Store them again.`,
    );
  const provider = getProviderLocalName(configuration.release);
  if (provider === 'aws') {
    const section = Object.entries(parseIni(text)).find(([name]) => name.toLowerCase() === 'default');
    const settings = renameKeys(section?.[1] ?? parseIni(text), iniKeys);
    if (settings.access_key && settings.secret_key) return settings;
    throw createFormatError('an INI file with aws_access_key_id and aws_secret_access_key under [default]');
  }
  if (configuration.credentials.kind === 'secret' && configuration.credentials.format === 'access-token') {
    return { access_token: text };
  }
  const json = parseJsonObject(text);
  // The Google provider would interpret any other text as a file path.
  if (!json) throw createFormatError('a JSON object');
  if (provider === 'google') return { credentials: text };
  const keys = jsonKeys[provider];
  if (!keys) return json;
  const settings = renameKeys(json, keys);
  if (Object.keys(settings).length === 0) throw createFormatError(`JSON with some of ${Object.keys(keys).join(', ')}`);
  return settings;
}

/** Azure credentials may be a list of equivalent service principals; the first is used. */
function parseJsonObject(text: string): JsonObject | undefined {
  try {
    const [value] = [JSON.parse(text)].flat();
    return value !== null && typeof value === 'object' ? value : undefined;
  } catch {
    return undefined;
  }
}

function renameKeys(values: JsonObject, keys: Record<string, string>): JsonObject {
  return Object.fromEntries(Object.entries(keys).flatMap(([from, to]) => (values[from] ? [[to, values[from]]] : [])));
}
