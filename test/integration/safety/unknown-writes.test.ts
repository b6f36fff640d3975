import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { mayRepeatWrite } from '../../../lib/engine/policy/write-identity.ts';
import { serveApi } from '../../support/api.ts';
import { createToolCallReply, listToolCalls } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { waitUntil } from '../../support/wait-until.ts';

const WAIT_OPTIONS = { wait: 30 };
const ADMIN_TOKEN = 'admin run operate approve';

/**
 * Payment counts by order. The server records each payment, and then fails it once if `failureStatuses` has the order.
 */
const paymentCounts = new Map();
const failureStatuses = new Map();
const server = await startHttpServer(({ body }, response) => {
  const order = JSON.parse(body).order.trim().toLowerCase();
  paymentCounts.set(order, (paymentCounts.get(order) ?? 0) + 1);
  const status = failureStatuses.get(order);
  failureStatuses.delete(order);
  if (status === 'reset') response.destroy();
  return status === undefined ? { paid: true } : response.writeHead(Number(status) || 500).end();
});
const properties = {
  order: { type: 'string' },
  currency: { type: 'string', default: 'EUR' },
  note: { type: 'string' },
  force: { type: 'boolean', default: false },
};
const payTool = { type: 'http', method: 'POST', url: server.url, allowPrivate: true, parameters: { properties } };
const failureArbitrary = fc.constantFrom(408, 500, 503, 504, 524, 'reset');

let orderCount = 0;
function createOrder(failureStatus) {
  const order = `order-${++orderCount}`;
  failureStatuses.set(order, failureStatus);
  return order;
}

/** Different arguments with which a model may repeat the same payment. */
const ARGUMENT_VARIANTS = [
  (order) => ({ order, note: 'first try' }),
  (order) => ({ note: 'first try', currency: 'EUR', order }),
  (order) => ({ order, note: 'trying this again' }),
  (order) => ({ order: ` ${order.toUpperCase()}` }),
  (order) => ({ order, force: true }),
  (order) => ({ order, note: 'again' }),
];

/** Returns the tool calls that the latest task lists for the current step. */
function generateTaskReply({ messages }) {
  const taskIndex = messages.findLastIndex(({ text }) => text.includes('STEPS'));
  const steps = JSON.parse(/\[.*\]/s.exec(messages[taskIndex].text)[0]);
  const inputs = steps[messages.slice(taskIndex).filter(({ role }) => role === 'assistant').length];
  return inputs ? { calls: inputs.map((input) => ({ tool: 'pay', input })) } : { text: 'Done.' };
}

async function isListedAsNeedingAttention(client, runId) {
  return (await client.listRuns({ needsAttention: true, limit: 100 })).runs.some((run) => run.runId === runId);
}

test('an agent does not repeat an unknown write in the same reply, a later step or a later turn, but executes other writes', async () => {
  const tools = { pay: { ...payTool, approval: 'never' } };
  const memory = { session: { turns: 1 } };
  const { createClient } = await serveApi({
    payer: { task: 'STEPS {{input.steps}}', tools, memory, script: generateTaskReply },
  });
  const client = createClient(ADMIN_TOKEN);
  const property = fc.asyncProperty(
    failureArbitrary,
    fc.constantFrom(...ARGUMENT_VARIANTS),
    fc.constantFrom('reply', 'step', 1, 2, 3),
    async (status, buildVariant, distance) => {
      const [order, otherOrder] = [createOrder(status), createOrder()];
      const runTurn = (...steps) => client.runAgent('payer', { input: { steps }, sessionId: order }, WAIT_OPTIONS);
      const [firstArgs, repeatArgs] = [ARGUMENT_VARIANTS[0](order), buildVariant(order)];
      const laterSteps = [[{ order: otherOrder }], [repeatArgs]];
      const results = [];
      if (distance === 'reply') results.push(await runTurn([firstArgs, ARGUMENT_VARIANTS[1](order)], laterSteps[0]));
      else if (distance === 'step') results.push(await runTurn([firstArgs], ...laterSteps));
      else {
        results.push(await runTurn([firstArgs]));
        for (let turn = 1; turn < distance; turn++) await runTurn();
        results.push(await runTurn(...laterSteps));
      }

      expect([paymentCounts.get(order), paymentCounts.get(otherOrder)]).toEqual([1, 1]);
      expect(results[0].needsAttention).toBe(true);
      expect(await isListedAsNeedingAttention(client, results[0].runId)).toBe(true);
      if (distance === 'reply') return;
      const { runId, pending } = results.at(-1);
      expect(pending).toMatchObject([{ reason: expect.stringContaining(results[0].runId) }]);
      await client.decide(runId, pending[0].id, { approved: true }, WAIT_OPTIONS);
      expect(paymentCounts.get(order)).toBe(2);
    },
  );
  await fc.assert(property, { seed: 12, numRuns: 25, endOnFailure: true });
});

