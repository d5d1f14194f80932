import { type SFNClient, StartExecutionCommand } from '@aws-sdk/client-sfn';
import type { RunRequest } from '../reconciler/types.ts';
import { wrapTransientErrors } from '../state/aws/transient-errors.ts';

export type StartRun = (request: RunRequest) => Promise<void>;

/** The run ID is the execution name, so Step Functions ignores a duplicate request. */
export function createExecutionStarter(client: SFNClient, stateMachineArn: string): StartRun {
  client.middlewareStack.add(wrapTransientErrors('Step Functions'));
  return async (request) => {
    const input = JSON.stringify({ request });
    await client.send(new StartExecutionCommand({ stateMachineArn, name: request.id, input })).catch((error: Error) => {
      if (error.name !== 'ExecutionAlreadyExists') throw error;
    });
  };
}
