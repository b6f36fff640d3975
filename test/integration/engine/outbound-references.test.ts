import { describe, expect, test } from '@jest/globals';
import { runAgent } from '../../support/agent.ts';
import { createHttpTool, createReplyScript, createToolCallReply, listToolCalls } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { readAllFiles } from '../../support/stored-text.ts';
import { deployWorkflow } from '../../support/workflow.ts';

const SSN = '078-05-1120';
const COOKIE = 'session=c00k1e-91xQ';
const buildWafLog = (cookie, token, userAgent = 'curl') => ({
  httpRequest: {
    clientIp: '203.0.113.7',
    headers: [
      { name: 'User-Agent', value: userAgent },
      { name: 'Cookie', value: cookie },
    ],
    args: `page=2&token=${token}`,
  },
});
const WAF_LOG = buildWafLog(COOKIE, 't0ken-55aZ');
const MASKED_WAF_LOG = buildWafLog('(redacted)', '(redacted)');
const MONITOR = { url: 'https://example.com', headers: { Authorization: 'Bearer real-8Hq2' } };
const PERSON = { name: 'Ann', ssn: SSN };

const createWriteTool = (url, overrides) => ({ type: 'http', method: 'POST', url, allowPrivate: true, ...overrides });

/** Runs `get`, which returns `data`, and then `steps`. `data` is also the input, unless `request` has one. */
async function runWorkflow(data, buildSteps, { agents, request, env, fetchToolOverrides } = {}) {
  const server = await startHttpServer(({ method, body }) => (method === 'GET' ? data : { echo: body }));
  const steps = [
    { id: 'get', tool: createHttpTool(server.url, fetchToolOverrides), input: {} },
    ...buildSteps(server.url),
  ];
  const workflow = await deployWorkflow({ redact: ['ssn'], steps }, { agents, env });
  const result = await workflow.runUntilEndOrPause({ input: data, ...request });
  const bodies = server.requests.filter(({ method }) => method !== 'GET').map(({ body }) => JSON.parse(body));
  const { records } = await workflow.runtime.runs.read(result.runId);
  const storedText = JSON.stringify(records) + readAllFiles(`${workflow.directory}/.stepagent`);
  return { ...workflow, result, bodies, storedText };
}

const sendValue = (data, template, { tool, ...options } = {}) =>
  runWorkflow(data, (url) => [{ tool: createWriteTool(url, tool), input: { text: template } }], options);

describe.each(['input', 'steps.get.output'])('a reference to %s', (source) => {
  test.each([
    ['a WAF log', WAF_LOG, '{{$}}', MASKED_WAF_LOG],
    ['a WAF log in a message', WAF_LOG, 'Blocked: {{$}}', `Blocked: ${JSON.stringify(MASKED_WAF_LOG)}`],
    ['its query in a message', WAF_LOG, 'Query: {{$.httpRequest.args}}', 'Query: page=2&token=(redacted)'],
    ['headers in a message', MONITOR, 'Sent {{$.headers}}', 'Sent {"Authorization":"(redacted)"}'],
    ['a record in a message', PERSON, 'New: {{$}}', 'New: {"name":"Ann","ssn":"(redacted)"}'],
  ])('masks %s', async (_name, data, template, expected) => {
    expect((await sendValue(data, template.replace('$', source))).bodies).toEqual([{ text: expected }]);
  });

  test.each([
    ['a cookie that it selects', WAF_LOG, '{{$.httpRequest.headers[1].value}}', COOKIE],
    ['headers that it selects', MONITOR, '{{$.headers}}', MONITOR.headers],
    ['a redacted field in a message', PERSON, 'The number is {{$.ssn}}', `The number is ${SSN}`],
    ['a record with a redacted field', PERSON, '{{$}}', PERSON],
  ])('sends %s unmasked, and masks it in the stored response', async (_name, data, template, expected) => {
    const { bodies, storedText } = await sendValue(data, template.replace('$', source));
    expect(bodies).toEqual([{ text: expected }]);
    expect(storedText).not.toMatch(/078-05|c00k1e|real-8Hq2/);
  });

  test.each([
    ['POST', '{{$}}'],
    ['PUT', '{{$}}'],
    ['PUT', 'Was {{$}}'],
    ['POST', '{"monitor": {{$}} }'],
  ])('is rejected before approval if a %s of %s would forward a credential', async (method, template) => {
    const tool = { method, approval: 'required' };
    const { result, bodies } = await sendValue(MONITOR, template.replace('$', source), { tool });
    expect(result.error.message).toContain("contains the credentials in a request's headers");
    expect(bodies).toEqual([]);
  });
});

