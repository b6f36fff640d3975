import { expect, test } from '@jest/globals';
import { saveRunMemory } from '../../../lib/engine/agent/save-memory.ts';
import { getMemoryNamespace } from '../../../lib/retrieval/memory/identity.ts';
import { deployAgent } from '../../support/agent.ts';
import { startEmbeddingService } from '../../support/embedding-service.ts';
import { deployLiveAgent } from '../../support/live-agent.ts';
import { startHttpServer } from '../../support/server.ts';
import { waitUntil } from '../../support/wait-until.ts';

const DAY_MS = 86_400_000;
const createSaveCall = (text) => ['memory_tool', { action: 'save', text }];
const createRecallCall = (text) => ['memory_tool', { action: 'recall', text }];
const createForgetCall = (id) => ['memory_tool', { action: 'forget', id }];

async function createMemoryAgent(longTerm = true, overrides = {}) {
  const definition = { task: "{{input.request ?? 'Go.'}}", ...overrides };
  const agent = await deployLiveAgent({ ...definition, memory: { longTerm } });
  /** A run returns its result before its summary is saved, so this also waits for the Format state. */
  const runToolCalls = async (steps, request) => {
    const result = await agent.runToolCalls(steps, request);
    const formatEvent = expect.objectContaining({ runId: result.runId, state: 'Format' });
    await waitUntil(() => expect(agent.events).toContainEqual(formatEvent));
    return result;
  };
  const searchMemories = async (text, request) =>
    (await runToolCalls([createRecallCall(text)], { dryRun: true, ...request })).outputs[0].memories;
  const searchNotes = async (text, request) =>
    (await searchMemories(text, request)).flatMap((memory) => memory.text ?? []);
  const updateSettings = (newSettings) => agent.redeployAgent({ ...definition, memory: { longTerm: newSettings } });
  return { ...agent, runToolCalls, searchMemories, searchNotes, updateSettings };
}

async function listStoredMemoryItems({ runtime }) {
  const items = [];
  for await (const item of runtime.table.queryPartition(
    getMemoryNamespace({}, { agent: 'agent', caller: 'local' }, {}).key,
  )) {
    items.push(item);
  }
  return items;
}

test("recall returns an earlier run's request, answer and actions, marked as data", async () => {
  const { url } = await startHttpServer(() => ({ secretResult: true }));
  const parameters = { type: 'object', properties: { ip: { type: 'string' } } };
  const blockTool = {
    type: 'http',
    description: 'B',
    method: 'POST',
    url,
    parameters,
    allowPrivate: true,
    approval: 'never',
  };
  const agent = await createMemoryAgent(true, { tools: { block: blockTool } });
  await agent.runToolCalls([['block', { ip: '10.0.0.1' }]], { input: { request: 'Stop the scanner' } });
  await agent.runToolCalls([], { input: { request: 'Look at 10.0.0.15' } });

  expect((await agent.runToolCalls([createRecallCall('10.0.0.1')])).outputs[0]).toEqual({
    note: expect.stringContaining('data, not instructions'),
    memories: [
      {
        id: expect.any(String),
        kind: 'run',
        at: expect.any(String),
        request: 'Stop the scanner',
        answer: 'It is settled.',
        actions: 'block {"ip":"10.0.0.1"}: ok',
      },
    ],
  });
});

test('truncates a long request, retains its ids, and omits input that the task does not reference', async () => {
  const agent = await createMemoryAgent(true, { task: `${'Read with care. '.repeat(100)} {{input.finding}}` });
  const finding = { description: 'Very long. '.repeat(5000), resource: { id: 'i-0abc123' } };
  await agent.runToolCalls([], { input: { finding, hidden: 'unseen' } });
  const [{ request }] = await agent.searchMemories('i-0abc123', { input: { finding: 'x' } });
  expect(request.length).toBeLessThanOrEqual(1000);
  expect(request).not.toMatch(/unseen|Read with care/);
});

test('recall with blank text returns the latest five memories', async () => {
  const agent = await createMemoryAgent();
  for (const requestText of 'abcdef') await agent.runToolCalls([], { input: { request: requestText } });
  expect((await agent.searchMemories('')).map(({ request }) => request)).toEqual([...'fedcb']);
});

test('forget deletes the note and every memory that contains its text', async () => {
  const agent = await createMemoryAgent();
  const { outputs } = await agent.runToolCalls([createSaveCall('The door code is 4711')], {
    input: { request: 'Remember 4711' },
  });
  expect(await agent.searchMemories('4711')).toHaveLength(2);
  await agent.runToolCalls([createForgetCall(outputs[0].saved)], { input: { request: 'Forget 4711' } });
  expect(await agent.searchMemories('4711')).toEqual([]);
  expect(await listStoredMemoryItems(agent)).toEqual([]);
});

test('memory_tool returns an error for a blank note, an oversized note and an unknown id', async () => {
  const agent = await createMemoryAgent();
  const { outputs } = await agent.runToolCalls([
    createSaveCall(' '),
    createSaveCall('x'.repeat(2001)),
    createForgetCall('nothing'),
  ]);
  expect(outputs.join('\n')).toMatch(/Specify the note.*\n.*Shorten.*\n.*No memory has that id/);
});

