import type { ServerContext } from './model.ts';
import type { FakeRepository } from './repository.ts';

export interface ApiResponse {
  status: number;
  headers?: Record<string, string>;
  /** A Buffer is sent as it is; anything else as JSON. */
  body?: unknown;
}

export interface ApiRequest {
  /** The method and path template, as in GitHub's OpenAPI description: `GET /repos/{owner}/{repo}`. */
  route: string;
  url: URL;
  params: Record<string, string>;
  // biome-ignore lint/suspicious/noExplicitAny: tests validate bodies against GitHub's OpenAPI description
  body: any;
}

export interface RouteContext extends ApiRequest {
  site: ServerContext;
  /** Responds with one page of a list, and a link to the next. */
  page<Item>(items: Item[], wrap?: (items: Item[]) => unknown): ApiResponse;
}

/** Each names the App permission that it needs: for reading if it is a GET, else for writing. */
export type RepositoryRoutes = Record<
  string,
  [permission: string | string[], handle: (repository: FakeRepository, context: RouteContext) => ApiResponse]
>;

export class HttpError extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export function requireFound<Value>(value: Value | undefined): Value {
  if (value === undefined) throw new HttpError(404, 'Not Found');
  return value;
}

export function respondOk(body: unknown): ApiResponse {
  return { status: 200, body };
}

export function respondCreated(body: unknown): ApiResponse {
  return { status: 201, body };
}

export function respondWithError(status: number, message: string, headers?: ApiResponse['headers']): ApiResponse {
  return { status, headers, body: { message, documentation_url: 'https://docs.github.com/rest' } };
}

/** Returns a function that finds the route of a method and a path. */
export function createRouter(routes: string[]) {
  const patterns = routes.map((route) => {
    const pattern = route.replace(/\{(\w+)\}/g, (_, name) => `(?<${name}>${name === 'ref' ? '.+' : '[^/]+'})`);
    return { route, pattern: new RegExp(`^${pattern}$`) };
  });
  return (method: string, path: string): Pick<ApiRequest, 'route' | 'params'> => {
    const line = `${method} ${path}`;
    const match = patterns.findLast(({ pattern }) => pattern.test(line));
    const params = Object.entries(match?.pattern.exec(line)?.groups ?? {});
    return {
      route: match?.route ?? line,
      params: Object.fromEntries(params.map(([name, value]) => [name, decodeURIComponent(value)])),
    };
  };
}
