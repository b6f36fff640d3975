import { NO_USAGE } from '../core/messages/usage.ts';
import { watchRun } from '../runs/log/follow.ts';
import type { RunRecord } from '../runs/log/records.ts';
import { getRunCall, listOpenCalls, type Run, type RunCall, type RunTurn } from '../runs/log/run.ts';
import { getLastEventId } from '../runs/projections/feedback.ts';
import { listPendingRequests } from '../runs/projections/pending.ts';
import {
  buildCallTrace,
  buildPrefetchTrace,
  buildStepTrace,
  type CallTrace,
  type StepTrace,
} from '../runs/projections/result.ts';
import { toCompactionTrace } from '../runs/projections/timeline.ts';
import type { RunEvent } from './contract/types.ts';
import type { RequestContext } from './options.ts';
import { ReplyTextStream } from './reply-text.ts';
import { buildVisibleResult, toVisibleEvent } from './views.ts';

const POLL_INTERVAL_MS = 500;
const TEXT_POLL_INTERVAL_MS = 100;

export interface StreamPosition {
  /** The number of the last record that the consumer has received. */
  afterRecordNumber: number;
  /** If true, the consumer may have received text that follows record `afterRecordNumber`. */
  isReconnect: boolean;
}

/** Yields the events that the caller may read, until the run ends or `signal` aborts. */
export async function* streamRunEvents(
  requestContext: RequestContext,
  initialRun: Run,
  position: StreamPosition,
  signal: AbortSignal,
): AsyncGenerator<RunEvent> {
  const { runs } = requestContext.services;
  const reader = new RunEventReader(requestContext, initialRun, position);
  for (let run = initialRun; !signal.aborted;) {
    const pollIntervalMs = run.created.stream && run.status === 'running' ? TEXT_POLL_INTERVAL_MS : POLL_INTERVAL_MS;
    using watcher = watchRun(runs, run.id, pollIntervalMs, signal);
    run = await runs.read(run.id);
    for await (const event of reader.readNewEvents(run)) yield toVisibleEvent(requestContext, run, event);
    if (run.closed) return;
    await watcher.changed;
  }
}

/** Converts new log records to events. At most one event has a given record number as its `id`. */
class RunEventReader {
  readonly #requestContext: RequestContext;
  readonly #replyText: ReplyTextStream;
  readonly #childReplyTexts = new Map<string, ReplyTextStream>();
  /** The records that the consumer received before this connection. */
  readonly #knownRecords: readonly RunRecord[];
  readonly #isReconnect: boolean;
  #readRecordCount: number;
  #stepCount: number;

  constructor(requestContext: RequestContext, run: Run, { afterRecordNumber, isReconnect }: StreamPosition) {
    const knownRecords = run.records.slice(0, afterRecordNumber);
    this.#requestContext = requestContext;
    this.#readRecordCount = knownRecords.length;
    this.#stepCount = knownRecords.filter(({ type }) => type === 'replied' || type === 'planned').length;
    this.#replyText = new ReplyTextStream(
      requestContext.services,
      this.#stepCount,
      isReconnect ? this.#stepCount + 1 : 0,
    );
    this.#knownRecords = knownRecords;
    this.#isReconnect = isReconnect;
  }

  async *readNewEvents(run: Run): AsyncGenerator<RunEvent> {
    const lastRecordNumber = getLastEventId(run);
    const statusEvent = this.#readRecordCount < lastRecordNumber ? await this.#buildStatusEvent(run) : undefined;
    for (const record of run.records.slice(this.#readRecordCount)) {
      const id = ++this.#readRecordCount;
      if (record.type === 'replied') yield* this.#replyText.emitRecordedReplies(run, this.#stepCount + 1);
      if (record.type === 'reported') yield* this.#readChildText(record.runId);
      const event = this.#buildRecordEvent(run, record);
      if (event) yield statusEvent && id === lastRecordNumber ? event : { id, ...event };
    }
    if (run.created.kind === 'agent') yield* this.#replyText.emitAvailableText(run);
    for (const { child } of run.status === 'running' ? listOpenCalls(run) : []) {
      if (child) yield* this.#readChildText(child.runId);
    }
    if (statusEvent) yield { id: lastRecordNumber, ...statusEvent };
  }

  /** Reports `waiting` or `done` only if it is the current status, because a consumer may disconnect on either. */
  async #buildStatusEvent(run: Run): Promise<RunEvent | undefined> {
    if (run.closed) return { event: 'done', data: await buildVisibleResult(this.#requestContext, run) };
    return run.status === 'waiting'
      ? { event: 'waiting', data: { runId: run.id, pending: listPendingRequests(run) } }
      : undefined;
  }

  #buildRecordEvent(run: Run, record: RunRecord): RunEvent | undefined {
    if (record.type === 'replied') return { event: 'step', data: traceReplyStep(run, ++this.#stepCount) };
    if (record.type === 'started' && record.prefetch)
      return { event: 'step', data: buildPrefetchTrace(run, traceCallAsRequested) };
    if (record.type === 'planned')
      return { event: 'step', data: traceWorkflowStep(run, record.callId, ++this.#stepCount) };
    if (record.type === 'compacted')
      return { event: 'compaction', data: { runId: run.id, ...toCompactionTrace(record) } };
    const isCallEnded =
      record.type === 'finished' ||
      record.type === 'resolved' ||
      (record.type === 'decided' && record.decision !== 'approved');
    return isCallEnded ? { event: 'tool', data: buildCallTrace(run, getRunCall(run, record.callId)) } : undefined;
  }

  async *#readChildText(runId: string): AsyncGenerator<RunEvent> {
    const child = await this.#requestContext.services.runs.find(runId);
    if (!child) return;
    const replyText = this.#childReplyTexts.get(runId) ?? this.#createChildReplyText(child);
    this.#childReplyTexts.set(runId, replyText);
    yield* replyText.emitAvailableText(child);
  }

  /** A child's text is sent before the parent's `reported` record, so replies in a known record count as sent. */
  #createChildReplyText(child: Run): ReplyTextStream {
    const reportedRecordCounts = this.#knownRecords.flatMap((record) =>
      record.type === 'reported' && record.runId === child.id ? [record.records] : [],
    );
    const sentReplyCount = child.records
      .slice(0, reportedRecordCounts.at(-1) ?? 0)
      .filter(({ type }) => type === 'replied').length;
    return new ReplyTextStream(
      this.#requestContext.services,
      sentReplyCount,
      this.#isReconnect ? child.turns.length + 1 : 0,
    );
  }
}

function traceReplyStep(run: Run, stepNumber: number): StepTrace {
  return buildStepTrace(run, run.turns[stepNumber - 1] as RunTurn, stepNumber, traceCallAsRequested);
}

function traceWorkflowStep(run: Run, callId: string, stepNumber: number): StepTrace {
  const call = getRunCall(run, callId);
  const toolCalls = [traceCallAsRequested(run, call)];
  return { step: stepNumber, purpose: 'step', id: call.stepKey, text: '', usage: NO_USAGE, durationMs: 0, toolCalls };
}

/** Traces `call` as it was when requested, so that a `step` event is identical on every read. */
function traceCallAsRequested(run: Run, call: RunCall): CallTrace {
  return buildCallTrace(
    { ...run, closed: undefined, children: new Map() },
    {
      ...call,
      notification: undefined,
      decided: undefined,
      resolution: undefined,
      result: call.refusal && call.result,
    },
  );
}
