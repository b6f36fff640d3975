import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { expect, test } from '@jest/globals';
import { compileFile } from '../../../lib/compiler/index.ts';
import { isConditionMet } from '../../../lib/core/templates/condition.ts';
import { buildTriggerInputs } from '../../../lib/triggers/trigger-inputs.ts';
import { createCliProject, REPOSITORY_ROOT, spawnProcess } from '../../support/cli.ts';
import { waitUntil } from '../../support/wait-until.ts';

const EXAMPLE_DIRECTORY = join(REPOSITORY_ROOT, 'examples/alert-response');
const PRODUCTION_TIMEOUT_MS = 120_000;

function replaceInFile(path, searchText, replacement) {
  writeFileSync(path, readFileSync(path, 'utf8').replaceAll(searchText, replacement));
}

test.each([undefined, 'shadow', 'production'])(
  'in stage %s, the triggers accept only the placeholder account',
  (stage) => {
    const { manifest } = compileFile(join(EXAMPLE_DIRECTORY, 'agents/alert-response.yaml'), { stage });
    const eventJson = readFileSync(join(EXAMPLE_DIRECTORY, 'samples/alerts/1-scanner.json'), 'utf8');
    const evaluateFilters = (account) => {
      const [runInput] = buildTriggerInputs(manifest, JSON.parse(eventJson.replaceAll('111122223333', account)));
      return manifest.triggers.map(({ where: filter }) => isConditionMet(filter, runInput));
    };
    expect(evaluateFilters('111122223333')).toEqual([true, true]);
    expect(evaluateFilters('444455556666')).toEqual([false, false]);
  },
);

test('init keeps an existing stepagent.yaml and names the keys that the example requires', async () => {
  const projectYaml = 'vars: { team: security }\n';
  const { runCli, directory } = createCliProject({ 'stepagent.yaml': projectYaml });
  const { code, stdout } = await runCli('init', 'alert-response');
  expect(code).toBe(0);
  expect(stdout).toContain(`must have the "vars" and "stages" of ${join(EXAMPLE_DIRECTORY, 'stepagent.yaml')}`);
  expect(readFileSync(join(directory, 'stepagent.yaml'), 'utf8')).toBe(projectYaml);
});

test('init suggests alert-response for a misspelt name', async () => {
  const { code, stderr } = await createCliProject({}).runCli('init', 'alert-respons');
  expect([code, stderr]).toEqual([2, expect.stringContaining('alert-response')]);
});

test(
  'the production stage opens one ticket for each incident and adds one comment for each run',
  async () => {
    const requests = [];
    await using ticketServer = createServer(async (request, response) => {
      requests.push({ url: request.url, authorization: request.headers.authorization, body: await json(request) });
      response.end('{}');
    }).listen(0, '127.0.0.1');
    await once(ticketServer, 'listening');

    const { runCli, directory } = createCliProject({});
    await runCli('init', 'alert-response');
    const ticketServerOrigin = `http://127.0.0.1:${ticketServer.address().port}`;
    replaceInFile(join(directory, 'stepagent.yaml'), 'https://tickets.example.com', ticketServerOrigin);
    replaceInFile(join(directory, 'agents/alert-response.yaml'), 'type: http', 'type: http\n      allowPrivate: true');
    const server = runCli('dev', '--stage', 'production', '--script', 'agents', '--port', '0', {
      env: { PRODUCTION_TICKETS_TOKEN: 'test-token' },
    });
    const consoleLink = await waitUntil(() => /^Console: (.+)$/m.exec(server.currentOutput.stdout)[1]);
    const sendResult = await spawnProcess(process.execPath, ['samples/send-alerts.mjs', consoleLink], {
      cwd: directory,
    });
    server.child.kill('SIGINT');
    await server;

    expect(sendResult).toMatchObject({ code: 0, stderr: '' });
    const tickets = requests.filter(({ url }) => url === '/api/tickets').map(({ body }) => body);
    const commentCounts = tickets.map(
      ({ externalId }) => requests.filter(({ url }) => url === `/api/tickets/${externalId}/comments`).length,
    );
    expect(commentCounts).toEqual([1, 2, 1, 1, 1]);
    expect(new Set(requests.map(({ authorization }) => authorization))).toEqual(new Set(['Bearer test-token']));
  },
  PRODUCTION_TIMEOUT_MS,
);
