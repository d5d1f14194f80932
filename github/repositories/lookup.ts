/** Looks up a repository on GitHub by name or ID. */
import { type AppCredentials, type ClientOptions, createOctokit, getHttpStatus, wrapGitHubError } from '../client.ts';
import type { PublishedCheck } from '../records.ts';
import { createRepositoryConnector, type RepositoryClient } from '../repository-client.ts';
import type { RepositoryIdentity } from '../trigger.ts';

/** "Not found" includes a repository on which the App is not installed. Any other failure is thrown. */
export interface RepositoryLookup {
  /** A former name redirects to its repository, until another repository takes it. */
  findByName(name: string): Promise<RepositoryIdentity | undefined>;
  /** `likelyName` is tried first, which saves listing every installation. */
  findById(id: number, likelyName: string): Promise<RepositoryIdentity | undefined>;
  /** A check run stays with its repository: no fork or copy of the history has it. */
  hasCheck(name: string, published: PublishedCheck): Promise<boolean>;
  hasCommit(name: string, commit: string): Promise<boolean>;
}

export function createRepositoryLookup(options: ClientOptions & { app(): Promise<AppCredentials> }): RepositoryLookup {
  const connect = createRepositoryConnector(options.app, options);
  const query = <T>(name: string, request: (repo: RepositoryClient) => Promise<{ data: T }>): Promise<T | undefined> =>
    connect(name, undefined)
      .then(request)
      .then(
        ({ data }) => data,
        // An empty repository returns 409 for any commit.
        (error) =>
          [404, 409].includes(getHttpStatus(error) ?? 0) ? undefined : Promise.reject(wrapGitHubError(error)),
      );

  async function findByName(name: string): Promise<RepositoryIdentity | undefined> {
    const found = await query(name, ({ api, repoParams }) => api.repos.get(repoParams));
    return found && { id: found.id, name: found.full_name };
  }

  async function searchInstallations(id: number): Promise<RepositoryIdentity | undefined> {
    const { appId, privateKey } = await options.app();
    const app = createOctokit({ appId, privateKey }, options);
    for (const installation of await app.paginate(app.apps.listInstallations, { per_page: 100 })) {
      if (installation.suspended_at) continue;
      const api = createOctokit({ appId, privateKey, installationId: installation.id }, options);
      const repositories = await api.paginate(api.apps.listReposAccessibleToInstallation, { per_page: 100 });
      const found = repositories.find((repository) => repository.id === id);
      if (found) return { id, name: found.full_name };
    }
    return undefined;
  }

  return {
    findByName,
    async findById(id, likelyName) {
      const found = await findByName(likelyName);
      return found?.id === id
        ? found
        : searchInstallations(id).catch((error) => Promise.reject(wrapGitHubError(error)));
    },
    async hasCheck(name, { check, runId }) {
      const found = await query(name, ({ api, repoParams }) =>
        api.checks.get({ ...repoParams, check_run_id: check.id }),
      );
      return found?.external_id === runId;
    },
    hasCommit: async (name, commit) =>
      (await query(name, ({ api, repoParams }) => api.git.getCommit({ ...repoParams, commit_sha: commit }))) !==
      undefined,
  };
}
