import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { cliPath, createDirectoryWith, startNode } from './support.ts';

test('settings that are a symbolic link stop an apply, which would otherwise run without them', async () => {
  const cwd = createDirectoryWith({ 'elsewhere/settings.txt': 'mode: observe\n' });
  symlinkSync('elsewhere/settings.txt', join(cwd, 'sailplane.yaml'));
  const { status, stdout, stderr } = await startNode([cliPath, 'apply', '--yes'], { cwd }).ended;
  expect([status, stdout + stderr]).toEqual([1, expect.stringContaining('sailplane.yaml is a symbolic link')]);
});
