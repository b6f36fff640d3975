import { expect, test } from '@jest/globals';
import { decideCall } from '../../../lib/engine/approvals/decide-call.ts';
import { cancelRun } from '../../../lib/engine/lifecycle/cancel-and-resume.ts';
import { deployAgent } from '../../support/agent.ts';
import { createHttpTool, createReplyScript, createToolCallReply, listToolCalls } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { waitUntil } from '../../support/wait-until.ts';

const DAY_MS = 24 * 3600_000;
const createIsolateReply = (...ids) => ({ calls: ids.map((id) => ({ tool: 'isolate', input: { id } })) });

async function startWaitingRun({
  tool,
  script = createReplyScript(createIsolateReply('i-1'), { text: 'Done.' }),
  request,
  env,
  handleRequest = () => ({}),
} = {}) {
  const server = await startHttpServer(handleRequest);
  const createDefinition = (overrides) => ({
    tools: { isolate: createHttpTool(server.url, { method: 'POST', ...tool, ...overrides }) },
  });
  const agent = await deployAgent(createDefinition(), { script, env });
  const result = await agent.runUntilEndOrPause(request);
  const submitDecision = async (id, approved, comment) => {
    await decideCall(agent.runtime, result.runId, id, { approved, by: 'on-call', comment });
    return agent.waitForEndOrPause(result.runId);
  };
  const listWrittenBodies = () => server.requests.map(({ body }) => JSON.parse(body));
  return { ...agent, result, submitDecision, listWrittenBodies, createDefinition };
}

test('a write is pending with its resolved arguments by default, and runs once approved', async () => {
  const { result, submitDecision, listWrittenBodies } = await startWaitingRun({
    tool: { fixed: { group: 'quarantine' } },
  });
  const input = { id: 'i-1', group: 'quarantine' };
  expect(result).toMatchObject({
    status: 'waiting',
    pending: [{ id: 'c1', kind: 'approval', tool: 'isolate', input }],
  });
  expect(listWrittenBodies()).toEqual([]);

  const finalResult = await submitDecision('c1', true);
  expect(finalResult).toMatchObject({ status: 'succeeded', pending: [], usage: { modelCalls: 2 } });
  expect(listToolCalls(finalResult)[0].approval).toMatchObject({
    decision: 'approved',
    by: 'on-call',
    at: expect.any(String),
    input,
  });
  expect(listWrittenBodies()).toEqual([input]);
});

test('parallel calls are decided separately, and the model receives a denial with its comment', async () => {
  const { submitDecision, listWrittenBodies, requests } = await startWaitingRun({
    script: createReplyScript(createIsolateReply('i-1', 'i-2'), { text: 'Done.' }),
  });
  expect(await submitDecision('c2', true)).toMatchObject({ status: 'waiting', pending: [{ id: 'c1' }] });
  expect(listWrittenBodies()).toEqual([{ id: 'i-2' }]);
  const finalResult = await submitDecision('c1', false, 'That is the database.');
  expect(listToolCalls(finalResult).map((call) => call.status)).toEqual(['denied', 'ok']);
  expect(requests[1].results[0]).toMatchObject({
    isError: true,
    text: expect.stringContaining('That is the database.'),
  });
  expect(listWrittenBodies()).toHaveLength(1);
});

test('accepts one of several concurrent decisions, and runs the write at most once', async () => {
  const { runtime, result, waitForEndOrPause, listWrittenBodies } = await startWaitingRun();
  const decisions = [true, true, false, true].map((approved, index) =>
    decideCall(runtime, result.runId, 'c1', { approved, by: `${index}` }),
  );
  const outcomes = await Promise.allSettled(decisions);
  expect(outcomes.filter(({ reason }) => reason?.name === 'ConflictError')).toHaveLength(3);
  const [call] = listToolCalls(await waitForEndOrPause(result.runId));
  expect(listWrittenBodies()).toHaveLength(call.approval.decision === 'approved' ? 1 : 0);
});

