import { type AssistantPart, createUserMessage, type Message, type UserPart } from '../../core/messages/messages.ts';
import { CHARS_PER_TOKEN } from '../../core/messages/tokens.ts';
import { findReplacementTag } from '../../core/templates/input-data.ts';
import { stringifyJson } from '../../core/util/json.ts';
import { alignToCodePoint } from '../../core/util/text.ts';
import { MODEL_MESSAGES } from '../model-messages.ts';
import { estimateMessageTokens } from './context-window.ts';

/** Large enough for the heading of a preview, which contains the id of its stored result. */
const MIN_PART_CHARS = 300;
/** Large enough for a turn's first and last messages, each truncated to `MIN_PART_CHARS`. */
const MIN_TURN_TOKENS = 250;

/**
 * Returns the newest `turns` that fit in `maxTokens` together, oldest first. A turn of more than half of `maxTokens` is
 * shortened as far as necessary, so that it does not displace the others.
 */
export function fitTurns(turns: Message[][], maxTokens: number): Message[][] {
  const measuredTurns = turns.map((messages) => ({ messages, tokens: estimateMessageTokens(messages) }));
  const isOversized = ({ tokens }: { tokens: number }): boolean => tokens > Math.max(maxTokens / 2, MIN_TURN_TOKENS);
  const reservedTokens = Math.max(MIN_TURN_TOKENS, maxTokens / 4 / (measuredTurns.filter(isOversized).length || 1));
  let remainingTokens = maxTokens;
  const lastOmittedIndex = measuredTurns.findLastIndex((turn) => {
    const tokens = isOversized(turn) ? reservedTokens : turn.tokens;
    if (tokens > remainingTokens) return true;
    remainingTokens -= tokens;
    return false;
  });
  const retainedTurns = measuredTurns.slice(lastOmittedIndex + 1);
  const allocatedTokens = reservedTokens + remainingTokens / retainedTurns.filter(isOversized).length;
  return retainedTurns.map((turn) =>
    isOversized(turn) && turn.tokens > allocatedTokens ? shortenTurn(turn.messages, allocatedTokens) : turn.messages,
  );
}

/** Reasoning signatures are bound to the original prompt, so they are invalid in any other. */
export function omitReasoning(message: Message): Message {
  if (message.role !== 'assistant') return message;
  const parts = message.parts.flatMap((part) => (part.type === 'reasoning' ? [] : [{ ...part, replay: undefined }]));
  return { role: 'assistant', model: '', parts };
}

/** Truncates the longest parts first, by a binary search for the greatest part length that fits `maxTokens`. */
export function shortenTurn(messages: Message[], maxTokens: number): Message[] {
  const shortenParts = (maxChars: number): Message[] => messages.map((message) => shortenMessage(message, maxChars));
  let [minPartChars, maxPartChars] = [MIN_PART_CHARS, Math.floor(maxTokens * CHARS_PER_TOKEN)];
  while (minPartChars < maxPartChars) {
    const candidateChars = Math.ceil((minPartChars + maxPartChars) / 2);
    if (estimateMessageTokens(shortenParts(candidateChars)) <= maxTokens) minPartChars = candidateChars;
    else maxPartChars = candidateChars - 1;
  }
  const shortenedMessages = shortenParts(minPartChars);
  return estimateMessageTokens(shortenedMessages) <= maxTokens
    ? shortenedMessages
    : omitMiddleMessages(shortenedMessages, maxTokens);
}

/** Keeps the start of the turn's first message, and as many of its last messages as fit in `maxTokens`. */
function omitMiddleMessages([originalFirstMessage, ...laterMessages]: Message[], maxTokens: number): Message[] {
  const firstMessage = createUserMessage(MODEL_MESSAGES.omittedMessages);
  if (originalFirstMessage?.role === 'user') firstMessage.parts.unshift(...originalFirstMessage.parts.slice(0, 1));
  let tokenCount = estimateMessageTokens([firstMessage]);
  const lastOmittedIndex = laterMessages.findLastIndex((message) => {
    tokenCount += estimateMessageTokens([message]);
    return tokenCount > maxTokens;
  });
  const retainedMessages = laterMessages.slice(lastOmittedIndex + 1);
  // Providers reject results that do not follow their calls.
  return [firstMessage, ...retainedMessages.slice(retainedMessages[0]?.role === 'tool' ? 1 : 0)];
}

function shortenMessage(message: Message, maxChars: number): Message {
  if (message.role === 'user')
    return { ...message, parts: message.parts.map((part) => shortenUserPart(part, maxChars)) };
  if (message.role === 'assistant')
    return { ...message, parts: message.parts.map((part) => shortenAssistantPart(part, maxChars)) };
  return {
    ...message,
    results: message.results.map((result) => ({ ...result, text: shortenText(result.text, maxChars) })),
  };
}

function shortenUserPart(part: UserPart, maxChars: number): UserPart {
  if (part.type === 'text') return { ...part, text: shortenText(part.text, maxChars) };
  return part.tokens * CHARS_PER_TOKEN <= maxChars
    ? part
    : { type: 'text', text: MODEL_MESSAGES.formatOmittedFile(part.name) };
}

function shortenAssistantPart(part: AssistantPart, maxChars: number): AssistantPart {
  if (part.type === 'text') return { ...part, text: shortenText(part.text, maxChars) };
  if (part.type !== 'call') return part;
  const json = stringifyJson(part.input);
  // Providers require an object, and truncated JSON cannot be parsed as one.
  return json.length <= maxChars ? part : { ...part, input: { shortenedArguments: shortenText(json, maxChars) } };
}

/**
 * Keeps about `maxChars` of the start and the end of `text`: a long text often ends with a question or a conclusion.
 */
export function shortenText(text: string, maxChars: number): string {
  if (text.length <= maxChars) return text;
  const retainedChars = maxChars - MODEL_MESSAGES.formatOmittedText(text.length).length - 1;
  const headEnd = alignToCodePoint(text, Math.ceil((retainedChars * 2) / 3));
  const tailStart = alignToCodePoint(text, text.length - Math.floor(retainedChars / 3));
  const replacement =
    MODEL_MESSAGES.formatOmittedText(tailStart - headEnd) + findReplacementTag(text, headEnd, tailStart);
  return text.slice(0, headEnd) + replacement + text.slice(tailStart);
}
