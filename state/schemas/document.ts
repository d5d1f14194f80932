import * as z from 'zod/mini';
import { defineRecord } from '../format.ts';
import { jsonSchema, stringListSchema } from './common.ts';

/** What surrounds every document. The format of `value` belongs to the document's owner. */
export const documentEnvelopeFormat = defineRecord(
  z.object({ updates: z.optional(stringListSchema), value: jsonSchema }),
);
