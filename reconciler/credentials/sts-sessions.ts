/** Temporary credentials from STS, cached while they outlast a step, so that provider processes can be reused. */
import {
  AssumeRoleCommand,
  type AssumeRoleCommandInput,
  GetWebIdentityTokenCommand,
  STSClient,
  type STSClientConfig,
} from '@aws-sdk/client-sts';
import { LRUCache } from 'lru-cache';
import { lambdaTimeoutSeconds } from '../workflow/state-machine.ts';

export interface AwsCredentials {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
}

interface Expiring<Value> {
  value: Value;
  expiresAt: number;
}

export type AssumeRoleStep = AssumeRoleCommandInput;

export interface StsSessions {
  /** Assumes each role with the previous one's session, starting from `keys` or the function's own credentials. */
  assumeRoles(steps: AssumeRoleStep[], keys?: AwsCredentials): Promise<Expiring<AwsCredentials>>;
  /** An OpenID Connect token whose subject is that role. */
  getIdentityToken(role: AssumeRoleStep, audience: string): Promise<Expiring<string>>;
}

/** The maximum duration that STS allows for role chaining. */
const sessionDurationSeconds = 3600;
/** A token may not outlive the session that asked for it. */
const tokenDurationSeconds = sessionDurationSeconds - 120;
const minRemainingLifetimeMs = (lambdaTimeoutSeconds + 300) * 1000;

export function createStsSessions(config: STSClientConfig, now: () => number = Date.now): StsSessions {
  const cache = new LRUCache<string, Promise<Expiring<unknown>>>({ max: 500 });

  /** Expiry uses the wall clock, which unlike a timer advances while Lambda is frozen. */
  async function getOrRenew<Value>(
    identity: unknown,
    obtain: () => Promise<Expiring<Value>>,
  ): Promise<Expiring<Value>> {
    const key = JSON.stringify(identity);
    const cachedSession = cache.get(key) as Promise<Expiring<Value>> | undefined;
    if (cachedSession) {
      const session = await cachedSession;
      if (session.expiresAt - now() >= minRemainingLifetimeMs) return session;
      if (cache.get(key) !== cachedSession) return getOrRenew(identity, obtain);
    }
    const newSession = obtain();
    cache.set(key, newSession);
    newSession.catch(() => cache.delete(key));
    return newSession;
  }

  async function withClient<Result>(keys: AwsCredentials | undefined, use: (client: STSClient) => Promise<Result>) {
    const client = new STSClient(keys ? { ...config, credentials: { ...keys } } : config);
    return use(client).finally(() => client.destroy());
  }

  async function assumeChain(
    [step, ...remainingSteps]: AssumeRoleStep[],
    keys?: AwsCredentials,
  ): Promise<Expiring<AwsCredentials>> {
    const command = new AssumeRoleCommand({ ...(step as AssumeRoleStep), DurationSeconds: sessionDurationSeconds });
    const { Credentials: granted } = await withClient(keys, (client) => client.send(command));
    if (!granted?.AccessKeyId || !granted.SecretAccessKey)
      throw new Error('The AssumeRole response from STS contains no credentials.');
    const { AccessKeyId: accessKeyId, SecretAccessKey: secretAccessKey, SessionToken: sessionToken } = granted;
    const value = { accessKeyId, secretAccessKey, sessionToken };
    return remainingSteps.length > 0
      ? assumeChain(remainingSteps, value)
      : { value, expiresAt: Number(granted.Expiration) };
  }

  return {
    assumeRoles: (steps, keys) => getOrRenew([steps, keys], () => assumeChain(steps, keys)),
    getIdentityToken: (role, audience) =>
      getOrRenew([role, audience], async () => {
        const command = new GetWebIdentityTokenCommand({
          Audience: [audience],
          SigningAlgorithm: 'RS256',
          DurationSeconds: tokenDurationSeconds,
        });
        const { value: keys } = await assumeChain([role]);
        const { WebIdentityToken, Expiration } = await withClient(keys, (client) => client.send(command));
        if (!WebIdentityToken) throw new Error('The GetWebIdentityToken response from STS contains no token.');
        return { value: WebIdentityToken, expiresAt: Number(Expiration) };
      }),
  };
}
