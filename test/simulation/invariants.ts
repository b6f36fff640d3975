/**
 * Every `run` here is a `StoredRun`. The product's reducer never supplies an expected value: only `checkReportedCalls`
 * calls it, as the code under test.
 */
import { computeToolFingerprint } from '../../lib/engine/policy/tool-fingerprint.ts';
import { replayRunLog } from '../../lib/runs/log/replay.ts';
import { buildCallTrace } from '../../lib/runs/projections/result.ts';
import { findBlockViolation, findUnpairedCall } from '../../lib/testing/request-validation.ts';
import { MINUTE_MS } from './clock.ts';

/** The record types by which an execution advances its run. */
const EXECUTION_RECORD_TYPES = [
  'started',
  'outlined',
  'replied',
  'compacted',
  'planned',
  'listed',
  'advanced',
  'waiting',
  'claimed',
  'closed',
  'continued',
];
/** Four reconciliation intervals. */
const RESUME_TIMEOUT_MS = 20 * MINUTE_MS;
/** The number of faults that exhausts a state's retries. */
const FAULTS_TO_EXHAUST_RETRIES = 4;

const createChecker =
  (simulation, label) =>
  (invariant, isSatisfied, detail = '') =>
    isSatisfied || simulation.reportViolation(invariant, `${label} ${detail}`);
const formatRunLabel = (run) => `${run.created.agent} ${run.id}`;

export function checkRecord(simulation, previousRun, run, { execution }) {
  const checkInvariant = createChecker(simulation, formatRunLabel(run));
  const record = run.records.at(-1);
  if (execution?.runId === run.id && EXECUTION_RECORD_TYPES.includes(record.type))
    checkInvariant('stale attempt', execution.attempt === previousRun.attempt && !previousRun.closed, record.type);
  if (record.type === 'finished')
    checkInvariant('duplicate result', !previousRun.calls.get(record.callId).status, record.callId);
  if (record.type === 'compacted') checkCompaction(simulation, previousRun, record, checkInvariant);
  if (record.type === 'decided')
    checkInvariant('duplicate decision', !previousRun.calls.get(record.callId).decided, record.callId);
  if (record.type === 'closed' && record.by === 'its workflow') {
    const parent = simulation.getRun(run.created.parent.runId);
    const closedIndex = parent.records.findLastIndex(({ type }) => type === 'closed');
    const referencesChild = ({ child }) => child?.runId === run.id && child.attempt === run.attempt;
    checkInvariant(
      'incorrect status',
      parent.records.slice(0, closedIndex + 1).some(referencesChild),
      'cancelled by a workflow that is still running',
    );
  }

  const { agent, queue, session } = run.created;
  const openRuns = simulation.listRuns().filter((otherRun) => !otherRun.closed && otherRun.created.agent === agent);
  if (session) checkSession(simulation, run, checkInvariant);
  if (run.created.waitsForIncident) checkIncident(simulation, checkInvariant);
  if (!queue) return;
  checkInvariant(
    'concurrency limit exceeded',
    openRuns.filter((otherRun) => otherRun.hasConcurrencySlot()).length <= queue.slots,
  );
  if (['replied', 'claimed'].includes(record.type))
    checkInvariant('concurrency limit exceeded', previousRun.hasConcurrencySlot(), 'running without a slot');
}

/** One compaction is enough for each step of a scenario. */
function checkCompaction(simulation, previousRun, { messages }, checkInvariant) {
  const lastRecord = previousRun.records.findLast(({ type }) => type === 'replied' || type === 'compacted');
  checkInvariant('duplicate compaction', lastRecord.type === 'replied');
  checkInvariant('task lost', messages[0].parts[0].text === previousRun.agentSnapshot.task);
  const messagesJson = JSON.stringify(messages);
  for (const { runId, callId, tool } of simulation.writes)
    if (runId === previousRun.id)
      checkInvariant('write lost', messagesJson.includes(`- ${callId} ${tool.name} `), callId);
}

/** All the alerts of a scenario share an entity, and no run waits for an approval. */
function checkIncident(simulation, checkInvariant) {
  const hasStarted = ({ attemptRecords }) => attemptRecords.some(({ type }) => ['dequeued', 'started'].includes(type));
  const runs = simulation.listRuns();
  checkInvariant('two runs in an incident', runs.filter((run) => !run.closed && hasStarted(run)).length <= 1);
  const incidents = runs.flatMap((run) => run.listRecords('dequeued').flatMap(({ incident }) => incident ?? []));
  checkInvariant('two incidents', new Set(incidents.map(({ id }) => id)).size <= 1);
  checkInvariant(
    'incorrect isNew',
    incidents.every(({ isNew, alerts }) => isNew === (alerts.length === 0)),
  );
}

