import { stringifyJson } from '../../core/util/json.ts';
import type { ScriptedAnswer } from '../answer.ts';
import type { Conversation } from '../conversation.ts';
import type { CachingMode } from '../prompt-cache.ts';
import type { RequestViolation } from '../request-validation.ts';
import type { RecordedRequest, ScriptedError } from '../script.ts';

export interface WireResponse {
  status: number;
  headers: Record<string, string>;
  chunks: (string | Uint8Array)[];
}

/** Parses the requests and serializes the responses of one service. */
export interface WireProtocol<Body = unknown> {
  name: RecordedRequest['protocol'];
  path: RegExp;
  caching: CachingMode;
  /** May throw on a body of the wrong shape. */
  parseRequest(body: Body, path: string): Conversation;
  /** Applies this service's own checks. `createResponder` applies those that all services share. */
  findViolation(conversation: Conversation, body: Body, headers: RecordedRequest['headers']): RequestViolation;
  buildResponseBody(answer: ScriptedAnswer): object;
  buildStreamResponse(answer: ScriptedAnswer, body: Body): WireResponse | Promise<WireResponse>;
  /** Builds a response with status 400, which no client retries. */
  buildRejection(message: string): WireResponse;
  buildErrorResponse(error: ScriptedError): WireResponse;
}

export type ServerEvent = { type: string; [field: string]: unknown };

export function createJsonWireResponse(
  status: number,
  body: object,
  headers: Record<string, string> = {},
): WireResponse {
  return { status, headers: { 'content-type': 'application/json', ...headers }, chunks: [stringifyJson(body)] };
}

export function createEventStreamResponse(events: string[]): WireResponse {
  return {
    status: 200,
    headers: { 'content-type': 'text/event-stream' },
    chunks: events.map((event) => `${event}\n\n`),
  };
}

export function formatNamedEvent(event: ServerEvent): string {
  return `event: ${event.type}\ndata: ${stringifyJson(event)}`;
}

/** Splits `text` without dropping whitespace. Returns `['']` for empty text. */
export function splitIntoWords(text: string): string[] {
  return text.match(/\S+\s*|\s+/g) ?? [''];
}
