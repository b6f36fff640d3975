import { encodeEventFrame, encodeServerSentEvents } from '../../support/models.ts';

/**
 * Serializers of one reply in each protocol, streamed and non-streamed, written from its API reference and not from
 * the adapters. A block is `{ type, fragments }`. `interleaveEvents` merges lists of events, and preserves the order
 * within each list.
 */

const joinFragments = ({ fragments }) => fragments.join('');
const isCall = ({ type }) => type === 'call';
const createCallIdentity = (index) => ({ id: `call_${index}`, name: 'lookup' });

const converseProtocol = {
  usage: { inputTokens: 7, outputTokens: 5, cacheReadInputTokens: 3 },
  buildResponseBody(blocks) {
    const content = blocks.map((block, index) => {
      if (block.type === 'text') return { text: joinFragments(block) };
      if (isCall(block))
        return {
          toolUse: { toolUseId: createCallIdentity(index).id, name: 'lookup', input: JSON.parse(joinFragments(block)) },
        };
      return { reasoningContent: { reasoningText: { text: joinFragments(block), signature: 'signed' } } };
    });
    return { output: { message: { role: 'assistant', content } }, stopReason: 'end_turn', usage: this.usage };
  },
  buildStream(blocks, interleaveEvents) {
    const eventLists = blocks.map(({ type, fragments }, contentBlockIndex) => {
      const createDeltaEvent = (value) => ['contentBlockDelta', { contentBlockIndex, delta: value }];
      if (type === 'text') return fragments.map((text) => createDeltaEvent({ text }));
      if (type === 'reasoning')
        return [...fragments.map((text) => ({ text })), { signature: 'signed' }].map((reasoningContent) =>
          createDeltaEvent({ reasoningContent }),
        );
      const start = { toolUse: { toolUseId: createCallIdentity(contentBlockIndex).id, name: 'lookup' } };
      return [
        ['contentBlockStart', { contentBlockIndex, start }],
        ...fragments.map((input) => createDeltaEvent({ toolUse: { input } })),
      ];
    });
    const events = [
      ...interleaveEvents(eventLists),
      ['messageStop', { stopReason: 'end_turn' }],
      ['metadata', { usage: this.usage }],
    ];
    return Buffer.concat(events.map(([name, payload]) => encodeEventFrame('event', name, payload)));
  },
};

const messagesProtocol = {
  usage: { input_tokens: 7, output_tokens: 5, cache_read_input_tokens: 3 },
  buildBlock(type, index, text, signature) {
    if (type === 'text') return { type, text };
    if (type === 'reasoning') return { type: 'thinking', thinking: text, signature };
    return { type: 'tool_use', ...createCallIdentity(index), input: JSON.parse(text || '{}') };
  },
  buildResponseBody(blocks) {
    const content = blocks.map((block, index) => this.buildBlock(block.type, index, joinFragments(block), 'signed'));
    return { content, stop_reason: 'end_turn', usage: this.usage };
  },
  buildStream(blocks, interleaveEvents) {
    const deltaFactories = {
      text: (text) => ({ type: 'text_delta', text }),
      reasoning: (thinking) => ({ type: 'thinking_delta', thinking }),
      call: (partial_json) => ({ type: 'input_json_delta', partial_json }),
    };
    const eventLists = blocks.map(({ type, fragments }, index) => [
      { type: 'content_block_start', index, content_block: this.buildBlock(type, index, '', '') },
      ...[
        ...fragments.map(deltaFactories[type]),
        ...(type === 'reasoning' ? [{ type: 'signature_delta', signature: 'signed' }] : []),
      ].map((delta) => ({ type: 'content_block_delta', index, delta })),
      { type: 'content_block_stop', index },
    ]);
    return encodeServerSentEvents([
      {
        type: 'message_start',
        message: { content: [], stop_reason: null, usage: { ...this.usage, output_tokens: 1 } },
      },
      ...interleaveEvents(eventLists),
      { type: 'message_delta', delta: { stop_reason: 'end_turn' }, usage: { input_tokens: null, output_tokens: 5 } },
    ]);
  },
};

const responsesProtocol = {
  buildResponseBody(blocks) {
    const output = blocks.map((block, index) => {
      const [id, text] = [`item_${index}`, joinFragments(block)];
      if (block.type === 'text') return { type: 'message', id, content: [{ type: 'output_text', text }] };
      if (isCall(block))
        return { type: 'function_call', id, call_id: createCallIdentity(index).id, name: 'lookup', arguments: text };
      return { type: 'reasoning', id, summary: [{ type: 'summary_text', text }], encrypted_content: 'signed' };
    });
    return { status: 'completed', output, usage: { input_tokens: 7, output_tokens: 5 } };
  },
  buildStream(blocks, interleaveEvents) {
    const response = this.buildResponseBody(blocks);
    const eventNamesByBlockType = {
      text: 'output_text',
      reasoning: 'reasoning_summary_text',
      call: 'function_call_arguments',
    };
    const eventLists = blocks.map(({ type, fragments }, output_index) => [
      ...fragments.map((delta) => ({ type: `response.${eventNamesByBlockType[type]}.delta`, output_index, delta })),
      { type: 'response.output_item.done', output_index, item: response.output[output_index] },
    ]);
    // The last event need not repeat the encrypted reasoning.
    const output = response.output.map(({ encrypted_content: _, ...item }) => item);
    return encodeServerSentEvents([
      ...interleaveEvents(eventLists),
      { type: 'response.completed', response: { ...response, output } },
    ]);
  },
};

const chatProtocol = {
  usage: { prompt_tokens: 7, completion_tokens: 5 },
  buildResponseBody(blocks) {
    const getText = (blockType) => blocks.find(({ type }) => type === blockType)?.fragments.join('');
    const tool_calls = blocks.filter(isCall).map((block, index) => ({
      id: createCallIdentity(index).id,
      function: { name: 'lookup', arguments: joinFragments(block) },
    }));
    const message = { content: getText('text'), reasoning: getText('reasoning'), tool_calls };
    return { choices: [{ message, finish_reason: 'stop' }], usage: this.usage };
  },
  buildStream(blocks, interleaveEvents) {
    const textDeltas = blocks
      .filter((block) => !isCall(block))
      .map(({ type, fragments }) => fragments.map((text) => ({ [type === 'text' ? 'content' : 'reasoning']: text })));
    const calls = blocks.filter(isCall);
    // In this protocol `index` does not determine order, so calls start in order and only their arguments are
    // interleaved.
    const callStarts = calls.map((_, index) => ({
      tool_calls: [{ index, id: createCallIdentity(index).id, function: { name: 'lookup' } }],
    }));
    const eventLists = calls.map(({ fragments }, index) =>
      fragments.map((text) => ({ tool_calls: [{ index, function: { arguments: text } }] })),
    );
    return encodeServerSentEvents([
      ...[...callStarts, ...interleaveEvents([...textDeltas, ...eventLists])].map((delta) => ({
        choices: [{ delta }],
      })),
      { choices: [{ delta: {}, finish_reason: 'stop' }] },
      { choices: [], usage: this.usage },
    ]);
  },
};

export const PROTOCOLS = {
  'bedrock/us.anthropic.claude-sonnet-5': converseProtocol,
  'anthropic/claude-sonnet-5': messagesProtocol,
  'openai/gpt-5': responsesProtocol,
  'ollama/qwen3': chatProtocol,
};
