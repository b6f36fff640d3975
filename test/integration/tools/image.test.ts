import { expect, test } from '@jest/globals';
import { callTool, deployAgent, runAgent } from '../../support/agent.ts';
import { startHttpServer } from '../../support/server.ts';

const STABILITY_MODEL = 'bedrock/stability.stable-image-core-v1:1';
const OPENAI_MODEL = 'openai/gpt-image-2.6-flare';
const png = Buffer.from('89504e470d0a1a0a00ff', 'hex');
const base64 = png.toString('base64');

Object.assign(process.env, { AWS_REGION: 'us-west-2', AWS_ACCESS_KEY_ID: 'test', AWS_SECRET_ACCESS_KEY: 'test' });

const createErrorHandler = (status, error) => (response) =>
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify({ error }));

/** Runs without a scripted model: one server stubs the agent's model, and another returns the image `replies`. */
async function callImageTool(id, toolOptions, ...replies) {
  const imageServer = await startHttpServer((_request, response) => {
    const reply = replies.shift();
    return typeof reply === 'function' ? reply(response) : reply;
  });
  const call = { name: 'draw', arguments: '{"prompt":"A fox","shape":"landscape"}' };
  const turns = [{ tool_calls: [{ id: 'a', type: 'function', function: call }] }, { content: 'Done.' }];
  const chatServer = await startHttpServer(() => ({
    choices: [{ message: { role: 'assistant', ...turns.shift() }, finish_reason: 'stop' }],
    usage: { prompt_tokens: 10, completion_tokens: 1 },
  }));
  const { result } = await runAgent(
    {
      model: { id: 'compatible/free', baseUrl: chatServer.url, price: { input: 0, output: 0 } },
      tools: { draw: { type: 'image', model: { id, baseUrl: imageServer.url }, ...toolOptions } },
    },
    { env: { OPENAI_API_KEY: 'image-key' } },
  );
  return { ...result.steps[0].toolCalls[0], usage: result.usage, requests: imageServer.requests };
}

test('generates an image on Bedrock, and adds `price` to usage.costUsd', async () => {
  const { output, usage, requests } = await callImageTool(
    STABILITY_MODEL,
    { price: 0.04 },
    { images: [base64], finish_reasons: [null] },
  );
  expect(output).toEqual({ file: expect.any(String), name: 'c1.png', mediaType: 'image/png', bytes: png.length });
  expect(usage).toMatchObject({ costUsd: 0.04, modelCalls: 3 });
  expect(requests[0].url).toBe('/model/stability.stable-image-core-v1%3A1/invoke');
  expect(JSON.parse(requests[0].body)).toEqual({ prompt: 'A fox', aspect_ratio: '3:2', output_format: 'png' });
});

test('generates an image on OpenAI after HTTP 429, and reports costUsd as null', async () => {
  const reply = { data: [{ b64_json: base64 }], usage: { input_tokens: 9, output_tokens: 400 } };
  const { output, usage, requests } = await callImageTool(
    OPENAI_MODEL,
    {},
    createErrorHandler(429, { code: 'rate_limit_exceeded' }),
    reply,
  );
  expect(output.bytes).toBe(png.length);
  expect(usage).toMatchObject({ costUsd: null, inputTokens: 29, outputTokens: 402 });
  expect(requests[1]).toMatchObject({ url: '/images/generations', headers: { authorization: 'Bearer image-key' } });
  expect(JSON.parse(requests[1].body)).toMatchObject({
    model: 'gpt-image-2.6-flare',
    prompt: 'A fox',
    size: '1536x1024',
  });
});

test.each([
  [STABILITY_MODEL, 'Filter reason: prompt', { images: [base64], finish_reasons: ['Filter reason: prompt'] }],
  [STABILITY_MODEL, 'no image', {}],
  [STABILITY_MODEL, 'unavailable', createErrorHandler(500, {})],
  [OPENAI_MODEL, 'content filter', createErrorHandler(400, { code: 'moderation_blocked', message: 'Rejected.' })],
  [OPENAI_MODEL, 'unavailable', createErrorHandler(500, { message: 'Down.' })],
])('makes one attempt on %s, and reports "%s"', async (id, message, reply) => {
  const { status, output, requests } = await callImageTool(id, {}, reply);
  expect({ status, output }).toEqual({ status: 'error', output: expect.stringContaining(message) });
  expect(requests).toHaveLength(1);
});

test('sends no request in a scripted run', async () => {
  const { url, requests } = await startHttpServer(() => ({}));
  const { output } = await callTool(
    { type: 'image', model: { id: STABILITY_MODEL, baseUrl: url } },
    { prompt: 'A fox' },
  );
  expect(output).toContain('scripted model does not generate images');
  expect(requests).toEqual([]);
});

test.each([
  [{ model: 'bedrock/amazon.nova-canvas-v1:0', price: 1 }, 'retired'],
  [{ model: 'openai/gpt-6-luna', price: 1 }, 'not a supported image model'],
  [{ model: STABILITY_MODEL }, 'price per image is unknown'],
])('rejects %j', async (toolOptions, message) => {
  const definition = { limits: { maxCostUsd: 1 }, tools: { draw: { type: 'image', ...toolOptions } } };
  await expect(deployAgent(definition)).rejects.toThrow(message);
});
