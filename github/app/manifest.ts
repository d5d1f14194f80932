/** Registers the GitHub App through GitHub's manifest flow. */
import { type AppCredentials, createOctokit, getWebRoot, wrapGitHubError } from '../client.ts';

/** None of these permissions can modify code. */
export const appPermissions = {
  checks: 'write',
  contents: 'read',
  /** For drift issues. */
  issues: 'write',
  /** For the event `merge_group`. */
  merge_queues: 'read',
  metadata: 'read',
  /** For the comment. */
  pull_requests: 'write',
} as const;

/** An App with `checks: write` receives the events of its own checks without a subscription. */
export const SUBSCRIBED_EVENTS = ['pull_request', 'push', 'merge_group'];
const appEvents = ['check_run', 'check_suite', ...SUBSCRIBED_EVENTS];

export interface CreatedApp extends AppCredentials {
  appId: number;
  slug: string;
  webhookSecret: string;
  installUrl: string;
}

export function createAppManifest(app: { name: string; webhookUrl: string; redirectUrl: string; homepageUrl: string }) {
  return {
    name: app.name,
    url: app.homepageUrl,
    description: 'Plans pull requests, applies merges and reports drift.',
    public: false,
    hook_attributes: { url: app.webhookUrl, active: true },
    redirect_url: app.redirectUrl,
    default_permissions: appPermissions,
    default_events: appEvents,
  };
}

/** The URL to which the browser posts the form field `manifest`. GitHub returns `state` with the code. */
export function getManifestFormUrl(form: { baseUrl?: string; organization?: string; state: string }): string {
  const owner = form.organization ? `/organizations/${encodeURIComponent(form.organization)}` : '';
  return `${getWebRoot(form.baseUrl)}${owner}/settings/apps/new?state=${encodeURIComponent(form.state)}`;
}

/** `code` is single-use and expires after an hour. */
export async function convertManifest(code: string, baseUrl?: string): Promise<CreatedApp> {
  const { data } = await createOctokit(undefined, { baseUrl })
    .apps.createFromManifest({ code })
    .catch((error) => Promise.reject(wrapGitHubError(error)));
  if (!data.slug || !data.webhook_secret)
    throw new Error('GitHub created the App without a webhook. Delete the App and try again.');
  return {
    appId: data.id,
    slug: data.slug,
    privateKey: data.pem,
    webhookSecret: data.webhook_secret,
    installUrl: `${data.html_url}/installations/new`,
  };
}
