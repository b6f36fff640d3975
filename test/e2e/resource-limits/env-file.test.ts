import { expect, test } from '@jest/globals';
import { createCliProject } from '../../support/cli.ts';
import { createHttpTool } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';

test('a .env file with a BOM and CRLF sets its first variable, and the process environment takes precedence', async () => {
  const server = await startHttpServer(() => ({}));
  const headers = { 'x-first': { secret: 'first-key' }, 'x-second': { secret: 'second-key' } };
  const { runCli } = createCliProject({
    'flow.json': { steps: [{ id: 'get', tool: createHttpTool(server.url, { headers }) }] },
    '.env': '\ufeffFIRST_KEY=from-file\r\nSECOND_KEY=from-file\r\n',
  });
  await runCli('run', 'flow.json', { env: { SECOND_KEY: 'from-shell' } });
  expect(server.requests).toMatchObject([{ headers: { 'x-first': 'from-file', 'x-second': 'from-shell' } }]);
});
