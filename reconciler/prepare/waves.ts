/**
 * Orders the stacks of a run that opens more than can run at once. They run in waves, each after the stacks that it
 * waits for, so no waiting stack can occupy the slot of one that it waits for, in whatever order a wave starts.
 */
import { DiagnosticError } from '../../model/diagnostic-error.ts';
import { findReachable } from '../../model/reachable.ts';
import type { StackJob } from '../run-store.ts';
import type { PreparedRun, RunKind, RunRequest } from '../types.ts';
import { maxInlineStacks, maxPreparedBytes, maxWaves } from '../workflow/state-machine.ts';

type WaitingJob = Pick<StackJob, 'upstreamStacks' | 'promotedFrom' | 'usedBy' | 'runsInWaves'> & {
  stack: { name: string };
};

interface StackEvent {
  stack: string;
  /** The events of other stacks, or this stack's earlier event, that must happen first. */
  predecessors: StackEvent[];
}

/** A stack has two events: it publishes its outputs, and then it ends. */
type WaitGraph = Map<string, { outputs: StackEvent; end: StackEvent }>;

function getEvents(graph: WaitGraph, stack: string): { outputs: StackEvent; end: StackEvent } {
  return graph.getOrInsertComputed(stack, () => {
    const outputs = { stack, predecessors: [] };
    return { outputs, end: { stack, predecessors: [outputs] } };
  });
}

/** A stack's deletes wait for the stacks that use it. Clears `awaited` where that would close a cycle. */
function buildWaitGraph(kind: RunKind, jobs: WaitingJob[]): WaitGraph {
  const graph: WaitGraph = new Map();
  for (const { stack, upstreamStacks, promotedFrom = [] } of jobs) {
    const promotions = kind === 'apply' ? promotedFrom.filter(({ isOpened }) => isOpened) : [];
    getEvents(graph, stack.name).outputs.predecessors = [
      ...(kind === 'refresh' ? [] : upstreamStacks.map((name) => getEvents(graph, name).outputs)),
      ...promotions.map((each) => getEvents(graph, each.stack).end),
    ];
  }
  if (kind !== 'apply') return graph;
  for (const { stack, usedBy } of jobs)
    for (const user of usedBy.filter(({ awaited }) => awaited)) {
      const [own, other] = [getEvents(graph, stack.name).end, getEvents(graph, user.stack).end];
      user.awaited = !findReachable([other], (event) => event.predecessors).has(own);
      if (user.awaited) own.predecessors.push(other);
    }
  return graph;
}

/** A stack whose deletes may wait for its users is in a second wave, after theirs. `jobs` come dependencies first. */
function listWaves(jobs: WaitingJob[], graph: WaitGraph): string[][] {
  const waveIndexes = new Map<StackEvent, number>();
  const getWaveIndex = (event: StackEvent): number =>
    waveIndexes.getOrInsertComputed(event, () =>
      // One step publishes a stack's outputs and ends it, unless the end waits for more.
      Math.max(0, ...event.predecessors.map((each) => getWaveIndex(each) + (each.stack === event.stack ? 0 : 1))),
    );
  const waves: Array<Set<string>> = [];
  const events = jobs.map(({ stack }) => getEvents(graph, stack.name));
  // In these orders the recursion is shallow, as most of an event's predecessors are known.
  for (const event of [...events.map(({ outputs }) => outputs), ...events.toReversed().map(({ end }) => end)]) {
    const index = getWaveIndex(event);
    waves[index] ??= new Set();
    waves[index].add(event.stack);
  }
  return waves.map((wave) => [...wave]);
}

function checkLimits(request: RunRequest, waves: string[][]): void {
  const bytes = Buffer.byteLength(JSON.stringify([request, waves]));
  const excess =
    (waves.length > maxWaves && `wait for each other in ${waves.length} waves, and the limit is ${maxWaves}`) ||
    (bytes > maxPreparedBytes && `have names of ${bytes} bytes in all, and the limit is ${maxPreparedBytes}`);
  if (!excess) return;
  const message = `The stacks that this run opens ${excess}. Merge stacks, or move some to another repository.`;
  throw new DiagnosticError({ code: 'limit-exceeded', message });
}

/** Sets `runsInWaves` and `awaited` of each job. Undefined if the run fits in the inline Map. */
export function scheduleWaves(request: RunRequest, jobs: WaitingJob[], concurrency: number): PreparedRun['waves'] {
  const runsInWaves = jobs.length > concurrency;
  // Stacks that run at once wait only for what they need, so only a promotion can make their waits a cycle.
  const needsGraph = runsInWaves || jobs.some(({ promotedFrom }) => promotedFrom);
  const graph = needsGraph ? buildWaitGraph(request.kind, jobs) : new Map();
  if (!runsInWaves && jobs.length <= maxInlineStacks) return undefined;
  const waves = runsInWaves ? listWaves(jobs, graph) : [jobs.map(({ stack }) => stack.name)];
  checkLimits(request, waves);
  if (runsInWaves) for (const job of jobs) job.runsInWaves = true;
  return waves;
}
