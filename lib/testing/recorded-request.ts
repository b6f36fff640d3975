import { parsePrefetchText } from '../core/templates/prefetch-text.ts';
import { countRepresentedReplies, SUMMARY_REQUEST } from '../core/templates/summary-tag.ts';
import { listAttachmentBlocks } from './attachments.ts';
import {
  type Conversation,
  type ConversationTurn,
  filterBlocks,
  getBlockText,
  joinTextBlocks,
  listBlocks,
  parseJsonOrText,
} from './conversation.ts';
import type { RecordedMessage, RecordedRequest } from './script.ts';

type WireFields = Pick<RecordedRequest, 'protocol' | 'tool' | 'body' | 'headers'>;

export function toRecordedRequest(conversation: Conversation, wireFields: WireFields): RecordedRequest {
  const { model, stream, serviceTier, system, tools, turns } = conversation;
  const messages = turns.map((turn, index) => toRecordedMessage(turn, turns[index - 1]));
  return {
    ...wireFields,
    model,
    stream,
    serviceTier,
    system: joinTextBlocks(system),
    tools: filterBlocks('tool', tools).map(({ name, description, parameters }) => ({ name, description, parameters })),
    messages,
    results: messages.flatMap((message) => message.results),
    files: listAttachmentBlocks(conversation).map(({ mediaType, name, data }) => ({
      mediaType,
      name,
      bytes: Buffer.from(data, 'base64'),
    })),
    step: messages.reduce((sum, { role, text }) => sum + (role === 'assistant' ? countRepresentedReplies(text) : 0), 1),
    isSummaryRequest: messages.at(-1)?.text.includes(SUMMARY_REQUEST) ?? false,
    prompt: listBlocks(conversation).map(getBlockText).filter(Boolean).join('\n'),
  };
}

function toRecordedMessage(
  { role, blocks }: ConversationTurn,
  previousTurn: ConversationTurn | undefined,
): RecordedMessage {
  const callOrder = filterBlocks('call', previousTurn?.blocks ?? []).map((call) => call.id);
  const results = [
    ...filterBlocks('result', blocks).sort((a, b) => callOrder.indexOf(a.id) - callOrder.indexOf(b.id)),
    ...(role === 'user' ? parsePrefetchText(joinTextBlocks(blocks)) : []),
  ];
  return {
    role,
    text: joinTextBlocks(blocks),
    calls: filterBlocks('call', blocks).map(({ name, input }) => ({ tool: name, input })),
    results: results.map(({ text, isError }) => ({ text, value: parseJsonOrText(text), isError })),
  };
}
