import { expect, test } from '@jest/globals';
import { compileAgent } from '../../../lib/compiler/index.ts';
import { addUsage, NO_USAGE } from '../../../lib/core/messages/usage.ts';
import { embedTexts } from '../../../lib/models/embeddings/embed.ts';
import { MODEL } from '../../support/agent.ts';
import { createTopicVector, startEmbeddingService } from '../../support/embedding-service.ts';
import { createTempDirectory } from '../../support/files.ts';
import { deployLiveAgent } from '../../support/live-agent.ts';
import { startHttpServer } from '../../support/server.ts';

const TITAN = 'bedrock/amazon.titan-embed-text-v2:0';
Object.assign(process.env, { AWS_REGION: 'us-east-1', AWS_ACCESS_KEY_ID: 'test', AWS_SECRET_ACCESS_KEY: 'test' });

function compileLongTermMemory(embeddings, overrides) {
  const definition = { model: MODEL, task: 'Go.', memory: { longTerm: { embeddings } }, ...overrides };
  return compileAgent(definition, { directory: createTempDirectory(), name: 'agent' }).manifest.longTerm;
}

async function embedTextsWithUsage(definition, texts, { purpose = 'document', maxRetryCount } = {}) {
  let usage = NO_USAGE;
  const accumulateUsage = (addedUsage) => {
    usage = addUsage(usage, addedUsage);
  };
  const options = {
    getSecret: async () => 'the-key',
    signal: new AbortController().signal,
    recordUsage: accumulateUsage,
    maxRetryCount,
  };
  return { vectors: await embedTexts(texts, purpose, compileLongTermMemory(definition).embeddings, options), usage };
}

const parseBodies = ({ requests }) => requests.map(({ body }) => JSON.parse(body));

test('Titan is sent one text per request, and its usage has a cost but no modelCalls', async () => {
  const titanServer = await startHttpServer(({ body }) => ({
    embedding: createTopicVector(JSON.parse(body).inputText, 256),
    inputTextTokenCount: 500,
  }));
  const { vectors, usage } = await embedTextsWithUsage({ id: TITAN, baseUrl: titanServer.url }, ['car', 'dog']);
  expect(vectors).toEqual([createTopicVector('car', 256), createTopicVector('dog', 256)]);
  expect(parseBodies(titanServer)).toContainEqual({ inputText: 'dog', dimensions: 256 });
  expect(usage).toEqual({ ...NO_USAGE, inputTokens: 1000, costUsd: 0.00002 });
});

test.each([
  ['cohere.embed-english-v3', 1024, 2048, { truncate: 'END' }, (vectors) => vectors],
  ['cohere.embed-v4:0', 256, 4000, { output_dimension: 256 }, (float) => ({ float })],
])('%s is sent batches within its limits', async (name, dimensions, maxChars, settings, wrapVectors) => {
  const cohereServer = await startHttpServer(({ body }, response) => {
    response.setHeader('x-amzn-bedrock-input-token-count', '7');
    return { embeddings: wrapVectors(JSON.parse(body).texts.map((text) => createTopicVector(text, dimensions))) };
  });
  const texts = Array(100).fill('x'.repeat(5000));
  const { vectors, usage } = await embedTextsWithUsage({ id: `bedrock/${name}`, baseUrl: cohereServer.url }, texts, {
    purpose: 'query',
  });
  expect(vectors).toHaveLength(100);
  expect(usage).toMatchObject({ inputTokens: 14, costUsd: expect.closeTo(1.5e-6, 6) });
  expect(parseBodies(cohereServer)).toContainEqual({
    texts: Array(96).fill('x'.repeat(maxChars)),
    input_type: 'search_query',
    ...settings,
  });
});

test("OpenAI's vectors are returned in the order of the texts, across batches", async () => {
  const { url, requests } = await startEmbeddingService();
  const texts = Array.from({ length: 70 }, (_, index) => (index % 3 ? 'car' : 'dog'));
  const { vectors, usage } = await embedTextsWithUsage(
    { id: 'openai/text-embedding-3-small', baseUrl: `${url}/v1` },
    texts,
  );
  expect(vectors).toEqual(texts.map((text) => createTopicVector(text, 256)));
  expect(requests.map(({ headers }) => headers.authorization)).toEqual(Array(3).fill('Bearer the-key'));
  expect(usage.costUsd).toBe(0.000014);
});

