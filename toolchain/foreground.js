import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';

/** @type {NodeJS.Signals[]} */
const forwardedSignals = ['SIGINT', 'SIGTERM', 'SIGHUP'];

/**
 * @param {string} command
 * @param {string[]} args
 * @param {{cwd?: string, stdio?: import('node:child_process').StdioOptions}} [options]
 * @returns {Promise<number>} its exit status, as a shell would give it
 */
export async function runInForeground(command, args, { cwd, stdio = 'inherit' } = {}) {
  const child = spawn(command, args, { cwd, stdio });
  // The child decides when to end: an apply must first save its state.
  const forward = (/** @type {NodeJS.Signals} */ signal) => child.kill(signal);
  for (const signal of forwardedSignals) process.on(signal, forward);
  try {
    const [status, signal] = await once(child, 'exit');
    return status ?? 128 + constants.signals[/** @type {NodeJS.Signals} */ (signal)];
  } finally {
    for (const signal of forwardedSignals) process.off(signal, forward);
  }
}
