import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { JsonObject } from '../model/json.ts';
import { serveOnLoopback } from './http.ts';

interface GoogleProject {
  /** As the Resource Manager API has it: `projectId`, `name`, `parent`, `labels`, `lifecycleState`. */
  resource: JsonObject;
  /** `billingAccounts/…` */
  billingAccount?: string;
  services: string[];
  /** Enabling the Compute API brings the network `default`. */
  networks: string[];
  /** When its creation finishes, in epoch milliseconds. Until then nobody can read it, and its ID is taken. */
  readyAt: number;
}

export interface FakeGoogle {
  /** Arguments for the provider block. */
  settings: Record<string, string>;
  /** For the provider's process. It has the same settings, for a manifest with no ProviderConfig. */
  environment: Record<string, string>;
  projects: Map<string, GoogleProject>;
  /** `POST /resourcemanager/v1/projects`, in order. */
  calls: string[];
  /** How long the next creations take. To end one early, lower its project's `readyAt`. */
  createSeconds: number;
  stop(): Promise<void>;
}

type JsonResponse = [status: number, body: object];
type Route = [call: RegExp, handle: (body: JsonObject, ...pathParameters: string[]) => JsonResponse];

const endpoints = {
  resource_manager_custom_endpoint: 'resourcemanager/v1/',
  cloud_billing_custom_endpoint: 'billing/v1/',
  service_usage_custom_endpoint: 'serviceusage/v1/',
  compute_custom_endpoint: 'compute/v1/',
};

/** A fake of the Google Cloud APIs that the real provider calls for a `google_project`, on loopback. */
export async function startFakeGoogle(): Promise<FakeGoogle> {
  const api = await serveOnLoopback(async (request, body, response) => {
    const call = `${request.method} ${request.url?.split('?')[0]}`;
    google.calls.push(call);
    const [status, reply] = handleRequest(routes, call, body.length > 0 ? JSON.parse(body.toString()) : {});
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(reply));
  });
  // The provider also calls Google's OpenID host. It tolerates a 403, but retries a dropped connection for minutes.
  const proxy = createServer().on('connect', (_, socket) => {
    socket.on('error', () => {}).end('HTTP/1.1 403 Forbidden\r\n\r\n');
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');

  const urls = Object.entries(endpoints).map(([setting, path]) => [setting, `${api.url}/${path}`] as const);
  const google: FakeGoogle = {
    settings: { access_token: 'testing', ...Object.fromEntries(urls) },
    environment: {
      ...Object.fromEntries(urls.map(([setting, url]) => [`GOOGLE_${setting.toUpperCase()}`, url])),
      GOOGLE_OAUTH_ACCESS_TOKEN: 'testing',
      GCE_METADATA_HOST: new URL(api.url).host,
      HTTPS_PROXY: `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`,
    },
    projects: new Map(),
    calls: [],
    createSeconds: 0,
    async stop() {
      proxy.close();
      await api.stop();
    },
  };
  const routes = createRoutes(google);
  return google;
}

function handleRequest(routes: Route[], call: string, body: JsonObject): JsonResponse {
  for (const [pattern, handle] of routes) {
    const match = pattern.exec(call);
    if (match) return handle(body, ...match.slice(1));
  }
  return createErrorResponse(404, 'NOT_FOUND', `The fake Google Cloud does not serve ${call}`);
}

function createErrorResponse(code: number, status: string, message: string): JsonResponse {
  return [code, { error: { code, status, message } }];
}

/** The provider matches each API's own error message. */
function getPermissionDeniedMessage(call: string, id: string): string {
  return call.includes('/serviceusage/')
    ? `Project '${id}' not found or permission denied.`
    : 'The caller does not have permission';
}

function createRoutes(google: FakeGoogle): Route[] {
  const { projects } = google;
  const isReady = (id: string) => (projects.get(id)?.readyAt ?? Number.POSITIVE_INFINITY) <= Date.now();
  const getCreateOperation = (id: string): JsonResponse => [200, { name: `operations/cp.${id}`, done: isReady(id) }];
  const getBillingInfo = (project: GoogleProject) => ({
    billingAccountName: project.billingAccount ?? '',
    billingEnabled: Boolean(project.billingAccount),
  });
  /** Google returns the same error for a missing project and for an inaccessible one. */
  const defineProjectRoute = (call: string, handle: (project: GoogleProject, body: JsonObject) => object): Route => [
    new RegExp(`^${call.replace('{project}', '([^/:]+)')}$`),
    (body, id = '') =>
      isReady(id)
        ? [200, handle(projects.get(id) as GoogleProject, body)]
        : createErrorResponse(403, 'PERMISSION_DENIED', getPermissionDeniedMessage(call, id)),
  ];

  return [
    [
      /^POST \/resourcemanager\/v1\/projects$/,
      (body) => {
        const id = String(body.projectId);
        if (projects.has(id)) return createErrorResponse(409, 'ALREADY_EXISTS', 'Requested entity already exists');
        const resource = { ...body, projectNumber: String(100_000_000_001 + projects.size), lifecycleState: 'ACTIVE' };
        projects.set(id, { resource, services: [], networks: [], readyAt: Date.now() + google.createSeconds * 1000 });
        return getCreateOperation(id);
      },
    ],
    [/^GET \/resourcemanager\/v1\/operations\/cp\.(.+)$/, (_, id = '') => getCreateOperation(id)],
    defineProjectRoute('GET /resourcemanager/v1/projects/{project}', ({ resource }) => resource),
    defineProjectRoute('PUT /resourcemanager/v1/projects/{project}', ({ resource }, { name, parent, labels }) =>
      Object.assign(resource, { name, parent, labels }),
    ),
    defineProjectRoute('DELETE /resourcemanager/v1/projects/{project}', ({ resource }) => {
      resource.lifecycleState = 'DELETE_REQUESTED';
      return {};
    }),

    [/^POST \/billing\/v1\/billingAccounts\/[^/]+:testIamPermissions$/, (body) => [200, body]],
    defineProjectRoute('GET /billing/v1/projects/{project}/billingInfo', getBillingInfo),
    defineProjectRoute('PUT /billing/v1/projects/{project}/billingInfo', (project, { billingAccountName }) => {
      project.billingAccount = billingAccountName ? String(billingAccountName) : undefined;
      return getBillingInfo(project);
    }),

    defineProjectRoute('GET /serviceusage/v1/projects/{project}/services/serviceusage.googleapis.com', () => ({
      state: 'ENABLED',
    })),
    defineProjectRoute('GET /serviceusage/v1/projects/{project}/services', ({ resource, services }) => ({
      services: services.map((name) => ({ name: `projects/${resource.projectNumber}/services/${name}` })),
    })),
    defineProjectRoute('POST /serviceusage/v1/projects/{project}/services/compute.googleapis.com:enable', (project) => {
      if (project.services.length === 0) {
        project.services.push('compute.googleapis.com');
        project.networks.push('default');
      }
      return { name: 'operations/noop.DONE_OPERATION', done: true };
    }),

    defineProjectRoute('GET /compute/v1/projects/{project}/global/networks/default', ({ resource }) => ({
      name: 'default',
      selfLink: `projects/${resource.projectId}/global/networks/default`,
    })),
    defineProjectRoute('GET /compute/v1/projects/{project}/global/firewalls', () => ({ items: [] })),
    defineProjectRoute('DELETE /compute/v1/projects/{project}/global/networks/default', (project) => {
      project.networks = [];
      return { name: 'delete-network', status: 'DONE' };
    }),
  ];
}
