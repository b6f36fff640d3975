import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { startScriptedModel } from '../../../lib/testing/index.ts';
import { MODEL } from '../../support/agent.ts';
import { createCliProject } from '../../support/cli.ts';
import { listToolCalls } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import {
  createHttpAgent,
  createIpCallReply,
  registerTestCleanup,
  runCases,
  runTestFile,
  startService,
} from './support.ts';

const SPECIAL_CHARACTERS = '{{input.gone}} $$trigger.x "q" \\ \r\n\t\u00a0\u2028 # 007: 😀 ';
const ANY_OBJECT = { schema: { type: 'object' } };

/** Creates a project from `files`, and runs its `a.yaml` with the scripts in the same directory. */
async function createProjectAndRun(files, ...options) {
  const { runCli, directory } = createCliProject(files);
  const runAgentFile = async () => (await runCli('run', 'a.yaml', '--script', '.', '--json', ...options)).parseStdout();
  const file = join(directory, 'a.first.test.yaml');
  const replayCase = async ({ runId }) => {
    const { code, stderr } = await runCli('runs', 'export', runId, '--out', file);
    expect([code, stderr]).toEqual([0, expect.stringMatching(/^Wrote /)]);
    return (await runTestFile(file))[0];
  };
  return { runCli, directory, file, runAgentFile, replayCase, result: await runAgentFile() };
}

const getTrace = ({ steps }) =>
  steps.map(({ text, toolCalls }) => [text, toolCalls.map(({ input, output, status }) => [input, output, status])]);

test('an exported run replays exactly offline, and a live model receives the recorded tool results', async () => {
  const provider = registerTestCleanup(
    await startScriptedModel(
      ({ step }) =>
        [
          createIpCallReply('lookup', 'small', 'other'),
          createIpCallReply('block', 'x'),
          { json: { verdict: 'bad', why: 'Other words.' } },
        ][step - 1],
    ),
  );
  const rows = Array.from({ length: 3000 }, (_, index) => ({ n: index, note: 'a row of a large result' }));
  const { url, requestLines } = await startService((path) =>
    path.includes('large')
      ? rows
      : { said: SPECIAL_CHARACTERS, '<<': { 1: 1e21, null: 0.0000001, '': [], '{{k}}': null } },
  );
  const model = { id: 'compatible/local', baseUrl: `${provider.url}/v1` };
  const replies = [
    { text: '{{input.note}}', ...createIpCallReply('lookup', 'small', 'large') },
    { calls: [{ tool: 'analyse_tool_result', input: { id: 'c2', query: 'length(@)' } }, { tool: 'missing' }] },
    createIpCallReply('block', 'x'),
    { json: { verdict: 'bad', why: '{{input.note}}' } },
  ];
  const { runCli, directory, file, replayCase, result } = await createProjectAndRun(
    {
      'a.yaml': createHttpAgent(url, { model, output: ANY_OBJECT }),
      'a.script.yaml': { replies },
      'in.json': { note: SPECIAL_CHARACTERS },
    },
    ...['--input', 'in.json'],
  );
  const originalResult = (await runCli('runs', 'approve', result.runId, '--json')).parseStdout();
  requestLines.length = 0;

  const replayReport = await replayCase(originalResult);
  expect([replayReport.failureText, replayReport.result.output]).toEqual([
    '',
    { verdict: 'bad', why: SPECIAL_CHARACTERS },
  ]);
  expect(getTrace(replayReport.result)).toEqual(getTrace(originalResult));
  expect(JSON.parse(readFileSync(join(directory, 'a.first.files/result-1.json'), 'utf8'))).toEqual(rows);
  expect(provider.requests).toEqual([]);

  const [liveReport] = await runTestFile(file, { live: true });
  expect([liveReport.failureText, liveReport.notes]).toEqual([
    '',
    ['The read lookup {"ip":"other"} was not recorded, and was not executed.'],
  ]);
  expect(provider.requests[1].results.map(({ value }) => value.said ?? value)).toEqual([
    SPECIAL_CHARACTERS,
    expect.stringContaining('no result for these arguments'),
  ]);
  expect(requestLines).toEqual([]);
  expect((await runCli('runs', 'export', result.runId, '--out', file)).stderr).toContain('already exists');
});

test('each child run of a workflow replays its recorded replies, and a changed step fails the replay', async () => {
  const { url, requestLines } = await startService();
  const postTool = { type: 'http', method: 'POST', url, allowPrivate: true };
  const createWorkflow = (text) => ({
    steps: [
      { forEach: ['x', 'y', 'z'], concurrency: 3, steps: [{ id: 'ask', agent: 'judge', input: '{{item}}' }] },
      { id: 'post', tool: postTool, input: { text } },
    ],
    result: '{{steps.ask.output}}',
  });
  const { runCli, directory, result } = await createProjectAndRun({
    'a.yaml': createWorkflow('{{steps.ask.output}}'),
    'judge.yaml': createHttpAgent(url, { output: { schema: { type: 'array' } } }),
    'judge.script.yaml': {
      replies: [createIpCallReply('lookup', '{{input}}'), { text: 'Let me think.' }, { json: ['{{input}}'] }],
    },
  });
  const file = join(directory, 'a.test.yaml');
  writeFileSync(file, (await runCli('runs', 'export', result.runId)).stdout);
  requestLines.length = 0;
  const [replayReport] = await runTestFile(file);
  expect([replayReport.failureText, replayReport.result.output]).toEqual(['', [['x'], ['y'], ['z']]]);
  writeFileSync(join(directory, 'a.yaml'), JSON.stringify(createWorkflow('Changed')));
  expect((await runTestFile(file))[0].failureText).toContain('The write post {"text":"Changed"} was not recorded');
  expect(requestLines).toEqual([]);
});

