import { expect, test } from '@jest/globals';
import { Client } from '../../../lib/client/index.ts';
import { deliverBatch } from '../../../lib/triggers/batch.ts';
import { MODEL, runAgent } from '../../support/agent.ts';
import { serveApi } from '../../support/api.ts';
import { createCliProject } from '../../support/cli.ts';
import { startHttpServer } from '../../support/server.ts';
import { deployTriggeredAgent } from '../triggers/support.ts';

const [ID, NEXT_ID] = [7615917337495251231n, 7615917337495251232n];
const serveRecords = () =>
  startHttpServer((_, response) => response.setHeader('content-type', 'application/json').end(`{"id":${NEXT_ID}}`));

test('preserves a 64-bit id in the request, the model call, the approval, the write and the result', async () => {
  const recordServer = await serveRecords();
  const removeTool = {
    type: 'http',
    method: 'DELETE',
    url: `${recordServer.url}/m/{id}`,
    allowPrivate: true,
    parameters: { type: 'object', required: ['id'], properties: { id: { type: 'integer', format: 'int64' } } },
  };
  const createReply = ({ step, prompt }) =>
    step === 1
      ? { calls: [{ tool: 'remove', input: `{"id":${/\d{19}/.exec(prompt)}}` }] }
      : { text: `{"id":${NEXT_ID}}` };
  const agent = {
    task: 'Delete {{input.id}}.',
    tools: { remove: removeTool },
    output: { fields: { id: 'integer' } },
    script: createReply,
  };
  const { url } = await serveApi({ agent });
  const clientOptions = { url, token: 'ann run approve' };
  const client = new Client({ ...clientOptions, largeIntegers: 'bigint' });

  const { runId, pending } = await client.runAgent('agent', { input: { id: ID } }, { wait: 60 });
  expect(pending[0].input).toEqual({ id: ID });
  const result = await client.decide(runId, pending[0].id, { approved: true }, { wait: 60 });
  expect(recordServer.requests.map((request) => request.url)).toEqual([`/m/${ID}`]);
  expect(result).toMatchObject({ status: 'succeeded', output: { id: NEXT_ID } });

  const defaultClient = new Client(clientOptions);
  expect((await defaultClient.getRun(runId)).output).toEqual({ id: `${NEXT_ID}` });
  const events = await Array.fromAsync(defaultClient.events(runId, { after: 0 }));
  expect(events.at(-1).data.output).toEqual({ id: `${NEXT_ID}` });
});

test('a workflow preserves 64-bit ids from its definition, its input and a step output, and the CLI prints them', async () => {
  const recordServer = await serveRecords();
  const { runCli } = createCliProject({
    'input.json': `{"id":${ID},"amount":"250.00"}`,
    'flow.yaml': `
input: { type: object, properties: { id: { type: string } } }
steps:
  - id: read
    tool: { type: http, url: "${recordServer.url}/m", allowPrivate: true, headers: { x-channel: ${ID} } }
  - id: write
    if: steps.read.output.id > input.id && input.amount > \`100\`
    tool:
      type: http
      method: POST
      url: ${recordServer.url}/m
      allowPrivate: true
      approval: never
      body: { channel: ${ID}, id: "{{steps.read.output.id}}" }
result: "{{steps.write.output}}"
`,
  });
  const { stdout, stderr, code } = await runCli('run', 'flow.yaml', '--input', 'input.json', '--json');
  expect({ code, stderr }).toMatchObject({ code: 0 });
  expect(recordServer.requests[0].headers['x-channel']).toBe(`${ID}`);
  expect(recordServer.requests[1].body).toBe(`{"channel":${ID},"id":${NEXT_ID}}`);
  expect(stdout).toContain(`"id": ${NEXT_ID}`);
});

test('coerces each 64-bit integer in the input to the type that the input schema declares', async () => {
  const properties = { text: { type: 'string' }, number: { type: 'integer' }, list: { items: { type: 'string' } } };
  const agent = { task: 'Go.', input: { type: 'object', properties }, script: () => ({ text: 'Done.' }) };
  const { url } = await serveApi({ agent });
  const client = new Client({ url, token: 'ann run', largeIntegers: 'bigint' });
  const input = { text: ID, number: NEXT_ID, list: [ID], other: ID };

  const { runId } = await client.runAgent('agent', { input }, { wait: 60 });
  expect((await client.getInput(runId)).input).toEqual({ ...input, text: `${ID}`, list: [`${ID}`] });
  await expect(client.runAgent('agent', { input: { ...input, number: '5' } })).rejects.toThrow('must be integer');
});

test('queued alerts with consecutive 64-bit ids start two runs', async () => {
  const trigger = {
    type: 'eventbridge',
    pattern: { source: ['siem'] },
    dedupe: { key: '{{input.detail.id}}', window: '1h' },
  };
  const { runtime, catalog, listRuns } = await deployTriggeredAgent([trigger]);
  const messages = [ID, NEXT_ID].map((id, index) => ({
    messageId: `${index}`,
    body: `{"id":"event-${index}","source":"siem","detail-type":"Alert","detail":{"id":${id}}}`,
  }));
  expect(await deliverBatch(runtime, catalog, messages)).toEqual({ batchItemFailures: [] });
  expect(await listRuns()).toHaveLength(2);
});

test('accepts a 64-bit integer as context.tenant, and masks one in a redacted field', async () => {
  const { result, requests } = await runAgent(
    { model: MODEL, task: 'Check {{input}}.', redact: ['card'] },
    { input: { card: ID, echo: ID }, context: { tenant: NEXT_ID }, script: () => ({ text: 'Done.' }) },
  );
  expect(result).toMatchObject({ status: 'succeeded', tenant: `${NEXT_ID}` });
  expect(requests[0].prompt).not.toContain(`${ID}`);
});
