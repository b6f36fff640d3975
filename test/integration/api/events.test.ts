import { expect, it } from '@jest/globals';
import { createParser } from 'eventsource-parser';
import { createDeltaWriter } from '../../../lib/runs/deltas.ts';
import {
  assembleReplyTexts,
  collectEvents,
  createRefundAgent,
  createTextScript,
  serveApi,
  WAIT_OPTIONS,
} from '../../support/api.ts';
import { waitUntil } from '../../support/wait-until.ts';

const REPLY_TEXT = 'The quick brown fox jumps over the lazy dog.';
const listEventTypes = (events) =>
  events.flatMap(({ event }) => (event === 'text' || event === 'reset' ? [] : [event]));
const filterNumberedEvents = (events) => events.filter(({ id }) => id);

async function readEvents(response) {
  const events = [];
  createParser({ onEvent: (event) => events.push({ ...event, data: JSON.parse(event.data) }) }).feed(
    await response.text(),
  );
  return events;
}

/** Starts a run whose model reply blocks until `unblockReply` is called, and writes one delta for it. */
async function startBlockedReply(options) {
  let unblockReply = null;
  const createBlockedReply = () =>
    new Promise((resolve) => {
      unblockReply = () => resolve({ text: REPLY_TEXT });
    });
  const api = await serveApi({ a: { script: createBlockedReply } }, options);
  const { runId } = await api.admin.runAgent('a', { stream: true });
  await waitUntil(() => expect(unblockReply).not.toBeNull());
  api.clock.offsetMs = -60_000;
  const writer = createDeltaWriter(api.runtime, await api.runtime.runs.read(runId));
  writer.write('A false start');
  await writer.flush();
  api.clock.offsetMs = 0;
  return { ...api, runId, unblockReply };
}

it('streams the reply text incrementally in the response to a start request', async () => {
  const { sendRequest } = await serveApi({ a: { script: createTextScript(REPLY_TEXT) } });
  const response = await sendRequest('/agents/a/runs', { body: '{"stream":true}' });
  const events = await readEvents(response);
  expect(response.headers.get('content-type')).toBe('text/event-stream');
  expect(events.filter(({ event }) => event === 'text').length).toBeGreaterThan(5);
  expect(assembleReplyTexts(events)).toEqual([REPLY_TEXT]);
  expect(events.slice(-2)).toMatchObject([
    { event: 'step', data: { text: REPLY_TEXT, usage: { modelCalls: 1 }, durationMs: expect.any(Number) } },
    { event: 'done', data: { status: 'succeeded', runId: response.headers.get('run-id') } },
  ]);
});

it('resumes after any event without loss or duplication, and exposes no task token or link key', async () => {
  const { admin, runtime } = await serveApi({ a: (await createRefundAgent()).agent });
  const { runId } = await admin.runAgent('a');
  const earlierEvents = await collectEvents(admin.events(runId), 'waiting');
  expect(listEventTypes(earlierEvents)).toEqual(['step', 'waiting']);
  expect(earlierEvents.at(-1).data.pending).toMatchObject([{ id: 'c1', tool: 'refund' }]);
  const { taskToken, created } = await runtime.runs.read(runId);
  await admin.decide(runId, 'c1', { approved: true });
  const laterEvents = await collectEvents(admin.events(runId, { after: earlierEvents.at(-1).id }));
  expect(listEventTypes(laterEvents)).toEqual(['tool', 'step', 'done']);
  expect(assembleReplyTexts([...earlierEvents, ...laterEvents])).toEqual(['One moment.', 'All done now.']);

  const replay = filterNumberedEvents(await collectEvents(admin.events(runId)));
  expect(replay).toEqual(
    filterNumberedEvents([...earlierEvents, ...laterEvents]).filter(({ event }) => event !== 'waiting'),
  );
  for (const [index, { id }] of replay.entries()) {
    expect(filterNumberedEvents(await collectEvents(admin.events(runId, { after: id })))).toEqual(
      replay.slice(index + 1),
    );
  }
  for (const secret of [taskToken, created.linkKey])
    expect(JSON.stringify([earlierEvents, laterEvents])).not.toContain(secret);
  await expect(collectEvents(admin.events(runId, { after: 999 }))).rejects.toMatchObject({ status: 400 });
});