function checkSession(simulation, run, checkInvariant) {
  const { type, earlier: sessionHistory } = run.records.at(-1);
  const { session, dryRun } = run.created;
  const sessionRuns = simulation
    .listRuns()
    .filter(({ created }) => created.session?.key === session.key && !created.dryRun);
  const otherRuns = sessionRuns.filter(({ id }) => id !== run.id);
  const openRuns = sessionRuns.filter(({ closed }) => !closed);
  checkInvariant('two runs in a session', openRuns.filter((openRun) => !openRun.isQueuedForSession()).length <= 1);
  if (['admitted', 'started', 'replied', 'claimed'].includes(type))
    checkInvariant('two runs in a session', !run.isQueuedForSession(), `${type} while it is queued`);
  if (type === 'acquired' && run.attempt === 1) {
    const isEarlierAndQueued = ({ runId, acknowledgedAt }) =>
      acknowledgedAt < run.created.at &&
      openRuns.some((otherRun) => otherRun.id === runId && otherRun.attempt === 1 && otherRun.isQueuedForSession());
    checkInvariant('alerts out of order', !simulation.acceptedAlerts.some(isEarlierAndQueued));
  }
  if (type !== 'started') return;
  const historyJson = JSON.stringify(sessionHistory?.messages ?? []);
  const isInHistory = ({ created }) => historyJson.includes(created.input.name);
  if (!dryRun)
    checkInvariant(
      'turn missing from history',
      otherRuns.filter(({ replies }) => replies.length > 0).every(isInHistory),
    );
  checkInvariant(
    'dry run in history',
    !simulation.listRuns().some((otherRun) => otherRun.created.dryRun && isInHistory(otherRun)),
  );
}

/** Each accepted alert is the input of one run, or is stored once with a run. */
function checkAlerts(simulation) {
  const groupedItems = simulation.table.listAllItems().filter(({ pk }) => pk.startsWith('repeats#'));
  const storedNames = [
    ...simulation.listRuns().flatMap(({ created }) => (created.dryRun ? [] : created.input.name)),
    ...groupedItems.map(({ blob: blobKey }) => JSON.parse(simulation.blobs.get(blobKey)).input.name),
  ];
  for (const { name } of simulation.acceptedAlerts) {
    const copyCount = storedNames.filter((storedName) => storedName === name).length;
    createChecker(simulation, name)(copyCount === 0 ? 'alert lost' : 'alert stored twice', copyCount === 1);
  }
}

export function checkWrite(simulation, { runId, callId, id, tool }) {
  const checkInvariant = createChecker(simulation, id);
  const { calls, agentSnapshot } = simulation.getRun(runId);
  const { decided: decisionRecord, approval } = calls.get(callId);
  const { fingerprint } = agentSnapshot?.tools.find(({ name }) => name === tool.name) ?? calls.get(callId);
  checkInvariant('changed tool ran', computeToolFingerprint(tool) === fingerprint);
  const isApproved = decisionRecord?.decision === 'approved' && simulation.userRequests.has(`approve ${callId}`);
  checkInvariant(
    'duplicate write',
    !simulation.writes.some((write) => write.runId === runId && write.callId === callId),
  );
  checkInvariant('duplicate write', isApproved || !simulation.writes.some((write) => write.id === id), 'by a new call');
  if (approval || tool.approval.when !== 'never')
    checkInvariant('write not approved', isApproved && approval.args.id === id);
}

/** Converts the history that the engine built, before any adapter can repair it. */
function toConversation({ messages }) {
  const turns = messages.map((message, index) => {
    const calls = messages[index - 1]?.parts?.filter(({ type }) => type === 'call');
    const blocks =
      message.parts ??
      message.results.map((result, resultIndex) => ({ type: 'result', id: calls[resultIndex]?.id, ...result }));
    return { role: message.role, blocks };
  });
  return { tools: [], system: [], turns };
}

