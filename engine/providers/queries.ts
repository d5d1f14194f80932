/** Read-only calls, which are safe to retry when their process exits. */

import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import pTimeout from 'p-timeout';
import { onAbort, raceWithAbort } from '../async.ts';
import { createCallError, decodeDiagnostics } from '../errors.ts';
import { type Call, calls } from '../protocol/calls.ts';
import type { DeepPartial } from '../protocol/message.ts';
import type { ProviderDiagnostic, RequestSummary } from '../types.ts';
import { ProviderExitError } from './plugin.ts';
import { getTargetKey, type LeaseOptions, type ProviderPool } from './pool.ts';
import { CallNotSentError, clientCapabilities, type ProviderTarget, retryIfNotSent } from './process.ts';
import { RequestTracker } from './traffic.ts';

const callTimeoutMs = 20 * 60_000;

export type QueryOptions = Omit<LeaseOptions, 'isolated'>;

export class QueryRunner {
  #pool: ProviderPool;
  #validations = new LRUCache<string, ProviderDiagnostic[]>({ max: 20_000 });
  #serialQueues = new LRUCache<string, ReturnType<typeof pLimit>>({ max: 1_000 });

  constructor(pool: ProviderPool) {
    this.#pool = pool;
  }

  async execute<Request, Response>(
    target: ProviderTarget,
    call: Call<Request, Response>,
    request: DeepPartial<Request>,
    options: QueryOptions,
  ): Promise<Response> {
    const controller = new AbortController();
    const stopListening = onAbort(options.signal, () => controller.abort());
    let lastError: string | undefined;
    const onTraffic = (traffic: RequestSummary): void => {
      lastError = traffic.lastError;
      if (!controller.signal.aborted) options.onTraffic?.(traffic);
    };
    const send = (isolated: boolean): Promise<Response> =>
      this.#send(target, call, request, { signal: controller.signal, onTraffic, isolated });
    const pendingResponse = send(false).catch((error) => {
      if (!(error instanceof ProviderExitError)) throw error;
      return this.#getSerialQueue(target)(() => send(true));
    });
    try {
      return await pTimeout(raceWithAbort(options.signal, pendingResponse), {
        milliseconds: callTimeoutMs,
        fallback: (): never => {
          controller.abort();
          throw createCallError(`The provider call timed out after ${callTimeoutMs / 60_000} minutes`, lastError);
        },
      });
    } finally {
      stopListening();
    }
  }

  /** Terraform validates a resource in every plan, and again in the apply. */
  async validate(
    target: ProviderTarget,
    typeName: string,
    msgpack: Uint8Array,
    options: QueryOptions,
  ): Promise<ProviderDiagnostic[]> {
    const key = `${getTargetKey(target)} ${typeName} ${hash('sha256', msgpack)}`;
    let diagnostics = this.#validations.get(key);
    if (!diagnostics) {
      const request = { typeName, config: { msgpack }, capabilities: clientCapabilities };
      diagnostics = decodeDiagnostics(
        (await this.execute(target, calls.validateResource, request, options)).diagnostics,
      );
      this.#validations.set(key, diagnostics);
    }
    return diagnostics.map((diagnostic) => ({ ...diagnostic }));
  }

  #send<Request, Response>(
    target: ProviderTarget,
    call: Call<Request, Response>,
    request: DeepPartial<Request>,
    options: LeaseOptions,
  ): Promise<Response> {
    return retryIfNotSent(async () => {
      const { process, release } = await this.#pool.lease(target, options);
      try {
        const tracker = new RequestTracker(options.onTraffic);
        const response = await process.send(call, request, { signal: options.signal, tracker });
        // Stopping an apply also cancels this call, so its response is unreliable and it counts as not sent.
        if (process.stopped) throw new CallNotSentError();
        return response;
      } finally {
        release();
      }
    });
  }

  #getSerialQueue(target: ProviderTarget): ReturnType<typeof pLimit> {
    const key = getTargetKey(target);
    const queue = this.#serialQueues.get(key) ?? pLimit(1);
    this.#serialQueues.set(key, queue);
    return queue;
  }
}
