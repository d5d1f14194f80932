/** A protocol 6 provider that injects faults on request, for what no real provider can be made to do. */
import { randomUUID } from 'node:crypto';
import { appendFileSync } from 'node:fs';
import { flushCompileCache } from 'node:module';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { getImpliedType } from '../../engine/protocol/blocks.ts';
import { calls, severities } from '../../engine/protocol/calls.ts';
import { decodeValue, encodeValue, parseJsonLossless } from '../../engine/protocol/cty.ts';
import { createGrpcRoute, serveGrpc } from '../../engine/protocol/grpc.ts';
import { encodeSchema } from '../../engine/protocol/schema.ts';

const text = { type: 'string', optional: true };
const providerBlock = { attributes: { label: text } };
const block = {
  attributes: {
    id: { type: 'string', computed: true },
    /** The provider's label and process ID. */
    made_by: { type: 'string', computed: true },
    /** `<fault> on <call>`, such as `crash on read`. */
    fault: text,
    note: text,
    size: { type: 'number', optional: true },
    anything: { type: 'dynamic', optional: true },
    ports: { nested_type: { nesting_mode: 'list', attributes: { name: text } }, optional: true },
  },
};
const type = getImpliedType(block);
const decode = (value) => decodeValue(value.msgpack, type);
const encode = (value, unknown = []) => ({ msgpack: encodeValue(value, type, unknown) });
let label = '';

/** Returns the diagnostics for the response. */
async function injectFault(call, object) {
  if (process.env.FAULTY_LOG) appendFileSync(process.env.FAULTY_LOG, `${process.pid} ${call} ${object?.fault}\n`);
  const [fault, when] = object?.fault?.split(' on ') ?? [];
  if (when !== call) return [];
  if (fault === 'fail') return [{ severity: severities.error }];
  await sleep({ crash: 100, delay: 400, hang: 2 ** 30 }[fault]);
  if (fault !== 'crash') return [];
  process.stderr.write('panic: runtime error: index out of range\n\ngoroutine 7 [running]:\n');
  process.exit(2);
}

const socket = join(process.env.PLUGIN_UNIX_SOCKET_DIR, `faulty${process.pid}`);
await serveGrpc(socket, [
  createGrpcRoute(calls.getSchema, 6, () => ({
    provider: encodeSchema({ version: 0, block: providerBlock }, 6),
    resources: [{ name: 'faulty_thing', schema: encodeSchema({ version: 0, block }, 6) }],
  })),
  createGrpcRoute(calls.validateProvider, 6, () => ({})),
  createGrpcRoute(calls.validateResource, 6, () => ({})),
  createGrpcRoute(calls.stop, 6, () => ({})),
  createGrpcRoute(calls.configure, 6, ({ config }) => {
    label = decodeValue(config.msgpack, getImpliedType(providerBlock)).label;
    return {};
  }),
  createGrpcRoute(calls.upgradeState, 6, ({ rawState }) => ({
    state: encode(parseJsonLossless(Buffer.from(rawState.json).toString())),
  })),
  createGrpcRoute(calls.read, 6, async ({ state }) => ({
    diagnostics: await injectFault('read', decode(state)),
    state: encode({ ...decode(state), made_by: `${label} ${process.pid}` }),
  })),
  createGrpcRoute(calls.plan, 6, async ({ priorState, proposedState }) => {
    const unknown = decode(priorState) ? [] : [['id'], ['made_by']];
    return {
      diagnostics: await injectFault('plan', decode(proposedState)),
      state: encode(decode(proposedState), unknown),
    };
  }),
  createGrpcRoute(calls.apply, 6, async ({ plannedState }) => {
    const planned = decode(plannedState);
    const diagnostics = await injectFault('apply', planned);
    const made = planned && {
      ...planned,
      id: planned.id ?? randomUUID(),
      made_by: planned.made_by ?? `${label} ${process.pid}`,
    };
    return { diagnostics, state: encode(diagnostics.length > 0 ? null : made) };
  }),
]);
// Node writes the cache on a normal exit, but the engine ends providers with SIGKILL.
flushCompileCache();
console.log(`1|6|unix|${socket}|grpc|`);
