/** The fake provider's process, started by the launcher that `installFakeProvider` writes. */
import { rmSync } from 'node:fs';
import { flushCompileCache } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { serveGrpc } from '../../engine/protocol/grpc.ts';
import { FakeCloud } from './cloud.ts';
import type { LaunchOptions } from './install.ts';
import { getProviderDefinition } from './resource-types.ts';
import { ResourceHandlers } from './resources.ts';
import { createProviderRoutes } from './routes.ts';

export async function runProvider({ name, cloudDirectory, protocol, schemaVersion }: LaunchOptions): Promise<void> {
  const socket = join(process.env.PLUGIN_UNIX_SOCKET_DIR ?? tmpdir(), `fake-${process.pid}`);
  rmSync(socket, { force: true });
  const resources = new ResourceHandlers(new FakeCloud(cloudDirectory));
  await serveGrpc(socket, createProviderRoutes(getProviderDefinition(name, schemaVersion), resources, protocol));
  // Node writes the cache on a normal exit, but the engine ends providers with SIGKILL.
  flushCompileCache();
  // Like a real provider, it leaves Ctrl-C to its parent.
  process.on('SIGINT', () => {});
  console.log(`1|${protocol}|unix|${socket}|grpc|`);
}