/** Validates `request`. `run` has the records that `invocation` had read when it built `request`. */
export function checkRequest(simulation, run, { request, compactionCount, isSummary }, invocation) {
  const checkInvariant = createChecker(simulation, formatRunLabel(run));
  const conversation = toConversation(request);
  const requestError = findUnpairedCall(conversation) ?? findBlockViolation(conversation);
  checkInvariant('invalid history', !requestError, requestError);
  const blocks = conversation.turns.flatMap((turn) => turn.blocks);
  for (const { id, text } of blocks.filter(({ type, isError }) => type === 'result' && !isError))
    checkInvariant(
      'invalid history',
      text.includes(blocks.find((call) => call.id === id).input.id),
      'results out of order',
    );

  const serializeCall = ({ request: { system, tools, messages, answer }, isSummary: isSummaryCall }) =>
    [system, tools, ...(answer || isSummaryCall ? messages.slice(0, -1) : messages)].map((part) =>
      JSON.stringify(part),
    );
  const lines = serializeCall({ request, isSummary });
  const hasSameContext = (call) => call.runId === run.id && call.compactionCount === compactionCount;
  for (const earlierCall of simulation.modelCalls.filter(hasSameContext))
    checkInvariant(
      'history changed',
      serializeCall(earlierCall).every((line, index) => line === (lines[index] ?? line)),
    );
  // An invocation that was already in progress cannot see the reply that its duplicate recorded.
  const recordedReplies = invocation.logsAtStart.get(run.id).filter(({ type }) => type === 'replied');
  checkInvariant('duplicate model call', recordedReplies.length <= run.replies.length);
  const recordedCompactions = invocation.logsAtStart.get(run.id).filter(({ type }) => type === 'compacted');
  checkInvariant('duplicate model call', recordedCompactions.length <= compactionCount, 'for a summary');
}

export function checkTimeout(simulation, { runId, attempt }) {
  const run = simulation.getRun(runId);
  const hasMissedResume =
    run.attempt === attempt && !run.isSuspended() && simulation.clock.now - run.records.at(-1).at > RESUME_TIMEOUT_MS;
  createChecker(simulation, formatRunLabel(run))('task success lost', !hasMissedResume);
}

export function checkFinalState(simulation) {
  checkAlerts(simulation);
  for (const run of simulation.listRuns()) {
    const checkInvariant = createChecker(simulation, formatRunLabel(run));
    if (checkInvariant('run never closed', run.closed !== undefined, `after ${run.records.at(-1).type}`))
      checkClosedRun(simulation, run, checkInvariant);
  }
  for (const { runId, callId, id } of simulation.writes) {
    const status = getFinalStatus(simulation.getRun(runId).calls.get(callId));
    createChecker(simulation, id)('write misreported', status === 'ok' || status === 'unknown', status);
    const { summary } = simulation.table.get({ pk: `run#${runId}`, sk: 'summary' }) ?? {};
    if (status === 'unknown') createChecker(simulation, id)('unknown write not listed', summary?.needsAttention);
  }
  const { agent, queue } = simulation.listRuns()[0]?.created ?? {};
  const checkInvariant = createChecker(simulation, agent);
  const slots = simulation.table.listPartition(`slots#${agent}`);
  // An orphaned slot is reclaimed when the next run is queued, and stale queue entries are deleted at that time.
  // That includes an ended run's entry that a slow reconciliation or request rewrote just before it failed.
  const hasLateEntry = simulation.faults.some((fault) =>
    /^(kill|fail|abandon) (reconcile |\w+ after put queue)/.test(fault),
  );
  if (queue)
    checkInvariant(
      'stale queue entry',
      slots.length > 0 || hasLateEntry || simulation.table.listPartition(`queue#${agent}`).length === 0,
    );
  if (simulation.manifests.main.limits.dailyCostUsd) {
    const replies = simulation.listRuns().flatMap((run) => run.replies);
    const costNanoUsd = simulation.table.listPartition('spend#main')[0]?.spent ?? 0;
    checkInvariant(
      'cost not counted',
      costNanoUsd >= replies.length * 1e7,
      `${costNanoUsd / 1e9} for ${replies.length} replies`,
    );
  }
}

