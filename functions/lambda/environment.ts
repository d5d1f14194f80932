/** The settings and clients that every function loads on a cold start. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { SFNClient } from '@aws-sdk/client-sfn';
import { getDeploymentNames } from '../../reconciler/deployment/names.ts';
import type { Deployment } from '../../reconciler/deployment/settings.ts';
import { createExecutionStarter } from '../executions.ts';
import type { RunStarter } from '../start-runs.ts';
import { taskRootPaths } from '../task-root.ts';
import { createPowertoolsTelemetry } from '../telemetry.ts';

export const taskRoot = process.env.LAMBDA_TASK_ROOT ?? '.';
export const deployment: Deployment = JSON.parse(readFileSync(join(taskRoot, taskRootPaths.settings), 'utf8'));
export const names = getDeploymentNames(deployment);

/** The SDK has no default timeout. Three attempts fit in GitHub's 10 s webhook timeout. */
export const clientConfig = {
  region: deployment.region,
  requestHandler: { connectionTimeout: 1000, requestTimeout: 3000, throwOnRequestTimeout: true },
};

export const runStarter: RunStarter = {
  repositories: Object.keys(deployment.repositories),
  startRun: createExecutionStarter(new SFNClient(clientConfig), names.stateMachineArn),
  telemetry: createPowertoolsTelemetry(deployment.name),
};
