import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { afterAll } from '@jest/globals';

const servers = [];
afterAll(() => {
  for (const server of servers) server.close().closeAllConnections();
});

/**
 * Starts a loopback server that sends the result of `handleRequest(request, response)` as JSON. If `handleRequest`
 * returns undefined, it must end `response` itself.
 */
export async function startHttpServer(handleRequest) {
  const requests = [];
  const server = createServer(async (incomingMessage, response) => {
    const request = {
      method: incomingMessage.method,
      url: incomingMessage.url,
      headers: incomingMessage.headers,
      body: await text(incomingMessage),
    };
    requests.push(request);
    const responseBody = await handleRequest(request, response);
    if (responseBody === undefined || responseBody === response) return;
    response.setHeader('content-type', 'application/json').end(JSON.stringify(responseBody));
  });
  servers.push(server);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  return { url: `http://127.0.0.1:${port}`, port, requests };
}
