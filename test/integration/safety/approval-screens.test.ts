import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { parseDocument } from 'htmlparser2';
import { formatIndentedJson } from '../../../lib/console/format.ts';
import { buildApprovalLink } from '../../../lib/runs/approval-link.ts';
import { MODEL } from '../../support/agent.ts';
import { serveApi, WAIT_OPTIONS } from '../../support/api.ts';
import { createCliProject } from '../../support/cli.ts';
import { createReplyScript, createToolCallReply } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { waitUntil } from '../../support/wait-until.ts';

/** Fillers, variation selectors, joiners, tags, direction and other controls, spaces and blank symbols. */
const HIDDEN_CODE_POINTS = [
  0x3164, 0x115f, 0xffa0, 0xfe0f, 0xe0101, 0x180b, 0x034f, 0x200b, 0x200d, 0x2060, 0xfeff, 0x00ad, 0xe0041, 0x202e,
  0x2066, 0x061c, 0x001b, 0x007f, 0x0085, 0x2028, 0x00a0, 0x2003, 0x3000, 0x2800, 0x17b4, 0x1d159, 0xe000, 0xfffc,
];
const HIDDEN_CHARACTERS = HIDDEN_CODE_POINTS.map((codePoint) => String.fromCodePoint(codePoint));
const ARGUMENTS = { data: { [`key${HIDDEN_CHARACTERS.join('')}`]: `größe 日本 ${HIDDEN_CHARACTERS.join('')}` } };

/** `json` is the part of the displayed text that contains the arguments. */
function assertDisplayedArguments(json, expected = ARGUMENTS) {
  expect(HIDDEN_CHARACTERS.filter((character) => json.includes(character))).toEqual([]);
  expect(JSON.parse(json)).toEqual(expected);
}

function createAgent(url, approval) {
  const parameters = { type: 'object', properties: { data: {} } };
  return { tools: { send: { type: 'http', method: 'POST', url, allowPrivate: true, parameters, approval } } };
}

async function waitForApproval(args) {
  const webhook = await startHttpServer(() => ({}));
  const definition = createAgent(webhook.url, { notify: { webhook: webhook.url, allowPrivate: true } });
  const api = await serveApi({
    agent: { ...definition, script: createReplyScript(createToolCallReply('send', args)) },
  });
  const { runId } = await api.admin.runAgent('agent', {}, WAIT_OPTIONS);
  const page = await (await fetch(buildApprovalLink(api.url, await api.runtime.runs.read(runId), 'c1'))).text();
  await waitUntil(() => expect(webhook.requests).toHaveLength(1));
  return {
    pageJson: parseDocument(/<pre>(.*?)<\/pre>/s.exec(page)[1]).children[0].data,
    notification: JSON.parse(webhook.requests[0].body).text,
  };
}

test('formatIndentedJson escapes every hidden character, and its output parses to the original value', () => {
  const characterArbitrary = fc.oneof(
    fc.constantFrom(...HIDDEN_CHARACTERS),
    fc.string({ unit: 'binary', maxLength: 1 }),
  );
  const text = fc.string({ unit: characterArbitrary });
  fc.assert(
    fc.property(text, text, (key, value) =>
      assertDisplayedArguments(formatIndentedJson({ [key]: [value] }), { [key]: [value] }),
    ),
    { seed: 12, numRuns: 500 },
  );
});

test('the approval page and the notification escape hidden characters, and no others', async () => {
  const { pageJson, notification } = await waitForApproval(ARGUMENTS);
  assertDisplayedArguments(pageJson);
  assertDisplayedArguments(notification.split('```')[1]);
  expect(pageJson).toContain('größe 日本');
});

test('a notification warns that its arguments are truncated, and the approval page shows them in full', async () => {
  const args = { data: `${'x'.repeat(5000)} end` };
  const { pageJson, notification } = await waitForApproval(args);
  assertDisplayedArguments(pageJson, args);
  expect(notification).toMatch(/Truncated.*runs show.*x…\n```/s);
});

test("pending[].references contains the masked values of a tool's references, and is returned only to an approver", async () => {
  const shopServer = await startHttpServer(() => ({ total: 42, token: 'session-token' }));
  const httpDefinition = { type: 'http', url: shopServer.url, allowPrivate: true };
  const payTool = {
    ...httpDefinition,
    method: 'POST',
    headers: { 'X-Session': '{{steps.quote.output.token}}' },
    body: { amount: '{{steps.quote.output.total}}', payee: '{{item.ssn}}', account: '{{context.account}}' },
    approval: { notify: { webhook: `${shopServer.url}/notices`, allowPrivate: true } },
  };
  const steps = [
    { id: 'quote', tool: httpDefinition },
    { forEach: '{{input.payees}}', steps: [{ id: 'pay', tool: payTool }] },
  ];
  const api = await serveApi({ flow: { steps, redact: ['ssn'] } });
  const caller = api.createClient('ann run');
  const request = { input: { payees: [{ ssn: '078-05-1120' }] }, context: { account: 'A9' } };
  const { runId, pending } = await caller.runWorkflow('flow', request, WAIT_OPTIONS);
  const expected = { '{{steps.quote.output.total}}': 42, '{{item.ssn}}': '[redacted]' };

  expect(pending[0].references).toBeUndefined();
  expect((await api.admin.getRun(runId)).pending[0].references).toEqual(expected);
  const page = await (await fetch(buildApprovalLink(api.url, await api.runtime.runs.read(runId), 'pay.0'))).text();
  assertDisplayedArguments(
    parseDocument(/from the run<\/h2><pre>(.*?)<\/pre>/s.exec(page)[1]).children[0].data,
    expected,
  );
  const notificationBody = JSON.parse(shopServer.requests.find(({ url }) => url === '/notices').body);
  expect([notificationBody.references, notificationBody.text]).toEqual([
    undefined,
    expect.stringContaining('It also sends values'),
  ]);
  expect(notificationBody.text).not.toMatch(/078-05-1120|session-token|A9/);
  await api.admin.decide(runId, 'pay.0', { approved: true }, WAIT_OPTIONS);
  expect(JSON.parse(shopServer.requests.at(-1).body)).toEqual({ amount: 42, payee: '078-05-1120', account: 'A9' });
});

test('the CLI escapes hidden characters', async () => {
  const { runCli } = createCliProject({
    'agent.json': { model: MODEL, task: 'Go.', ...createAgent((await startHttpServer(() => ({}))).url) },
    'script.json': { replies: [createToolCallReply('send', ARGUMENTS)] },
  });
  const runOutput = await runCli('run', 'agent.json', '--script', 'script.json');
  const showOutput = await runCli('runs', 'show', /runs approve (\S+)/.exec(runOutput.stdout)[1]);
  for (const { stdout, stderr } of [runOutput, showOutput]) {
    assertDisplayedArguments(/Arguments: (\{.*?\n\})/s.exec(stdout)[1]);
    expect(HIDDEN_CHARACTERS.filter((character) => (stdout + stderr).includes(character))).toEqual([]);
  }
});
