import * as z from 'zod/mini';
import type { ProviderConfiguration } from '../stacks/index.ts';
import { providerConfigurationSchema } from '../state/schemas/ledger.ts';

/** Fails to compile when `ProviderConfiguration` and its stored keys differ. Neither `stacks/` nor `state/` sees both. */
z.toZod<ProviderConfiguration>()(providerConfigurationSchema);