test("masks a WAF log in an agent's `fixed` value and in a tool's `body` template", async () => {
  const server = await startHttpServer(() => ({}));
  const body = { log: '{log}', text: 'Blocked: {{input}}' };
  const parameters = { type: 'object', properties: { log: {} } };
  const tools = {
    post: createWriteTool(server.url, { approval: 'never', parameters, body, fixed: { log: '{{input}}' } }),
  };
  await runAgent(
    { tools },
    { input: WAF_LOG, script: createReplyScript(createToolCallReply('post'), { text: 'Done.' }) },
  );
  expect(JSON.parse(server.requests[0].body)).toEqual({
    log: MASKED_WAF_LOG,
    text: `Blocked: ${JSON.stringify(MASKED_WAF_LOG)}`,
  });
});

test('a message masks the credentials in an entire `context`', async () => {
  const request = { context: { plan: 'pro', token: 'tok-9f8Qz71' } };
  const { bodies } = await sendValue({}, 'For {{context}}', { request });
  expect(bodies).toEqual([{ text: 'For {"plan":"pro","token":"(redacted)"}' }]);
});

test("rejects a bare reference to a step's `text` that contains a redacted field", async () => {
  const { result, bodies } = await sendValue(PERSON, '{{steps.get.text}}');
  expect([result.error.message, bodies]).toEqual([expect.stringContaining('a field that "redact" lists'), []]);
});

test("a tool's secret in its result is never restored or sent", async () => {
  const options = {
    env: { KEY: 'key-77aQ91' },
    fetchToolOverrides: { auth: { bearer: { secret: 'key' } } },
    request: { input: {} },
  };
  const { result, bodies } = await sendValue({ ...PERSON, key: 'key-77aQ91' }, '{{steps.get.output}}', options);
  expect([result.error.message, bodies]).toEqual([expect.stringContaining('contains [secret]'), []]);
});

describe('text that contains a mask', () => {
  const SUMMARY = 'The client sent one request to the login page.\n- Cookie: [redacted]';
  const sendAnswer = (text, tool) =>
    runWorkflow(
      {},
      (url) => [
        { id: 'write', agent: 'writer' },
        { tool: createWriteTool(url, tool), input: { text: '{{steps.write.text}}' } },
      ],
      { agents: { writer: { script: createReplyScript({ text }) } } },
    );

  test("is posted if it is an agent's summary", async () => {
    expect((await sendAnswer(SUMMARY)).bodies).toEqual([{ text: SUMMARY }]);
  });

  test.each([
    ['an update', SUMMARY, { method: 'PATCH' }],
    ['JSON', '{"note": "this is the new value", "key": "[redacted]"}', {}],
    ['a value', 'Bearer [redacted]', {}],
  ])('is rejected as %s', async (_name, text, tool) => {
    const { result, bodies } = await sendAnswer(text, tool);
    expect([result.error.message, bodies]).toEqual([expect.stringContaining('contains [redacted]'), []]);
  });

  test('is sent if it is a literal in the template', async () => {
    expect((await sendValue({}, '[redacted]', { tool: { method: 'PUT' } })).bodies).toEqual([{ text: '[redacted]' }]);
  });

  test('does not fail the step if it is a header value in a WAF log', async () => {
    const { result } = await sendValue(buildWafLog(COOKIE, 'x', '[secret]'), '{{input}}');
    expect(result.status).toBe('succeeded');
  });
});

