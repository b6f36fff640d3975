import { once } from 'node:events';
import { createServer } from 'node:http';
import { afterEach, expect, test } from '@jest/globals';
import { createUserMessage, getMessageText } from '../../../lib/core/messages/messages.ts';
import { startScriptedModel } from '../../../lib/testing/index.ts';
import { generateReply, toHistoryMessages } from '../../support/models.ts';

const CLAUDE_MODELS = ['bedrock/us.anthropic.claude-sonnet-5', 'anthropic/claude-sonnet-5'];
const servers = [];
afterEach(() => Promise.all(servers.splice(0).map((server) => server.close())));

async function startToolCallingModel(input) {
  const call = { reasoning: 'Hm.', calls: [{ tool: 'lookup', input }] };
  const server = await startScriptedModel({ replies: [call, { text: 'Done.' }] });
  servers.push(server);
  return server;
}

test.each(CLAUDE_MODELS)(
  '%s is sent aliases for invalid parameter names, and the caller receives the original names',
  async (model) => {
    const { url, requests } = await startToolCallingModel({ _filter_2: 'a', _filter: 'b', ids_: [1] });
    const properties = { $filter: { type: 'string' }, _filter: { type: 'string' }, 'ids[]': { type: 'array' } };
    const tools = [
      { name: 'lookup', description: 'Finds.', parameters: { type: 'object', properties, required: ['ids[]'] } },
    ];
    const reply = await generateReply(model, { scriptedUrl: url, tools });
    expect(reply.message.parts.at(-1).input).toEqual({ $filter: 'a', _filter: 'b', 'ids[]': [1] });
    await generateReply(model, {
      scriptedUrl: url,
      tools,
      messages: [createUserMessage('Go.'), ...toHistoryMessages(reply)],
    });
    expect(requests[1].tools[0].parameters.required).toEqual(['ids_']);
    expect(requests[1].messages[1].calls[0].input).toEqual({ _filter_2: 'a', _filter: 'b', ids_: [1] });
  },
);

test.each(CLAUDE_MODELS)(
  '%s is sent earlier calls with a placeholder tool if the request has no tools',
  async (model) => {
    const { url, requests } = await startToolCallingModel({});
    const call = { role: 'assistant', model: '', parts: [{ type: 'call', id: 'c', name: 'lookup', input: {} }] };
    const messages = [createUserMessage('Go.'), ...toHistoryMessages({ message: call })];
    expect((await generateReply(model, { scriptedUrl: url, tools: [], messages })).stop).toBe('done');
    expect(requests[0].tools.map(({ name }) => name)).toEqual(['unavailable']);
  },
);

test('converts the citationsContent blocks of a Converse reply to text parts', async () => {
  const content = [{ text: 'It costs ' }, { citationsContent: { content: [{ text: '$5.' }], citations: [] } }];
  const body = JSON.stringify({
    output: { message: { role: 'assistant', content } },
    stopReason: 'end_turn',
    usage: {},
  });
  const server = createServer((_, response) => response.end(body)).listen(0, '127.0.0.1');
  servers.push({ close: () => server.close().closeAllConnections() });
  await once(server, 'listening');
  const reply = await generateReply(CLAUDE_MODELS[0], { scriptedUrl: `http://127.0.0.1:${server.address().port}` });
  expect(getMessageText(reply.message)).toBe('It costs $5.');
});
