/** Structured logs and CloudWatch metrics. Both go to standard output, so they need no API call or permission. */
import { Logger } from '@aws-lambda-powertools/logger';
import { Metrics } from '@aws-lambda-powertools/metrics';
import type { ProgressEvent } from '../reconciler/report/report.ts';
import type { RunRequest } from '../reconciler/types.ts';

export type LogFields = Record<string, string | number | undefined>;

type Metric = 'DeliveriesRefused' | 'RunsStarted' | 'RunsEnded' | 'RunsFailed' | 'RunsDied' | 'StepsFailed';

export interface Telemetry {
  log(level: 'info' | 'warn' | 'error', message: string, fields: LogFields): void;
  count(metric: Metric): void;
}

export const metricNamespace = 'Sailplane';

/** The deployment's name is each metric's `service` dimension. */
export function createPowertoolsTelemetry(deploymentName: string): Telemetry {
  const logger = new Logger({ serviceName: deploymentName });
  const metrics = new Metrics({ namespace: metricNamespace, serviceName: deploymentName });
  return {
    log: (level, message, fields) => logger[level](message, fields),
    count: (metric) => void metrics.addMetric(metric, 'Count', 1).publishStoredMetrics(),
  };
}

export function getRunLogFields({ id, kind, repository, trigger }: RunRequest): LogFields {
  return { run: id, kind, repository, delivery: typeof trigger?.delivery === 'string' ? trigger.delivery : undefined };
}

/** For `StepServices.onEvent`. Attribute values are omitted: the log's readers may lack access to the repository. */
export function createProgressLogger(telemetry: Telemetry): (event: ProgressEvent) => void {
  return (event) => {
    const logFields = { run: event.runId, stack: event.stack };
    if (event.type === 'stack') return telemetry.log('info', 'Stack', { ...logFields, outcome: event.outcome });
    const { address, action, phase } = event.resource;
    if (action !== 'none' || phase === 'failed')
      telemetry.log('info', 'Resource', { ...logFields, address, action, phase });
  };
}
