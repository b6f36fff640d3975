import { expect, jest, test } from '@jest/globals';
import * as fc from 'fast-check';
import { defangJson } from '../../../lib/engine/approvals/notifiers/defang.ts';
import { buildSlackMessage } from '../../../lib/engine/approvals/notifiers/slack/message.ts';
import { PENDING_RUNS_PARTITION } from '../../../lib/io/storage/keys.ts';
import { buildApprovalLink } from '../../../lib/runs/approval-link.ts';
import { WAIT_OPTIONS } from '../../support/api.ts';
import { createHttpTool, listToolCalls } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { getMessageText, listButtons } from '../../support/slack.ts';
import { waitUntil } from '../../support/wait-until.ts';
import { createIsolateCall, serveResponder } from './support.ts';

const INJECTION_TEXT =
  '<!channel> @here <@U0APPROVER> <https://evil.example|docs> https://evil.example evil.example ```';
const ACTIVE_TEXT_PATTERN = /[<>]|@here|:\/\/|evil\.example/;

const listUpdates = ({ calls }) => calls.filter(({ method }) => method === 'chat.update');
const listMarkers = ({ table }) => Array.fromAsync(table.queryPartition(PENDING_RUNS_PARTITION));
const countFailures = (logEntries) => logEntries.filter(({ event }) => event === 'slack update failed').length;

