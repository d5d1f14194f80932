/** A stack's journal is an append-only sequence of segments. A conditional write gives each position one writer. */

import pLimit from 'p-limit';
import type { StackLocation } from './backend.ts';
import { decodeRecord } from './format.ts';
import type { JournalSegment } from './records.ts';
import { journalSegmentFormat } from './schemas/journal-segment.ts';

const maxConcurrentReads = 32;

export function getSegmentKey({ keys }: StackLocation, position: number): string {
  return `${keys.journal}${String(position).padStart(12, '0')}.json`;
}

/** Returns the segments from position `start` to the last, with undefined for each missing one. */
export async function readSegments(location: StackLocation, start: number): Promise<Array<JournalSegment | undefined>> {
  const { blobs, keys, describe } = location;
  const storedKeys = await blobs.list(keys.journal, start > 0 ? getSegmentKey(location, start - 1) : undefined);
  const lastKey = storedKeys.findLast((key) => /^\d{12}\.json$/.test(key.slice(keys.journal.length)));
  const end = lastKey ? Number.parseInt(lastKey.slice(keys.journal.length), 10) + 1 : start;
  const segmentKeys = Array.from({ length: end - start }, (_, offset) => getSegmentKey(location, start + offset));
  return pLimit(maxConcurrentReads).map(segmentKeys, async (key) => {
    const blob = await blobs.get(key);
    return blob && decodeRecord(blob.body, journalSegmentFormat, describe(key));
  });
}

export async function deleteSegments(location: StackLocation, positions: number[]): Promise<void> {
  if (positions.length > 0)
    await location.blobs.delete(...positions.map((position) => getSegmentKey(location, position)));
}