test.each([
  ['failed', { error: 'auth' }],
  ['failed', { stop: 'refused' }],
  ['incomplete', { text: 'Half an ans', stop: 'truncated' }],
  ['waiting', createIpCallReply('block', 'x')],
])('a run that is %s after %j replays with the same outcome', async (status, reply) => {
  const { url } = await startService();
  const { replayCase, result } = await createProjectAndRun({
    'a.yaml': createHttpAgent(url),
    'a.script.yaml': { replies: [reply] },
  });
  const replayReport = await replayCase(result);
  expect([result.status, replayReport.failureText, replayReport.result.status]).toEqual([status, '', status]);
  expect(replayReport.result.error?.code).toBe(result.error?.code);
});

test('64-bit integers in the input, the arguments and the results are exported as exact numbers', async () => {
  const id = 7615917337495251231n;
  const { url } = await startHttpServer((_request, response) =>
    response.setHeader('content-type', 'application/json').end(`{"id":${id}}`),
  );
  const provider = registerTestCleanup(
    await startScriptedModel(({ step }) => (step === 1 ? createIpCallReply('block', id) : { text: 'Done.' })),
  );
  const parameters = { type: 'object', properties: { ip: { type: 'integer' } } };
  const { runCli, directory } = createCliProject({
    'a.yaml': createHttpAgent(url, {
      model: { id: 'compatible/local', baseUrl: `${provider.url}/v1` },
      tools: { block: { type: 'http', method: 'POST', url, allowPrivate: true, parameters } },
    }),
    'in.json': `{"id":${id}}`,
  });
  const { runId } = (await runCli('run', 'a.yaml', '--input', 'in.json', '--json')).parseStdout();
  await runCli('runs', 'approve', runId);
  await runCli('runs', 'export', runId, '--out', 'a.test.yaml');

  for (const isLive of [false, true]) {
    const [{ failureText, notes, result }] = await runTestFile(join(directory, 'a.test.yaml'), { live: isLive });
    const [{ input, output }] = listToolCalls(result);
    expect([failureText, notes, input.ip === id, output.id === id]).toEqual(['', [], true, true]);
  }
  expect(provider.requests.at(-1).prompt).toContain(`<input_data>{"id":${id}}</input_data>`);
});

test('a timed-out run replays to the end of its recording', async () => {
  const { url } = await startService();
  const { replayCase, result } = await createProjectAndRun({
    'a.yaml': createHttpAgent(url, { limits: { timeout: '5s' } }),
    'a.script.yaml': { replies: [{ text: 'Late.', delayMs: 60_000 }] },
  });
  const replayReport = await replayCase(result);
  expect([result.stopReason, replayReport.failureText, replayReport.result.status]).toEqual([
    'timeout',
    '',
    'cancelled',
  ]);
});

test('a run that timed out in a tool replays up to that call', async () => {
  const hangingTool = { type: 'code', file: './stuck.mjs', description: 'Never answers.', effect: 'read' };
  const { replayCase, result } = await createProjectAndRun({
    'a.yaml': { model: MODEL, task: 'Go.', tools: { stuck: hangingTool }, limits: { timeout: '5s' } },
    'stuck.mjs': 'export const handler = () => new Promise((resolve) => setTimeout(resolve, 60_000));',
    'a.script.yaml': { replies: [{ calls: [{ tool: 'stuck' }] }] },
  });
  const replayReport = await replayCase(result);
  expect([result.stopReason, replayReport.failureText, replayReport.result.status]).toEqual([
    'timeout',
    '',
    'cancelled',
  ]);
});

test("a cancelled workflow's replay stops at the first unrecorded step", async () => {
  const { url, requestLines } = await startService();
  const steps = [{ id: 'post', tool: { type: 'http', method: 'POST', url, allowPrivate: true } }];
  const testCase = { name: 'cut', recording: [], cutShort: true, expect: { status: 'cancelled' } };
  expect([(await runCases({ steps }, [testCase]))[0].failureText, requestLines]).toEqual(['', []]);
});

test('an export includes attachments and session history', async () => {
  const { runCli, directory, file, runAgentFile, replayCase } = await createProjectAndRun(
    {
      'a.yaml': { model: MODEL, task: 'Read it.', memory: { session: true } },
      'a.script.yaml': { replies: [{ text: 'First answer.' }, { text: 'Second answer.' }] },
      'rows.csv': 'a,b\n1,2\n',
    },
    ...['--session', 's', '--attach', 'rows.csv'],
  );
  const secondResult = await runAgentFile();
  expect((await runCli('runs', 'export', secondResult.runId)).stderr).toContain('Add --out');
  const replayReport = await replayCase(secondResult);
  expect([replayReport.failureText, replayReport.result.text]).toEqual(['', 'Second answer.']);
  expect(readFileSync(file, 'utf8')).toMatch(/role: "assistant"\n +text: "First answer."/);
  const [savedFile] = readdirSync(join(directory, 'a.first.files'));
  expect(readFileSync(join(directory, 'a.first.files', savedFile), 'utf8')).toBe('a,b\n1,2\n');
});
