import { defaultLimits } from '../../reconciler/limits.ts';
import { Scheduler } from '../../reconciler/scheduler.ts';
import { StackRedactor } from '../../reconciler/secrets/stack-redactor.ts';
import { createFakeClock, createRef, startTime } from './support.ts';

const ref = createRef('aws_vpc.main');
const transientError = 'StatusCode: 503';

function createScheduler(kind = 'apply', schedule = { tasks: {}, hasErrors: false }) {
  const clock = createFakeClock();
  const row = {};
  const listener = {
    updateRow: (_, patch) => Object.assign(row, patch),
    addDiagnostic() {},
    addResourceDiagnostic() {},
  };
  const scheduler = new Scheduler(schedule, {
    kind,
    limits: defaultLimits,
    clock,
    redactor: new StackRedactor(kind),
    listener,
  });
  return { scheduler, clock, row, schedule };
}

test('the backoff doubles up to 16 s, and the resource is due exactly when it ends', () => {
  const { scheduler, clock } = createScheduler();
  for (const seconds of [1, 2, 4, 8, 16, 16]) {
    scheduler.requeue(ref, 'The cloud says: pending');
    expect(scheduler.getNextDueTime(clock.now())).toBe(clock.now() + seconds * 1000);
    clock.advance(seconds * 1000 - 1);
    expect(scheduler.isDue(ref.address)).toBe(false);
    clock.advance(1);
    expect(scheduler.isDue(ref.address)).toBe(true);
  }
});

test.each([
  ['a permanent error', 'StatusCode: 403', 0, 1, 'Fix the cause'],
  ['a transient error', transientError, 0, defaultLimits.attempts, 'Gave up after 6 tries'],
  ['an object that is not ready', 'IncorrectState', 3_600_000, 5, 'Gave up at the limit of 3 h'],
])('%s fails the resource at the expected attempt', (_, error, intervalMs, expectedAttempts, message) => {
  const { scheduler, clock, row } = createScheduler();
  let attempts = 0;
  for (; !scheduler.isStopped(ref.address) && attempts < 100; attempts++) {
    scheduler.failOrRetry(ref, error);
    clock.advance(intervalMs);
  }
  expect([attempts, row.phase, scheduler.getOutcome()]).toEqual([expectedAttempts, 'failed', 'failed']);
  expect(row.lastError).toContain(message);
});

const retryable = {
  excluded: 'failed',
  diagnostic: { code: 'read-failed', message: 'm' },
  retry: { error: transientError, kind: 'transient' },
};
const blocked = (isTransient) => ({ excluded: 'blocked', blockedBy: 'VPC/other', isTransient });
const inDoubt = { excluded: 'in-doubt', message: 'm' };

test.each([
  ['apply', retryable, 'waiting', 'succeeded'],
  ['plan', retryable, 'failed', 'failed'],
  ['apply', blocked(true), 'planned', 'succeeded'],
  ['apply', blocked(false), 'blocked', 'failed'],
  ['plan', blocked(true), 'blocked', 'succeeded'],
  ['apply', inDoubt, 'in-doubt', 'failed'],
  ['refresh', inDoubt, 'in-doubt', 'failed'],
  ['plan', inDoubt, 'in-doubt', 'succeeded'],
])('in a run of kind %s, the exclusion %j gives the phase %s', (kind, exclusion, phase, outcome) => {
  const { scheduler } = createScheduler(kind);
  scheduler.exclude(ref, exclusion);
  expect([scheduler.getTask(ref.address).phase, scheduler.getOutcome()]).toEqual([phase, outcome]);
});

test('a replacement keeps its action and start time through its second half, and through a new step', () => {
  const first = createScheduler();
  first.scheduler.plan(ref, 'replace', {});
  first.scheduler.start(ref, 'delete');
  const { scheduler, clock, row } = createScheduler('apply', JSON.parse(JSON.stringify(first.schedule)));
  expect(scheduler.getTask(ref.address).phase).toBe('waiting');
  clock.advance(5000);
  scheduler.plan(ref, 'create', {});
  scheduler.start(ref, 'create');
  scheduler.complete(ref);
  expect(row).toMatchObject({ action: 'replace', phase: 'done', since: startTime, until: '2030-01-01T00:00:05.000Z' });
});

test('a metadata change stays in its row after a later plan no longer has it', () => {
  const { scheduler, row } = createScheduler();
  const changes = [{ field: 'spec.deletionPolicy', before: 'Orphan', after: 'Delete', metadata: true }];
  scheduler.plan(ref, 'none', { changes });
  scheduler.plan(ref, 'none', { changes: [] });
  expect(row).toMatchObject({ action: 'update', metadataOnly: true, changes });
});
