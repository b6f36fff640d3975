import { stringifyJson } from '../core/util/json.ts';
import { followRun } from '../runs/log/follow.ts';
import type { Run } from '../runs/log/run.ts';
import type { RunEvent } from './contract/types.ts';
import { type StreamPosition, streamRunEvents } from './events.ts';
import { toHttpError } from './http-error.ts';
import { createJsonResponse } from './json-response.ts';
import type { RequestContext } from './options.ts';
import { buildVisibleResult } from './views.ts';

const HEARTBEAT_INTERVAL_MS = 15_000;

export interface ResponseOptions {
  wait?: number;
  stream?: boolean;
  /** The number of the record after which a stream starts. */
  afterRecordNumber?: number;
}

/** Responds with an event stream, or with the result: 200 if the run has ended or is waiting, otherwise 202. */
export async function respondWithRun(
  requestContext: RequestContext,
  run: Run,
  { wait: waitSeconds, stream, afterRecordNumber = 0 }: ResponseOptions,
): Promise<Response> {
  const { honoContext } = requestContext;
  honoContext.header('run-id', run.id);
  if (stream && honoContext.req.header('accept') !== 'application/json') {
    return createEventStreamResponse(requestContext, run, { afterRecordNumber, isReconnect: false });
  }
  const latestRun = await waitForRun(requestContext, run, waitSeconds);
  return createJsonResponse(
    await buildVisibleResult(requestContext, latestRun),
    isEndedOrWaiting(latestRun) ? 200 : 202,
    { 'run-id': run.id },
  );
}

export async function waitForRun(
  { honoContext, services, maxWaitMs }: RequestContext,
  run: Run,
  waitSeconds = 0,
): Promise<Run> {
  if (waitSeconds === 0 || isEndedOrWaiting(run)) return run;
  const { signal, abort } = createTimeoutSignal(honoContext.req.raw.signal, Math.min(waitSeconds * 1000, maxWaitMs));
  let latestRun = run;
  try {
    for await (latestRun of followRun(services.runs, run.id, { signal })) if (isEndedOrWaiting(latestRun)) break;
  } finally {
    abort();
  }
  return latestRun;
}

export function createEventStreamResponse(
  requestContext: RequestContext,
  run: Run,
  position: StreamPosition,
): Response {
  const { honoContext, services, maxWaitMs } = requestContext;
  const { signal, abort } = createTimeoutSignal(honoContext.req.raw.signal, maxWaitMs);
  const { readable, writable } = new TransformStream<Uint8Array, Uint8Array>();
  const writer = writable.getWriter();
  const writeText = (text: string): Promise<void> => writer.write(Buffer.from(text)).catch(abort);
  const heartbeatTimer = setInterval(() => writeText(': heartbeat\n\n'), HEARTBEAT_INTERVAL_MS);
  writer.closed.catch(abort);
  signal.addEventListener('abort', () => clearInterval(heartbeatTimer));

  const writeEvents = async (): Promise<void> => {
    // API Gateway buffers the headers until the first bytes of the body.
    await writeText(': connected\n\n');
    for await (const event of streamRunEvents(requestContext, run, position, signal)) {
      await writeText(formatServerSentEvent(event));
      if (signal.aborted && event.id) break;
    }
  };
  // An error also closes the stream. The consumer's reconnect then either succeeds or receives the error.
  writeEvents()
    .catch((error: Error) => toHttpError(error, services.log))
    .then(() => writer.close())
    .then(abort, abort);
  return honoContext.body(readable, 200, { 'content-type': 'text/event-stream' });
}

function formatServerSentEvent({ id, event, data }: RunEvent): string {
  return `${id ? `id: ${id}\n` : ''}event: ${event}\ndata: ${stringifyJson(data)}\n\n`;
}

function isEndedOrWaiting(run: Run): boolean {
  return run.closed !== undefined || run.status === 'waiting';
}

function createTimeoutSignal(requestSignal: AbortSignal, timeoutMs: number): { signal: AbortSignal; abort(): void } {
  const controller = new AbortController();
  const abort = (): void => {
    clearTimeout(timer);
    controller.abort();
  };
  const timer = setTimeout(abort, timeoutMs);
  requestSignal.addEventListener('abort', abort);
  return { signal: controller.signal, abort };
}
