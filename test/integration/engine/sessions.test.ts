import { expect, test } from '@jest/globals';
import { cancelRun, resumeRun } from '../../../lib/engine/lifecycle/cancel-and-resume.ts';
import { computeSessionKey, deleteSession } from '../../../lib/runs/sessions/sessions.ts';
import { deployAgent, MODEL } from '../../support/agent.ts';
import { createHttpTool, createToolCallReply, listToolCalls } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';

const HOUR_MS = 3600_000;
const createTextReply = () => ({ text: 'Noted.' });

async function deploySessionAgent(definition = {}, script = createTextReply) {
  const agent = await deployAgent({ task: '{{input.message}}', memory: { session: true }, ...definition }, { script });
  const runTurn = (text, request) => agent.runUntilEndOrPause({ input: { message: text }, sessionId: 's', ...request });
  /** Returns the `words` that occur in the prompt of the latest model request. */
  const findWordsInLastPrompt = (...words) => words.filter((word) => agent.requests.at(-1).prompt.includes(word));
  return { ...agent, runTurn, findWordsInLastPrompt };
}

test('session memory is disabled by default', async () => {
  const { runTurn, findWordsInLastPrompt } = await deploySessionAgent({ memory: undefined });
  await runTurn('first');
  await runTurn('second');
  expect(findWordsInLastPrompt('first')).toEqual([]);
});

test.each(['bedrock/us.anthropic.claude-sonnet-5', 'openai/gpt-5'])(
  'on %s the prompt includes the last session turns in full, with structured tool calls',
  async (model) => {
    const createReply = ({ step }) =>
      step % 2 === 1
        ? { reasoning: 'Hm.', ...createToolCallReply('calculator', { expression: `${step}000` }) }
        : { text: 'Noted.' };
    const { runTurn, findWordsInLastPrompt, requests } = await deploySessionAgent(
      { model, memory: { session: { turns: 2 } }, tools: { calculator: null } },
      createReply,
    );
    for (const word of ['first', 'second', 'third']) await runTurn(word);
    const result = await runTurn('fourth');
    expect(result.status).toBe('succeeded');
    expect(findWordsInLastPrompt('first', 'second', 'third', 'fourth')).toEqual(['second', 'third', 'fourth']);
    expect(requests.at(-1).results).toHaveLength(3);
    expect(listToolCalls(result)[0].id).toBe('c4');
  },
);

test("an earlier turn's large result can still be queried by the id that the model received", async () => {
  const server = await startHttpServer(() => Array.from({ length: 5000 }, (_, n) => ({ n })));
  const turns = [
    createToolCallReply('get'),
    { text: 'Got it.' },
    createToolCallReply('analyse_tool_result', { id: 'c1', query: 'length(@)' }),
    { text: 'Counted.' },
  ];
  const { runTurn } = await deploySessionAgent(
    { tools: { get: createHttpTool(server.url) } },
    ({ step }) => turns[step - 1],
  );
  await runTurn('fetch');
  expect(JSON.stringify(listToolCalls(await runTurn('count'))[0].output)).toContain('5000');
});

test('sessions are isolated by caller and by id', async () => {
  const { runTurn, findWordsInLastPrompt } = await deploySessionAgent();
  await runTurn('mine');
  await runTurn('hello', { caller: 'other' });
  expect(findWordsInLastPrompt('mine')).toEqual([]);
  await runTurn('hello', { sessionId: 't' });
  expect(findWordsInLastPrompt('mine')).toEqual([]);
  await runTurn('hello');
  expect(findWordsInLastPrompt('mine')).toEqual(['mine']);
});

test('memory.session.id can reference the input, and a blank or missing value disables the session', async () => {
  const { runUntilEndOrPause, findWordsInLastPrompt } = await deploySessionAgent({
    memory: { session: { id: '{{input.thread}}' } },
  });
  for (const thread of [undefined, ' ', null, {}]) {
    await runUntilEndOrPause({ input: { message: 'loose', thread } });
    await runUntilEndOrPause({ input: { message: 'hello', thread } });
    expect(findWordsInLastPrompt('loose')).toEqual([]);
  }
  await runUntilEndOrPause({ input: { message: 'kept', thread: 7 } });
  await runUntilEndOrPause({ input: { message: 'hello', thread: 7 } });
  expect(findWordsInLastPrompt('kept')).toEqual(['kept']);
});

