import { getMessageCalls } from '../../core/messages/messages.ts';
import { addUsage, NO_USAGE } from '../../core/messages/usage.ts';
import { applyResolution } from '../resolution.ts';
import type {
  ApprovalDecisionRecord,
  CallStatus,
  ChildStatusRecord,
  CompactionRecord,
  ModelResponseRecord,
  RunCreatedRecord,
  RunRecord,
  RunStatus,
  SentNotifications,
  SessionAcquiredRecord,
  Timestamped,
} from './records.ts';
import {
  computeRunningMs,
  findChildStatus,
  getAgentSnapshot,
  getExecutionName,
  getRunCall,
  isAwaitingDecision,
  isOpenStatus,
  isPaused,
  isWaitingForIncident,
  isWaitingForSession,
  listOpenCalls,
  type Run,
  type RunCall,
} from './run.ts';
import { trackSlackMessages } from './slack-messages.ts';

/** Exceeds the number of task attempts that one wait state can abandon. */
const MAX_PREVIOUS_TASK_TOKENS = 8;

/**
 * `previousRun` is the replay of a prefix of `records`. If passed, only the remaining records are applied, to a copy.
 */
export function replayRunLog(id: string, records: readonly RunRecord[], previousRun?: Run): Run {
  if (previousRun?.records.length === records.length) return previousRun;
  const run = previousRun ? copyRun(previousRun, records) : createEmptyRun(id, records);
  const { created } = run;
  for (let index = previousRun?.records.length ?? 0; index < records.length; index++) {
    const record = records[index] as RunRecord;
    // A label changes no state, and `updatedAt` must remain the time of the run's last activity.
    if (record.type === 'labelled') continue;
    run.runningMs = computeRunningMs(run, record.at);
    run.updatedAt = record.at;
    if (record.encrypted) run.hasEncryptedValues = true;
    if ('usage' in record && record.usage) run.ownUsage = addUsage(run.ownUsage, record.usage);
    const hasUnknownWriteChange = !run.closed && isUnknownWriteChange(run, record);
    applyRecord(run, record, index);
    if (run.hasReleasedSlot && !run.isSuspended && !run.closed) {
      run.admitted = undefined;
      run.requeuedAtRecord = index + 1;
    }
    const status = computeStatus(run);
    const isWaitingAgain = status === 'waiting' && record.type === 'reported' && record.status === 'waiting';
    if (status !== run.status || isWaitingAgain || hasUnknownWriteChange) run.revision = index + 1;
    if (changesApprovalCount(record)) run.revision = index + 1;
    // The parent workflow must be notified of this record, even if the status stays `queued`.
    if (record.type === 'acquired' && created.parent) run.revision = index + 1;
    if (trackSlackMessages(run, record, index + 1) && !run.closed) run.revision = index + 1;
    run.status = status;
    run.hasReleasedSlot = created.queue !== undefined && run.isSuspended && (run.hasReleasedSlot || isPaused(run));
  }
  run.usage = run.children.values().reduce((usage, { total: totalUsage }) => addUsage(usage, totalUsage), run.ownUsage);
  return run;
}

function createEmptyRun(id: string, records: readonly RunRecord[]): Run {
  const created = records[0] as Timestamped<RunCreatedRecord>;
  return {
    id,
    records,
    created,
    expiresAt: created.at + created.retentionMs,
    status: 'queued',
    revision: 1,
    attempt: 1,
    attemptStartedAt: created.at,
    continuationCount: 0,
    executionStartIndex: 0,
    earlierRunIds: created.session?.earlierRuns ?? [],
    calls: new Map(),
    usage: NO_USAGE,
    ownUsage: NO_USAGE,
    previousTaskTokens: [],
    isSuspended: false,
    updatedAt: created.at,
    runningMs: 0,
    turns: [],
    compactions: [],
    userMessages: [],
    children: new Map(),
    loopItems: new Map(),
    completedLoopItems: new Map(),
  };
}

/** Copies every field that `applyRecord` mutates. */
function copyRun({ views: _views, ...run }: Run, records: readonly RunRecord[]): Run {
  const calls = new Map<string, RunCall>();
  for (const call of run.calls.values()) calls.set(call.id, { ...call });
  return {
    ...run,
    records,
    calls,
    turns: run.turns.map((turn) => ({ ...turn, calls: turn.calls.map(({ id }) => calls.get(id) as RunCall) })),
    userMessages: [...run.userMessages],
    children: new Map(run.children),
    loopItems: new Map(run.loopItems),
    completedLoopItems: new Map(run.completedLoopItems),
  };
}

function isUnknownWriteChange({ children }: Run, record: RunRecord): boolean {
  if (record.type !== 'reported')
    return record.type === 'resolved' || (record.type === 'finished' && record.status === 'unknown');
  return (record.unknown?.length ?? 0) !== (children.get(record.runId)?.unknown?.length ?? 0);
}

