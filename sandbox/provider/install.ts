import { mkdir, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import type { ProtocolVersion } from '../../engine/protocol/calls.ts';
import { getProviderVersionKey, parseProviderSource, platform } from '../../engine/providers/installer.ts';
import type { ProviderVersion } from '../../model/provider-schema.ts';
import { getCacheDirectory } from '../../toolchain/programs.js';
import { FakeCloud } from './cloud.ts';

export interface LaunchOptions {
  name: string;
  cloudDirectory: string;
  protocol: ProtocolVersion;
  /** Version 1 removes `legacy` from the generic type. */
  schemaVersion: 0 | 1;
}

/**
 * Installs a fake provider into a filesystem mirror, to replace one that cannot be installed or to inject faults. All
 * versions of one source in that mirror share the returned cloud. The engine caches schemas by source and version, so
 * use a separate cache directory when faking a real version. The fake has no TLS: plain OpenTofu needs
 * `TF_DISABLE_PLUGIN_TLS=1`.
 */
export async function installFakeProvider(
  mirror: string,
  release: ProviderVersion,
  { protocol = 5, schemaVersion = 0 }: Partial<Pick<LaunchOptions, 'protocol' | 'schemaVersion'>> = {},
): Promise<FakeCloud> {
  const { name, full } = parseProviderSource(release.source);
  const launch: LaunchOptions = { name, cloudDirectory: resolve(mirror, full, 'cloud'), protocol, schemaVersion };
  const entry = new URL('./process.ts', import.meta.url).href;
  // Halves the start-up time, most of which is spent stripping types and compiling.
  const compileCache = join(getCacheDirectory(), 'compiled');
  // A provider gets no PATH, so the launcher names Node in full.
  const launcher = `#!${process.execPath}
process.getBuiltinModule('node:module').enableCompileCache(${JSON.stringify(compileCache)});
import(${JSON.stringify(entry)}).then(({ runProvider }) => runProvider(${JSON.stringify(launch)}));
`;
  const directory = join(mirror, getProviderVersionKey(release), platform);
  await mkdir(directory, { recursive: true });
  await writeFile(join(directory, `terraform-provider-${name}_v${release.version}`), launcher, { mode: 0o755 });
  return new FakeCloud(launch.cloudDirectory);
}