test('a workflow repeats an unknown write only after an approval, or after it is resolved as failed', async () => {
  const step = { id: 'pay', tool: payTool, input: { order: '{{input.order}}' }, retry: { maxTries: 3, wait: '1s' } };
  const { createClient } = await serveApi({ flow: { steps: [step] } });
  const client = createClient(ADMIN_TOKEN);
  const actionsArbitrary = fc.array(fc.constantFrom('resume', 'approve', 'deny', 'happened', 'did not happen'), {
    minLength: 2,
    maxLength: 5,
  });
  const property = fc.asyncProperty(failureArbitrary, actionsArbitrary, async (status, sequence) => {
    const order = createOrder(status);
    let result = await client.runWorkflow('flow', { input: { order } }, WAIT_OPTIONS);
    const { runId } = result;
    let [allowedCount, resolution] = [1, undefined];
    for (const action of sequence) {
      const [pending] = result.pending;
      if (action === 'resume' && ['failed', 'cancelled'].includes(result.status)) {
        result = await client.resume(runId, WAIT_OPTIONS);
        if (resolution === 'did not happen') allowedCount = 2;
      } else if ((action === 'approve' || action === 'deny') && pending) {
        result = await client.decide(runId, pending.id, { approved: action === 'approve' }, WAIT_OPTIONS);
        if (action === 'approve') allowedCount = 2;
      } else if (action.includes('happen') && !resolution) {
        const wasCancelled = result.status === 'cancelled';
        resolution = action;
        result = await client.resolve(runId, 'pay', { succeeded: action === 'happened' }, WAIT_OPTIONS);
        if (action === 'happened') expect(result.status).toBe(wasCancelled ? 'cancelled' : 'succeeded');
      }
      expect(paymentCounts.get(order)).toBe(allowedCount);
      expect(listToolCalls(result)[0].status).toBe(
        { happened: 'ok', 'did not happen': 'error' }[resolution] ?? 'unknown',
      );
      expect([result.needsAttention, await isListedAsNeedingAttention(client, runId)]).toEqual([
        !resolution,
        !resolution,
      ]);
    }
  });
  const examples = [
    [500, ['resume', 'happened']],
    [500, ['resume', 'deny', 'happened', 'resume']],
  ];
  await fc.assert(property, { seed: 12, numRuns: 30, examples, endOnFailure: true });
});

test.each([
  [{ order: 'A1', note: 'refund' }, { order: 'A1', note: 'retry' }, true],
  [{ order: 'A1', memo: '退款' }, { order: 'A1', memo: '再次退款' }, true],
  [{ order: 'A1', idempotencyKey: 'k1' }, { order: 'A1', idempotencyKey: 'k2' }, true],
  [{ order: 'A1', at: '2026-01-01T10:00:00Z' }, { order: 'A1', at: '2026-01-01T10:00:09Z' }, true],
  [{ order: 'A1', amount: 5 }, { order: 'A1', amount: '5.00' }, true],
  [{ order: 'A1', coupon: '' }, { order: 'A1', coupon: 'none' }, true],
  [{ text: 'Please restart it' }, { text: 'Restart it now' }, true],
  [{ orders: ['A1', 'A2'] }, { orders: ['A2', 'A3'] }, true],
  [{ order: 'A1', note: 'a refund' }, { order: 'A2', note: 'a refund' }, false],
  [{ body: { order: 'A1' }, region: 'eu' }, { body: { order: 'A2' }, region: 'eu' }, false],
  [{ id: '12345678901234567890' }, { id: '12345678901234567891' }, false],
  [{ customer: 'Acme Books' }, { customer: 'Acme Bikes' }, false],
  [{ text: 'start' }, { text: 'stop' }, false],
])('after an unknown write of %j, mayRepeatWrite for %j returns %s', (args, laterArgs, expected) => {
  expect(mayRepeatWrite({ runId: 'r', callId: 'c1', tool: 'pay', args }, 'pay', laterArgs)).toBe(expected);
});

