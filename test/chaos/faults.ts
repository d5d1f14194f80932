// Fault injection. The seed determines each choice, and timing determines the call that it applies to.
import { hash } from 'node:crypto';
import { afterAccepting, disconnect, isCloudWrite, respondWithAwsError } from '../../sandbox/cloud-proxy.ts';

/** Numbers in [0, 1). Each purpose has a sequence of its own, so that one more call does not shift the kills. */
export function createSeededRandom(seed, purpose) {
  let count = 0;
  const random = () => hash('sha256', `${seed} ${purpose} ${count++}`, 'buffer').readUInt32BE() / 2 ** 32;
  return Object.assign(random, {
    chance: (probability) => random() < probability,
    upTo: (max) => 1 + Math.floor(random() * max),
    pick: (...choices) => choices[Math.floor(random() * choices.length)],
  });
}

const unavailable = respondWithAwsError(503, 'ServiceUnavailable', 'Injected by the chaos test');
const internalError = respondWithAwsError(500, 'InternalError', 'Injected by the chaos test');
const throttled = respondWithAwsError(400, 'Throttling', 'Rate exceeded');
/** More than the maximum number of attempts of the store's client. */
const outageCallCount = 12;

/** Fails the calls of workers for which `isTarget(accessKey)` holds. */
export function injectFailures({ cloud, store }, seed, isTarget, count) {
  const random = createSeededRandom(seed, 'failures');
  const inject = (faultName, rule, call, forward) => {
    count(faultName);
    return rule(call, forward);
  };
  const lostReply = () => afterAccepting(random.pick(disconnect, unavailable));

  cloud.proxy.use((call, forward) => {
    if (!isTarget(call.accessKey)) return forward();
    if (isCloudWrite(call) && random.chance(0.08)) return inject('cloud replies lost', lostReply(), call, forward);
    if (!random.chance(isCloudWrite(call) ? 0.05 : 0.01)) return forward();
    return inject('cloud calls failed', random.pick(unavailable, internalError, throttled, disconnect), call, forward);
  });

  let remainingOutageCalls = 0;
  store.proxy.use((call, forward) => {
    if (!isTarget(call.accessKey)) return forward();
    if (remainingOutageCalls === 0 && random.chance(0.002)) remainingOutageCalls = outageCallCount;
    const failed = `${call.service} calls failed`;
    if (remainingOutageCalls > 0) {
      remainingOutageCalls--;
      return inject(failed, internalError, call, forward);
    }
    if (isCloudWrite(call) && random.chance(0.02))
      return inject(`${call.service} replies lost`, lostReply(), call, forward);
    return random.chance(0.02) ? inject(failed, random.pick(internalError, disconnect), call, forward) : forward();
  });
}

const creationIdPattern = /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/g;

/** Every search by tag, in the tagging API or in a service's own filter, misses an object for a while after its create. */
export function injectTagSearchLag({ cloud }, seed, maxLagMs, count) {
  const random = createSeededRandom(seed, 'lag');
  const visibleAt = new Map();
  const findCreationIds = (call) => (call.body.includes('sailplane-id') && call.body.match(creationIdPattern)) || [];
  cloud.proxy.use(async (call, forward) => {
    if (call.action.startsWith('Create')) {
      for (const creationId of findCreationIds(call)) visibleAt.set(creationId, Date.now() + random.upTo(maxLagMs));
      return forward();
    }
    if (isCloudWrite(call) || !findCreationIds(call).some((creationId) => visibleAt.get(creationId) > Date.now()))
      return forward();
    count('tag searches that lagged');
    const reply = await forward();
    const body =
      call.action === 'GetResources'
        ? '{"ResourceTagMappingList": []}'
        : `<${call.action}Response></${call.action}Response>`;
    return { status: 200, headers: { 'content-type': reply.headers['content-type'] }, body };
  });
}
