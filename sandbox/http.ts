import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';

export interface LoopbackServer {
  url: string;
  stop(): Promise<void>;
}

/** Serves on a free loopback port. A handler that throws responds 501, which clients do not retry. */
export async function serveOnLoopback(
  handle: (request: IncomingMessage, body: Buffer, response: ServerResponse) => Promise<void>,
): Promise<LoopbackServer> {
  // Closing idle connections races with clients that reuse them, so only `stop` closes any.
  const server = createServer({ keepAliveTimeout: 0, requestTimeout: 0 }, async (request, response) => {
    try {
      await handle(request, await buffer(request), response);
    } catch (error) {
      if (!response.headersSent) response.writeHead(501);
      response.end(error instanceof Error ? error.stack : String(error));
    }
  });
  await once(server.listen({ host: '127.0.0.1', port: 0, backlog: 1024 }), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    async stop() {
      const closed = once(server.close(), 'close');
      server.closeAllConnections();
      await closed;
    },
  };
}
