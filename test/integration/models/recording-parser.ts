/** Computes the expected result of each recorded exchange, without the SDKs or the adapters. */
import { expect } from '@jest/globals';

const joinValues = (items, getValue) => items.map((item) => getValue(item) ?? '').join('');
const parseArguments = (text) => JSON.parse(text || '{}');

function groupBy(items, getKey) {
  return [...new Set(items.map(getKey))].map((groupKey) => items.filter((item) => getKey(item) === groupKey));
}

function parseEvents({ responseText, responseBase64 }) {
  if (responseText) return [...responseText.matchAll(/^data: ?(\{.*)$/gm)].map(([, json]) => JSON.parse(json));
  const events = [];
  // A frame is its length, its headers' length, a checksum, the headers, the payload and another checksum.
  for (
    let remainingBytes = Buffer.from(responseBase64, 'base64');
    remainingBytes.length > 0;
    remainingBytes = remainingBytes.subarray(remainingBytes.readUInt32BE(0))
  ) {
    events.push(
      JSON.parse(
        remainingBytes.subarray(12 + remainingBytes.readUInt32BE(4), remainingBytes.readUInt32BE(0) - 4).toString(),
      ),
    );
  }
  return events;
}

function parseConverseExchange(exchange) {
  const events = exchange.response ? [exchange.response] : parseEvents(exchange);
  const { usage } = events.find((event) => event.usage);
  const blocks = exchange.response?.output.message.content ?? events.map((event) => event.delta ?? {});
  const getInputText = (index) =>
    joinValues(events, (event) => (event.contentBlockIndex === index ? event.delta?.toolUse?.input : ''));
  const toolUses = exchange.response
    ? blocks.flatMap((block) => block.toolUse ?? [])
    : events
        .filter((event) => event.start?.toolUse)
        .map((event) => ({ ...event.start.toolUse, input: parseArguments(getInputText(event.contentBlockIndex)) }));
  const reasoningItems = blocks
    .flatMap((block) => block.reasoningContent ?? [])
    .map((content) => content.reasoningText ?? content);
  const signatures = reasoningItems.flatMap((item) => item.signature ?? item.redactedContent ?? []);
  const signedText = reasoningItems.some((item) => item.signature)
    ? joinValues(reasoningItems, (item) => item.text)
    : '';
  return {
    text: joinValues(blocks, (block) => block.text),
    calls: toolUses.map(({ toolUseId, name, input }) => ({ id: toolUseId, name, input })),
    stop: { end_turn: 'done', tool_use: 'tools', max_tokens: 'truncated', guardrail_intervened: 'refused' }[
      events.find((event) => event.stopReason).stopReason
    ],
    tokens: [
      usage.totalTokens - usage.outputTokens,
      usage.outputTokens,
      usage.cacheReadInputTokens ?? 0,
      usage.cacheWriteInputTokens ?? 0,
    ],
    reasoning: [...signatures, signedText],
  };
}

function parseChatExchange(exchange) {
  const events = exchange.response ? [exchange.response] : parseEvents(exchange);
  const choices = events.flatMap((event) => event.choices?.[0] ?? []);
  const deltas = choices.map((choice) => choice.message ?? choice.delta);
  const callDeltas = deltas.flatMap((delta) => delta.tool_calls ?? []);
  const calls = groupBy(callDeltas, (callDelta) => (exchange.response ? callDelta : callDelta.index)).map((group) => ({
    id: group[0].id,
    name: group[0].function.name,
    input: parseArguments(joinValues(group, (callDelta) => callDelta.function.arguments)),
  }));
  const usage = events.findLast((event) => event.usage)?.usage ?? { prompt_tokens: 0, total_tokens: 0 };
  const refusal = joinValues(deltas, (delta) => delta.refusal);
  const isTruncated = choices.some((choice) => choice.finish_reason === 'length');
  return {
    text: refusal || joinValues(deltas, (delta) => delta.content),
    calls,
    stop: (refusal && 'refused') || (isTruncated && 'truncated') || (calls.length > 0 ? 'tools' : 'done'),
    tokens: [
      usage.prompt_tokens,
      usage.total_tokens - usage.prompt_tokens,
      usage.prompt_tokens_details?.cached_tokens ?? 0,
      usage.prompt_tokens_details?.cache_write_tokens ?? 0,
    ],
    reasoning: [
      joinValues(deltas, (delta) => delta.reasoning_content ?? delta.reasoning),
      ...deltas.flatMap((delta) => delta.reasoning_details ?? []).map((detail) => detail.signature),
      ...deltas.map((delta) => delta.extra_content?.google.thought_signature),
    ],
  };
}

function parseResponsesExchange(exchange) {
  const events = exchange.response ? [] : parseEvents(exchange);
  const { output, usage } = exchange.response ?? events.at(-1).response;
  const filterByType = (type) => output.filter((item) => item.type === type);
  const reasoningItems = filterByType('reasoning').map((item) => item.encrypted_content ?? item.content?.[0]?.text);
  const calls = filterByType('function_call').map((call) => ({
    id: call.call_id,
    name: call.name,
    input: parseArguments(call.arguments),
  }));
  return {
    text: joinValues(filterByType('message'), (message) => joinValues(message.content, (part) => part.text)),
    calls,
    stop: calls.length > 0 ? 'tools' : 'done',
    tokens: [
      usage.input_tokens,
      usage.output_tokens,
      usage.input_tokens_details?.cached_tokens ?? 0,
      usage.input_tokens_details?.cache_write_tokens ?? 0,
    ],
    reasoning: [
      ...reasoningItems,
      ...filterByType('message').map((message) => message.phase),
      ...(reasoningItems.some(Boolean) ? output.map((item) => item.id) : []),
    ],
  };
}

/** `tokens` is [input, output, cache read, cache write]. `reasoning` lists the values that must be sent back. */
export function computeExpectedReply(api, exchange) {
  const expected =
    { 'openai-chat': parseChatExchange, 'openai-responses': parseResponsesExchange }[api]?.(exchange) ??
    parseConverseExchange(exchange);
  // Nova includes its reasoning in the text, and Kimi emits an unclosed `<think>` tag before its answer.
  const text = expected.text.replace(/^\s*(<thinking>.*?<\/thinking>|<think>)\s*/s, '');
  // The adapter estimates an input or output token count that the response reports as 0.
  const tokens = expected.tokens.map((count, index) => (count === 0 && index < 2 ? expect.not.closeTo(0) : count));
  return { ...expected, text, tokens, reasoning: expected.reasoning.filter(Boolean) };
}

/** Returns every non-empty string in `body` whose key is in `keys`, or under any key if `keys` is omitted. */
export function collectStrings(body, keys) {
  const strings = [];
  JSON.stringify(body, (key, value) => {
    if (typeof value === 'string' && value && (keys?.includes(key) ?? true)) strings.push(value);
    return value;
  });
  return strings;
}