/** The summary counts the undecided approvals. `isUnknownWriteChange` covers those that a resolution supersedes. */
function changesApprovalCount(record: RunRecord): boolean {
  if (record.type === 'replied') return record.screenings.some(({ approval }) => approval);
  return record.type === 'decided' || record.type === 'rescreened' || (record.type === 'planned' && !!record.approval);
}

function computeStatus(run: Run): RunStatus {
  if (run.closed) return run.closed.ending.status;
  if (!(run.agentSnapshot ?? run.workflowSnapshot) || (run.created.queue && !run.admitted)) return 'queued';
  if (isWaitingForIncident(run) || isWaitingForSession(run)) return 'queued';
  if (!run.isSuspended) return 'running';
  const isAwaitingInput = (call: RunCall): boolean =>
    isAwaitingDecision(call) || findChildStatus(run, call)?.status === 'waiting';
  const openCalls = listOpenCalls(run);
  const unqueuedCalls = openCalls.filter((call) => !findChildStatus(run, call)?.waitsForSession);
  if (openCalls.length > 0 && unqueuedCalls.length === 0) return 'queued';
  return unqueuedCalls.every(isAwaitingInput) ? 'waiting' : 'running';
}

function applyRecord(run: Run, record: RunRecord, index: number): void {
  const { attempt } = run;
  switch (record.type) {
    case 'dequeued':
      run.hasAcquiredIncident = true;
      if (record.incident) run.created = { ...run.created, incident: record.incident };
      break;
    case 'acquired':
      acquireSession(run, record);
      break;
    case 'admitted':
      run.admitted = record;
      run.isSuspended = false;
      break;
    case 'started':
      run.agentSnapshot = record;
      for (const call of record.prefetch?.calls ?? [])
        addCall(run, { ...call, id: getNextCallId(run), attempt }, record.at);
      break;
    case 'outlined':
      run.workflowSnapshot = { ...record, attempt };
      break;
    case 'replied':
      run.turns.push({ ...record, attempt, calls: addResponseCalls(run, record) });
      run.taskToken = undefined;
      if (record.stop === 'context_full') run.hasContextOverflow = true;
      break;
    case 'modelFailed':
      if (record.code === 'context_full') run.hasContextOverflow = true;
      break;
    case 'compacted':
      applyCompaction(run, record);
      break;
    case 'planned':
      addCall(run, { ...record, id: record.callId, attempt }, record.at);
      run.taskToken = undefined;
      break;
    case 'notified':
      applyNotificationResults(run, record);
      break;
    case 'waiting':
      applyNotificationResults(run, record);
      run.previousTaskTokens = run.taskToken
        ? [...run.previousTaskTokens, run.taskToken].slice(-MAX_PREVIOUS_TASK_TOKENS)
        : [];
      run.taskToken = record.token;
      run.isSuspended = true;
      break;
    case 'decided':
      applyApprovalDecision(run, record);
      break;
    case 'rescreened': {
      const { args, approval, refusal: rejection, fingerprint } = record;
      const call = Object.assign(getRunCall(run, record.callId), { args, approval, refusal: rejection, fingerprint });
      call.waivedBy = record.waivedBy;
      call.laterWrites = undefined;
      if (approval) call.decided = call.notification = undefined;
      if (approval?.isRenewal) call.renewalCount = (call.renewalCount ?? 0) + 1;
      addCall(run, call, record.at);
      break;
    }
    case 'said':
      run.userMessages.push({ ...record, precedingTurnCount: run.turns.length, usageBefore: run.ownUsage });
      run.isSuspended = false;
      run.runningMs = 0;
      break;
    case 'reported':
      applyChildStatus(run, record);
      break;
    case 'claimed':
      getRunCall(run, record.callId).claim = record;
      break;
    case 'released':
      getRunCall(run, record.callId).claim = undefined;
      break;
    case 'finished':
      getRunCall(run, record.callId).result = { ...record, attempt };
      break;
    case 'resolved':
      applyResolution(run, record);
      break;
    case 'listed':
      run.loopItems.set(record.stepKey, { ...record, attempt });
      break;
    case 'advanced':
      run.completedLoopItems.set(
        record.stepKey,
        new Set(record.items).union(run.completedLoopItems.get(record.stepKey) ?? new Set()),
      );
      break;
    case 'continued':
      if (record.execution !== getExecutionName(run)) break;
      run.continuationCount += 1;
      run.executionStartIndex = index;
      break;
    case 'closed':
      run.closed = record;
      run.isSuspended = false;
      break;
    case 'resumed':
      run.attempt += 1;
      run.attemptStartedAt = record.at;
      run.continuationCount = 0;
      run.executionStartIndex = index;
      run.runningMs = 0;
      run.admitted = undefined;
      run.hasAcquiredIncident = undefined;
      run.hasAcquiredSession = undefined;
      run.requeuedAtRecord = undefined;
      run.closed = undefined;
      run.taskToken = undefined;
      break;
  }
}