test('Ollama is sent no API key, and its baseUrl may end in /embeddings', async () => {
  const { url, requests } = await startEmbeddingService();
  await embedTextsWithUsage({ id: 'ollama/nomic-embed-text', baseUrl: `${url}/v1/embeddings` }, ['car']);
  expect(requests.map(({ url, headers }) => [url, headers.authorization])).toEqual([['/v1/embeddings', undefined]]);
});

test.each([[{}], [{ data: [] }], [{ data: [{ embedding: 'AAAA' }] }], [{ data: [{ embedding: [1, 2] }] }]])(
  'rejects the response %j',
  async (responseBody) => {
    const { url } = await startHttpServer(() => responseBody);
    await expect(embedTextsWithUsage({ id: 'compatible/e', baseUrl: url, dimensions: 3 }, ['car'])).rejects.toThrow(
      'did not return a vector of 3 dimensions',
    );
  },
);

test('a throttled request is retried if maxRetryCount is set', async () => {
  const server = await startHttpServer((_request, response) =>
    server.requests.length === 1 ? response.writeHead(429).end('{}') : { data: [{ embedding: [1] }] },
  );
  const { vectors } = await embedTextsWithUsage({ id: 'compatible/e', baseUrl: server.url }, ['car'], {
    maxRetryCount: 1,
  });
  expect(vectors).toEqual([[1]]);
});

test('a Bedrock model requires only bedrock:InvokeModel', () => {
  expect(compileLongTermMemory(TITAN).needs).toEqual([
    { kind: 'iam', actions: ['bedrock:InvokeModel'], resources: [expect.stringMatching(/model\/amazon.titan-embed/)] },
  ]);
});

test.each([
  [MODEL, {}, 'is not an embedding model'],
  ['text-embedding-3-small', {}, 'has no provider prefix'],
  [{ id: TITAN, dimensions: 300 }, {}, 'Use 256 or 512 or 1024'],
  ['openai/text-embedding-9', { limits: { maxCostUsd: 1 } }, 'The price of openai/text-embedding-9 is not known'],
])('embeddings: %j fails to compile', (embeddings, overrides, message) => {
  expect(() => compileLongTermMemory(embeddings, overrides)).toThrow(message);
});

async function runAnalysis(lines, ...inputs) {
  const service = await startEmbeddingService();
  const { url } = await startHttpServer((_request, response) =>
    response.setHeader('content-type', 'text/plain').end(lines),
  );
  const agent = await deployLiveAgent({
    memory: { longTerm: { embeddings: service.embeddings } },
    tools: { logs: { type: 'http', description: 'Logs.', method: 'GET', url, allowPrivate: true } },
  });
  const steps = inputs.map((input) => ['analyse_tool_result', { id: 'c1', ...input }]);
  const { outputs } = await agent.runToolCalls([['logs', {}], ...steps]);
  return { outputs: outputs.slice(1), embeddedTexts: service.state.texts.filter((text) => text.startsWith('Line')) };
}

const createFillerLines = (count) =>
  Array.from({ length: count }, (_, index) => `Line ${index} ${'is dull. '.repeat(100)}\n`);

test('analyse_tool_result finds a passage by semantic search, and embeds each passage once', async () => {
  const text = createFillerLines(30)
    .with(17, `Line 17: a puppy ${'barked. '.repeat(100)}\n`)
    .join('');
  const { outputs, embeddedTexts } = await runAnalysis(text, { about: 'dog' }, { about: 'hound' });
  expect(outputs[1].covered).toBe('All 30 passages by keywords, and 30 by semantic search.');
  expect(outputs[1].passages[0]).toEqual({ offset: text.indexOf('Line 17'), text: expect.stringContaining('puppy') });
  expect(embeddedTexts).toHaveLength(30);
});

test('analyse_tool_result embeds a bounded part of a large result, and reports its coverage', async () => {
  const { outputs, embeddedTexts } = await runAnalysis(createFillerLines(500).with(333, 'Line of a dog\n').join(''), {
    about: 'dog',
  });
  expect(outputs[0].covered).toMatch(/^All \d+ passages by keywords, and 128 by semantic search. Narrow it/);
  expect(outputs[0].passages[0].text).toContain('a dog');
  expect(embeddedTexts).toHaveLength(128);
});

test('analyse_tool_result rejects a semantic search of a result over the size limit', async () => {
  const { outputs } = await runAnalysis('x'.repeat(5_000_001), { about: 'dog' });
  expect(outputs[0]).toContain('Narrow the result with query');
});
