import { writeSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { JsonObject } from '../../model/json.ts';
import type { FakeCloud, FakeCloudCall } from './cloud.ts';
import type { ResourceType } from './resource-types.ts';

/** An error that the provider returns as a diagnostic. A create that was assigned an ID still returns its `state`. */
export class FakeProviderError extends Error {
  readonly state?: JsonObject;
  constructor(message: string, state?: JsonObject) {
    super(message);
    this.state = state;
  }
}

/** The CRUD handlers of one provider process. */
export class ResourceHandlers {
  settings: JsonObject = {};
  readonly stop = new AbortController();
  readonly #cloud: FakeCloud;

  constructor(cloud: FakeCloud) {
    this.#cloud = cloud;
  }

  read(type: string, id: string): JsonObject | null {
    this.#record('read', type, id);
    const object = this.#cloud.get(id);
    if (object?.type !== type) return null;
    injectFault('read', object.attributes);
    return { ...object.attributes, id, ...(Date.now() < (object.readyAt ?? 0) && { status: 'creating' }) };
  }

  async create(type: string, { assign }: ResourceType, planned: JsonObject): Promise<JsonObject> {
    injectFault('create', planned);
    const configured = Object.entries(planned).filter(([, value]) => value !== null);
    const attributes = { ...assign(planned), ...Object.fromEntries(configured) };
    const { id } = attributes;
    const waitMs = Number(planned.create_seconds ?? 0) * 1000;
    this.#record('create', type, id);
    this.#cloud.put({ type, id, attributes, ...(waitMs > 0 && { readyAt: Date.now() + waitMs }) });
    injectFault('created', planned, attributes);
    if (waitMs === 0) return attributes;
    return sleep(waitMs, attributes, { signal: planned.ignore_stop ? undefined : this.stop.signal }).catch(() => {
      throw new FakeProviderError(`waiting for ${id} to be created: context canceled`, { ...attributes, status: null });
    });
  }

  update(type: string, planned: JsonObject): JsonObject {
    injectFault('update', planned);
    const id = String(planned.id);
    this.#record('update', type, id);
    const object = this.#cloud.get(id);
    if (!object) throw new FakeProviderError(`updating ${id}: not found`);
    this.#cloud.put({ ...object, attributes: { ...planned, status: object.attributes.status ?? null } });
    return planned;
  }

  delete(type: string, id: string): null {
    injectFault('delete', this.#cloud.get(id)?.attributes ?? {});
    this.#record('delete', type, id);
    this.#cloud.remove(id);
    return null;
  }

  #record(action: FakeCloudCall['action'], type: string, id: string): void {
    this.#cloud.record({ action, type, id, settings: this.settings });
  }
}

export function injectFault(step: string, attributes: JsonObject, partialState?: JsonObject): void {
  if (attributes.fail_on === step)
    throw new FakeProviderError(`${attributes.name} was refused at ${step}`, partialState);
  if (attributes.panic_on !== step) return;
  const trace = [
    'panic: runtime error: invalid memory address or nil pointer dereference',
    '[signal SIGSEGV: segmentation violation code=0x1 addr=0x0 pc=0x1a2b3c]',
    '',
    'goroutine 57 [running]:',
    `fake/internal/thing.${step}(0xc000123456)`,
    '\tfake/internal/thing/resource.go:42 +0x1c',
  ];
  writeSync(process.stderr.fd, `${trace.join('\n')}\n`);
  process.exit(2);
}
