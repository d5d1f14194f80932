/** Reads a checkout's Git objects, with paths relative to the tree's root, which can be a subdirectory. */
import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { SourceFile } from '../stacks/index.ts';
import { runGit } from './git.ts';
import { listSelfAndAncestors } from './project-root.ts';

export interface GitEntry {
  path: string;
  mode: string;
  objectId: string;
}

export const submoduleMode = '160000';

export function isRegularFile({ mode }: GitEntry): boolean {
  return mode.startsWith('100');
}

export function isInCheckout(root: string): boolean {
  return listSelfAndAncestors(root).some((directory) => {
    const path = join(directory, '.git');
    // In a worktree or a submodule, `.git` is a file.
    return existsSync(join(path, 'HEAD')) || statSync(path, { throwIfNoEntry: false })?.isFile();
  });
}

export async function readBlobs(directory: string, entries: GitEntry[]): Promise<SourceFile[]> {
  if (entries.length === 0) return [];
  const output = await runGit(
    directory,
    ['cat-file', '--batch'],
    entries.map(({ objectId }) => `${objectId}\n`).join(''),
  );
  let offset = 0;
  return entries.map(({ path, objectId }) => {
    const start = output.indexOf('\n', offset) + 1;
    const [, type, size] = output.toString('latin1', offset, start - 1).split(' ');
    if (type !== 'blob') throw new Error(`the blob ${objectId} of ${path} is missing`);
    offset = start + Number(size) + 1;
    return { path, content: output.subarray(start, offset - 1) };
  });
}
