import pTimeout from 'p-timeout';
import { CallCancelledError } from './errors.ts';

/** Resolves to undefined after `milliseconds`. The timer keeps the event loop alive, which child processes do not. */
export function waitAtMost<T>(milliseconds: number, promise: Promise<T>): Promise<T | undefined> {
  return pTimeout(promise, { milliseconds, message: false });
}

/** Calls `listener` when `signal` aborts, or synchronously if it already has. Returns a function that unsubscribes. */
export function onAbort(signal: AbortSignal, listener: () => void): () => void {
  if (signal.aborted) listener();
  else signal.addEventListener('abort', listener, { once: true });
  return () => signal.removeEventListener('abort', listener);
}

/** Rejects with `CallCancelledError` when `signal` aborts. The underlying work is not cancelled. */
export function raceWithAbort<T>(signal: AbortSignal, promise: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const stopListening = onAbort(signal, () => reject(new CallCancelledError()));
    promise.then(resolve, reject).finally(stopListening);
  });
}
