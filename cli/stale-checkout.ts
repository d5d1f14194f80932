/** A checkout that is behind the state lacks manifests that nobody removed, and would revert the edits that it lacks. */
import { readFile, writeFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import type { Diagnostic } from '../model/diagnostic.ts';
import { getLatestRevision } from '../reconciler/control.ts';
import type { RunReport } from '../reconciler/report/report.ts';
import { getAddressKey } from '../reconciler/run-store.ts';
import type { History } from '../stacks/index.ts';
import { checkGitCondition, readGitOutput } from './git.ts';
import { isInCheckout } from './git-objects.ts';
import type { Project } from './project.ts';

/** Set if the history of `HEAD` lacks the commit that the deployment last applied. */
export async function findStaleCheckout({ root, isShared, store }: Project): Promise<Diagnostic | undefined> {
  const revision = isShared && isInCheckout(root) ? await getLatestRevision(store) : undefined;
  if (!revision) return undefined;
  const isAncestor = await checkGitCondition(root, [
    'merge-base',
    '--is-ancestor',
    '--end-of-options',
    revision.commit,
    'HEAD',
  ]);
  if (isAncestor) return undefined;
  const message = `The deployment last applied commit ${revision.commit.slice(0, 7)}, which is not in the history of HEAD, so an apply from here would undo its changes. Merge the default branch (in a shallow clone, run \`git fetch --unshallow\`), or add --allow-stale to apply.`;
  return { code: 'stale-checkout', severity: 'warning', message };
}

/** The list is in the Git directory, which is never committed and is separate for each working tree. */
async function getAppliedListPath({ root, repository }: Project): Promise<string> {
  const name = `sailplane-applied-${encodeURIComponent(repository)}`;
  return resolve(root, await readGitOutput(root, ['rev-parse', '--git-path', name]));
}

async function readAppliedList(project: Project): Promise<Set<string>> {
  const text = await getAppliedListPath(project)
    .then((path) => readFile(path, 'utf8'))
    .catch(() => '');
  return new Set(text.split('\n').filter(Boolean));
}

/** Records which resources this working tree applies to a shared state, committed or not. */
export async function updateAppliedList(project: Project, report: RunReport): Promise<void> {
  if (!project.isShared || !isInCheckout(project.root)) return;
  const keys = await readAppliedList(project);
  for (const { name: stack, resources } of report.stacks) {
    for (const { address, action, phase, movedFrom } of resources) {
      const key = getAddressKey({ stack, address });
      if (action === 'create' || action === 'import' || movedFrom) keys.add(key);
      else if ((action === 'delete' || action === 'forget') && phase === 'done') keys.delete(key);
    }
  }
  // Without the list, a later removal only needs --allow-destroy.
  await getAppliedListPath(project)
    .then((path) => writeFile(path, [...keys].join('\n')))
    .catch(() => {});
}

export function createAbsenceCheck(project: Project): NonNullable<History['findStaleReason']> {
  let applied: Promise<Set<string>> | undefined;
  return async ({ stack, address, manifest: { file, name } }) => {
    applied ??= readAppliedList(project);
    if (project.isShared && !(await applied).has(getAddressKey({ stack, address })))
      return 'No commit in the history of HEAD has its manifest, and it was not applied from this working tree.';
    // An unborn HEAD is the only missing revision.
    const commit = await readGitOutput(project.root, [
      ...['log', '--ignore-missing', '--all', '--reflog', '--not', 'HEAD', '--max-count=1', '--format=%h'],
      ...['--no-patch', '--no-show-signature', '--no-textconv', `-S${name}`, '--', `:(literal)${file}`],
    ]).catch(() => '');
    return commit ? `Its manifest is in commit ${commit}, which is not in the history of HEAD.` : undefined;
  };
}
