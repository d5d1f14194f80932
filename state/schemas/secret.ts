import * as z from 'zod/mini';
import { defineRecord } from '../format.ts';
import type { SecretData } from '../types.ts';

/** In Secrets Manager it has no format version, because other tools read and write it too. */
export const secretDataSchema = z.toZod<SecretData>()(z.record(z.string(), z.string()));

export const secretFormat = defineRecord(secretDataSchema);
