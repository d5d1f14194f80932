/** The control documents that stop or supersede an apply: the latest revision, freezes and cancellations. */
import * as z from 'zod/mini';
import { defineRecord } from '../state/format.ts';
import type { Store } from '../state/types.ts';

export interface LatestRevision {
  commit: string;
  order: number;
}

export interface Suspension {
  who: string;
  since: string;
  reason?: string;
}

export const latestRevisionFormat = defineRecord(
  z.toZod<LatestRevision>()(z.object({ commit: z.string(), order: z.number() })),
);

export const suspensionFormat = defineRecord(
  z.toZod<Suspension>()(z.object({ who: z.string(), since: z.string(), reason: z.optional(z.string()) })),
);

/**
 * Numbers the default branch's commits in the order in which they were its head. `readHeadCommit` runs inside the
 * compare and swap, so a slow reader cannot record an older commit after a newer one.
 */
export async function advanceLatestRevision(
  store: Store,
  readHeadCommit: () => Promise<string>,
): Promise<LatestRevision> {
  let latest!: LatestRevision;
  await store.control.update('head', latestRevisionFormat, async (stored) => {
    const commit = await readHeadCommit();
    latest = stored?.commit === commit ? stored : { commit, order: (stored?.order ?? 0) + 1 };
    return latest === stored ? undefined : latest;
  });
  return latest;
}

export function getLatestRevision(store: Store): Promise<LatestRevision | undefined> {
  return store.control.get('head', latestRevisionFormat);
}

export function getFreeze(store: Store, stack: string): Promise<Suspension | undefined> {
  return store.control.get(`freeze/${stack}`, suspensionFormat);
}

export function describeFreeze(stack: string, { who, since, reason }: Suspension): string {
  return `Frozen by ${who} since ${since}${reason ? `: ${reason}` : ''}. To lift it: sailplane unfreeze ${stack}`;
}

/** Lifts the freeze if `suspension` is undefined. */
export function setFreeze(store: Store, stack: string, suspension: Suspension | undefined): Promise<void> {
  return suspension ? store.control.put(`freeze/${stack}`, suspension) : store.control.delete(`freeze/${stack}`);
}

export function getCancellation(store: Store, runId: string): Promise<Suspension | undefined> {
  return store.control.get(`cancel/${runId}`, suspensionFormat);
}

export function cancelRun(store: Store, runId: string, suspension: Suspension): Promise<void> {
  return store.control.put(`cancel/${runId}`, suspension);
}
