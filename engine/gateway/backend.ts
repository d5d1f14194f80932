/**
 * An HTTP backend that serves the prior state and discards Terraform's writes. With a local state file, Terraform would
 * encode and write the whole state after every resource. With a remote backend it does so only periodically.
 */
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdir, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';

/** The address comes from `TF_HTTP_ADDRESS`, so that each command can use a different one. */
export const backendBlock = { http: {} };

/** Writes the backend state file that `terraform init` would create. */
export async function writeBackendState(directory: string): Promise<void> {
  await mkdir(join(directory, '.terraform'));
  const backendState = { version: 3, backend: { type: 'http', config: {} } };
  await writeFile(join(directory, '.terraform', 'terraform.tfstate'), JSON.stringify(backendState));
}

/** The HTTP backend cannot use a Unix socket, so a random URL path denies access to other local users. */
export async function withStateServer<T>(state: string, callback: (address: string) => Promise<T>): Promise<T> {
  const path = `/${randomUUID()}`;
  const server = createServer((request, response) => {
    if (request.url !== path) response.writeHead(403).end();
    else request.resume().on('end', () => response.end(request.method === 'GET' ? state : undefined));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  try {
    return await callback(`http://127.0.0.1:${(server.address() as AddressInfo).port}${path}`);
  } finally {
    server.close().closeAllConnections();
  }
}
