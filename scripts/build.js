// npm runs this when it packs, or installs from Git. Plain JavaScript, so that an old Node prints a clear error.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { bundleDirectory, ensureBundle } from '../toolchain/bundle.js';
import { runInForeground } from '../toolchain/foreground.js';
import { runEntryPoint, SetupError } from '../toolchain/setup.js';

const root = fileURLToPath(new URL('..', import.meta.url));
const forPackage = process.argv.includes('--package');

await runEntryPoint(async () => {
  const { npm_config_global: global, npm_config_install_links: installLinks } = process.env;
  if (global && !installLinks && root.includes('/_cacache/tmp/git-clone')) {
    throw new SetupError(
      'npm would link the command to a clone that it then deletes. Add --install-links to this global install.',
    );
  }
  if (forPackage) rmSync(join(root, bundleDirectory), { recursive: true, force: true });
  await ensureBundle(root);
  if (forPackage) process.exitCode = await runInForeground(process.execPath, ['infra/worker/bundle.ts'], { cwd: root });
});
