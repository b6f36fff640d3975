import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { expect, test } from '@jest/globals';
import { loadSuite } from '../../../lib/evals/suite.ts';
import { createTrials } from '../../../lib/evals/trials.ts';
import { MODEL } from '../../support/agent.ts';
import { createTempDirectory } from '../../support/files.ts';
import { createHttpAgent, createIpCallReply, registerTestCleanup, runCases, startService } from './support.ts';

const createScript = (...replies) => ({ replies: [...replies, { text: '{{results}}' }] });
const EXPECT_SUCCESS = { status: 'succeeded' };

test('stubs match by arguments or sequence and return a file or an error, and unstubbed reads execute', async () => {
  const { url, requestLines } = await startService();
  const lookup = [
    { args: { ip: 'bad' }, error: 'No such address.' },
    { args: { ip: 'log' }, file: 'log.txt' },
    { output: 'first' },
    { output: 'later' },
  ];
  const script = createScript(...['a', 'bad', 'b', 'log', 'c'].map((ip) => createIpCallReply('lookup', ip)));
  const [stubbedReport, unstubbedReport] = await runCases(
    createHttpAgent(url),
    [
      { name: 'stubbed', tools: { lookup }, script, expect: EXPECT_SUCCESS },
      { name: 'real', script: createScript(createIpCallReply('lookup', 'x')), expect: { text: '"real":true' } },
    ],
    { 'log.txt': '\ufeffa line' },
  );
  const outputs = stubbedReport.result.steps.flatMap(({ toolCalls }) => toolCalls.map(({ output }) => output));
  expect(outputs).toEqual(['first', 'No such address.', 'later', 'a line', 'later']);
  expect([stubbedReport.failureText, unstubbedReport.failureText, requestLines]).toEqual([
    '',
    '',
    ['GET /lookup?ip=x'],
  ]);
});

test('executes no write and sends no notification, and an unstubbed write fails its case', async () => {
  const { url, requestLines } = await startService();
  const script = createScript(createIpCallReply('block', 'x'));
  const createDecisionCase = (decision, status) => ({
    name: decision,
    script,
    approvals: { block: decision },
    tools: { block: { output: 'blocked' } },
    expect: { called: [{ tool: 'block', status }] },
  });
  const reports = await runCases(createHttpAgent(url), [
    createDecisionCase('approve', 'ok'),
    createDecisionCase('deny', 'denied'),
    createDecisionCase('expire', 'expired'),
    { name: 'unstubbed', script, approvals: { block: 'approve' }, expect: EXPECT_SUCCESS },
    { name: 'undecided', script, expect: EXPECT_SUCCESS },
    { name: 'offline', offline: true, script: createScript(createIpCallReply('lookup', 'x')), expect: EXPECT_SUCCESS },
  ]);
  expect(reports.map(({ failureText }) => failureText)).toEqual([
    '',
    '',
    '',
    'The write block {"ip":"x"} has no stub, and was not executed.',
    'status\n  expected: succeeded\n  actual:   waiting for a decision on block',
    'The read lookup {"ip":"x"} has no stub, and was not executed.',
  ]);
  expect(requestLines).toEqual([]);
});

test("executes no write in a workflow's steps or agents", async () => {
  const { url, requestLines } = await startService();
  const postTool = { type: 'http', method: 'POST', url, allowPrivate: true };
  const [report] = await runCases(
    {
      steps: [
        { id: 'ask', agent: 'judge' },
        { id: 'post', tool: postTool, input: { n: 1 } },
      ],
    },
    [
      {
        name: 'both',
        scripts: { judge: createScript(createIpCallReply('block', 'x')) },
        approvals: { block: 'approve' },
        expect: { called: ['judge', 'block', 'post'] },
      },
    ],
    { 'judge.yaml': createHttpAgent(url) },
  );
  expect(report.failureText).toMatch(/^The write block .* has no stub.*\nThe write post \{"n":1\} has no stub[^\n]*$/);
  expect(requestLines).toEqual([]);
});

