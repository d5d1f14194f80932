import middy from '@middy/core';
import type { Context } from 'aws-lambda';

export type Handler<Event, Result> = (event: Event, context: Context) => Promise<Result>;

const maxMessageLength = 2000;

const secretPatterns = [
  /-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(-----END [A-Z ]*PRIVATE KEY-----|$)/g,
  // GitHub's tokens, Google's, JSON Web Tokens, and AWS session tokens.
  /\b(gh[oprsu]_|ya29\.|eyJ)[\w.-]{16,}|[A-Za-z0-9+/]{200,}={0,2}/g,
  // The input excerpt in a JSON.parse error, which may come from a state file.
  /(?<=^Unexpected token )[\s\S]*(?= is not valid JSON$)/g,
];

/**
 * Lambda logs a thrown error with all its fields, such as a client's request, and Step Functions keeps its message.
 * The name stays, as Retry matches on it.
 */
export function sanitizeError(thrown: unknown): Error {
  const { name = 'Error', message = String(thrown), stack = '' } = Object(thrown) as Partial<Error>;
  const masked = secretPatterns.reduce((text, pattern) => text.replace(pattern, '(hidden)'), message);
  const error = new Error(masked.slice(0, maxMessageLength) || `${name}, with no message`);
  const frames = stack.replace(message, '').match(/^ {4}at .*/gm) ?? [];
  return Object.assign(error, { name, stack: [`${name}: ${error.message}`, ...frames].join('\n') });
}

/** middy's early timeout is disabled: it would respond while the handler and its providers were still running. */
export function wrapLambdaHandler<Event, Result>(handler: Handler<Event, Result>) {
  return middy<Event, Result>({ timeoutEarlyInMillis: 0 })
    .onError((request) => {
      request.error = sanitizeError(request.error);
    })
    .handler(handler);
}

/** Reserves time to kill the busy providers and respond. */
export function getDeadline(context: Context): number {
  const remainingMs = context.getRemainingTimeInMillis();
  return Date.now() + remainingMs - Math.min(5000, remainingMs / 20);
}