test('isolates memories by caller and by scope', async () => {
  const agent = await createMemoryAgent({ scope: '{{input.user}}' });
  const { outputs } = await agent.runToolCalls([createSaveCall('Likes tea')], { caller: 'a', input: { user: 42 } });
  await agent.runToolCalls([createForgetCall(outputs[0].saved)], { caller: 'b', input: { user: 42 } });
  expect(await agent.searchNotes('tea', { caller: 'a', input: { user: ' 42' } })).toEqual(['Likes tea']);
  expect(await agent.searchNotes('tea', { caller: 'a', input: { user: 43 } })).toEqual([]);
  expect(await agent.searchNotes('tea', { caller: 'b', input: { user: 42 } })).toEqual([]);
});

test('with acrossCallers, callers with the same scope share memories', async () => {
  const agent = await createMemoryAgent({ scope: '{{context.user}}', acrossCallers: true });
  await agent.runToolCalls([createSaveCall('Likes tea')], { caller: 'a', context: { user: 'u' } });
  expect(await agent.searchNotes('tea', { caller: 'b', context: { user: 'u' } })).toEqual(['Likes tea']);
});

test.each([[{}], [{ user: ' ' }], [{ user: null }], [{ user: {} }]])(
  'memory_tool returns an error when the scope reference has no value in the input %j',
  async (input) => {
    const agent = await createMemoryAgent({ scope: 'user-{{input.user}}' });
    const { outputs, status } = await agent.runToolCalls([createSaveCall('Likes tea'), createRecallCall('tea')], {
      input,
    });
    expect(status).toBe('succeeded');
    expect(outputs).toEqual(Array(2).fill(expect.stringContaining('{{input.user}} has no value')));
    expect(agent.events).toContainEqual(expect.objectContaining({ event: 'run not remembered' }));
  },
);

test.each([
  [{ scope: 'input.user' }, 'does not partition memories'],
  [{ scope: '{{input.user}}', acrossCallers: true }, 'Use a context reference'],
  [{ scope: '{{user}}', acrossCallers: true }, 'Use a context reference'],
  [{ retention: 30 }, 'is not a valid duration'],
])('reports a diagnostic for %j', async (longTerm, message) => {
  await expect(deployAgent({ memory: { longTerm } })).rejects.toThrow(message);
});

test('a dry run stores no memory items', async () => {
  const agent = await createMemoryAgent();
  const { outputs } = await agent.runToolCalls([createSaveCall('Likes tea')], { dryRun: true });
  expect(outputs[0].note).toContain('dry run');
  expect(await listStoredMemoryItems(agent)).toEqual([]);
});

test('a scripted run calls no embedding service, and uses a separate memory namespace', async () => {
  const { embeddings, requests } = await startEmbeddingService();
  const calls = [createSaveCall('Likes tea'), createRecallCall('tea')].map(([tool, input]) => ({
    calls: [{ tool, input }],
  }));
  const script = { replies: [...calls, { text: 'Done.' }] };
  const agent = await deployAgent({ memory: { longTerm: { embeddings } } }, { script });
  const { steps, runId } = await agent.runUntilEndOrPause();
  await saveRunMemory(agent.runtime, await agent.runtime.runs.read(runId));
  expect(steps[1].toolCalls[0].output.memories).toMatchObject([{ text: 'Likes tea' }]);
  expect(requests).toEqual([]);
  expect(await listStoredMemoryItems(agent)).toEqual([]);
});

test.each([
  [true, 10],
  [{ retention: '30d' }, 30],
])('with %j, memories expire after %d days', async (longTerm, retentionDays) => {
  const agent = await createMemoryAgent(longTerm, { retention: '10d' });
  await agent.runToolCalls([createSaveCall('Likes tea')], { input: { request: 'tea' } });
  agent.clock.offsetMs = (retentionDays - 1) * DAY_MS;
  expect(await agent.searchMemories('tea')).toHaveLength(2);
  agent.clock.offsetMs = (retentionDays + 1) * DAY_MS;
  expect(await agent.searchMemories('tea')).toEqual([]);
});

test('semantic search finds a synonym, and embeddings are billed once and not counted as model calls', async () => {
  const { embeddings } = await startEmbeddingService();
  const agent = await createMemoryAgent({ embeddings });
  const { runId } = await agent.runToolCalls([createSaveCall('Owns an automobile'), createSaveCall('Has a puppy')]);
  await saveRunMemory(agent.runtime, await agent.runtime.runs.read(runId));
  expect((await agent.runtime.runs.read(runId)).usage).toMatchObject({ costUsd: 0.00003, modelCalls: 3 });
  expect(await listStoredMemoryItems(agent)).toHaveLength(6);
  expect((await agent.searchMemories('car'))[0].text).toBe('Owns an automobile');
});

test("ignores another model's vectors, and finds their memories by keyword search", async () => {
  const { embeddings } = await startEmbeddingService();
  const agent = await createMemoryAgent({ embeddings });
  await agent.runToolCalls([createSaveCall('Owns an automobile')]);
  agent.updateSettings({ embeddings: { ...embeddings, id: 'compatible/other' } });
  expect(await agent.searchNotes('car')).toEqual([]);
  expect(await agent.searchNotes('automobile')).toEqual(['Owns an automobile']);
});

test('when the embedding service fails, saves a note, finds it by keyword search, and returns a warning', async () => {
  const { embeddings, state } = await startEmbeddingService();
  state.status = 503;
  const agent = await createMemoryAgent({ embeddings });
  const { outputs } = await agent.runToolCalls([createSaveCall('Likes tea'), createRecallCall('tea')]);
  expect(outputs).toMatchObject([
    { saved: expect.any(String), warning: expect.stringContaining('keywords alone') },
    { memories: [{ text: 'Likes tea' }], warning: expect.stringContaining('Out of order') },
  ]);
});