function checkClosedRun(simulation, run, checkInvariant) {
  const { id, status, created, records } = run;
  checkInvariant('incorrect status', isOutcomeConsistent(simulation, run), JSON.stringify(run.closed.ending));
  const { summary, openRuns } = simulation.table.get({ pk: `run#${id}`, sk: 'summary' }) ?? {};
  checkInvariant('summary mismatch', summary?.status === status && !openRuns, summary?.status);

  const events = simulation.events.filter(({ detail }) => detail.runId === id).map(({ detail }) => detail);
  const endEvents = events.filter(({ revision }) => revision > records.indexOf(run.closed));
  if (created.dryRun) checkInvariant('dry run published', events.length === 0);
  else
    checkInvariant(
      'event lost',
      endEvents.length > 0 && endEvents.every((event) => event.status === status),
      'Run Ended',
    );
  checkInvariant('duplicate end event', new Set(endEvents.map(({ revision }) => revision)).size <= 1);
  const joinIds = (pendingRequests) => pendingRequests.map((item) => item.id).join();
  for (const [index, { at }] of records.entries()) {
    if (index === 0 || created.dryRun || at - records[index - 1].at < RESUME_TIMEOUT_MS) continue;
    const pendingIds = run.getPrefix(index).listPendingIds().join();
    checkInvariant(
      'event lost',
      events.some(({ pending }) => joinIds(pending) === pendingIds),
      `Run Waiting for ${pendingIds}`,
    );
  }

  const slots = simulation.table.listPartition(`slots#${created.agent}`);
  const admittedRecord = run.attemptRecords.findLast(({ type }) => type === 'admitted');
  checkInvariant('slot not released', !slots.some(({ lease }) => lease === admittedRecord?.slot?.lease));
  if (created.parent)
    checkInvariant('parent mismatch', simulation.getRun(created.parent.runId).findChildStatus(id)?.status === status);
  checkInvariant(
    'usage overstated',
    run.replies.length <= simulation.modelCalls.filter(({ runId }) => runId === id).length,
  );
  for (const call of run.calls.values()) {
    const isWriteExecuted = simulation.writes.some(({ runId, callId }) => runId === id && callId === call.id);
    if (call.isClaimed && call.status === 'ok')
      checkInvariant('write misreported', isWriteExecuted, 'status is ok, but the write was not executed');
    if (status === 'succeeded') checkInvariant('no result', call.status !== undefined, call.id);
  }
  checkReportedCalls(run, checkInvariant);
  for (const execution of listExecutions(simulation, run)) {
    checkInvariant('execution mismatch', execution.status !== 'RUNNING', 'still running');
    if (execution.status === 'SUCCEEDED') checkInvariant('execution mismatch', status === 'succeeded');
  }
}

/** Returns the status of a call whose run has ended. */
function getFinalStatus({ status, isClaimed }) {
  return status ?? (isClaimed ? 'unknown' : 'cancelled');
}

/** The run's result must report the calls and statuses that its records determine. */
function checkReportedCalls({ id, records, calls }, checkInvariant) {
  const replayedRun = replayRunLog(id, records);
  const actualCalls = [...replayedRun.calls.values()]
    .map((call) => `${call.id} ${buildCallTrace(replayedRun, call).status}`)
    .join();
  const expectedCalls = [...calls.values()].map((call) => `${call.id} ${getFinalStatus(call)}`).join();
  checkInvariant(
    'call misreported',
    actualCalls === expectedCalls,
    `expected [${expectedCalls}], got [${actualCalls}]`,
  );
}

function listExecutions(simulation, run) {
  return simulation.stepFunctions.executions.filter(
    ({ runId, attempt }) => runId === run.id && attempt === run.attempt,
  );
}

/** Whether the outcome that `run` recorded is consistent with the simulated events. */
function isOutcomeConsistent(simulation, run) {
  const { stopReason, error } = run.closed.ending;
  const hasExecutionStatus = (status) =>
    listExecutions(simulation, run).some((execution) => execution.status === status);
  const hasFailedCall = [...run.calls.values()].some(({ recordedStatus = 'ok' }) => recordedStatus !== 'ok');
  const lastReply = run.replies.findLast(({ purpose }) => purpose === 'step');
  switch (error?.code ?? stopReason) {
    case 'done':
      if (run.created.kind === 'workflow')
        return simulation.scenario.expectedSteps.every((key) =>
          run.calls.values().some((call) => call.stepKey === key && call.status === 'ok'),
        );
      return lastReply.message.parts.some(({ text, name }) => text === 'Done.' || name === 'save_summary_and_end_chat');
    case 'cancelled':
      return (
        simulation.userRequests.has(`cancel ${run.id}`) ||
        run.closed.by === 'its workflow' ||
        hasExecutionStatus('ABORTED')
      );
    case 'interrupted':
      return (
        hasExecutionStatus('TIMED_OUT') ||
        hasExecutionStatus('MACHINE_DELETED') ||
        simulation.faults.length >= (run.isExpress() ? 1 : FAULTS_TO_EXHAUST_RETRIES)
      );
    case 'agent_removed':
    case 'mode_changed':
      return simulation.stepFunctions.deletions.some(
        ({ agent, deployedMode }) =>
          agent === run.created.agent && Boolean(deployedMode) === (error.code === 'mode_changed'),
      );
    case 'session_busy':
      return simulation.manifests.main.session.whenBusy === 'reject';
    case 'step_failed':
      return hasFailedCall;
    case 'budget':
      return simulation.modelCalls.length * 0.01 + 0.01 > run.agentSnapshot.limits.dailyCostUsd;
    case 'timeout':
      return run.closed.at - run.created.at >= run.agentSnapshot.limits.timeoutMs;
    default:
      return simulation.faults.length >= FAULTS_TO_EXHAUST_RETRIES;
  }
}
