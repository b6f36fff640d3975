import { createUserMessage, getMessageText, type Message } from '../../core/messages/messages.ts';
import { countRepresentedReplies, formatSummaryElement } from '../../core/templates/summary-tag.ts';
import { truncateText } from '../../core/util/text.ts';
import { shortenText } from '../lifecycle/fit-turns.ts';
import { MODEL_MESSAGES } from '../model-messages.ts';

/** Bounds the output tokens of a summary, even in a large context window. */
export const MAX_SUMMARY_CHARS = 12_000;

const MAX_EXCERPT_CHARS = 300;

/**
 * Returns the summary as an assistant message, and the note that follows it. A summary may repeat text from a tool, so
 * it must never be in a user message or in the system prompt.
 */
export function createSummaryMessages(sections: string[], replyCount: number): Message[] {
  const text = formatSummaryElement(sections.filter(Boolean).join('\n\n'), replyCount);
  return [
    { role: 'assistant', model: '', parts: [{ type: 'text', text }] },
    createUserMessage(MODEL_MESSAGES.compacted),
  ];
}

export function countReplies(messages: Message[]): number {
  return messages.reduce(
    (sum, message) => sum + (message.role === 'assistant' ? countRepresentedReplies(getMessageText(message)) : 0),
    0,
  );
}

/** Replaces a summary that the model failed to write: `previousSummary`, and the start of each text in `messages`. */
export function buildFallbackSummary(previousSummary: string, messages: Message[], maxChars: number): string {
  const excerpts = messages.flatMap((message) => {
    // Only the first part of a user message is the user's own text. Any others are attachments.
    const parts =
      message.role === 'assistant' ? message.parts : message.role === 'user' ? message.parts.slice(0, 1) : [];
    const text = parts.flatMap((part) => (part.type === 'text' ? part.text : [])).join(' ');
    return text.trim() ? `${message.role}: ${truncateText(text, MAX_EXCERPT_CHARS).replace(/\s+/g, ' ')}` : [];
  });
  return shortenText([previousSummary, ...excerpts].join('\n').trim(), maxChars);
}
