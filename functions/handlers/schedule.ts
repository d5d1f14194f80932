import { createScheduledRequests } from '../../github/webhook-events.ts';
import { type Handler, wrapLambdaHandler } from '../middleware.ts';
import { type RunStarter, startRuns } from '../start-runs.ts';

/** Starts a drift scan of each repository. A retried event has the same `time`, so it starts no duplicate. */
export function createScheduleHandler(services: RunStarter): Handler<{ time: string }, void> {
  return wrapLambdaHandler(({ time }: { time: string }) =>
    startRuns(services, createScheduledRequests(services.repositories, time)),
  );
}
