import { createHmac, randomUUID } from 'node:crypto';

export interface Delivery {
  id: string;
  event: string;
  payload: Record<string, unknown>;
}

export interface DeliveryAttempt extends Delivery {
  at: string;
  /** 0 if the delivery failed or timed out. */
  status: number;
  reply: string;
}

const deliveryTimeoutMs = 10_000;

/** Sends the App's webhooks as GitHub does: signed, once, and without waiting for the one before. */
export class WebhookSender {
  /** Nothing is sent until this is set. */
  url: string | undefined;
  secret: string = randomUUID();
  readonly attempts: DeliveryAttempt[] = [];
  readonly #inFlight = new Set<Promise<unknown>>();
  #held: Delivery[] | undefined;

  emit(event: string, payload: Delivery['payload']): void {
    const delivery = { id: randomUUID(), event, payload };
    if (this.#held) this.#held.push(delivery);
    else if (this.url) void this.send(delivery);
  }

  /** Captures the deliveries that `action` causes, so that a test can `send` them late, twice, reordered or never. */
  hold<Result>(action: () => Result): { result: Result; deliveries: Delivery[] } {
    const deliveries: Delivery[] = [];
    this.#held = deliveries;
    try {
      return { result: action(), deliveries };
    } finally {
      this.#held = undefined;
    }
  }

  send(delivery: Delivery, secret = this.secret): Promise<DeliveryAttempt> {
    const sending = this.#post(delivery, secret).finally(() => this.#inFlight.delete(sending));
    this.#inFlight.add(sending);
    return sending;
  }

  /** The deliveries that await a response. */
  get inFlight(): Promise<unknown>[] {
    return [...this.#inFlight];
  }

  async #post(delivery: Delivery, secret: string): Promise<DeliveryAttempt> {
    const body = JSON.stringify(delivery.payload);
    const attempt = { ...delivery, at: new Date().toISOString(), status: 0, reply: '' };
    try {
      const response = await fetch(this.url ?? '', {
        method: 'POST',
        body,
        signal: AbortSignal.timeout(deliveryTimeoutMs),
        headers: {
          'content-type': 'application/json',
          'x-github-event': delivery.event,
          'x-github-delivery': delivery.id,
          'x-hub-signature-256': `sha256=${createHmac('sha256', secret).update(body).digest('hex')}`,
        },
      });
      Object.assign(attempt, { status: response.status, reply: await response.text() });
    } catch (error) {
      attempt.reply = String(error);
    }
    this.attempts.push(attempt);
    return attempt;
  }
}
