import { EventSourceParserStream } from 'eventsource-parser/stream';
import type { RunEvent } from '../api/contract/types.ts';
import { ApiError } from './error.ts';
import type { Transport } from './transport.ts';

export interface EventOptions {
  /** The id of the last event received, or a result's `lastEventId`. */
  after?: number;
  signal?: AbortSignal;
}

const MAX_FAILURE_COUNT = 6;
const RECONNECT_DELAY_MS = 250;

export async function* followEvents(
  transport: Transport,
  runId: string,
  { after: afterEventId, signal }: EventOptions,
): AsyncGenerator<RunEvent> {
  let lastEventId = afterEventId;
  for (let failureCount = 0; ; lastEventId ??= 0) {
    try {
      const headers = {
        accept: 'text/event-stream',
        ...(lastEventId !== undefined && { 'last-event-id': `${lastEventId}` }),
      };
      const response = await transport.sendRequest('events', { path: [runId], headers, signal });
      if (response.status === 204 || !response.body) return;
      failureCount = 0;
      const messages = response.body
        .pipeThrough(new TextDecoderStream())
        .pipeThrough(new EventSourceParserStream(), { signal });
      for await (const { id, event, data } of iterateChunks(messages)) {
        signal?.throwIfAborted();
        if (id) lastEventId = Number(id);
        yield { ...(id && { id: lastEventId }), event, data: transport.parseBody(data) } as RunEvent;
        if (event === 'done') return;
      }
    } catch (error) {
      signal?.throwIfAborted();
      const isPermanent = error instanceof ApiError && error.status < 500 && error.status !== 429;
      if (isPermanent || ++failureCount === MAX_FAILURE_COUNT) throw error;
    }
    await new Promise((resolve) => setTimeout(resolve, RECONNECT_DELAY_MS * 2 ** failureCount));
    signal?.throwIfAborted();
  }
}

/** Some browsers do not support async iteration of a `ReadableStream`. */
async function* iterateChunks<T>(stream: ReadableStream<T>): AsyncGenerator<T> {
  const reader = stream.getReader();
  try {
    for (let readResult = await reader.read(); !readResult.done; readResult = await reader.read())
      yield readResult.value;
  } finally {
    await reader.cancel().catch(() => {});
  }
}
