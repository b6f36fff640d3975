import { expect, test } from '@jest/globals';
import { createHttpTool, createToolCallReply, listToolCalls } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { createNestedJson, runAgentWithMemoryLimit, runCliWithMemoryLimit } from './memory-limit.ts';

const DEEPLY_NESTED_JSON = createNestedJson(100_000);
const FINAL_REPLY = { text: 'Done.' };
const DEPTH_LIMIT_MESSAGE = expect.stringContaining('100 levels');
const startStaticServer = (body, type = 'application/json') =>
  startHttpServer((_request, response) => response.setHeader('content-type', type).end(body));

test('exponentially expanding YAML aliases are rejected with a line number', async () => {
  const aliasLines = Array.from(
    { length: 30 },
    (_, index) => `a${index + 1}: &a${index + 1} [${Array(9).fill(`*a${index}`)}]`,
  );
  const processResult = await runCliWithMemoryLimit(
    { 'agent.yaml': ['a0: &a0 text', ...aliasLines].join('\n') },
    'validate',
    'agent.yaml',
  );
  expect(processResult).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/agent\.yaml:\d+:\d+: The aliases expand/),
  });
});

test.each(['input.json', 'input.yaml'])('deeply nested input in %s is rejected', async (file) => {
  const processResult = await runAgentWithMemoryLimit(
    {},
    { replies: [FINAL_REPLY], files: { [file]: DEEPLY_NESTED_JSON }, args: ['--input', file] },
  );
  expect(processResult).toMatchObject({ code: 2, stderr: DEPTH_LIMIT_MESSAGE });
});

test.each([
  ['GET', 'error'],
  ['POST', 'ok'],
])('a deeply nested result of a %s is omitted, and the call has status %s', async (method, status) => {
  const tools = {
    call: createHttpTool((await startStaticServer(DEEPLY_NESTED_JSON)).url, { method, approval: 'never' }),
  };
  const result = (
    await runAgentWithMemoryLimit({ tools }, { replies: [createToolCallReply('call'), FINAL_REPLY] })
  ).parseStdout();
  expect([result.status, listToolCalls(result)]).toMatchObject([
    'succeeded',
    [{ status, output: DEPTH_LIMIT_MESSAGE }],
  ]);
});

test('a result with 100 levels of nesting is returned in full', async () => {
  const tools = { get: createHttpTool((await startStaticServer(createNestedJson(100))).url) };
  const result = (
    await runAgentWithMemoryLimit({ tools }, { replies: [createToolCallReply('get'), FINAL_REPLY] })
  ).parseStdout();
  expect(JSON.stringify(listToolCalls(result)[0].output)).toBe(createNestedJson(100));
});

test('deeply nested JSON with content-type text/plain is not parsed', async () => {
  const tools = { get: createHttpTool((await startStaticServer(DEEPLY_NESTED_JSON, 'text/plain')).url) };
  const replies = [
    createToolCallReply('get'),
    createToolCallReply('analyse_tool_result', { id: 'c1', query: '[0]' }),
    FINAL_REPLY,
  ];
  expect(listToolCalls((await runAgentWithMemoryLimit({ tools }, { replies })).parseStdout())).toMatchObject([
    { status: 'ok', output: expect.stringContaining('Preview of text') },
    { status: 'error', output: expect.stringContaining('This is text') },
  ]);
});

test.each(['bedrock/us.anthropic.claude-sonnet-5', 'anthropic/claude-sonnet-5', 'openai/gpt-5', 'ollama/llama3.2'])(
  'on %s, deeply nested arguments return an error to the model, and the tool is not called',
  async (model) => {
    const server = await startHttpServer(() => ({}));
    const replies = [createToolCallReply('get', `{"more":${createNestedJson(1000)}}`), FINAL_REPLY];
    const result = (
      await runAgentWithMemoryLimit({ model, tools: { get: createHttpTool(server.url) } }, { replies })
    ).parseStdout();
    expect([result.status, listToolCalls(result)]).toMatchObject([
      'succeeded',
      [{ status: 'error', output: DEPTH_LIMIT_MESSAGE }],
    ]);
    expect(server.requests).toEqual([]);
  },
);

test('tool_use input with 100,000 levels of nesting returns an error to the model', async () => {
  const blocks = [
    `{"type":"tool_use","id":"a","name":"time","input":{"at":${DEEPLY_NESTED_JSON}}}`,
    '{"type":"text","text":"No."}',
  ];
  const usage = '"usage":{"input_tokens":1,"output_tokens":1}';
  const server = await startHttpServer((_request, response) =>
    response
      .setHeader('content-type', 'application/json')
      .end(`{"content":[${blocks[server.requests.length - 1]}],"stop_reason":"end_turn",${usage}}`),
  );
  const model = { id: 'anthropic/claude-sonnet-5', baseUrl: server.url };
  const result = (await runAgentWithMemoryLimit({ model, tools: { time: null } })).parseStdout();
  expect([result.status, listToolCalls(result)]).toMatchObject([
    'succeeded',
    [{ status: 'error', input: DEPTH_LIMIT_MESSAGE }],
  ]);
});

test.each(['openai/gpt-5', 'bedrock/us.anthropic.claude-fable-5-1'])(
  'on %s, a deeply nested output fails with invalid_output',
  async (model) => {
    const definition = { model, output: { schema: { type: 'array', items: { type: 'string' } } } };
    const result = (
      await runAgentWithMemoryLimit(definition, { replies: [{ text: DEEPLY_NESTED_JSON, repeat: 3 }] })
    ).parseStdout();
    expect(result).toMatchObject({
      status: 'failed',
      output: null,
      error: { code: 'invalid_output', message: DEPTH_LIMIT_MESSAGE },
    });
  },
);
