import { createParser } from 'eventsource-parser';
import { parseJson } from '../../core/util/json.ts';
import { createIncompleteReplyError } from '../errors.ts';
import { peekBody, readJson } from './response-body.ts';

/** The value that `readEvents` yields for the `[DONE]` that ends a Chat Completions stream. */
export const END_MARKER = {};

/** Returns `reply` if the body of `response` is JSON, or `events` if it is a stream. */
export async function readResponse<Reply, Event>(
  response: Response,
): Promise<
  { reply: Reply; events?: undefined } | { reply?: undefined; events: AsyncIterable<Event & { error?: object }> }
> {
  if (!response.body) throw createIncompleteReplyError();
  const { isJson, chunks } = await peekBody(response.body);
  return isJson ? { reply: await readJson<Reply>(chunks) } : { events: readEvents<Event>(chunks) };
}

/** Yields the JSON data of each server-sent event. An event named `error` always has an `error` property. */
async function* readEvents<Event>(body: AsyncIterable<Uint8Array>): AsyncGenerator<Event & { error?: object }> {
  const messages: { event?: string; data: string }[] = [];
  const parser = createParser({ onEvent: (message) => messages.push(message) });
  for await (const text of decodeBody(body)) {
    parser.feed(text);
    for (const { event, data } of messages.splice(0)) {
      if (data.startsWith('[DONE]')) return yield END_MARKER as Event & object;
      if (!data || event === 'ping') continue;
      const value = parseJson<Event & { error?: object }>(data);
      yield event === 'error' ? { ...value, error: value.error ?? value } : value;
    }
  }
}

async function* decodeBody(body: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  for await (const chunk of body) yield decoder.decode(chunk, { stream: true });
  // Some servers do not end their last event with a blank line.
  yield '\n\n';
}
