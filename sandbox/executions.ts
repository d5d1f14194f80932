/** A fake of Step Functions and of Lambda's scaling, built on the in-process workflow runner. */
import type { Context } from 'aws-lambda';
import type { FailedExecutionEvent } from '../functions/handlers/reporter.ts';
import type { Handler } from '../functions/middleware.ts';
import type { RunKind, RunRequest } from '../reconciler/types.ts';
import { createLambdaContext, runWorkflow, type WorkflowRunnerOptions } from '../reconciler/workflow/runner.ts';
import type { WorkerEvent } from '../reconciler/workflow/state-machine.ts';
import type { WebhookSender } from './github/webhooks.ts';
import { RuleChain } from './rules.ts';

export type Worker = Handler<WorkerEvent, unknown>;

export interface Execution {
  request: RunRequest;
  status: 'RUNNING' | 'SUCCEEDED' | 'FAILED';
  /** Every payload that Step Functions would keep. */
  history: Array<{ input: WorkerEvent; output?: unknown; error?: string }>;
}

export interface LambdaFunctions {
  /** A cold worker. It shares no memory with the others. */
  newWorker(): Worker;
  reporter: Handler<FailedExecutionEvent, void>;
}

export class FakeStepFunctions {
  readonly all: Execution[] = [];
  /** Intercepts step invocations. A rule that throws simulates a worker failure. */
  readonly rules = new RuleChain<WorkerEvent, unknown>();
  readonly #functions: LambdaFunctions;
  readonly #options: WorkflowRunnerOptions;
  readonly #idleWorkers: Record<RunKind, Worker[]> = { plan: [], apply: [], refresh: [] };
  readonly #running = new Set<Promise<void>>();
  #busyWorkers = 0;

  constructor(functions: LambdaFunctions, options: WorkflowRunnerOptions) {
    this.#functions = functions;
    this.#options = options;
  }

  get running(): Promise<void>[] {
    return [...this.#running];
  }

  get busyWorkers(): number {
    return this.#busyWorkers;
  }

  /** Resolves once no execution is running and no webhook delivery is in flight. */
  async idle(webhooks: WebhookSender): Promise<void> {
    const pending = [...webhooks.inFlight, ...this.#running];
    if (pending.length > 0) await Promise.all(pending).then(() => this.idle(webhooks));
  }

  /** As in Step Functions, a duplicate execution name starts nothing. */
  async start(request: RunRequest): Promise<void> {
    if (this.all.some((execution) => execution.request.id === request.id)) return;
    const execution: Execution = { request, status: 'RUNNING', history: [] };
    this.all.push(execution);
    const running = this.#run(execution).finally(() => this.#running.delete(running));
    this.#running.add(running);
  }

  async #run(execution: Execution): Promise<void> {
    const { request } = execution;
    const worker: Worker = async (input, context) => {
      const entry: Execution['history'][number] = { input };
      execution.history.push(entry);
      try {
        entry.output = await this.rules.apply(input, () => this.#invoke(input, context));
        return entry.output;
      } catch (error) {
        entry.error = String(error);
        throw error;
      }
    };
    try {
      await runWorkflow({ plan: worker, apply: worker, refresh: worker }, request, this.#options);
      execution.status = 'SUCCEEDED';
    } catch (thrown) {
      execution.status = 'FAILED';
      const { name: error, message: cause } = thrown as Error;
      const detail = { status: execution.status, input: JSON.stringify({ request }), error, cause };
      // The reporter has logged the failure. If it fails too, Lambda would only count an error.
      await this.#functions.reporter({ detail }, createLambdaContext('reporter')).catch(() => {});
    }
  }

  /** As on Lambda, a worker serves one call at a time. */
  async #invoke(event: WorkerEvent, context: Context): Promise<unknown> {
    const idleWorkers = this.#idleWorkers[event.request.kind];
    const worker = idleWorkers.pop() ?? this.#functions.newWorker();
    this.#busyWorkers++;
    try {
      return await worker(event, context);
    } finally {
      this.#busyWorkers--;
      idleWorkers.push(worker);
    }
  }
}
