import { verify } from '@octokit/webhooks-methods';
import type { LambdaFunctionURLEvent } from 'aws-lambda';
import { createDeliveryRequests, type Delivery, getDeliveryRepository } from '../../github/webhook-events.ts';
import { DiagnosticError } from '../../model/diagnostic-error.ts';
import { findListedRepository } from '../../reconciler/deployment/names.ts';
import type { RunRequest } from '../../reconciler/types.ts';
import { type Handler, wrapLambdaHandler } from '../middleware.ts';
import { type RunStarter, startRuns } from '../start-runs.ts';

export interface WebhookServices extends RunStarter {
  secret(): Promise<string>;
  /** Whether the deployment lists the repository with this ID under another name. */
  isListedById?(id: number): Promise<boolean>;
}

export type WebhookEvent = Pick<LambdaFunctionURLEvent, 'headers' | 'body' | 'isBase64Encoded'>;

export interface WebhookResponse {
  statusCode: number;
  body: string;
}

/** GitHub shows the response body in the App's recent deliveries. */
export function createWebhookHandler(services: WebhookServices): Handler<WebhookEvent, WebhookResponse> {
  const { secret, telemetry } = services;
  return wrapLambdaHandler(async ({ headers, body = '', isBase64Encoded }: WebhookEvent) => {
    const { 'x-github-delivery': id = '', 'x-github-event': event = '', 'x-hub-signature-256': signature } = headers;
    const logFields = { delivery: id.slice(0, 64), event: event.slice(0, 64) };
    const reject = (statusCode: number, reason: string): WebhookResponse => {
      telemetry.log('warn', 'Delivery refused', { ...logFields, reason });
      telemetry.count('DeliveriesRefused');
      return { statusCode, body: reason };
    };

    const text = isBase64Encoded ? Buffer.from(body, 'base64').toString() : body;
    if (!text || !signature || !(await verify(await secret(), text, signature))) {
      return reject(401, "The signature does not match this deployment's webhook secret.");
    }
    if (!id || !event) return reject(400, 'X-GitHub-Delivery or X-GitHub-Event is missing.');

    let requests: RunRequest[];
    try {
      requests = await selectRequests({ event, id, payload: JSON.parse(text) }, services);
    } catch (error) {
      if (error instanceof SyntaxError) return reject(400, 'The body is not JSON.');
      if (error instanceof DiagnosticError) return reject(400, error.message);
      throw error;
    }
    await startRuns(
      services,
      requests.map((request) => ({ ...request, trigger: { ...request.trigger, delivery: logFields.delivery } })),
    );
    if (requests.length > 0) return { statusCode: 202, body: `Started ${requests.map((run) => run.id).join(', ')}.` };
    telemetry.log('info', 'Delivery ignored', logFields);
    return { statusCode: 202, body: 'No run: the event needs none, or the deployment does not list this repository.' };
  });
}

async function selectRequests(
  delivery: Delivery,
  { repositories, isListedById }: WebhookServices,
): Promise<RunRequest[]> {
  const repository = getDeliveryRepository(delivery);
  if (!repository || findListedRepository(repositories, repository.name))
    return createDeliveryRequests(delivery, repositories);
  const requests = createDeliveryRequests(delivery, [repository.name]);
  return requests.length > 0 && (await isListedById?.(repository.id)) ? requests : [];
}