function applyCompaction(run: Run, record: CompactionRecord): void {
  const { turns, userMessages } = run;
  const groupCount = 1 + turns.length + userMessages.length;
  run.compactions = [...run.compactions, { ...record, precedingTurnCount: turns.length, groupCount }];
  run.hasContextOverflow = undefined;
  const snapshot = getAgentSnapshot(run);
  const { tools, earlier: sessionHistory, sessionSummary } = snapshot;
  if (record.addedTool) run.agentSnapshot = { ...snapshot, tools: [...tools, record.addedTool] };
  if (record.cause !== 'session' || !sessionHistory || !sessionSummary) return;
  run.agentSnapshot = {
    ...snapshot,
    earlier: { ...sessionHistory, messages: [...record.messages, ...sessionHistory.messages] },
    sessionSummary: { ...sessionSummary, text: record.text, newMessages: undefined },
  };
}

function applyNotificationResults(run: Run, { notices: results }: SentNotifications): void {
  for (const result of results) getRunCall(run, result.callId).notification = result;
}

function acquireSession(run: Run, { earlierRuns, earlier: sessionHistory }: SessionAcquiredRecord): void {
  run.hasAcquiredSession = true;
  run.earlierRunIds = earlierRuns;
  run.isSuspended = false;
  if (!run.agentSnapshot || !sessionHistory) return;
  const {
    messages = [],
    stored: storedResults = [],
    calls = 0,
    unknownWrites: knownWrites = [],
  } = run.agentSnapshot.earlier ?? {};
  const laterWrites = (sessionHistory.unknownWrites ?? []).filter(
    ({ runId, callId }) =>
      runId !== run.id && !knownWrites.some((write) => write.runId === runId && write.callId === callId),
  );
  if (laterWrites.length > 0)
    for (const call of listOpenCalls(run)) call.laterWrites = [...(call.laterWrites ?? []), ...laterWrites];
  // The next call id must follow the call ids of the runs between this run's attempts.
  run.agentSnapshot = {
    ...run.agentSnapshot,
    earlier: {
      ...sessionHistory,
      messages,
      stored: storedResults,
      calls: Math.max(calls, sessionHistory.calls - run.calls.size),
    },
  };
}

function getNextCallId({ agentSnapshot, calls }: Run): string {
  return `c${(agentSnapshot?.earlier?.calls ?? 0) + calls.size + 1}`;
}

function addResponseCalls(
  run: Run,
  { message, screenings: decisions, at: recordedAt }: Timestamped<ModelResponseRecord>,
): RunCall[] {
  return getMessageCalls(message).map(({ name, input }, index) => {
    const id = getNextCallId(run);
    return addCall(run, { id, tool: name, input, attempt: run.attempt, ...decisions[index] }, recordedAt);
  });
}

/** Release 0.1.0 stored this rejection with no `code`. */
const FORMAT_1_REPEATED_CALL_PREFIX = 'Not run: you have already made this exact call twice.';

function addCall(run: Run, call: RunCall, recordedAt: number): RunCall {
  if (call.refusal?.message.startsWith(FORMAT_1_REPEATED_CALL_PREFIX))
    call.refusal = { ...call.refusal, code: 'repeated_call' };
  if (call.refusal) call.result = createSkippedResult(run, call.refusal.status, call.refusal.message, recordedAt);
  run.calls.set(call.id, call);
  return call;
}

function applyApprovalDecision(run: Run, record: Timestamped<ApprovalDecisionRecord>): void {
  const call = getRunCall(run, record.callId);
  call.decided = record;
  run.isSuspended = false;
  if (record.decision === 'approved') return;
  const reason = record.decision === 'denied' ? 'A person denied this call' : 'Nobody approved this call in time';
  const comment = record.comment ? ` Their comment: ${record.comment}` : '';
  call.result = createSkippedResult(run, record.decision, `${reason}, so it did not run.${comment}`, record.at);
}

function applyChildStatus(run: Run, childStatus: ChildStatusRecord): void {
  run.children.set(childStatus.runId, childStatus);
  if (!isOpenStatus(childStatus.status)) run.isSuspended = false;
}

function createSkippedResult(run: Run, status: CallStatus, output: string, recordedAt: number): RunCall['result'] {
  return { status, output, startedAt: recordedAt, durationMs: 0, at: recordedAt, attempt: run.attempt };
}
