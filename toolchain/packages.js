import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { runInForeground } from './foreground.js';
import { SetupError, withProgress } from './setup.js';

/**
 * Runs `npm ci` in a checkout, unless node_modules already holds what the lock file names.
 * @param {string} root
 */
export async function ensurePackages(root) {
  const installed = readLockedPackages(join(root, 'node_modules/.package-lock.json'));
  const expected = Object.entries(readLockedPackages(join(root, 'package-lock.json')));
  if (expected.every(([path, { version, optional }]) => !path || optional || installed[path]?.version === version))
    return;

  await withProgress('npm packages', async () => {
    // No package needs its install script. Standard output is left to the command that the user asked for.
    const args = [
      'ci',
      '--global=false',
      '--include=dev',
      '--ignore-scripts',
      '--no-audit',
      '--no-fund',
      '--loglevel=error',
    ];
    const status = await runInForeground('npm', args, { cwd: root, stdio: ['ignore', 2, 2] });
    if (status !== 0) throw new SetupError('`npm ci` failed, as shown above. Fix the error, then try again.');
  });
}

/**
 * @param {string} lockFile
 * @returns {Record<string, {version?: string, optional?: boolean}>}
 */
function readLockedPackages(lockFile) {
  return existsSync(lockFile) ? JSON.parse(readFileSync(lockFile, 'utf8')).packages : {};
}
