import type { Lease } from '../../state/types.ts';
import { waitInStep } from './cross-stack.ts';
import type { StackStep, StepResult } from './stack-step.ts';

/** `findStopReason` can end the wait for a lock that the run no longer needs. */
export async function acquireStackLock(
  step: StackStep,
  findStopReason?: () => Promise<string | undefined>,
): Promise<Lease | StepResult> {
  const { store, job, request, services, limits } = step;
  const outcome: { lease?: Lease; stopReason?: string } = {};
  const waitingFor = await waitInStep(step, async () => {
    const attempt = await store
      .stack(job.stack.name)
      .lock({ run: request.id, who: services.who, leaseMs: limits.leaseMs });
    if ('lease' in attempt) {
      outcome.lease = attempt.lease;
      return undefined;
    }
    outcome.stopReason = await findStopReason?.();
    return outcome.stopReason
      ? undefined
      : `the lock, which ${attempt.heldBy.who} has held since ${attempt.heldBy.since}`;
  });
  const { lease, stopReason } = outcome;
  if (!lease)
    return waitingFor ? { end: 'queued', waitingFor } : { end: 'finished', outcome: 'skipped', detail: stopReason };
  lease.lost.addEventListener('abort', () => {
    step.isLeaseLost = true;
    step.deadline.stop();
  });
  return lease;
}
