import type { Adapters } from '../reconciler/types.ts';
import { createGitHubApprovals } from './approvals/adapter.ts';
import { createGitHubReporter } from './reporter/adapter.ts';
import { createSessionProvider, type SessionOptions } from './session.ts';
import { createGitHubSource } from './source/adapter.ts';

export interface GitHubOptions extends SessionOptions {
  /** The minimum interval between two updates of a running check. */
  progressMs?: number;
}

/** Call once per process: the adapters cache their installation tokens. */
export function createGitHubAdapters(options: GitHubOptions): Adapters {
  const sessions = createSessionProvider(options);
  return {
    source: createGitHubSource(sessions),
    approvals: createGitHubApprovals(sessions),
    reporter: createGitHubReporter(sessions, options.progressMs),
  };
}
