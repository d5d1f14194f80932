/** Finds the AWS account, Google project or Azure subscription that a provider configuration reaches. */

import { LRUCache } from 'lru-cache';
import { DiagnosticError } from '../../model/diagnostic-error.ts';
import { computeDigest } from '../../model/json.ts';
import { getProviderLocalName, type ProviderConfiguration } from '../../stacks/index.ts';
import type { CloudReader } from '../stack/cloud-reader.ts';
import type { OpenProvider } from '../stack/providers.ts';

type Identity = Pick<OpenProvider, 'account' | 'partition'>;

/** The same credentials are always the same account, so a warm worker asks once. */
const identities = new LRUCache<string, Identity>({ max: 200, ttl: 10 * 60_000 });

export async function identifyAccount(
  cloud: CloudReader,
  { configuration, instance, client }: Pick<OpenProvider, 'configuration' | 'instance' | 'client'>,
): Promise<Identity> {
  const { settings } = instance;
  if (getProviderLocalName(configuration.release) !== 'aws') {
    const account = settings.project ?? settings.subscription_id;
    return typeof account === 'string' ? { account } : {};
  }
  if (settings.skip_requesting_account_id) return {};
  const key = computeDigest(instance);
  const cached = identities.get(key);
  if (cached) return cached;
  const name = `ProviderConfig ${configuration.configName}`;
  const result = await cloud.read(`Signing in with ${name}`, (options) =>
    client.readData('aws_caller_identity', {}, options),
  );
  if (!result.ok)
    throw new DiagnosticError({ code: 'sign-in-failed', message: `${name} could not sign in to AWS. ${result.error}` });
  const identity = { account: String(result.value.account_id), partition: String(result.value.arn).split(':')[1] };
  identities.set(key, identity);
  return identity;
}

/** Their objects exist only in state, so a create with no recorded result made nothing, and any two can coexist. */
export function isLocalProvider({ release }: ProviderConfiguration): boolean {
  return ['random', 'tls', 'time', 'null'].includes(getProviderLocalName(release));
}
