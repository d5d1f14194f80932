import * as z from 'zod/mini';
import { defineRecord } from '../format.ts';
import type { CommitMarkerContent } from '../records.ts';

export const commitMarkerFormat = defineRecord(
  z.toZod<CommitMarkerContent>()(
    z.object({
      epoch: z.string(),
      position: z.number(),
      committed: z.optional(
        z.object({
          stateVersion: z.nullable(z.string()),
          ledgerVersion: z.nullable(z.string()),
          empty: z.boolean(),
          digest: z.optional(z.string()),
        }),
      ),
      // Since format 2.
      baseline: z.optional(
        z.object({ ledgerPosition: z.number(), stateMd5: z.optional(z.string()), maxSerial: z.number() }),
      ),
    }),
  ),
  { repair: 'Delete it, and rebuild it with `sailplane unlock`.' },
);
