import type { Json } from '../util/json.ts';

/** Data that must be sent back to the provider, such as a signature. Only the adapter that wrote it reads it. */
type ProviderReplayData = Json;

export interface TextPart {
  type: 'text';
  text: string;
  replay?: ProviderReplayData;
}

export interface ReasoningPart {
  type: 'reasoning';
  replay: ProviderReplayData;
}

export interface CallPart {
  type: 'call';
  /** The provider's id, which may be blank or duplicated. Adapters normalize it when they send history. */
  id: string;
  /** The name that the model generated, which may be unknown or invalid. */
  name: string;
  /** The parsed arguments, or their text if that is not JSON. */
  input: Json;
  replay?: ProviderReplayData;
}

export type AssistantPart = TextPart | ReasoningPart | CallPart;

/** An image, audio file or document, for a model that accepts it natively. */
export interface FilePart {
  type: 'file';
  name: string;
  mediaType: string;
  /** The blob store key of the file's content. */
  blob: string;
  /** The estimated number of tokens that the file adds to a prompt. */
  tokens: number;
}

export type UserPart = TextPart | FilePart;

export interface UserMessage {
  role: 'user';
  parts: UserPart[];
}

export interface AssistantMessage {
  role: 'assistant';
  /** The id of the model that generated the message. No other model is sent its reasoning or `replay`. */
  model: string;
  parts: AssistantPart[];
}

/** Follows an assistant message that has calls, with one result for each, in the same order. */
export interface ToolMessage {
  role: 'tool';
  results: { text: string; isError: boolean }[];
}

export type Message = UserMessage | AssistantMessage | ToolMessage;

export function getMessageText(message: Pick<AssistantMessage, 'parts'>): string {
  return message.parts.flatMap((part) => (part.type === 'text' ? [part.text] : [])).join('');
}

export function getMessageCalls(message: Pick<AssistantMessage, 'parts'>): CallPart[] {
  return message.parts.filter((part) => part.type === 'call');
}

export function createUserMessage(text: string, attachments: UserPart[] = []): UserMessage {
  return { role: 'user', parts: [{ type: 'text', text }, ...attachments] };
}

export type StopReason = 'done' | 'tools' | 'truncated' | 'refused' | 'malformed' | 'context_full';

export interface ModelRefusal {
  /** Whether the model or its provider refused, or a configured guardrail blocked the content. */
  source: 'model' | 'guardrail';
  /** The provider's category and explanation, if it returned them. */
  reason?: string;
}