test("a resumed run's pending write requires a new approval if a later turn may have executed it", async () => {
  const memory = { session: { whenBusy: 'queue' } };
  const { admin } = await serveApi({
    payer: { task: 'STEPS {{input.steps}}', tools: { pay: payTool }, memory, script: generateTaskReply },
  });
  const [order, otherOrder] = [createOrder(), createOrder()];
  const runTurn = (...inputs) =>
    admin.runAgent('payer', { input: { steps: [inputs] }, sessionId: order }, WAIT_OPTIONS);
  const { runId } = await runTurn({ order }, { order: otherOrder });

  for (const [replacedId, expectedId] of [
    ['c1', 'c1@2'],
    ['c1@2', 'c1@3'],
  ]) {
    await admin.cancel(runId);
    failureStatuses.set(order, 500);
    const laterRun = await runTurn({ order });
    await admin.decide(laterRun.runId, laterRun.pending[0].id, { approved: true }, WAIT_OPTIONS);
    const { pending } = await admin.resume(runId, WAIT_OPTIONS);
    expect(pending.map(({ id, reason }) => [id, reason])).toEqual([
      [expectedId, expect.stringContaining(laterRun.runId)],
      ['c2', undefined],
    ]);
    await expect(admin.decide(runId, replacedId, { approved: true })).rejects.toThrow(`replaced by ${expectedId}`);
  }
  await admin.decide(runId, 'c1@3', { approved: false }, WAIT_OPTIONS);
  expect((await admin.decide(runId, 'c2', { approved: true }, WAIT_OPTIONS)).status).toBe('succeeded');
  expect([paymentCounts.get(order), paymentCounts.get(otherOrder)]).toEqual([2, 1]);
});

test("a resumed run's write with approval: never requires approval if a later turn may have executed it", async () => {
  const unresponsiveServer = await startHttpServer(() => new Promise(() => {}));
  const readTool = {
    type: 'http',
    url: unresponsiveServer.url,
    allowPrivate: true,
    timeout: '3s',
    parameters: { properties },
  };
  const order = createOrder(500);
  // The concurrency limit is five calls, so the write is queued until a read ends.
  const readCalls = [...'abcde'].map((note) => ({ tool: 'read', input: { note } }));
  const createReply = ({ messages }) => {
    const { text } = messages.at(-1);
    if (!text.includes('TURN')) return { text: 'Done.' };
    return { calls: [...(text.includes('first') ? readCalls : []), { tool: 'pay', input: { order } }] };
  };
  const tools = { read: readTool, pay: { ...payTool, approval: 'never' } };
  const memory = { session: { whenBusy: 'queue' } };
  const { admin } = await serveApi({ payer: { task: 'TURN {{input.turn}}', tools, memory, script: createReply } });
  const { runId } = await admin.runAgent('payer', { input: { turn: 'first' }, sessionId: order });
  await waitUntil(() => expect(unresponsiveServer.requests).toHaveLength(5));
  await admin.cancel(runId);
  const laterRun = await admin.runAgent('payer', { input: { turn: 'second' }, sessionId: order }, WAIT_OPTIONS);

  expect((await admin.resume(runId, WAIT_OPTIONS)).pending).toMatchObject([
    { reason: expect.stringContaining(laterRun.runId) },
  ]);
  expect(paymentCounts.get(order)).toBe(1);
});