it('reports the status of a denied call and of a rejected call', async () => {
  const { agent } = await createRefundAgent();
  agent.script.replies[0].calls.push({ tool: 'missing' });
  const { admin } = await serveApi({ agent });
  const { runId } = await admin.runAgent('agent', {}, WAIT_OPTIONS);
  await admin.decide(runId, 'c1', { approved: false });
  const [step, tool] = filterNumberedEvents(await collectEvents(admin.events(runId)));
  expect(step.data.toolCalls.map(({ status }) => status)).toEqual(['waiting', 'error']);
  expect(tool).toMatchObject({ event: 'tool', data: { id: 'c1', status: 'denied' } });
});

it('emits a "reset" event when a model call is retried', async () => {
  const { admin, runId, unblockReply } = await startBlockedReply();
  const events = [];
  for await (const event of admin.events(runId)) {
    events.push(event);
    unblockReply();
  }
  expect(events.slice(0, 2)).toMatchObject([{ data: { text: 'A false start' } }, { event: 'reset' }]);
  expect(assembleReplyTexts(events)).toEqual([REPLY_TEXT]);
});

it.each([
  ['the server ends the stream', { maxWaitMs: 50 }, () => {}],
  ['the connection is closed abruptly', {}, (server) => server.closeAllConnections()],
])('reconnects mid-reply when %s', async (_, options, dropConnection) => {
  const { admin, runId, unblockReply, server } = await startBlockedReply(options);
  const events = [];
  for await (const event of admin.events(runId)) {
    if (events.push(event) === 1) dropConnection(server);
    if (events.length === 3) unblockReply();
  }
  expect(events.slice(0, 3).map(({ event }) => event)).toEqual(['text', 'reset', 'text']);
  expect([assembleReplyTexts(events), listEventTypes(events)]).toEqual([[REPLY_TEXT], ['step', 'done']]);
});

it('throws AbortError when `signal` aborts', async () => {
  const { admin, runId, unblockReply } = await startBlockedReply();
  const controller = new AbortController();
  const events = admin.events(runId, { signal: controller.signal });
  await events.next();
  const nextEventPromise = events.next();
  controller.abort();
  await expect(nextEventPromise).rejects.toMatchObject({ name: 'AbortError' });
  unblockReply();
});

it("streams a workflow's steps, its agents' text and their approvals", async () => {
  const flow = {
    steps: [
      { id: 'greet', agent: 'greeter' },
      { id: 'refund', agent: 'refunder' },
    ],
  };
  const { createClient } = await serveApi({
    flow,
    greeter: { script: createTextScript(REPLY_TEXT) },
    refunder: (await createRefundAgent()).agent,
  });
  const callerClient = createClient('ann run');
  const { runId } = await callerClient.runWorkflow('flow', { stream: true });
  const earlierEvents = await collectEvents(callerClient.events(runId), 'waiting');
  await createClient('abe approve').decide(runId, earlierEvents.at(-1).data.pending[0].id, { approved: true });
  const laterEvents = await collectEvents(callerClient.events(runId, { after: earlierEvents.at(-1).id }));
  expect(listEventTypes([...earlierEvents, ...laterEvents])).toEqual([
    'step',
    'tool',
    'step',
    'waiting',
    'tool',
    'done',
  ]);
  expect([assembleReplyTexts(earlierEvents), assembleReplyTexts(laterEvents)]).toEqual([
    [REPLY_TEXT, 'One moment.'],
    ['All done now.'],
  ]);
  await expect(callerClient.getInput(earlierEvents[0].data.toolCalls[0].runId)).rejects.toMatchObject({ status: 404 });
});

it.each(['agent', 'workflow'])(
  'streams only the new reply after a message to an interactive run (%s)',
  async (kind) => {
    const definitions = {
      agent: { interactive: true, script: createTextScript('Who?', REPLY_TEXT) },
      workflow: { steps: [{ id: 'chat', agent: 'agent' }] },
    };
    const { admin, sendRequest } = await serveApi(definitions, { maxWaitMs: 2000 });
    const startRun = () =>
      kind === 'agent' ? admin.runAgent(kind, { stream: true }) : admin.runWorkflow(kind, { stream: true });
    const { runId } = await startRun();
    await collectEvents(admin.events(runId), 'waiting');
    const events = await readEvents(
      await sendRequest(`/runs/${runId}/messages`, { body: '{"text":"Me.","stream":true}' }),
    );
    expect(assembleReplyTexts(events)).toEqual([REPLY_TEXT]);
    expect(events.at(-1).event).toBe('waiting');
  },
);
