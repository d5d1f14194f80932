import { accessSync, constants, statSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';

/**
 * Finds a program as a shell would.
 * @param {string} name
 * @param {string} searchPath
 * @returns {string | undefined}
 */
export function findProgram(name, searchPath) {
  const directories = name.includes('/') ? ['.'] : searchPath.split(delimiter).filter(Boolean);
  return directories.map((directory) => resolve(directory, name)).find(isProgram);
}

/** @param {string} path */
function isProgram(path) {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