test('a session expires after 24 idle hours, or when it is deleted', async () => {
  const { runTurn, findWordsInLastPrompt, clock, runtime } = await deploySessionAgent();
  await runTurn('first');
  clock.offsetMs = 23 * HOUR_MS;
  await runTurn('second');
  clock.offsetMs = 46 * HOUR_MS;
  await runTurn('third');
  expect(findWordsInLastPrompt('first')).toEqual(['first']);
  clock.offsetMs = 71 * HOUR_MS;
  await runTurn('fourth');
  expect(findWordsInLastPrompt('third')).toEqual([]);
  await deleteSession(runtime, computeSessionKey({ caller: 'local', agent: 'agent', sessionId: 's' }));
  await runTurn('fifth');
  expect(findWordsInLastPrompt('fourth')).toEqual([]);
});

test('accepts one of several concurrent requests, and a retry with its key returns that run', async () => {
  const { submitRun } = await deploySessionAgent({ interactive: true });
  const submitRunWithKey = (key) => submitRun({ input: { message: 'hi' }, sessionId: 's', key });
  const outcomes = await Promise.allSettled(['a', 'b', 'c'].map(submitRunWithKey));
  expect(outcomes.filter(({ reason }) => reason?.name === 'ConflictError')).toHaveLength(2);
  const acceptedIndex = outcomes.findIndex(({ status }) => status === 'fulfilled');
  expect(await submitRunWithKey('abc'[acceptedIndex])).toBe(outcomes[acceptedIndex].value);
});

test('a turn that was cancelled with a pending call leaves a valid history, and cannot be resumed after a later turn', async () => {
  const tools = { post: createHttpTool('http://127.0.0.1:9', { method: 'POST' }) };
  const { runTurn, runtime, requests } = await deploySessionAgent({ tools }, ({ step }) =>
    step === 1 ? createToolCallReply('post') : { text: 'Fine.' },
  );
  const { runId } = await runTurn('do it');
  await cancelRun(runtime, runId, 'user');
  expect((await runTurn('never mind')).status).toBe('succeeded');
  expect(requests.at(-1).results).toMatchObject([{ isError: true }]);
  await expect(resumeRun(runtime, runId, 'user')).rejects.toThrow('its session has a newer run');
});

test('includes `history` in the prompt, and rejects a request with both `history` and `sessionId`', async () => {
  const { runTurn, findWordsInLastPrompt } = await deploySessionAgent();
  const history = [
    { role: 'assistant', text: 'Welcome.' },
    { role: 'user', text: 'I am Kim.' },
    { role: 'assistant', text: 'Hello.' },
  ];
  expect((await runTurn('Who am I?', { sessionId: undefined, history })).status).toBe('succeeded');
  expect(findWordsInLastPrompt('Welcome.', 'Kim')).toHaveLength(2);
  await expect(runTurn('Who am I?', { history })).rejects.toThrow('not both');
});

test('a turn of more than half the context window is truncated, and the adjacent turns are retained', async () => {
  const { runTurn, findWordsInLastPrompt } = await deploySessionAgent({ model: { id: MODEL, contextWindow: 20_000 } });
  for (const text of ['first', `opening ${'word '.repeat(8000)} closing`, 'third']) await runTurn(text);
  expect((await runTurn('fourth')).status).toBe('succeeded');
  expect(findWordsInLastPrompt('first', 'opening', 'characters omitted', 'closing', 'third')).toHaveLength(5);
});

test('an oversized turn of `history` is truncated', async () => {
  const { runTurn, findWordsInLastPrompt } = await deploySessionAgent({ model: { id: MODEL, contextWindow: 20_000 } });
  const history = ['first', `opening ${'word '.repeat(80_000)} closing`, 'third'].flatMap((text) => [
    { role: 'user', text },
    { role: 'assistant', text: 'Noted.' },
  ]);
  expect((await runTurn('fourth', { sessionId: undefined, history })).status).toBe('succeeded');
  expect(findWordsInLastPrompt('first', 'opening', 'characters omitted', 'closing', 'third')).toHaveLength(5);
});
