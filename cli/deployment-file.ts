/** Finds the file by which a checkout names its deployment. This needs no credentials. */
import { lstatSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { deploymentFileName } from '../reconciler/deployment/settings-file-name.ts';
import { getRepositoryName, listTrackedFiles } from './git.ts';

/**
 * `directories` are PATH's directory and its ancestors, nearest first; the search ends at `checkout`. A file
 * elsewhere in the clone counts only if it mentions this repository, as it could be an example or another team's.
 */
export async function findDeploymentFile(
  directories: string[],
  checkout: string | undefined,
): Promise<string | undefined> {
  const searched = checkout ? directories.slice(0, directories.indexOf(checkout) + 1) : directories;
  // A dangling symbolic link counts: reading it fails, whereas ignoring it would plan against empty state.
  const nearest = searched
    .map((directory) => join(directory, deploymentFileName))
    .find((file) => lstatSync(file, { throwIfNoEntry: false }));
  if (nearest || !checkout) return nearest;

  const tracked = await listTrackedFiles(checkout, deploymentFileName);
  const repository =
    tracked.length > 0 ? await getRepositoryName(checkout, process.env).catch(() => undefined) : undefined;
  const repositoryPattern = repository
    ? new RegExp(`(?<![\\w.-])${RegExp.escape(repository)}(?![\\w.-])`, 'i')
    : undefined;
  for (const path of tracked) {
    const file = join(checkout, path);
    // A tracked file that is not on disk, as in a sparse checkout, counts for the same reason as a dangling link.
    const text = await readFile(file, 'utf8').catch(() => undefined);
    if (text === undefined || repositoryPattern?.test(text)) return file;
  }
  return undefined;
}
