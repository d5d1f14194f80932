// Runs each test file with jest-circus, but on Node's own module loader instead of in a new VM context. A worker then
// loads and optimizes the source and its dependencies once, not once per file.
import { createRequire, registerHooks } from 'node:module';
import { pathToFileURL } from 'node:url';
import { ModernFakeTimers } from '@jest/fake-timers';
import { ModuleMocker } from 'jest-mock';

const require = createRequire(import.meta.url);
const { default: runWithCircus } = require('jest-circus/runner');
const testDirectory = new URL('..', import.meta.url).href;
const supportDirectory = new URL('.', import.meta.url).href;
const mocker = new ModuleMocker(globalThis);
let fileCount = 0;

registerHooks({
  resolve(specifier, context, resolveNext) {
    if (specifier === '@jest/globals')
      return { url: 'data:text/javascript,export const { jest } = globalThis;', shortCircuit: true };
    const resolved = resolveNext(specifier, context);
    // Modules beside the tests may register hooks or hold state, so each file evaluates its own copy.
    const isPerFile = resolved.url.startsWith(testDirectory) && !resolved.url.startsWith(supportDirectory);
    return isPerFile ? { ...resolved, url: `${resolved.url}?file=${fileCount}` } : resolved;
  },
});

/** The part of jest-runtime that jest-circus calls. */
const runtime = {
  requireInternalModule(path) {
    // jest-circus creates its state and registers its event handlers when it is loaded.
    delete require.cache[path];
    globalThis[Symbol.for('EVENT_HANDLERS')] = undefined;
    return require(path);
  },
  requireModule: require,
  unstable_shouldLoadAsEsm: () => true,
  unstable_importModule: (path) => import(pathToFileURL(path).href),
  setGlobalsForRuntime() {},
  enterTestCode() {},
  leaveTestCode() {},
};

export default async function runTestFile(globalConfig, config, _environment, _runtime, ...rest) {
  fileCount++;
  const timers = new ModernFakeTimers({ config, global: globalThis });
  globalThis.jest = {
    ...bindMethods(mocker, ['fn', 'spyOn', 'replaceProperty', 'restoreAllMocks']),
    ...bindMethods(timers, [
      'useFakeTimers',
      'useRealTimers',
      'setSystemTime',
      'advanceTimersByTime',
      'advanceTimersByTimeAsync',
      'runAllTimersAsync',
    ]),
  };
  try {
    return await runWithCircus(globalConfig, config, { global: globalThis }, runtime, ...rest);
  } finally {
    timers.useRealTimers();
    mocker.restoreAllMocks();
  }
}

function bindMethods(object, names) {
  return Object.fromEntries(names.map((name) => [name, object[name].bind(object)]));
}
