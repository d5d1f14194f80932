import * as z from 'zod/mini';
import { defineRecord } from '../format.ts';

/** Every attribute of an item is a string. The local store keeps each item in a JSON file. */
export const itemSchema = z.record(z.string(), z.string());

/** A lock item that Sailplane wrote. */
const lockItemSchema = z.object({
  /** Terraform's lock record, as JSON. */
  Info: z.string(),
  FormatVersion: z.string(),
  Run: z.string(),
  Epoch: z.string(),
  Process: z.string(),
  /** Epoch milliseconds. */
  LeaseUntil: z.string().check(z.regex(/^\d+$/)),
});

export type LockItem = z.infer<typeof lockItemSchema>;

export const lockItemFormat = defineRecord(lockItemSchema, {
  repair: 'Check that no run holds it, then delete it.',
});

/** The keys that Sailplane reads from Terraform's lock record. */
export const lockRecordSchema = z.object({
  Who: z.optional(z.string()),
  Created: z.optional(z.string()),
  /** Only in a lock file that Sailplane wrote. */
  Run: z.optional(z.string()),
});

export type LockRecord = z.infer<typeof lockRecordSchema>;
