import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createSecureServer } from 'node:http2';
import { fileURLToPath } from 'node:url';
import { expect, test } from '@jest/globals';
import { createCliProject } from '../../support/cli.ts';
import { createHttpTool } from '../../support/scripts.ts';

const PEM_FILE = fileURLToPath(new URL('../../support/loopback.pem', import.meta.url));
const TOOL_CALL = { id: 'call', type: 'function', function: { name: 'post', arguments: '{}' } };

test('writes and model calls each open a new connection to a server that supports HTTP/2', async () => {
  const pem = readFileSync(PEM_FILE);
  const counts = { connections: 0, writes: 0, modelCalls: 0 };
  await using server = createSecureServer({ key: pem, cert: pem, allowHTTP1: true }, (request, response) => {
    counts[request.url.endsWith('/chat/completions') ? 'modelCalls' : 'writes']++;
    const message = counts.writes < 2 ? { tool_calls: [TOOL_CALL] } : { content: 'Done.' };
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify({ choices: [{ message, finish_reason: 'stop' }] }));
  }).on('secureConnection', () => counts.connections++);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `https://127.0.0.1:${server.address().port}`;

  const tools = { post: createHttpTool(url, { method: 'POST', approval: 'never' }) };
  const { runCli } = createCliProject({
    'agent.json': { model: { id: 'compatible/model', baseUrl: url }, task: 'Go.', tools },
  });
  const result = await runCli('run', 'agent.json', '--json', { env: { NODE_EXTRA_CA_CERTS: PEM_FILE } });
  expect(result.parseStdout().status).toBe('succeeded');
  expect(counts).toEqual({ connections: 5, writes: 2, modelCalls: 3 });
});
