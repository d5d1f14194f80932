// Progress output and errors for installs. No file in toolchain/*.js may import an npm package.

const minNodeVersion = 26;
const heartbeatMs = 15_000;

/** Something could not be installed or built. The message has the cause and what to do next. */
export class SetupError extends Error {
  /** @override */
  name = 'SetupError';
  code = 'setup-failed';
}

/**
 * @template T
 * @param {string} name
 * @param {() => Promise<T>} install
 * @returns {Promise<T>}
 */
export async function withProgress(name, install) {
  const start = Date.now();
  const formatElapsed = () => `${Math.round((Date.now() - start) / 1000)} s`;
  console.error(`Installing ${name} (once)`);
  const heartbeat = setInterval(() => console.error(`  still installing ${name}, ${formatElapsed()}`), heartbeatMs);
  try {
    const result = await install();
    console.error(`  installed ${name} in ${formatElapsed()}`);
    return result;
  } finally {
    clearInterval(heartbeat);
  }
}

/**
 * Runs an entry point. A `SetupError` ends it with its message, and no stack trace.
 * @param {() => Promise<void>} main
 */
export async function runEntryPoint(main) {
  try {
    // npm only warns of a Node that is older than `engines` allows.
    if (Number.parseInt(process.versions.node, 10) < minNodeVersion)
      throw new SetupError(
        `Sailplane needs Node ${minNodeVersion} or later, and this is Node ${process.versions.node}.`,
      );
    await main();
  } catch (error) {
    if (!(error instanceof SetupError)) throw error;
    console.error(`error: ${error.message}`);
    process.exitCode = 1;
  }
}
