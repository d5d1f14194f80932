/** Health checks of the GitHub App: its key, permissions, webhook and installations. */
import type { Octokit } from '@octokit/rest';
import { type AppCredentials, type ClientOptions, createOctokit, getHttpStatus } from '../client.ts';
import { appPermissions, SUBSCRIBED_EVENTS } from './manifest.ts';

export interface HealthCheckResult {
  name: string;
  ok: boolean;
  /** The finding and, for a failure, the fix. */
  detail: string;
}

interface AppAccess {
  permissions: Record<string, string | undefined>;
  events: string[];
}

export async function checkApp(
  options: ClientOptions & { app: AppCredentials; repositories: string[]; webhookUrl?: string },
): Promise<HealthCheckResult[]> {
  const api = createOctokit({ appId: options.app.appId, privateKey: options.app.privateKey }, options);
  let app: AppAccess & { slug?: string; html_url: string };
  try {
    app = (await api.apps.getAuthenticated()).data as typeof app;
  } catch (error) {
    const remedy =
      getHttpStatus(error) === 500 ? 'Check the base URL.' : 'Check the App ID, or store a new private key.';
    return [{ name: 'GitHub App', ok: false, detail: `Could not sign in: ${(error as Error).message}. ${remedy}` }];
  }
  return Promise.all([
    { name: 'GitHub App', ok: true, detail: `Signed in as ${app.slug}.` },
    runHealthCheck('App permissions', 'The App has all required permissions and events.', async () => {
      const missing = describeMissingAccess(app);
      return missing && `The App lacks ${missing}. Add that under "Permissions & events" in the App's settings.`;
    }),
    runHealthCheck('Webhook', 'The webhook is configured, and its last delivery did not fail.', () =>
      findWebhookError(api, options.webhookUrl),
    ),
    ...options.repositories.map((repository) =>
      runHealthCheck(`Installation on ${repository}`, 'Installed.', () =>
        findInstallationError(api, repository, app.html_url),
      ),
    ),
  ]);
}

async function runHealthCheck(
  name: string,
  successDetail: string,
  findError: () => Promise<string | undefined>,
): Promise<HealthCheckResult> {
  const errorDetail = await findError().catch(
    (error: Error) => `The request to GitHub failed: ${error.message}. Try again.`,
  );
  return { name, ok: !errorDetail, detail: errorDetail || successDetail };
}

function describeMissingAccess({ permissions, events }: AppAccess): string {
  const missingPermissions = Object.entries(appPermissions).filter(
    ([name, level]) => ![level, 'write'].includes(permissions[name] ?? ''),
  );
  return [
    ...missingPermissions.map(([name, level]) => `the permission ${name}: ${level}`),
    ...SUBSCRIBED_EVENTS.filter((event) => !events.includes(event)).map((event) => `the event ${event}`),
  ].join(', ');
}

async function findWebhookError(api: Octokit, expectedUrl: string | undefined): Promise<string | undefined> {
  const [{ data: hook }, { data: deliveries }] = await Promise.all([
    api.apps.getWebhookConfigForApp(),
    api.apps.listWebhookDeliveries({ per_page: 1 }),
  ]);
  if (expectedUrl && hook.url !== expectedUrl)
    return `The webhook URL is ${hook.url}. Set it to ${expectedUrl} in the App's settings.`;
  if (hook.content_type !== 'json') return 'The payload is form-encoded. Set the webhook content type to JSON.';
  if (!hook.secret) return "The webhook has no secret. Enter the deployment's webhook secret in the App's settings.";
  if (String(hook.insecure_ssl) === '1') return "SSL verification is disabled. Enable it in the App's settings.";
  // GitHub pings a new App before its secret can have been stored.
  const [lastDelivery] = deliveries.filter(({ event }) => event !== 'ping');
  if (!lastDelivery || (lastDelivery.status_code >= 200 && lastDelivery.status_code < 300)) return undefined;
  const remedy =
    lastDelivery.status_code === 401
      ? "The App's webhook secret is not the deployment's"
      : "See the webhook function's log";
  return `The last delivery failed: ${lastDelivery.status}. ${remedy}; then redeliver it under "Advanced" in the App's settings.`;
}

async function findInstallationError(api: Octokit, repository: string, appUrl: string): Promise<string | undefined> {
  const [owner = '', repo = ''] = repository.split('/');
  try {
    const { data } = await api.apps.getRepoInstallation({ owner, repo });
    if (data.suspended_at) return `The installation is suspended. Unsuspend it at ${data.html_url}.`;
    const missing = describeMissingAccess(data);
    return missing && `The installation lacks ${missing}. Accept the App's new permissions at ${data.html_url}.`;
  } catch (error) {
    if (getHttpStatus(error) !== 404) throw error;
    return `The App is not installed there. Install it at ${appUrl}/installations/new.`;
  }
}