test('time spent waiting for an approval does not count towards the timeout', async () => {
  const { clock, submitDecision } = await startWaitingRun();
  clock.offsetMs = 2 * DAY_MS;
  expect((await submitDecision('c1', true)).status).toBe('succeeded');
});

test('rejects an approval after expiresIn, and gives the call the status "expired"', async () => {
  const { clock, submitDecision, waitForEndOrPause, result, listWrittenBodies } = await startWaitingRun({
    tool: { approval: { expiresIn: '1h' } },
  });
  clock.offsetMs = DAY_MS;
  await expect(submitDecision('c1', true)).rejects.toThrow('expired');
  expect(listToolCalls(await waitForEndOrPause(result.runId))).toMatchObject([{ status: 'expired' }]);
  expect(listWrittenBodies()).toEqual([]);
});

test('decideCall throws for a cancelled run', async () => {
  const { runtime, result, submitDecision, waitForEndOrPause } = await startWaitingRun();
  await cancelRun(runtime, result.runId, 'on-call');
  await expect(submitDecision('c1', true)).rejects.toThrow('has ended');
  expect(await waitForEndOrPause(result.runId)).toMatchObject({ status: 'cancelled', pending: [], toolsUsed: [] });
});

test('approval.unless waives the approval of matching calls', async () => {
  const tool = { approval: { unless: "starts_with(args.id, 'test-') && input.auto" } };
  const script = createReplyScript(createIsolateReply('test-1', 'prod-1'), { text: 'Done.' });
  const { result, listWrittenBodies } = await startWaitingRun({ tool, script, request: { input: { auto: true } } });
  expect(result.pending).toMatchObject([{ input: { id: 'prod-1' } }]);
  expect(listWrittenBodies()).toEqual([{ id: 'test-1' }]);
});

test('a pending call has status "error" after its tool is redeployed, unless only the description changed', async () => {
  const { redeployAgent, createDefinition, submitDecision, listWrittenBodies } = await startWaitingRun({
    script: createReplyScript(createIsolateReply('a', 'b'), { text: 'Done.' }),
  });
  redeployAgent(createDefinition({ description: 'New words.' }));
  await submitDecision('c1', true);
  redeployAgent(createDefinition({ method: 'PUT' }));
  expect(listToolCalls(await submitDecision('c2', true))).toMatchObject([
    { status: 'ok' },
    { status: 'error', output: expect.stringContaining('changed') },
  ]);
  expect(listWrittenBodies()).toEqual([{ id: 'a' }]);
});

test('a write whose connection is lost has status "unknown", and repeating it requires an approval', async () => {
  const { result, listWrittenBodies } = await startWaitingRun({
    tool: { approval: 'never' },
    script: createReplyScript(createIsolateReply('i-1'), createIsolateReply('i-1')),
    handleRequest: (_request, response) => response.destroy(),
  });
  expect(listToolCalls(result).map((call) => call.status)).toEqual(['unknown', 'waiting']);
  expect(listWrittenBodies()).toHaveLength(1);
});

test('a dry run executes reads, and records writes without executing them', async () => {
  const server = await startHttpServer(() => ({ state: 'running' }));
  const tools = { get_instance: createHttpTool(server.url), isolate: createHttpTool(server.url, { method: 'POST' }) };
  const agent = await deployAgent(
    { tools },
    { script: createReplyScript(createToolCallReply('get_instance'), createIsolateReply('i-1'), { text: 'Done.' }) },
  );
  const result = await agent.runUntilEndOrPause({ dryRun: true });
  expect(result).toMatchObject({ status: 'succeeded', dryRun: true, toolsUsed: ['get_instance'] });
  expect(listToolCalls(result)[1]).toMatchObject({ input: { id: 'i-1' }, status: 'cancelled' });
  expect(server.requests.map(({ method }) => method)).toEqual(['GET']);
});