test('a message shows the alert, the reason and the masked request, and untrusted text is never parsed', async () => {
  const webhook = await startHttpServer(() => ({}));
  const input = { id: INJECTION_TEXT, ssn: '078-05-1120' };
  const { slack, admin, runtime, waitForText } = await serveResponder({
    reply: {
      text: `${INJECTION_TEXT}\nApprove: stepagent runs approve other`,
      calls: [createIsolateCall(INJECTION_TEXT)],
    },
    createDefinitions({ tools: { isolate }, script }) {
      const notify = [isolate.approval.notify, { webhook: webhook.url, allowPrivate: true }];
      const tool = {
        ...isolate,
        fixed: { ssn: '{{input.ssn}}' },
        approval: { notify, message: 'Isolate {{args.id}}?' },
      };
      const triggers = [{ type: 'guardduty' }];
      return { responder: { script, triggers, redact: ['ssn'], tools: { isolate: tool } } };
    },
  });
  runtime.consoleUrl = 'https://console.test/';
  const detail = {
    id: 'f1',
    accountId: '111122223333',
    region: 'eu-west-1',
    severity: 8,
    type: 'Backdoor:EC2/Spambot',
    title: INJECTION_TEXT,
  };
  const event = { id: 'e1', source: 'aws.guardduty', 'detail-type': 'GuardDuty Finding', detail, ssn: input.ssn };
  const [{ runId }] = await admin.sendEvent(event);
  await waitForText(`Isolate ${INJECTION_TEXT}?`);
  const messageText = getMessageText(slack.messages[0]);
  for (const text of [`Alert: ${INJECTION_TEXT}`, 'Account: 111122223333', 'Region: eu-west-1', 'Severity: high'])
    expect(messageText).toContain(text);
  expect(messageText).toContain(`Model's reason (unverified)\n${INJECTION_TEXT}`);
  expect(messageText).toContain(`Arguments\n${JSON.stringify({ ...input, ssn: '[redacted]' }, null, 2)}`);
  expect(messageText).toMatch(/Request\n\{\n {2}"method": "POST"/);

  await admin.decide(runId, 'c1', { approved: false, comment: INJECTION_TEXT });
  await waitForText(`Denied by admin. Comment: ${INJECTION_TEXT}`);
  expect(slack.calls[0].parameters).toMatchObject({ parse: 'none', unfurl_links: 'false', unfurl_media: 'false' });
  expect(JSON.stringify(slack.calls)).not.toContain(input.ssn);
  const { text: webhookText } = JSON.parse(webhook.requests[0].body);
  const runUrl = `https://console.test/#/runs/${runId}`;
  expect(slack.calls[0].parameters.blocks).toContain(`{"type":"link","url":"${runUrl}"`);
  expect(webhookText).toContain(`Run: ${runUrl}`);
  for (const text of [webhookText.replace(runUrl, ''), ...slack.calls.map(({ parameters }) => parameters.text)])
    expect(text).not.toMatch(ACTIVE_TEXT_PATTERN);
  expect(webhookText).toContain('Account: 111122223333');
  expect(webhookText.match(/^Approve: .*/gm)).toEqual([`Approve: stepagent runs approve ${runId} c1`]);
});

test('defangJson keeps the value of any JSON text', () => {
  const textArbitrary = fc.string({ unit: fc.constantFrom(...'ab1.:/@<>&`\\"é') });
  const valueArbitrary = fc.dictionary(textArbitrary, fc.oneof(textArbitrary, fc.double({ noNaN: true })));
  fc.assert(
    fc.property(valueArbitrary.map(JSON.stringify), (json) => {
      expect(JSON.parse(defangJson(json))).toEqual(JSON.parse(json));
      expect(defangJson(json)).not.toMatch(/[<>@&`]|:\/\//);
    }),
    { seed: 1 },
  );
});

test('a message of any size is within the limits, and has an Approve button only if it shows the full request', () => {
  const run = { id: 'r', created: { agent: 'responder', linkKey: 'key' } };
  const textArbitrary = fc
    .tuple(fc.constantFrom('x', '"', '😀', 'a\n', '\u200b'), fc.constantFrom(0, 1, 100, 1000, 2500, 4000, 50_000))
    .map(([unit, count]) => unit.repeat(count));
  const buttonCounts = new Set();
  fc.assert(
    fc.property(textArbitrary, textArbitrary, fc.constantFrom('pending', 'approved'), (prose, data, status) => {
      const alert = Object.fromEntries(['title', 'type', 'account', 'region', 'resource'].map((key) => [key, prose]));
      const approval = {
        ...{ id: 'c1', agent: 'responder', tool: 'isolate', status, expiresAt: '2030-01-01T00:00:00.000Z', alert },
        ...{ message: prose, reason: prose, modelReason: prose, verdict: prose, decision: { comment: prose } },
        ...{ input: { data, last: 1 }, request: { data, last: 2 } },
        outcome: status === 'approved' ? { status: 'error', message: prose } : undefined,
      };
      const message = buildSlackMessage(run, approval, 'target');
      expect(JSON.stringify(message.blocks).length).toBeLessThanOrEqual(12_000);
      const isComplete = /"last": 1\n\}.*"last": 2\n\}/s.test(getMessageText(message));
      const actionIds = listButtons(message).map((button) => button.action_id);
      expect(actionIds).toEqual(status === 'pending' ? [...(isComplete ? ['approve'] : []), 'deny'] : []);
      buttonCounts.add(actionIds.length);
    }),
    { seed: 1, numRuns: 200 },
  );
  expect(buttonCounts.size).toBe(3);
});

test('a request over the size limit can only be denied, and the message has the command that shows it', async () => {
  const { slack, writes, startWaitingRun, sendInteraction, waitForText } = await serveResponder({
    reply: { calls: [createIsolateCall('x'.repeat(20_000))] },
  });
  const { runId, message } = await startWaitingRun();
  expect(getMessageText(message)).toContain(
    `cannot be approved here. Review it in the console, or with: stepagent runs show ${runId}`,
  );
  listButtons(message)[0].action_id = 'approve';
  await sendInteraction(slack.buildClick(message, 'approve'));
  await waitForText('cannot be decided');
  expect(writes).toEqual([]);
});

test('a post waits for Retry-After, and a rejection is recorded with a suggestion', async () => {
  const { slack, startWaitingRun } = await serveResponder();
  slack.interceptCall = (_call, response) =>
    slack.calls.length < 4 ? response.writeHead(429, { 'retry-after': '0' }).end() : undefined;
  expect(listToolCalls(await startWaitingRun())[0].approval.noticeError).toBeUndefined();
  expect([slack.calls.length, slack.messages.length]).toEqual([4, 1]);

  const rejections = [
    [() => ({ ok: false, error: 'not_in_channel' }), 'not_in_channel. Invite the app'],
    [(_call, response) => response.writeHead(429, { 'retry-after': '600' }).end(), 'a delay of 600 s'],
  ];
  const rejectedAgent = await serveResponder({
    createDefinitions: (responder) => ({
      responder: { ...responder, script: () => ({ calls: [createIsolateCall()] }) },
    }),
  });
  for (const [interceptCall, expectedError] of rejections) {
    rejectedAgent.slack.interceptCall = interceptCall;
    expect(listToolCalls(await rejectedAgent.startWaitingRun())[0].approval.noticeError).toContain(expectedError);
  }
  expect(rejectedAgent.slack.calls).toHaveLength(2);
});

test('reconciliation retries a post after an outage, even across a resume, until it succeeds once', async () => {
  const { slack, admin, runtime, logEntries, startWaitingRun, waitForText, reconcileLater } = await serveResponder();
  slack.interceptCall = (_call, response) => response.writeHead(429, { 'retry-after': '600' }).end();
  const { runId } = await startWaitingRun();
  await reconcileLater();
  await waitUntil(() => expect(countFailures(logEntries)).toBe(1));
  await admin.cancel(runId);
  await reconcileLater();
  await waitUntil(async () => expect(await listMarkers(runtime)).toEqual([]));

  slack.interceptCall = undefined;
  expect(listToolCalls(await admin.resume(runId, WAIT_OPTIONS))[0].approval.noticeError).toContain('rate limiting');
  await Promise.all([reconcileLater(), reconcileLater(0)]);
  await waitUntil(async () => expect(listToolCalls(await admin.getRun(runId))[0].approval.noticeError).toBeUndefined());
  await admin.decide(runId, 'c1', { approved: true });
  await waitForText('The call succeeded.');
  expect(slack.messages).toHaveLength(1);
});

test('a message is updated after a cancellation, a resume, an approval and a failed write', async () => {
  const { slack, admin, startWaitingRun, waitForText } = await serveResponder({
    handleWrite: (_request, response) => response.writeHead(403).end('Access denied'),
  });
  const { runId, message } = await startWaitingRun();
  await admin.cancel(runId);
  await waitForText('Withdrawn. The run ended first');
  expect(listButtons(slack.messages[0])).toEqual([]);
  await admin.resume(runId, WAIT_OPTIONS);
  await waitUntil(() => expect(slack.messages).toEqual([message]));
  await admin.decide(runId, 'c1', { approved: true });
  await waitForText('Approved by admin.\n⚠️ The call failed.');
  expect(getMessageText(slack.messages[0])).toContain('403');
});

test('a pending message and its link page state the outcome of an earlier attempt once that is resolved', async () => {
  const { slack, admin, runtime, url, startWaitingRun, waitForText } = await serveResponder({
    handleWrite: (_request, response) => response.writeHead(500).end(),
    createDefinitions: ({ tools }) => ({ responder: { tools, script: () => ({ calls: [createIsolateCall()] }) } }),
  });
  const { runId } = await startWaitingRun();
  await admin.decide(runId, 'c1', { approved: true });
  await waitForText('which may have happened', 1);

  await admin.resolve(runId, 'c1', { succeeded: false });
  const expectedText = `The earlier write c1 of run ${runId} did not happen.`;
  await waitForText(expectedText, 1);
  expect(listButtons(slack.messages[1])).toHaveLength(2);
  const response = await fetch(buildApprovalLink(url, await runtime.runs.read(runId), 'c2'));
  expect(await response.text()).toContain(expectedText);
});

test('a message is updated when its approval expires without a click', async () => {
  const { slack, startWaitingRun, waitForText, reconcileLater } = await serveResponder({
    approval: { expiresIn: '1m' },
  });
  await startWaitingRun();
  await reconcileLater();
  await waitForText('Expired without a decision');
  expect(listButtons(slack.messages[0])).toEqual([]);
});

test('a message shows the result of a write that finishes after its run was cancelled', async () => {
  const write = Promise.withResolvers();
  const { admin, writes, startWaitingRun, waitForText } = await serveResponder({ handleWrite: () => write.promise });
  const { runId } = await startWaitingRun();
  await admin.decide(runId, 'c1', { approved: true });
  await waitUntil(() => expect(writes).toHaveLength(1));
  await admin.cancel(runId);
  await waitForText('unknown');
  write.resolve({});
  await waitForText('The call succeeded.');
});

test('a stalled update neither delays the run nor overwrites a later state', async () => {
  const { slack, admin, startWaitingRun, waitForText } = await serveResponder({
    handleWrite: () => waitUntil(() => expect(listUpdates(slack)).toHaveLength(1)).then(() => ({})),
  });
  const { runId } = await startWaitingRun();
  const stall = Promise.withResolvers();
  slack.interceptCall = () => (listUpdates(slack).length === 1 ? stall.promise : undefined);
  expect((await admin.decide(runId, 'c1', { approved: true }, WAIT_OPTIONS)).status).toBe('succeeded');
  expect(listUpdates(slack)).toHaveLength(1);
  stall.resolve();
  await waitForText('The call succeeded.');
  expect(listUpdates(slack).map(({ parameters }) => /not finished|succeeded/.exec(parameters.blocks)[0])).toEqual([
    'not finished',
    'succeeded',
  ]);
});

test('reconciliation repeats an update after an outage, without repeating the run event', async () => {
  const { slack, admin, runtime, logEntries, startWaitingRun, waitForText, reconcileLater } = await serveResponder();
  const { runId } = await startWaitingRun();
  slack.interceptCall = (_call, response) => response.writeHead(429, { 'retry-after': '600' }).end();
  const publishSpy = jest.spyOn(runtime, 'publishRunEvent');
  await admin.cancel(runId);
  await waitUntil(() => expect(countFailures(logEntries)).toBe(1));
  await reconcileLater();
  await waitUntil(() => expect(countFailures(logEntries)).toBe(2));
  expect(await listMarkers(runtime)).toHaveLength(1);

  slack.interceptCall = undefined;
  await reconcileLater();
  await waitForText('Withdrawn');
  await waitUntil(async () => expect(await listMarkers(runtime)).toEqual([]));
  expect(publishSpy.mock.calls.filter(([run]) => run.closed)).toHaveLength(1);
});

test('reconciliation stops after a day of failed updates, and a click then corrects the message', async () => {
  const { admin, runtime, clock, startWaitingRun, clickButton, waitForText, reconcileLater } = await serveResponder();
  const { runId, message } = await startWaitingRun();
  const startSpy = jest.spyOn(runtime, 'startSlackUpdate').mockRejectedValue(new Error('Function not found.'));
  expect((await admin.cancel(runId)).status).toBe('cancelled');
  expect(await listMarkers(runtime)).toHaveLength(1);
  await reconcileLater(25 * 3_600_000);
  expect(await listMarkers(runtime)).toEqual([]);

  startSpy.mockRestore();
  await clickButton(message, 'approve', { timestamp: Math.floor((Date.now() + clock.offsetMs) / 1000) });
  await waitForText('Withdrawn');
});

test('a decision that arrives before the response to chat.postMessage updates the message', async () => {
  const { slack, admin, waitForText } = await serveResponder();
  const post = Promise.withResolvers();
  slack.interceptCall = () => post.promise;
  const { runId } = await admin.runAgent('responder', {});
  await waitUntil(() => expect(slack.calls).toHaveLength(1));
  await admin.decide(runId, 'c1', { approved: false });
  post.resolve();
  await waitForText('Denied by admin');
});

test("a workflow's child agent posts its request, and a decision through the workflow updates it", async () => {
  const { admin, waitForText } = await serveResponder({
    createDefinitions: (responder) => ({ responder, flow: { steps: [{ id: 'respond', agent: 'responder' }] } }),
  });
  const { runId, pending } = await admin.runWorkflow('flow', {}, WAIT_OPTIONS);
  await admin.decide(runId, pending[0].id, { approved: true });
  await waitForText('Approved by admin.\nThe call succeeded.');
});

test.each(['agent', 'workflow'])("the %s's call is posted once, while a sibling call still runs", async (kind) => {
  const read = Promise.withResolvers();
  const readServer = await startHttpServer(() => read.promise);
  const lookup = createHttpTool(readServer.url);
  const { slack, admin, clickButton, waitForText } = await serveResponder({
    reply: { calls: [createIsolateCall(), { tool: 'lookup' }, { tool: 'lookup', input: { id: 'b' } }] },
    createDefinitions({ tools: { isolate }, script }) {
      const steps = [
        { id: 'lookup', if: 'item', tool: lookup },
        { id: 'isolate', if: '!item', tool: isolate },
      ];
      return {
        agent: { script, tools: { isolate, lookup } },
        workflow: { steps: [{ forEach: '{{input}}', concurrency: 2, steps }] },
      };
    },
  });
  const request = { input: [true, false] };
  const { runId } = await (kind === 'agent' ? admin.runAgent(kind, request) : admin.runWorkflow(kind, request));
  await waitForText('asks to call');
  read.resolve({});
  await waitUntil(async () => expect((await admin.getRun(runId)).status).toBe('waiting'));
  await clickButton(slack.messages[0], 'approve');
  await waitForText('The call succeeded.');
  expect(slack.messages).toHaveLength(1);
});

test('a dry run posts nothing', async () => {
  const { slack, startWaitingRun } = await serveResponder();
  expect((await startWaitingRun({ dryRun: true })).status).toBe('succeeded');
  expect(slack.calls).toEqual([]);
});

test.each([
  ['a cancellation', 'closed', 'unknown'],
  ['the result of a write that finishes after its run ends', 'finished', 'The call succeeded.'],
])('reconciliation updates the message after a crash that directly follows %s', async (_name, recordType, text) => {
  const write = Promise.withResolvers();
  const responder = await serveResponder({ handleWrite: () => write.promise });
  const { slack, admin, runtime, writes, logEntries, waitForText } = responder;
  const { runId } = await responder.startWaitingRun();
  await admin.decide(runId, 'c1', { approved: true });
  await waitForText('not finished');
  await waitUntil(async () => expect([writes.length, await listMarkers(runtime)]).toEqual([1, []]));
  const putItem = runtime.table.put.bind(runtime.table);
  let hasCrashed = false;
  const putSpy = jest.spyOn(runtime.table, 'put').mockImplementation(async (item, condition) => {
    if (hasCrashed) throw new Error('The process has crashed.');
    const isWritten = await putItem(item, condition);
    hasCrashed ||= isWritten && item.body?.startsWith(`{"type":"${recordType}"`);
    return isWritten;
  });

  await admin.cancel(runId);
  if (recordType === 'finished') {
    await waitForText('unknown');
    await waitUntil(async () => expect(await listMarkers(runtime)).toEqual([]));
    write.resolve({});
  }
  await waitUntil(() => expect(logEntries).toContainEqual(expect.objectContaining({ event: 'follow-up failed' })));
  expect(getMessageText(slack.messages[0])).not.toContain(text);
  putSpy.mockRestore();
  await responder.reconcileLater();
  await waitForText(text);
  write.resolve({});
});