test('calls no MCP write, validates MCP tool names, and does not contact the server offline', async () => {
  const methods = [];
  const server = createServer(async (request, response) => {
    if (request.method !== 'POST') return response.writeHead(405).end();
    const { id, method, params } = await json(request);
    methods.push(method);
    const result = {
      initialize: {
        protocolVersion: params?.protocolVersion,
        capabilities: { tools: {} },
        serverInfo: { name: 's', version: '1' },
      },
      'tools/list': { tools: [{ name: 'wipe', inputSchema: { type: 'object' } }] },
    }[method];
    if (id === undefined) return response.writeHead(202).end();
    const rpcResponse = result ? { result } : { error: { code: -32601, message: 'No such method' } };
    response
      .writeHead(200, { 'content-type': 'application/json' })
      .end(JSON.stringify({ jsonrpc: '2.0', id, ...rpcResponse }));
  });
  await once(registerTestCleanup(server).listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  const agent = createHttpAgent(url, { tools: { disk: { type: 'mcp', url, allowPrivate: true, approval: 'never' } } });
  const script = createScript({ calls: [{ tool: 'disk_wipe' }] });

  const [offlineReport] = await runCases(agent, [
    { name: 'offline', offline: true, script, tools: { disk_wipe: { output: 'gone' } }, expect: { text: 'gone' } },
  ]);
  expect([offlineReport.failureText, methods]).toEqual(['', []]);
  const [onlineReport] = await runCases(agent, [{ name: 'online', script, expect: { notCalled: ['disk_wype'] } }]);
  expect(onlineReport.failureText).toMatch(
    /The write disk_wipe \{\} has no stub.*\n.*no tool "disk_wype". Did you mean "disk_wipe"/,
  );
  expect(methods).toContain('tools/list');
  expect(methods).not.toContain('tools/call');
});

test('each expectation type reports the expected and actual values', async () => {
  const agent = createHttpAgent('https://service.test', { output: { schema: { type: 'object' } } });
  const script = {
    replies: [createIpCallReply('lookup', 'x'), { json: { verdict: 'bad', tags: ['a', 'b'], score: 3 } }],
  };
  const tools = { lookup: { output: 1 } };
  const [passingReport, failingReport, failedRunReport] = await runCases(agent, [
    {
      name: 'passing',
      script,
      tools,
      expect: { output: { tags: ['a', 'b'] }, that: 'output.score > `2`', maxCostUsd: 1 },
    },
    {
      name: 'failing',
      script,
      tools,
      expect: {
        output: { verdict: 'good', tags: ['a'], absent: null },
        that: 'output.score',
        text: 'fine',
        notText: 'bad',
        called: [{ tool: 'lookup', args: { ip: 'y' } }, { tool: 'lookup', times: 2 }, 'block'],
        notCalled: ['lookup'],
        maxCostUsd: 0,
      },
    },
    { name: 'failed run', script: { replies: [] }, expect: { notCalled: ['block'] } },
  ]);
  expect(passingReport.failureText).toBe('');
  expect(failingReport.failures).toHaveLength(11);
  expect(failingReport.failureText).toContain('output.verdict\n  expected: "good"\n  actual:   "bad"');
  expect(failingReport.failureText).toContain('expected: a call with {"ip":"y"}\n  actual:   lookup {"ip":"x"} (ok)');
  expect(failedRunReport.failureText).toMatch(/expected: succeeded\n {2}actual: {3}failed: .*no reply 1/);
});

test("an interactive run receives the case's messages, and an unsent message fails the case", async () => {
  const endChatReply = { calls: [{ tool: 'save_summary_and_end_chat', input: { summary: 'Booked.' } }] };
  const script = { replies: [{ text: 'Which day?' }, endChatReply] };
  const reports = await runCases({ model: MODEL, task: 'Book a room.', interactive: true }, [
    {
      name: 'complete',
      script,
      messages: ['Monday'],
      expect: { text: 'Booked', that: "steps[1].message == 'Monday'" },
    },
    { name: 'short', script, expect: { status: 'waiting' } },
    { name: 'long', script, messages: ['Monday', 'Thanks'], expect: EXPECT_SUCCESS },
  ]);
  expect(reports.map(({ failureText }) => failureText)).toEqual([
    '',
    '',
    'The run did not wait for the message "Thanks".',
  ]);
});

test('session turns are shared within a case and isolated between cases', async () => {
  const agent = { model: MODEL, task: '{{input}}', memory: { session: true } };
  const baseCase = { sessionId: 's', input: 'Hi', script: { replies: [{ text: 'one' }, { text: 'two' }] } };
  const reports = await runCases(agent, [
    { ...baseCase, name: 'second turn', before: [{ input: 'Hi', expect: { text: 'nine' } }], expect: { text: 'two' } },
    { ...baseCase, name: 'fresh', expect: { text: 'one' } },
    { ...baseCase, name: 'fresh again', expect: { text: 'one' } },
  ]);
  expect(reports.map(({ failureText }) => failureText.split('\n')[0])).toEqual(['before[0]: text', '', '']);
});

test.each([
  ['cases: []', /There are no cases/],
  ['cases:\n  - name: a', /a\.test\.yaml:2:\d+: The case "a" has no expectations/],
  ['cases: [{ name: a, expect: { called: [] } }]', /has no expectations/],
  ['cases:\n  - name: a\n    expect: { notCalled: [blok] }', /:3:\d+: There is no tool "blok". Did you mean "block"/],
  ['cases: [{ name: a, tools: { nope: { output: 1 } }, expect: { text: x } }]', /no tool "nope"/],
  ['cases: [{ name: a, tools: { block: {} }, expect: { text: x } }]', /must have exactly one result/],
  ['cases: [{ name: a, expect: { ouput: 1 } }]', /Did you mean "output"/],
  ['cases: [{ name: a, expect: { that: "a ==" } }]', /not valid JMESPath/],
  ['cases: [{ name: a, inputFile: gone.json, expect: { text: x } }]', /There is no file .*gone\.json/],
  ['cases: [{ name: a, tools: { block: { file: bad.json } }, expect: { text: x } }]', /bad\.json cannot be read/],
  ['cases: [{ name: a, label: x }]', /compare: output\.verdict/],
  ['{ dataset: rows.jsonl, compare: text }', /rows\.jsonl:3:1: "label" is missing/],
  ['cases: [{ name: a, expect: { text: x } }]', /specifies neither a script nor a model/],
])('rejects %j before any case runs', (yaml, message) => {
  const directory = createTempDirectory({
    'a.yaml': createHttpAgent('https://service.test'),
    'a.test.yaml': yaml,
    'bad.json': '{',
    'rows.jsonl': '\ufeff{"input":1,"label":"x"}\r\n\r\n{"input":2}\r\n',
  });
  expect(() => createTrials(loadSuite(join(directory, 'a.test.yaml')), {})).toThrow(message);
});

test('a scripted workflow has no delay between step attempts', async () => {
  const { url } = await startService();
  const steps = [{ id: 'find', tool: createHttpAgent(url).tools.lookup, retry: { maxTries: 2, wait: '10m' } }];
  const tools = { find: [{ error: 'Busy.' }, { output: 'found' }] };
  const [{ failureText }] = await runCases({ steps }, [
    { name: 'retried', tools, expect: { ...EXPECT_SUCCESS, output: 'found' } },
  ]);
  expect(failureText).toBe('');
});
