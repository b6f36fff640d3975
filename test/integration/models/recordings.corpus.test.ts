import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { createUserMessage, getMessageCalls, getMessageText } from '../../../lib/core/messages/messages.ts';
import { getCorpusPath } from '../../support/corpus.ts';
import { captureRejection, generateReply, toHistoryMessages } from '../../support/models.ts';
import { startHttpServer } from '../../support/server.ts';
import { collectStrings, computeExpectedReply } from './recording-parser.ts';

const recordingNames = readdirSync(getCorpusPath('recordings'), { recursive: true })
  .filter((name) => name.endsWith('.json'))
  .map((name) => name.slice(0, -'.json'.length));

/** The expected error kinds, by recording name and exchange index. */
const EXPECTED_ERROR_KINDS = {
  'bedrock-converse-stream/error-400-invalid-model': ['access'],
  'bedrock-converse/error-400-claude-s3-image': [undefined, 'invalid_request'],
  'bedrock-converse/error-400-invalid-model': ['access'],
  'bedrock-converse/error-400-nova-context-length': ['context_full'],
  'bedrock-converse/error-403-auth': ['auth'],
  'openai-chat/error-400-openai-max-tokens': ['invalid_request'],
  'openai-chat/error-404-openai-model': ['access'],
  'openai-chat/error-429-openrouter': ['throttled', 'throttled', 'throttled'],
  'openai-chat/openrouter-stream-midstream-error': ['invalid_request'],
  'openai-responses/error-400-context-length': ['context_full'],
  'openai-responses/error-400-model-not-found': ['access'],
  'openai-responses/error-400-orphan-reasoning-item': [undefined, 'invalid_request'],
  'openai-responses/error-400-temperature-unsupported': ['invalid_request'],
  'openai-responses/error-401-auth': ['auth'],
  'openai-responses/error-429-insufficient-quota': ['quota'],
  'openai-responses/openai-stream-insufficient-quota': ['quota'],
};

/** The arguments of a first call that Groq rejected. The adapter returns it as a call, for the model to correct. */
const REJECTED_CALLS = {
  'openai-chat/error-400-groq-tool-use-failed': { foo: 'bar' },
  'openai-chat/groq-stream-midstream-error': { invalid_param: 'value' },
};

const REPLAYED_KEYS = [
  'id',
  'toolUseId',
  'call_id',
  'tool_call_id',
  'phase',
  'signature',
  'redactedContent',
  'encrypted_content',
  'reasoning',
  'reasoning_content',
];

let currentExchange = {};
const server = await startHttpServer((_, response) => {
  const { status, contentType, responseText, responseBase64, response: json } = currentExchange;
  // The recordings omit the `x-amzn-errortype` header, which identifies a Bedrock exception.
  const exception = { 400: 'ValidationException', 403: 'UnrecognizedClientException' }[status];
  response.writeHead(status, { 'content-type': contentType, ...(exception && { 'x-amzn-errortype': exception }) });
  response.end(responseBase64 ? Buffer.from(responseBase64, 'base64') : (responseText ?? JSON.stringify(json)));
});

async function replayRecording(name) {
  const { api, model, exchanges } = JSON.parse(readFileSync(getCorpusPath('recordings', `${name}.json`), 'utf8'));
  const provider = { 'openai-chat': 'compatible', 'openai-responses': 'openai' }[api] ?? 'bedrock';
  const definition = { id: `${provider}/${model ?? 'unknown'}`, baseUrl: server.url };
  const messages = [createUserMessage('Go.')];
  const turns = [];
  for (const exchange of exchanges) {
    currentExchange = exchange;
    const deltas = [];
    const isStreamed = !exchange.response || (exchange.status !== 200 && api.endsWith('stream'));
    const onDelta = isStreamed ? (text) => deltas.push(text) : undefined;
    const call = generateReply(definition, { scriptedUrl: server.url, messages, onDelta });
    const outcome = await (EXPECTED_ERROR_KINDS[name]?.[turns.length] ? captureRejection(call) : call);
    turns.push({ exchange, outcome, deltas, isStreamed, requestBody: JSON.parse(server.requests.at(-1).body) });
    if (outcome.stop) messages.push(...toHistoryMessages(outcome));
  }
  await generateReply(definition, { scriptedUrl: server.url, messages }).catch(() => {});
  return { api, turns, finalRequestBody: JSON.parse(server.requests.at(-1).body) };
}

test('the corpus contains every recording in EXPECTED_ERROR_KINDS and REJECTED_CALLS', () => {
  expect(recordingNames).toEqual(expect.arrayContaining(Object.keys({ ...EXPECTED_ERROR_KINDS, ...REJECTED_CALLS })));
});

test.each(recordingNames)('%s returns its text, calls and usage, or its error', async (name) => {
  const { api, turns, finalRequestBody } = await replayRecording(name);
  for (const [index, { exchange, outcome, deltas, isStreamed }] of turns.entries()) {
    if (EXPECTED_ERROR_KINDS[name]?.[index]) {
      expect(outcome).toMatchObject({ name: 'ModelError', kind: EXPECTED_ERROR_KINDS[name][index] });
    } else if (index === 0 && REJECTED_CALLS[name]) {
      expect(outcome.stop).toBe('tools');
      expect(getMessageCalls(outcome.message)).toMatchObject([
        { name: 'get_something_by_name', input: REJECTED_CALLS[name] },
      ]);
    } else {
      const { reasoning, ...expected } = computeExpectedReply(api, exchange);
      const { message, stop, usage } = outcome;
      expect({
        text: getMessageText(message),
        calls: getMessageCalls(message).map(({ id, name, input }) => ({ id, name, input })),
        stop,
        tokens: [usage.inputTokens, usage.outputTokens, usage.cacheReadTokens, usage.cacheWriteTokens],
      }).toEqual(expected);
      expect(deltas.join('')).toBe(isStreamed ? expected.text : '');
      expect(collectStrings(finalRequestBody)).toEqual(expect.arrayContaining(reasoning));
    }
  }
});

test('later requests include the same ids, reasoning and signatures as the recorded requests', async () => {
  let comparedCount = 0;
  for (const name of recordingNames) {
    const { api, turns } = await replayRecording(name);
    const issuedValues = new Set();
    for (const [index, { exchange, requestBody }] of turns.entries()) {
      // The recording projects generated some ids themselves. Only values that the model issued can be compared.
      const recordedValues = collectStrings(exchange.request, REPLAYED_KEYS).filter((value) => issuedValues.has(value));
      const sentValues = collectStrings(requestBody, REPLAYED_KEYS);
      expect({ name, index, missing: recordedValues.filter((value) => !sentValues.includes(value)) }).toEqual({
        name,
        index,
        missing: [],
      });
      comparedCount += recordedValues.length;
      if (EXPECTED_ERROR_KINDS[name]?.[index] || (index === 0 && REJECTED_CALLS[name])) continue;
      const { calls, reasoning } = computeExpectedReply(api, exchange);
      for (const value of [...calls.map(({ id }) => id), ...reasoning]) issuedValues.add(value);
    }
  }
  expect(comparedCount).toBeGreaterThan(70);
});
