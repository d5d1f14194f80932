/**
 * The commit marker is a small item that records whether a stack's journal is open and, if not, which versions were
 * last committed. A lock holder swaps it before any other write, which also fences a holder whose lock was removed
 * manually.
 */

import { randomUUID } from 'node:crypto';
import type { Item, StackLocation } from './backend.ts';
import { decodeRecord, encodeRecord } from './format.ts';
import type { CommitMarkerContent } from './records.ts';
import { commitMarkerFormat } from './schemas/commit-marker.ts';

export interface CommitMarker extends CommitMarkerContent {
  revision: string;
}

export function decodeCommitMarker(item: Item | undefined, stack: string): CommitMarker | undefined {
  if (!item) return undefined;
  return {
    ...decodeRecord(item.Head ?? '', commitMarkerFormat, `The commit marker of stack ${stack}`),
    revision: item.Revision ?? '',
  };
}

export async function readCommitMarker({ items, stack }: StackLocation): Promise<CommitMarker | undefined> {
  const [item] = await items.get(stack, 'head');
  return decodeCommitMarker(item, stack);
}

/** Compare and swap. Returns undefined if another lease has replaced `expected`. */
export async function swapCommitMarker(
  location: StackLocation,
  expected: CommitMarker | undefined,
  content: CommitMarkerContent,
): Promise<CommitMarker | undefined> {
  const revision = randomUUID();
  const item = { Revision: revision, Head: encodeRecord(content) };
  if (await location.items.put(location.stack, 'head', item, expected ? { Revision: expected.revision } : null)) {
    return { ...content, revision };
  }
  const found = await readCommitMarker(location);
  if (found?.revision === revision) return found;
  // An earlier write of this lease may have succeeded although it was reported as failed.
  return found?.epoch === content.epoch ? swapCommitMarker(location, found, content) : undefined;
}
