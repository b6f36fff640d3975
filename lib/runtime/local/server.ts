import { once } from 'node:events';
import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { createAdaptorServer } from '@hono/node-server';
import { SLACK_INTERACTIONS_PATH } from '../../api/contract/routes.ts';
import { createProblemResponse, HttpError } from '../../api/http-error.ts';

const LOOPBACK_HOST_PATTERN = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/i;

/**
 * Serves until `signal` aborts, and returns the URL. Web pages can reach loopback, so other hosts and origins are
 * rejected.
 */
export async function serveOnLoopback(
  handleRequest: (request: Request) => Response | Promise<Response>,
  port: number,
  signal: AbortSignal,
): Promise<string> {
  const server = createAdaptorServer({
    overrideGlobalObjects: false,
    fetch(request) {
      const host = request.headers.get('host') ?? '';
      const origin = request.headers.get('origin');
      // Slack's clicks come through a tunnel, with its public host. Their signature authenticates them.
      const isSlackClick = request.method === 'POST' && new URL(request.url).pathname === SLACK_INTERACTIONS_PATH;
      if (!LOOPBACK_HOST_PATTERN.test(host) && !isSlackClick)
        return createProblemResponse(new HttpError(403, 'The Host header must be 127.0.0.1 or localhost.'));
      // A form on a page that sends no referrer, as the approval page does, has the origin "null".
      const isSameOriginForm = origin === 'null' && request.headers.get('sec-fetch-site') === 'same-origin';
      if (origin && origin !== `http://${host}` && !isSameOriginForm)
        return createProblemResponse(new HttpError(403, 'This server rejects cross-origin requests.'));
      return handleRequest(request);
    },
  }) as Server;
  await once(server.listen(port, '127.0.0.1'), 'listening').catch((error: NodeJS.ErrnoException) => {
    throw error.code === 'EADDRINUSE' ? new Error(`Port ${port} is in use. Specify another port with --port.`) : error;
  });
  signal.addEventListener('abort', () => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}
