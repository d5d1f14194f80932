/** Updates an in-progress check. Of a run's parallel Lambdas, the one that wins the compare-and-swap writes. */
import type { RunReport } from '../../reconciler/report/report.ts';
import { NO_RATE_LIMIT_WAIT } from '../client.ts';
import { formatApplyComment } from '../format/apply.ts';
import { formatProgressCheck } from '../format/progress.ts';
import type { Document, RunRecord } from '../records.ts';
import type { GitHubSession } from '../session.ts';
import { updateComment } from './pull-request-comment.ts';
import { isPollDue, listErrorKeys, planUpdate, type UpdateThrottle } from './update-throttle.ts';

export async function publishProgress(
  run: Document<RunRecord>,
  unitMs: number,
  readReport: () => Promise<RunReport>,
  openSession: () => Promise<GitHubSession>,
): Promise<void> {
  const now = Date.now();
  let claimed: (RunRecord & { pace: UpdateThrottle }) | undefined;
  await run.update((record) => {
    const canClaim = record?.check && !record.stage && isPollDue(record.pace, now, unitMs);
    const throttle = { startedAt: now, hurried: 0, trouble: [], ...record?.pace, lookedAt: now };
    claimed = canClaim ? { ...record, pace: throttle } : undefined;
    return claimed;
  });
  if (!claimed?.check) return;
  const { check, tip, pulls = [], pace: previousThrottle } = claimed;
  const report = await readReport();
  const throttle = planUpdate(previousThrottle, listErrorKeys(report), now, unitMs);
  if (!throttle) return;

  const session = await openSession();
  const { repo } = session;
  if ((await run.get())?.stage) return;
  const context = { webUrl: repo.webUrl, commit: report.commit ?? tip ?? check.commit };
  // No status, so that a late write cannot reopen a check; and no retry, as the apply must not wait for GitHub.
  await repo.api.checks.update({
    ...repo.repoParams,
    check_run_id: check.id,
    output: formatProgressCheck(report, context, now),
    ...NO_RATE_LIMIT_WAIT,
  });
  await run.update((record) => ({ ...record, pace: { ...throttle, lookedAt: record?.pace?.lookedAt ?? now } }));
  if (previousThrottle.wroteAt !== undefined) return;
  const running = formatApplyComment({ ...report, outcome: 'running' }, context, check.url);
  for (const pull of pulls) await updateComment(session, pull, 'apply', check, running);
}
