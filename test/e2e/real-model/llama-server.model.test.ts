import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, jest, test } from '@jest/globals';
import Ajv from 'ajv';
import { sendMessage } from '../../../lib/engine/approvals/send-message.ts';
import { deployAgent } from '../../support/agent.ts';
import { createCliProject } from '../../support/cli.ts';
import { getCorpusPath } from '../../support/corpus.ts';
import { startDev } from '../../support/dev.ts';
import { CONTEXT_WINDOW, startChatServer } from '../../support/llama-server.ts';
import { createModelDefinition, createTriageFiles, TRIAGE_EVENT } from '../../support/real-triage.ts';
import { IS_FULL_RUN } from '../../support/sample.ts';
import { startRecordingProxy, sumUsage } from './recording-proxy.ts';

jest.setTimeout(600_000);

const env = { OPENAI_API_KEY: 'unused', ANTHROPIC_API_KEY: 'unused' };
const EXIT_CODES = { succeeded: 0, failed: 1, incomplete: 3, waiting: 4 };
const TRIAGE_SCHEMA = JSON.parse(createTriageFiles()['guardduty-triage.yaml']).output.schema;
const CITY_PARAMETERS = { type: 'object', required: ['city'], properties: { city: { enum: ['Paris', 'Rome'] } } };
const WEATHER_AGENT = {
  task: 'What is the weather in Paris?',
  tools: {
    get_weather: {
      type: 'code',
      file: './tool.ts',
      description: 'Gives the weather in a city.',
      effect: 'read',
      parameters: CITY_PARAMETERS,
    },
  },
};
const createToolFile = (expression) => ({ 'tool.ts': `export const handler = ({ city }) => (${expression});` });

const server = await startChatServer();
afterAll(server.stop);

const listCalls = (result) => result.steps.flatMap((step) => step.toolCalls);

/** Creates a project whose model is the server behind a recording proxy. `createFiles` receives the `model` setting. */
async function createProject(createFiles, modelSettings) {
  const { url, recordedRequests } = await startRecordingProxy(server.url);
  const testProject = createCliProject(createFiles({ ...createModelDefinition(url), ...modelSettings }));
  const runAgent = async (...args) => {
    const { code, parseStdout, stdout, stderr } = await testProject.runCli('run', '--json', ...args, { env });
    if (!stdout) throw new Error(stderr);
    expect(code).toBe(EXIT_CODES[parseStdout().status]);
    return parseStdout();
  };
  const startApi = async () => (await startDev(testProject, '.', { env })).client;
  return { ...testProject, recordedRequests, runAgent, startApi };
}

/** Asserts the invariants of one run's `result` and `recordedRequests`, which hold for any model reply. */
function expectInvariants(result, recordedRequests, schema) {
  expect(recordedRequests.filter(({ status }) => status !== 200).map(({ text }) => text)).toEqual([]);
  expect(result.usage).toMatchObject(sumUsage(recordedRequests));

  // Each prompt is a cached prefix of the next one, except for a last token that merges with the reply.
  for (const [index, { usage }] of recordedRequests.slice(1).entries()) {
    expect(usage.cacheReadTokens).toBeGreaterThanOrEqual(recordedRequests[index].usage.inputTokens - 1);
  }

  expect(`${result.status} ${result.error?.code ?? result.stopReason}`).toMatch(
    /^(succeeded |incomplete (truncated|max_steps|repeated_calls)$|failed invalid_output$)/,
  );
  if (schema && (result.status === 'succeeded' || result.output !== null)) {
    expect(new Ajv().validate(schema, result.output)).toBe(true);
  }
  if (result.status === 'succeeded') {
    const { request, usage } = recordedRequests.at(-1);
    expect(usage.outputTokens).toBeLessThan(request.max_tokens ?? request.max_output_tokens);
  }
}