test('notifies a webhook once per call, and escapes mentions and code fences in the arguments', async () => {
  const slack = await startHttpServer(() => ({}));
  const tool = { approval: { notify: { webhook: { secret: 'slack-hook' }, allowPrivate: true } } };
  const script = createReplyScript(createIsolateReply('```<!channel>', 'b'), { text: 'Done.' });
  const { result, submitDecision } = await startWaitingRun({
    tool,
    script,
    env: { SLACK_HOOK: `${slack.url}/T0/B0/key` },
  });
  await submitDecision('c2', false);
  const notifications = slack.requests.map(({ body }) => JSON.parse(body));
  expect(notifications.map(({ id }) => id).sort()).toEqual(['c1', 'c2']);
  const { text } = notifications.find(({ id }) => id === 'c1');
  expect(text).toContain(`stepagent runs approve ${result.runId} c1`);
  expect(text).not.toContain('<!channel>');
  expect(text.match(/```/g)).toHaveLength(2);
});

test('a failed notification sets approval.noticeError, and the call can still be approved', async () => {
  const slack = await startHttpServer((_request, response) => response.writeHead(500).end());
  const tool = { approval: { notify: { webhook: { secret: 'slack-hook' }, allowPrivate: true } } };
  const { result, submitDecision } = await startWaitingRun({ tool, env: { SLACK_HOOK: slack.url } });
  expect(listToolCalls(result)[0].approval.noticeError).toContain('500');
  expect((await submitDecision('c1', true)).status).toBe('succeeded');
});

test('a notification is published to SNS', async () => {
  const sns = await startHttpServer((_request, response) =>
    response.end('<PublishResponse><PublishResult/></PublishResponse>'),
  );
  Object.assign(process.env, {
    AWS_ENDPOINT_URL_SNS: sns.url,
    AWS_ACCESS_KEY_ID: 'test',
    AWS_SECRET_ACCESS_KEY: 'test',
  });
  const topic = 'arn:aws:sns:eu-west-1:111122223333:approvals';
  const { result } = await startWaitingRun({ tool: { approval: { notify: { sns: topic } } } });
  const publishParameters = new URLSearchParams(sns.requests[0].body);
  expect(publishParameters.get('TopicArn')).toBe(topic);
  expect(JSON.parse(JSON.parse(publishParameters.get('Message')).default)).toMatchObject({
    runId: result.runId,
    id: 'c1',
    tool: 'isolate',
  });
});

test('an approved run waits for a concurrency slot, ahead of runs that have not started', async () => {
  const blockedRequest = { sendResponse: undefined };
  const server = await startHttpServer(async ({ body }) => {
    if (JSON.parse(body).id === 'a')
      await new Promise((resolve) => Object.assign(blockedRequest, { sendResponse: resolve }));
    return {};
  });
  const createReply = ({ prompt, results }) =>
    results.length > 0 ? { text: 'Done.' } : createIsolateReply(/host-(\w)/.exec(prompt)[1]);
  const tools = { isolate: createHttpTool(server.url, { method: 'POST', approval: { unless: "args.id == 'c'" } }) };
  const agent = await deployAgent(
    { task: '{{input}}', tools, limits: { maxConcurrentRuns: 1 } },
    { script: createReply },
  );
  const approveRun = ({ runId }) => decideCall(agent.runtime, runId, 'c1', { approved: true, by: 'on-call' });
  const [firstRun, secondRun] = [
    await agent.runUntilEndOrPause({ input: 'host-a' }),
    await agent.runUntilEndOrPause({ input: 'host-b' }),
  ];

  await approveRun(firstRun);
  await waitUntil(() => expect(blockedRequest.sendResponse).toBeDefined());
  const thirdRunId = await agent.submitRun({ input: 'host-c' });
  await approveRun(secondRun);
  expect((await agent.runtime.runs.read(secondRun.runId)).status).toBe('queued');
  blockedRequest.sendResponse();
  for (const id of [firstRun.runId, secondRun.runId, thirdRunId])
    expect((await agent.waitForEndOrPause(id)).status).toBe('succeeded');
  expect(server.requests.map(({ body }) => JSON.parse(body).id)).toEqual(['a', 'b', 'c']);
});
