/** Owns an engine: reads once, prints the provider's process ID, and then idles or starts a call that hangs. */
import { createEngine } from '../../engine/engine.ts';
import { resolveEngineOptions } from '../../toolchain/engine-options.ts';
import { createFaultyInstance, createPlanRequest } from './support.ts';

const engine = createEngine(resolveEngineOptions());
const provider = createFaultyInstance({ environment: { FAULTY_LOG: process.env.FAULTY_LOG } });
const result = await engine.provider(provider).read('faulty_thing', { schema_version: 0, attributes: { id: 'x' } });
console.log(result.value.attributes.made_by.split(' ')[1]);
if (process.argv[2] === 'hang')
  await engine.plan(createPlanRequest([provider], { 'faulty_thing.a': { fault: 'hang on plan' } }));
