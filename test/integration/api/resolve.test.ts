import { expect, test } from '@jest/globals';
import { serveApi } from '../../support/api.ts';
import { createCliProject } from '../../support/cli.ts';
import { createHttpTool, createReplyScript, createToolCallReply, listToolCalls } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';

const WAIT_OPTIONS = { wait: 30 };

/** Starts a server that responds to the first `pay` request with 504. */
async function startPaymentServer() {
  const paymentServer = await startHttpServer(({ url }, response) =>
    url === '/pay' && paymentServer.requests.length === 1 ? response.writeHead(504).end() : {},
  );
  const createTool = (path) => createHttpTool(paymentServer.url + path, { method: 'POST', approval: 'never' });
  const getRequests = () => paymentServer.requests.map(({ url, body }) => `${url} ${body}`);
  return { payTool: createTool('/pay'), notifyTool: createTool('/notify'), getRequests };
}
const singlePaymentScript = createReplyScript(createToolCallReply('pay', { id: 'A1' }), { text: 'Done.' });

test('an approver can resolve an unknown write only once, and later steps read its `output`', async () => {
  const { payTool, notifyTool, getRequests } = await startPaymentServer();
  const steps = [
    { id: 'pay', tool: payTool, input: { id: 'A1' } },
    { id: 'notify', tool: notifyTool, input: { id: '{{steps.pay.output.receipt}}' } },
  ];
  const { createClient } = await serveApi({ flow: { steps } });
  const [caller, approver] = [createClient('caller run'), createClient('approver approve')];
  const { runId } = await caller.runWorkflow('flow', {}, WAIT_OPTIONS);
  const resolution = { succeeded: true, output: { receipt: 'R9' }, comment: 'In the ledger.' };
  await expect(caller.resolve(runId, 'pay', resolution)).rejects.toMatchObject({ status: 403 });
  await expect(approver.resolve(runId, 'pay', { ...resolution, succeeded: false })).rejects.toMatchObject({
    status: 400,
  });

  const result = await approver.resolve(runId, 'pay', resolution, WAIT_OPTIONS);
  expect(result).toMatchObject({ status: 'succeeded', needsAttention: false });
  expect(listToolCalls(result)[0].resolution).toMatchObject({
    succeeded: true,
    by: 'approver',
    comment: 'In the ledger.',
  });
  expect(getRequests()).toEqual(['/pay {"id":"A1"}', '/notify {"id":"R9"}']);
  await expect(approver.resolve(runId, 'pay', { succeeded: false })).rejects.toThrow('already resolved');
  await expect(approver.resolve(runId, 'notify', { succeeded: false })).rejects.toThrow('Only an unknown write');
});

test("resolving a child run's write on its workflow resumes the workflow, and updates the tool result", async () => {
  const { payTool, getRequests } = await startPaymentServer();
  const payer = { tools: { pay: { ...payTool, onError: 'fail' } }, script: singlePaymentScript };
  const { admin, models } = await serveApi({ payer, flow: { steps: [{ id: 'work', agent: 'payer' }] } });
  const { runId, status } = await admin.runWorkflow('flow', {}, WAIT_OPTIONS);
  const listAgents = async () => (await admin.listRuns({ needsAttention: true })).runs.map(({ agent }) => agent);
  expect([status, await listAgents()]).toEqual(['failed', ['payer', 'flow']]);

  expect((await admin.resolve(runId, 'work:c1', { succeeded: true }, WAIT_OPTIONS)).status).toBe('succeeded');
  expect(models.payer.requests.at(-1).results).toMatchObject([
    { text: expect.stringContaining('happened'), isError: false },
  ]);
  expect([getRequests().length, await listAgents()]).toEqual([1, []]);
});

test('retrying a recorded resolution resumes a workflow that was not resumed', async () => {
  const { payTool } = await startPaymentServer();
  const { admin, runtime } = await serveApi({ flow: { steps: [{ id: 'pay', tool: payTool, input: {} }] } });
  const { runId } = await admin.runWorkflow('flow', {}, WAIT_OPTIONS);
  const record = { type: 'resolved', callId: 'pay', succeeded: true, by: 'admin' };
  await runtime.runs.append(await runtime.runs.read(runId), () => record);
  expect((await admin.resolve(runId, 'pay', { succeeded: true }, WAIT_OPTIONS)).status).toBe('succeeded');
});

test("a workflow's second agent does not repeat the unknown write of its first", async () => {
  const { payTool, getRequests } = await startPaymentServer();
  const steps = ['first', 'second'].map((id) => ({ id, agent: 'payer' }));
  const { admin } = await serveApi({
    payer: { tools: { pay: payTool }, script: singlePaymentScript },
    flow: { steps },
  });
  const { pending } = await admin.runWorkflow('flow', {}, WAIT_OPTIONS);
  expect([pending.map(({ id }) => id), getRequests().length]).toEqual([['second:c1'], 1]);
});

test('the next session turn receives a `succeeded: false` resolution, and repeats the write without approval', async () => {
  const { payTool, getRequests } = await startPaymentServer();
  const createPaymentReply = ({ step }) => (step % 2 ? createToolCallReply('pay', { id: 'A1' }) : { text: 'Done.' });
  const { admin, models } = await serveApi({
    payer: { tools: { pay: payTool }, memory: { session: {} }, script: createPaymentReply },
  });
  const { runId } = await admin.runAgent('payer', { sessionId: 'one' }, WAIT_OPTIONS);
  await admin.resolve(runId, 'c1', { succeeded: false });
  expect((await admin.runAgent('payer', { sessionId: 'one' }, WAIT_OPTIONS)).status).toBe('succeeded');
  expect(models.payer.requests.at(-1).results[0].text).toContain('did not happen');
  expect(getRequests()).toHaveLength(2);
});

test('a resolution does not change a result that the model of an open run has already received', async () => {
  const { payTool, notifyTool } = await startPaymentServer();
  const script = createReplyScript(createToolCallReply('pay'), createToolCallReply('notify'), { text: 'Done.' });
  const { admin, models } = await serveApi({
    payer: { tools: { pay: payTool, notify: { ...notifyTool, approval: 'required' } }, script },
  });
  const { runId } = await admin.runAgent('payer', {}, WAIT_OPTIONS);
  expect((await admin.resolve(runId, 'c1', { succeeded: true })).status).toBe('waiting');
  expect((await admin.listRuns({ needsAttention: true })).runs).toEqual([]);
  await admin.decide(runId, 'c2', { approved: true }, WAIT_OPTIONS);
  const [, secondRequest, thirdRequest] = models.payer.requests;
  expect(thirdRequest.results[0]).toEqual(secondRequest.results[0]);
});

test('"runs list --needs-attention" lists a run with an unknown write, and "runs resolve" resolves it', async () => {
  const { payTool, notifyTool, getRequests } = await startPaymentServer();
  const steps = [payTool, notifyTool].map((tool, index) => ({ id: `step${index}`, tool, input: {} }));
  const { runCli } = createCliProject({ 'flow.json': { steps } });
  const { stdout } = await runCli('run', 'flow.json');
  const [, runId] = /stepagent runs resolve (\w+) step0 --succeeded/.exec(stdout);
  expect((await runCli('runs', 'list', '--needs-attention')).stdout).toMatch(new RegExp(`${runId}.*needs attention`));
  expect(await runCli('runs', 'resolve', runId)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('--failed'),
  });
  expect((await runCli('runs', 'resolve', runId, '--succeeded', '--json')).parseStdout().status).toBe('succeeded');
  expect(getRequests()).toEqual(['/pay ', '/notify '].map((prefix) => expect.stringContaining(prefix)));
});