test('the GuardDuty example prefetches its look-ups and ends with a valid verdict', async () => {
  const { runAgent, recordedRequests } = await createProject((model) => ({
    ...createTriageFiles(model),
    'event.json': TRIAGE_EVENT,
  }));
  const result = await runAgent('guardduty-triage.yaml', '--input', 'event.json');
  expectInvariants(result, recordedRequests, TRIAGE_SCHEMA);
  expect(result.status).toBe('succeeded');
  expect(listCalls(result)).toContainEqual(
    expect.objectContaining({ tool: expect.stringMatching(/^lookup_/), status: 'ok' }),
  );
});

test('a backtest of the same file changes no verdict, and no backtest executes a tool', async () => {
  const schema = { type: 'object', required: ['verdict'], properties: { verdict: { enum: ['sunny', 'rainy'] } } };
  const { runAgent, runCli, recordedRequests, directory } = await createProject(
    (model) => ({
      'agent.json': {
        model,
        task: 'What is the weather in {{input.city}}?',
        tools: { get_weather: { ...WEATHER_AGENT.tools.get_weather, fixed: { path: '{{input.path}}' } } },
        output: { schema: { ...schema, additionalProperties: false } },
        limits: { maxSteps: 2 },
      },
      'tool.ts': `import { appendFileSync } from 'node:fs';
        export const handler = ({ city, path }) => (appendFileSync(path, city + '\\n'), { city, sky: 'sunny' });`,
    }),
    { maxOutputTokens: 64 },
  );
  const callLogPath = join(directory, 'calls.txt');
  const storedResults = [];
  for (const city of ['Paris', 'Rome']) {
    writeFileSync(join(directory, 'input.json'), JSON.stringify({ city, path: callLogPath }));
    storedResults.unshift(await runAgent('agent.json', '--input', 'input.json'));
    expect((await runCli('runs', 'label', storedResults[0].runId, 'sunny')).code).toBe(0);
  }
  const callLog = readFileSync(callLogPath, 'utf8');
  const runBacktest = async () => {
    recordedRequests.length = 0;
    const { code, parseStdout } = await runCli('backtest', 'agent.json', '--concurrency', '1', '--json', { env });
    const report = parseStdout();
    expect(report).toMatchObject({ runCount: 2, labelledCount: 2, failedCount: 0 });
    expect(report.runs.map(({ storedVerdict }) => storedVerdict)).toEqual(storedResults.map(({ verdict }) => verdict));
    expect(code).toBe(report.regressedCount > 0 ? 1 : 0);
    expect(new Set(recordedRequests.map(({ status }) => status))).toEqual(new Set([200]));
    return report;
  };

  // Decoding is greedy, so the same prompts and tool results give the same replies.
  const { definitionHash } = storedResults[0];
  expect(await runBacktest()).toMatchObject({ changedCount: 0, unrecordedCallCount: 0, definitionHash });

  const agentPath = join(directory, 'agent.json');
  const system = 'Assume that it rains.';
  writeFileSync(agentPath, JSON.stringify({ ...JSON.parse(readFileSync(agentPath, 'utf8')), system }));
  expect((await runBacktest()).definitionHash).not.toBe(definitionHash);
  expect(JSON.stringify(recordedRequests[0].request)).toContain(system);
  expect(readFileSync(callLogPath, 'utf8')).toBe(callLog);
});

