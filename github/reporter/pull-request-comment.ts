/** The single comment on a pull request: its plan and, after the merge, its apply. */
import { getHttpStatus, NO_RETRY } from '../client.ts';
import type { CommentView } from '../format/view.ts';
import type { CheckRef, CommentPart, CommentRecord } from '../records.ts';
import type { RepositoryClient } from '../repository-client.ts';
import { createIdempotently } from '../retry.ts';
import type { GitHubSession } from '../session.ts';

const MARKER = '<!-- sailplane -->';

export async function updateComment(
  session: GitHubSession,
  pull: number,
  part: 'plan' | 'apply',
  check: CheckRef,
  view: CommentView,
): Promise<void> {
  const document = session.records.comment(pull);
  const next = { ...view, checkId: check.id };
  let record: CommentRecord | undefined;
  await document.update((stored) => {
    record =
      (view.quiet && !stored) || !shouldReplacePart(next, stored?.[part]) ? undefined : { ...stored, [part]: next };
    return record;
  });
  // Another run may write between this run's compare-and-swap and its request, so repeat until the body is current.
  while (record) {
    const body = formatCommentBody(record);
    await upsertComment(session, pull, record.id, body).catch(ignoreLockedError);
    const latest = await document.get();
    record = latest && formatCommentBody(latest) !== body ? latest : undefined;
  }
}

/** A locked conversation rejects comments. The check still reports the result. */
function ignoreLockedError(error: Error): void {
  if (getHttpStatus(error) !== 403 || !/\blocked\b/i.test(error.message)) throw error;
}

function shouldReplacePart(next: CommentPart, stored: CommentPart | undefined): boolean {
  if (!stored || stored.checkId === next.checkId) return true;
  // Two runs can apply the same head, and either may be the one that does the work.
  if (next.work && !stored.work) return true;
  if (stored.work === 'done' && !next.work) return false;
  return next.checkId > stored.checkId;
}

function formatCommentBody({ plan, apply }: CommentRecord): string {
  return [MARKER, apply?.markdown, plan?.markdown].filter(Boolean).join('\n\n');
}

async function upsertComment(
  { repo, records }: GitHubSession,
  pull: number,
  storedId: number | undefined,
  body: string,
) {
  const { api, repoParams } = repo;
  const edit = (id: number) => api.issues.updateComment({ ...repoParams, comment_id: id, body });
  if (storedId) {
    try {
      return void (await edit(storedId));
    } catch (error) {
      if (getHttpStatus(error) !== 404) throw error;
    }
  }
  const find = () => findOwnComment(repo, pull);
  const create = async () =>
    (await api.issues.createComment({ ...repoParams, issue_number: pull, body, ...NO_RETRY })).data;
  const comment = (await find()) ?? (await createIdempotently(repo, create, find));
  let keptId = comment.id;
  await records.comment(pull).update((record) => {
    keptId = record?.id && record.id !== storedId ? record.id : comment.id;
    return { ...record, id: keptId };
  });
  // Two concurrent runs can each create a comment.
  if (keptId !== comment.id) await api.issues.deleteComment({ ...repoParams, comment_id: comment.id });
  if (keptId !== comment.id || comment.body !== body) await edit(keptId);
}

async function findOwnComment({ api, repoParams, getBotLogin }: RepositoryClient, pull: number) {
  const [bot, comments] = await Promise.all([
    getBotLogin(),
    api.paginate(api.issues.listComments, { ...repoParams, issue_number: pull, per_page: 100 }),
  ]);
  return comments.find((each) => each.user?.login === bot && each.body?.startsWith(MARKER));
}