test('an unknown write for one item does not block the next item, whose request differs by a reference in the tool', async () => {
  const step = {
    id: 'pay',
    tool: { ...payTool, parameters: undefined, body: { order: '{{item}}' } },
    onError: 'continue',
  };
  const { admin } = await serveApi({ flow: { steps: [{ forEach: '{{input.orders}}', steps: [step] }] } });
  const orders = [createOrder(500), createOrder()];
  const result = await admin.runWorkflow('flow', { input: { orders } }, WAIT_OPTIONS);
  expect([result.status, ...listToolCalls(result).map(({ status }) => status)]).toEqual(['succeeded', 'unknown', 'ok']);
});

/** Returns an agent definition whose tool `toolName` pays the order in its input. */
function createPayer(toolName) {
  const createReply = ({ step, prompt }) =>
    step === 1 ? createToolCallReply(toolName, { order: /order-\d+/.exec(prompt)[0] }) : { text: 'Done.' };
  return { task: 'Pay {{input.order}}', tools: { [toolName]: { ...payTool, approval: 'never' } }, script: createReply };
}
const PAYER_STEPS = { step: { tool: payTool }, agent: { agent: 'payer' }, 'other agent': { agent: 'other' } };

test.each([
  ['step', 'agent'],
  ['agent', 'step'],
  ['agent', 'other agent'],
])(
  'in a workflow, an unknown write of a %s blocks the same write of a later %s, and no other',
  async (firstPayer, secondPayer) => {
    const steps = [
      { id: 'first', ...PAYER_STEPS[firstPayer], input: { order: '{{input.order}}' }, onError: 'continue' },
      { id: 'unrelated', ...PAYER_STEPS[secondPayer], input: { order: '{{input.otherOrder}}' } },
      { id: 'second', ...PAYER_STEPS[secondPayer], input: { order: '{{input.order}}' } },
    ];
    const { admin } = await serveApi({ flow: { steps }, payer: createPayer('pay'), other: createPayer('settle') });
    const [order, otherOrder] = [createOrder(500), createOrder()];
    const { pending } = await admin.runWorkflow('flow', { input: { order, otherOrder } }, WAIT_OPTIONS);
    expect(pending).toMatchObject([
      { id: expect.stringMatching(/^second/), reason: expect.stringContaining('repeat') },
    ]);
    expect([paymentCounts.get(order), paymentCounts.get(otherOrder)]).toEqual([1, 1]);
  },
);

test("a workflow's later agent does not repeat a write that an operator has resolved as succeeded", async () => {
  const approvalStep = { id: 'gate', tool: { type: 'calculator', approval: 'required' }, input: { expression: '1' } };
  const steps = [{ id: 'first', agent: 'payer' }, approvalStep, { id: 'second', agent: 'payer' }];
  const { admin } = await serveApi({ flow: { steps }, payer: createPayer('pay') });
  const order = createOrder(500);
  const { runId } = await admin.runWorkflow('flow', { input: { order } }, WAIT_OPTIONS);
  await admin.resolve(runId, 'first:c1', { succeeded: true });
  expect((await admin.decide(runId, 'gate', { approved: true }, WAIT_OPTIONS)).pending).toMatchObject([
    { id: 'second:c1' },
  ]);
  expect(paymentCounts.get(order)).toBe(1);
});

test('the output of a resolved write can be added once, if a later step failed without it', async () => {
  const steps = [
    { id: 'pay', tool: payTool, input: { order: '{{input.order}}' } },
    { id: 'double', tool: { type: 'calculator' }, input: { expression: '{{steps.pay.output.total}} * 2' } },
  ];
  const { admin } = await serveApi({ flow: { steps } });
  const order = createOrder(500);
  const { runId } = await admin.runWorkflow('flow', { input: { order } }, WAIT_OPTIONS);
  const resolveCall = (resolution) => admin.resolve(runId, 'pay', resolution, WAIT_OPTIONS);
  expect((await resolveCall({ succeeded: true })).status).toBe('failed');
  await expect(resolveCall({ succeeded: false })).rejects.toThrow('already resolved');
  expect((await resolveCall({ succeeded: true, output: { total: 21 } })).status).toBe('succeeded');
  await expect(resolveCall({ succeeded: true, output: { total: 1 } })).rejects.toThrow('already resolved');
  expect(paymentCounts.get(order)).toBe(1);
});