describe.each([
  { protocol: 'Chat Completions', id: 'compatible/local', finding: 'guardduty-iam-tor-caller.json' },
  { protocol: 'Responses', id: 'openai/local', finding: 'guardduty-ec2-c2-dns.json' },
  { protocol: 'Messages', id: 'anthropic/local', finding: 'guardduty-s3-malware-scan-result.json' },
])('$protocol', ({ protocol, id, finding }) => {
  // The server's default temperature is 0, and anthropic/ does not support the temperature setting.
  const settings = { id, temperature: undefined, maxOutputTokens: 64 };
  const createAgentProject = (agent, files, overrides) =>
    createProject((model) => ({ 'agent.json': { ...agent, model }, ...files }), { ...settings, ...overrides });

  test('streams a tool call, sends its result back, and streams the answer', async () => {
    const { startApi, recordedRequests } = await createAgentProject(
      WEATHER_AGENT,
      createToolFile("{ city, sky: 'sunny' }"),
    );
    const client = await startApi();
    const { runId } = await client.runAgent('agent', { stream: true });
    const events = await Array.fromAsync(client.events(runId));
    const result = events.at(-1).data;
    expectInvariants(result, recordedRequests);
    expect(listCalls(result)[0]).toMatchObject({ tool: 'get_weather', status: 'ok', output: { sky: 'sunny' } });
    expect(recordedRequests.map(({ request }) => request.stream)).not.toContain(undefined);
    expect(JSON.stringify(recordedRequests[1].request)).toContain('sunny');

    const deltas = events.filter(({ event }) => event === 'text').map(({ data }) => data.text);
    expect(result.text).not.toBe('');
    expect(deltas.join('')).toBe(result.steps.map(({ text }) => text).join(''));
  });

  // The test above covers what differs most between the protocols.
  if (!IS_FULL_RUN && protocol !== 'Chat Completions') return;

  test(`the GuardDuty example returns a valid verdict or an accurate status for ${finding}`, async () => {
    const { runAgent, recordedRequests } = await createProject(createTriageFiles, { ...settings, maxOutputTokens: 96 });
    const result = await runAgent('guardduty-triage.yaml', '--input', getCorpusPath('alerts', finding));
    expectInvariants(result, recordedRequests, TRIAGE_SCHEMA);
  });

  test('runs a write only after approval, and only once', async () => {
    const tool = { type: 'code', file: './tool.ts', description: 'Books a trip.', parameters: CITY_PARAMETERS };
    const { startApi, recordedRequests, directory } = await createAgentProject(
      {
        task: 'Book a trip to Rome.',
        limits: { maxSteps: 2 },
        tools: { book_trip: { ...tool, fixed: { path: '{{context.path}}' } } },
      },
      {
        'tool.ts': `import { appendFileSync } from 'node:fs';
          export const handler = ({ city, path }) => (appendFileSync(path, city + '\\n'), 'Booked.');`,
      },
    );
    const client = await startApi();
    const waitForEndOrPause = async (request) => {
      let result = await request;
      while (/queued|running/.test(result.status)) result = await client.getRun(result.runId, { wait: 60 });
      return result;
    };
    for (const approved of [false, true]) {
      const path = join(directory, `bookings-${approved}.txt`);
      let result = await waitForEndOrPause(client.runAgent('agent', { context: { path } }));
      expect(result).toMatchObject({ status: 'waiting', pending: [{ tool: 'book_trip' }] });
      expect(existsSync(path)).toBe(false);

      const [{ id: pendingId, input }] = result.pending;
      result = await waitForEndOrPause(client.decide(result.runId, pendingId, { approved }));
      while (result.status === 'waiting') {
        result = await waitForEndOrPause(client.decide(result.runId, result.pending[0].id, { approved: false }));
      }
      expectInvariants(result, recordedRequests.splice(0));
      expect(existsSync(path) && readFileSync(path, 'utf8')).toBe(approved && `${input.city}\n`);
    }
  });

  test('returns structured output that matches the schema, or null', async () => {
    const schema = { ...CITY_PARAMETERS, additionalProperties: false };
    const { runAgent, recordedRequests } = await createAgentProject({
      task: 'Name the capital of France.',
      output: { schema },
    });
    const result = await runAgent('agent.json');
    expectInvariants(result, recordedRequests, schema);
    // llama-server enforces a schema only over Chat Completions.
    if (protocol === 'Chat Completions') expect(result.output).not.toBeNull();
  });

  test("sends a session's first turn as the cached prefix of its second", async () => {
    const { runAgent, recordedRequests } = await createAgentProject(
      { task: '{{input.text}}', memory: { session: true } },
      { 'first.json': { text: 'My name is Ada. Say hello.' }, 'second.json': { text: 'What is my name?' } },
    );
    const firstResult = await runAgent('agent.json', '--session', 'chat', '--input', 'first.json');
    expectInvariants(firstResult, recordedRequests.splice(0));
    const secondResult = await runAgent('agent.json', '--session', 'chat', '--input', 'second.json');
    expectInvariants(secondResult, recordedRequests);
    expect(JSON.stringify(recordedRequests[0].request)).toContain(JSON.stringify(firstResult.text).slice(1, -1));
    expect(recordedRequests[0].usage.cacheReadTokens).toBeGreaterThanOrEqual(firstResult.usage.inputTokens);
  });

  test('runs no tool after maxSteps', async () => {
    const { runAgent, recordedRequests } = await createAgentProject(
      { ...WEATHER_AGENT, limits: { maxSteps: 1 } },
      createToolFile("'Error: the service is busy.'"),
    );
    const result = await runAgent('agent.json');
    expectInvariants(result, recordedRequests);
    expect(result).toMatchObject({ status: 'incomplete', stopReason: 'max_steps' });
    expect(result.steps.map(({ toolCalls }) => toolCalls.some(({ status }) => status === 'ok'))).toEqual([true, false]);
  });

  test('reports a reply that reaches maxOutputTokens as truncated', async () => {
    const { runAgent, recordedRequests } = await createAgentProject(
      { task: 'Tell a long story.' },
      {},
      { maxOutputTokens: 4 },
    );
    const result = await runAgent('agent.json');
    expectInvariants(result, recordedRequests);
    expect(result).toMatchObject({ status: 'incomplete', stopReason: 'truncated' });
  });

  test('previews a result that is larger than the context window, and compacts an interactive run that exceeds it', async () => {
    const contextWindow = 1024;
    const { url, recordedRequests } = await startRecordingProxy(server.url);
    const model = { ...createModelDefinition(url), ...settings, contextWindow };
    const files = createToolFile('Array.from({ length: 2000 }, (_, hour) => ({ city, hour, celsius: hour % 30 }))');
    const agent = await deployAgent({ ...WEATHER_AGENT, model, interactive: true }, { files, env });
    const { runId } = await agent.runUntilEndOrPause();
    const text = `${'I walked along the river in the rain. '.repeat(42)}Is it raining?`;
    await sendMessage(agent.runtime, await agent.runtime.runs.read(runId), { text });
    const result = await agent.waitForEndOrPause(runId);
    const { compactions, turns } = await agent.runtime.runs.read(runId);

    expect(compactions[0]).toMatchObject({ cause: 'limit', usage: { modelCalls: 1 } });
    expect(turns.length).toBeGreaterThan(compactions[0].precedingTurnCount);
    expect(result.usage).toMatchObject(sumUsage(recordedRequests));
    const requestTexts = recordedRequests.map(({ request }) => JSON.stringify(request));
    expect(requestTexts[1]).toContain('Preview of');
    expect(requestTexts.at(-1)).toMatch(/weather in Paris.*conversation_summary.*- c1 get_weather.*Is it raining/);
    for (const { status, usage } of recordedRequests) {
      expect(status).toBe(200);
      expect(usage.inputTokens + usage.outputTokens).toBeLessThanOrEqual(contextWindow);
    }
  });

  test.each([
    { contextWindow: CONTEXT_WINDOW, statuses: [] },
    { contextWindow: 100_000, statuses: [400] },
  ])('fails with context_full for an oversized prompt, with contextWindow $contextWindow', async (expected) => {
    const { contextWindow, statuses } = expected;
    const task = 'Summarize this. '.repeat(CONTEXT_WINDOW);
    const { runAgent, recordedRequests } = await createAgentProject({ task }, {}, { contextWindow });
    expect(await runAgent('agent.json')).toMatchObject({ status: 'failed', error: { code: 'context_full' } });
    expect(recordedRequests.map(({ status }) => status)).toEqual(statuses);
  });
});
