import { EventStreamCodec } from '@smithy/eventstream-codec';
import { fromUtf8, toUtf8 } from '@smithy/util-utf8';
import { compileAgent } from '../../lib/compiler/index.ts';
import { createUserMessage, getMessageCalls } from '../../lib/core/messages/messages.ts';
import { createModel } from '../../lib/models/create-model.ts';

export const TEST_API_KEY = 'test-key-0123456789';

export const lookupTool = {
  name: 'lookup',
  description: 'Looks up an address.',
  parameters: { type: 'object', properties: { ip: { type: 'string' } } },
};

export const compileModelConfig = (model) =>
  compileAgent({ model, task: 'Go.' }, { directory: '.', name: 'test' }).manifest.model;

/** Calls `model` once. `model` has the format of the `model` key of an agent file. */
export function generateReply(
  model,
  { scriptedUrl, getSecret = async () => TEST_API_KEY, signal, onDelta, ...request } = {},
) {
  return createModel(compileModelConfig(model), { getSecret, scriptedUrl }).generate(
    { system: 'Be brief.', messages: [createUserMessage('Go.')], tools: [lookupTool], cacheKey: 'agent', ...request },
    { signal: signal ?? new AbortController().signal, onDelta },
  );
}

/** Returns the reply's `message` after a JSON round trip, followed by a result for each call or by a user message. */
export function toHistoryMessages({ message }) {
  const results = getMessageCalls(message).map((_, index) => ({ text: `result ${index}`, isError: false }));
  return [
    JSON.parse(JSON.stringify(message)),
    results.length > 0 ? { role: 'tool', results } : createUserMessage('And then?'),
  ];
}

export const captureRejection = (promise) =>
  promise.then(
    () => Promise.reject(new Error('Expected the promise to reject, but it fulfilled.')),
    (error) => error,
  );

export const encodeServerSentEvents = (events) =>
  events.map((event) => `${event.type ? `event: ${event.type}\n` : ''}data: ${JSON.stringify(event)}\n\n`).join('');

/** Encodes one message of a Converse event stream. */
export function encodeEventFrame(kind, name, payload) {
  const createHeader = (value) => ({ type: 'string', value });
  const headers = { ':message-type': createHeader(kind), [`:${kind}-type`]: createHeader(name) };
  return new EventStreamCodec(toUtf8, fromUtf8).encode({ headers, body: fromUtf8(JSON.stringify(payload)) });
}
