import { settleAllOrThrow } from '../reconciler/settle-all.ts';
import type { RunRequest } from '../reconciler/types.ts';
import type { StartRun } from './executions.ts';
import { getRunLogFields, type Telemetry } from './telemetry.ts';

export interface RunStarter {
  repositories: string[];
  startRun: StartRun;
  telemetry: Telemetry;
}

/** Attempts every request before it throws, so that one failure does not block the other repositories. */
export async function startRuns({ startRun, telemetry }: RunStarter, requests: RunRequest[]): Promise<void> {
  const starts = requests.map(async (request) => {
    await startRun(request);
    telemetry.log('info', 'Run started', getRunLogFields(request));
    telemetry.count('RunsStarted');
  });
  await settleAllOrThrow(starts);
}
