import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import { describe, expect, test } from '@jest/globals';
import { startDev } from '../../support/dev.ts';
import { encodeEventFrame, encodeServerSentEvents } from '../../support/models.ts';
import { sampleCases } from '../../support/sample.ts';
import { createHttpTool, createToolCallReply, listToolCalls } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import {
  assertPeakMemory,
  createMemoryLimitedProject,
  MEMORY_LIMIT_ENVIRONMENT,
  runAgentWithMemoryLimit,
} from './memory-limit.ts';

const PADDING = 'x'.repeat(2 ** 16);

/** Starts a server that responds with `prefix`, and then repeats `chunk` until the client disconnects. */
function startUnboundedServer(prefix, chunk, headers) {
  function* generateBody() {
    yield prefix;
    for (;;) yield chunk;
  }
  return startHttpServer((_request, response) => {
    const gzipStreams = headers['content-encoding'] ? [createGzip()] : [];
    pipeline(Readable.from(generateBody()), ...gzipStreams, response.writeHead(200, headers)).catch(() => {});
  });
}

const JSON_HEADERS = { 'content-type': 'application/json' };
const GZIP_HEADERS = { ...JSON_HEADERS, 'content-encoding': 'gzip' };
const EVENT_STREAM_HEADERS = { 'content-type': 'text/event-stream' };
const SIZE_LIMIT_FAILURE = { status: 'failed', error: { message: expect.stringContaining('limit of 64 MB') } };

test.each([JSON_HEADERS, GZIP_HEADERS])(
  "a tool's unbounded response with %j is aborted, and the run continues",
  async (headers) => {
    const tools = { get: createHttpTool((await startUnboundedServer('"', PADDING, headers)).url) };
    const result = (
      await runAgentWithMemoryLimit({ tools }, { replies: [createToolCallReply('get'), { text: 'Done.' }] })
    ).parseStdout();
    expect(result.status).toBe('succeeded');
    expect(listToolCalls(result)).toMatchObject([
      { status: 'error', output: expect.stringContaining('limit of 25 MB') },
    ]);
  },
);

const textDelta = { type: 'content_block_delta', index: 0, delta: { type: 'text_delta', text: PADDING } };
const converseDelta = encodeEventFrame('event', 'contentBlockDelta', {
  contentBlockIndex: 0,
  delta: { toolUse: { input: PADDING } },
});

describe.each([
  ['bedrock/us.anthropic.claude-sonnet-5', converseDelta],
  ['anthropic/claude-sonnet-5', encodeServerSentEvents([textDelta])],
  ['openai/gpt-5', encodeServerSentEvents([{ type: 'response.function_call_arguments.delta', delta: PADDING }])],
  ['ollama/llama3.2', encodeServerSentEvents([{ choices: [{ delta: { reasoning: PADDING } }] }])],
])('an unbounded response from %s is aborted and not retried', (modelId, event) => {
  test('the run fails at 64 MB for a non-streamed response', async () => {
    const server = await startUnboundedServer('"', PADDING, JSON_HEADERS);
    expect(
      (await runAgentWithMemoryLimit({ model: { id: modelId, baseUrl: server.url } })).parseStdout(),
    ).toMatchObject(SIZE_LIMIT_FAILURE);
    expect(server.requests).toHaveLength(1);
  });

  test.each(
    sampleCases(
      [
        ['events', '', event],
        ['one event', 'data: ', PADDING],
      ],
      2,
    ),
  )('the run fails at 64 MB for a stream of %s', async (_, prefix, chunk) => {
    const server = await startUnboundedServer(prefix, chunk, EVENT_STREAM_HEADERS);
    const testProject = createMemoryLimitedProject({
      'agents/agent.json': { model: { id: modelId, baseUrl: server.url }, task: 'Go.' },
    });
    const { client, stop: stopDev } = await startDev(testProject, { env: MEMORY_LIMIT_ENVIRONMENT });
    expect(await client.runAgent('agent', { stream: true }, { wait: 50 })).toMatchObject(SIZE_LIMIT_FAILURE);
    expect(server.requests).toHaveLength(1);
    assertPeakMemory(await stopDev('SIGTERM'));
  });
});

test("the size limit on a model's response applies after decompression", async () => {
  const server = await startUnboundedServer('"', PADDING, GZIP_HEADERS);
  expect(
    (await runAgentWithMemoryLimit({ model: { id: 'ollama/llama3.2', baseUrl: server.url } })).parseStdout(),
  ).toMatchObject(SIZE_LIMIT_FAILURE);
});
