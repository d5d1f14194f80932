import type { JsonObject } from '../../model/json.ts';
import type { JournalEntry, ResourceRecord, StateEntry } from '../../state/records.ts';
import type { Lease, Snapshot } from '../../state/types.ts';
import type { Transition } from '../lifecycle.ts';

/** A stack's Terraform state and ledger. */
export interface StateView {
  readonly objects: ReadonlyMap<string, StateEntry>;
  readonly resources: ReadonlyMap<string, ResourceRecord>;
  readonly providers: ReadonlyMap<string, JsonObject>;
}

export interface StackState extends StateView {
  /** The view follows at once; the promise resolves when the transitions are durable. They are atomic together. */
  write(...transitions: Transition[]): Promise<void>;
}

function openState(snapshot: Snapshot, append: (entries: JournalEntry[]) => Promise<void>): StackState {
  const { objects, resources, providers } = snapshot;
  const write = async (...transitions: Transition[]): Promise<void> => {
    const entries = transitions.flat();
    if (entries.length > 0) await append(entries);
  };
  return { objects, resources, providers, write };
}

export function openJournaledState(lease: Lease): StackState {
  return openState(lease.snapshot, (entries) => lease.append(...entries));
}

/** For plan and refresh runs, which reason as an apply would and store nothing. */
export function openInMemoryState(snapshot: Snapshot): StackState {
  return openState(snapshot, async (entries) => {
    for (const entry of entries) snapshot.applyEntry(entry);
  });
}