describe("a redacted field of a step's result", () => {
  const request = { input: {} };
  const buildBranches = (url, source) => [
    { if: `${source} == '${SSN.slice(0, 3)}'`, tool: createWriteTool(url), input: { by: 'if' } },
    { switch: `{{${source}}}`, cases: { '078': [{ tool: createWriteTool(url), input: { by: 'switch' } }] } },
  ];

  test.each([0, 200_000])('is unmasked in `if` and `switch`, alongside %d other characters', async (length) => {
    const data = { ssn: '078', filler: 'x'.repeat(length) };
    const { bodies } = await runWorkflow(data, (url) => buildBranches(url, 'steps.get.output.ssn'), { request });
    expect(bodies).toEqual([{ by: 'if' }, { by: 'switch' }]);
  });

  test('is unmasked in a loop, and masked in the trace and in the output', async () => {
    const { bodies, result, storedText } = await runWorkflow(
      [PERSON],
      (url) => [
        { forEach: '{{steps.get.output}}', steps: [{ tool: createWriteTool(url), input: { id: '{{item.ssn}}' } }] },
      ],
      { request },
    );
    expect([bodies, listToolCalls(result)[1].input]).toEqual([[{ id: SSN }], { id: '[redacted]' }]);
    expect(JSON.stringify(result) + storedText).not.toContain(SSN);
  });

  test("is masked in an agent's prompt, and the other fields are unchanged", async () => {
    const { models } = await runWorkflow(
      { body: JSON.stringify({ name: 'Ann', ssn: 78051120 }) },
      () => [{ agent: 'reader', input: '{{steps.get.text}}' }],
      { request, agents: { reader: { script: createReplyScript({ text: 'Done.' }) } } },
    );
    expect(models.reader.requests[0].prompt).toMatch(/Ann.*ssn.*\[redacted\]/);
  });

  test.each(['', ' | [0]', '.name'])('selects the matching item for an agent in a filter%s', async (suffix) => {
    const { models } = await runWorkflow(
      [{ name: 'Bob', ssn: '219-09-9999' }, PERSON],
      () => [{ agent: 'reader', input: `Found {{steps.get.output[?ssn == $.input.ssn]${suffix}}}` }],
      { request: { input: { ssn: SSN } }, agents: { reader: { script: createReplyScript({ text: 'Done.' }) } } },
    );
    expect(models.reader.requests[0].prompt).toContain('Ann');
    expect(models.reader.requests[0].prompt).not.toMatch(/Bob|078-05/);
  });

  test.each([0, 1])("fails branch %d with an error about the mask if it is from an agent's output", async (index) => {
    const output = { schema: { type: 'object', properties: { ssn: { type: 'string' } } } };
    const { result, bodies } = await runWorkflow(
      {},
      (url) => [
        { id: 'read', agent: 'reader' },
        { if: 'steps.read.output.ssn != `null`', tool: createWriteTool(url), input: { by: 'presence' } },
        buildBranches(url, 'steps.read.output.ssn')[index],
      ],
      { agents: { reader: { output, script: createReplyScript({ json: { ssn: '078' } }) } } },
    );
    expect([result.error.message, bodies]).toEqual([expect.stringContaining('reads a mask'), [{ by: 'presence' }]]);
  });
});

test.each([
  ['sns:SetTopicAttributes', { TopicArn: 'topic', AttributeName: 'Policy', AttributeValue: 'Use {{input}}' }, 'error'],
  ['sns:Publish', { Message: 'Use {{input}}' }, 'cancelled'],
])(
  'credentials in a string argument of %s are masked only if the argument is a message',
  async (action, input, expectedStatus) => {
    const workflow = await deployWorkflow({ steps: [{ tool: { type: 'aws', action }, input }] });
    expect(listToolCalls(await workflow.runUntilEndOrPause({ input: MONITOR, dryRun: true }))[0].status).toBe(
      expectedStatus,
    );
  },
);
