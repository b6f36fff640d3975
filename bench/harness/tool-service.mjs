import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

/** Serves `POST /<tool>` with the text that `getOutput(tool, input)` returns. A JSON object or array is sent as JSON. */
export async function startToolService(getOutput) {
  const server = createServer(async (request, response) => {
    try {
      const output = getOutput(request.url.slice(1), JSON.parse((await text(request)) || '{}'));
      response.setHeader('content-type', isJsonContainer(output) ? 'application/json' : 'text/plain; charset=utf-8');
      response.end(output);
    } catch ({ message }) {
      response.writeHead(400).end(message);
    }
  });
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { url: `http://127.0.0.1:${server.address().port}`, close: () => server.close().closeAllConnections() };
}

function isJsonContainer(output) {
  try {
    return typeof JSON.parse(output) === 'object';
  } catch {
    return false;
  }
}
