import { Unavailable } from '../errors.ts';

interface SdkError extends Error {
  /** Absent if no request was sent, for example without credentials. It has no status code if no response arrived. */
  $metadata?: { httpStatusCode?: number };
}

const transientErrorNames = /RequestTimeout|Throttl|ThroughputExceeded|RequestLimitExceeded/;

/**
 * Middleware around the SDK's retries. It maps the SDK's many transient errors to the one name that a step retries on.
 */
export function wrapTransientErrors(service: string) {
  return <Input, Output>(next: (input: Input) => Promise<Output>) =>
    (input: Input): Promise<Output> =>
      next(input).catch((error: SdkError) => {
        const status = error.$metadata?.httpStatusCode;
        const isServiceFailure = error.$metadata && (status === undefined || status >= 500);
        if (!isServiceFailure && !transientErrorNames.test(error.name)) throw error;
        const detail = [status && `HTTP ${status}`, error.message || error.name].filter(Boolean).join(', ');
        const message = `${service} is unavailable (${detail}). Check the connection, and try again.`;
        throw new Unavailable(message, { cause: error });
      });
}
