import * as z from 'zod/mini';
import { stringListSchema } from './common.ts';

/** Since format 2. */
export const repositoryRecordsSchema = z.array(
  z.object({
    id: z.number(),
    name: z.string(),
    formerNames: stringListSchema,
    storageName: z.string(),
    listedAs: z.optional(z.string()),
    roleName: z.optional(z.string()),
  }),
);
