import { expect, test } from '@jest/globals';
import { serveApi, WAIT_OPTIONS } from '../../support/api.ts';
import { startHttpServer } from '../../support/server.ts';

const CONSOLE_URL = 'https://console.test/v1/console';

/** Serves an agent and a workflow whose `ticket` tool sends `run.id` and `run.url`. */
async function serveTicketDefinitions({ approval = 'never', handleRequest = () => ({}) } = {}) {
  const ticketServer = await startHttpServer(handleRequest);
  const ticket = {
    ...{ type: 'http', method: 'POST', url: ticketServer.url, allowPrivate: true, approval },
    description: 'Creates a ticket.',
    parameters: { type: 'object', properties: { host: { type: 'string' } } },
    fixed: { source: '{{run.id}}', link: '{{run.url}}' },
  };
  const script = ({ step }) =>
    step % 2 === 1 ? { calls: [{ tool: 'ticket', input: { host: 'web-1' } }] } : { text: 'Done.' };
  const api = await serveApi({
    reporter: { task: 'Report {{run.id}}.', tools: { ticket }, memory: { session: true }, script },
    pipeline: {
      steps: [
        { id: 'file', tool: ticket, input: { host: 'web-1' } },
        { id: 'report', agent: 'reporter' },
      ],
    },
  });
  api.runtime.consoleUrl = CONSOLE_URL;
  return { ...api, listTickets: () => ticketServer.requests.map(({ body }) => JSON.parse(body)) };
}

const buildTicket = (runId) => ({ host: 'web-1', source: runId, link: `${CONSOLE_URL}#/runs/${runId}` });

test('a workflow step and a child agent each read their own run.id and run.url', async () => {
  const { admin, listTickets, models } = await serveTicketDefinitions();
  const { runId, steps } = await admin.runWorkflow('pipeline', {}, WAIT_OPTIONS);
  const childId = steps.at(-1).toolCalls[0].runId;
  expect(listTickets()).toEqual([buildTicket(runId), buildTicket(childId)]);
  expect(JSON.stringify(models.reporter.requests[0])).toContain(childId);
});

test('run.url is an empty string if no console is served', async () => {
  const { admin, runtime, listTickets } = await serveTicketDefinitions();
  runtime.consoleUrl = undefined;
  const { runId } = await admin.runAgent('reporter', {}, WAIT_OPTIONS);
  expect(listTickets()).toEqual([{ ...buildTicket(runId), link: '' }]);
});

test('an approved call sends the run.url that was displayed, after the console URL has changed', async () => {
  const { admin, runtime, listTickets } = await serveTicketDefinitions({ approval: 'required' });
  const { runId, pending } = await admin.runAgent('reporter', {}, WAIT_OPTIONS);
  expect(pending[0].input).toEqual(buildTicket(runId));
  runtime.consoleUrl = 'https://moved.test/';
  await admin.decide(runId, pending[0].id, { approved: true }, WAIT_OPTIONS);
  expect(listTickets()).toEqual([buildTicket(runId)]);
});

test("a later session turn needs approval to repeat an unknown write that differs only in the run's id", async () => {
  const { admin, listTickets } = await serveTicketDefinitions({
    handleRequest: (_request, response) => response.writeHead(500).end(),
  });
  await admin.runAgent('reporter', { sessionId: 'shift' }, WAIT_OPTIONS);
  const { pending } = await admin.runAgent('reporter', { sessionId: 'shift' }, WAIT_OPTIONS);
  expect(pending).toMatchObject([{ reason: expect.stringContaining('may repeat') }]);
  expect(listTickets()).toHaveLength(1);
});
