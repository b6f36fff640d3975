/**
 * The oracle's view of a run: queries over the records that the table accepted. This module imports nothing from `lib`,
 * so that a fault in the product's reducer cannot also change the expected values.
 */

const OPEN_STATUSES = ['queued', 'running', 'waiting'];
const findLastIndexOfType = (records, ...types) => records.findLastIndex(({ type }) => types.includes(type));

export class StoredRun {
  #calls;

  constructor(id, records) {
    this.id = id;
    this.records = records;
    this.created = records[0];
    this.attempt = this.listRecords('resumed').length + 1;
    this.attemptRecords = records.slice(findLastIndexOfType(records, 'resumed') + 1);
    this.closed = this.attemptRecords.find(({ type }) => type === 'closed');
    this.status = this.closed?.ending.status ?? 'open';
    this.agentSnapshot = records.find(({ type }) => type === 'started');
    this.replies = this.listRecords('replied');
  }

  listRecords(recordType) {
    return this.records.filter(({ type }) => type === recordType);
  }

  /** Returns the run as it was when its log had `recordCount` records. */
  getPrefix(recordCount) {
    return new StoredRun(this.id, this.records.slice(0, recordCount));
  }

  /** The calls by id. A call's `status` is undefined until a record determines its result. */
  get calls() {
    this.#calls ??= new Map(listCallRequests(this.records).map((call) => [call.id, describeCall(this.records, call)]));
    return this.#calls;
  }

  listOpenCalls() {
    return [...this.calls.values()].filter(({ status }) => !status);
  }

  findChildStatus(childId) {
    return this.listRecords('reported').findLast(({ runId }) => runId === childId);
  }

  /** Returns the ids of the approvals and user messages that the run is waiting for. */
  listPendingIds() {
    if (this.closed) return [];
    if (this.#isAwaitingMessage()) return [`m${this.listRecords('said').length + 1}`];
    return this.listOpenCalls().flatMap((call) => {
      if (call.approval && !call.decided) return call.renewalCount ? `${call.id}@${call.renewalCount + 1}` : call.id;
      return this.#findStepStatus(call)?.pending.map(({ id }) => `${call.id}:${id}`) ?? [];
    });
  }

  /** Whether the attempt has stored a task token, and no later record requires its execution to resume. */
  isSuspended() {
    const waitingIndex = findLastIndexOfType(this.attemptRecords, 'waiting');
    const requiresResume = (record) =>
      ['decided', 'said', 'admitted', 'acquired', 'closed'].includes(record.type) ||
      (record.type === 'reported' && !OPEN_STATUSES.includes(record.status)) ||
      this.calls.values().some(({ supersededBy }) => supersededBy === record);
    return waitingIndex >= 0 && !this.attemptRecords.slice(waitingIndex + 1).some(requiresResume);
  }

  /** Whether the open attempt was admitted, and has not paused since. */
  hasConcurrencySlot() {
    const admittedIndex = findLastIndexOfType(this.records, 'admitted');
    if (this.closed || admittedIndex <= findLastIndexOfType(this.records, 'resumed')) return false;
    return !this.records.some((_record, index) => index > admittedIndex && this.getPrefix(index + 1).#isPaused());
  }

  isQueuedForSession() {
    return Boolean(this.created.session?.queue) && !this.attemptRecords.some(({ type }) => type === 'acquired');
  }

  isExpress() {
    const modeChange = this.listRecords('retargeted').at(-1);
    return modeChange ? modeChange.mode === 'express' : Boolean(this.created.express);
  }

  /** Whether the run is suspended, and each open call waits for an approver, a user or a session. */
  #isPaused() {
    const isBlocked = (call) => {
      const { status, waitsForSession } = this.#findStepStatus(call) ?? {};
      return (call.approval && !call.decided) || status === 'waiting' || waitsForSession;
    };
    return this.isSuspended() && this.listOpenCalls().every(isBlocked);
  }

  #isAwaitingMessage() {
    const {
      purpose,
      stop: stopReason,
      screenings: callDecisions,
    } = this.records.findLast(({ type, purpose }) => type === 'said' || (type === 'replied' && purpose !== 'format')) ??
    {};
    return this.agentSnapshot?.interactive && purpose === 'step' && stopReason === 'done' && callDecisions.length === 0;
  }

  /** Ignores the status of a child run's attempt that precedes the attempt that the step started. */
  #findStepStatus({ child }) {
    const childStatus = child && this.findChildStatus(child.runId);
    return childStatus && childStatus.attempt >= child.attempt ? childStatus : undefined;
  }
}

/** Lists the calls of a prefetch, replies and workflow steps. An agent's are numbered across its session. */
function listCallRequests(records) {
  let callCount = 0;
  return records.flatMap((record, recordIndex) => {
    if (record.earlier) callCount = Math.max(callCount, record.earlier.calls);
    if (record.type === 'planned') return { ...record, id: record.callId, recordIndex };
    const decisions = record.screenings ?? record.prefetch?.calls ?? [];
    return decisions.map((decision) => ({ ...decision, id: `c${++callCount}`, recordIndex }));
  });
}

function describeCall(records, request) {
  const callRecords = records.filter(({ callId }) => callId === request.id);
  const findLastRecord = (...types) => callRecords.findLast(({ type }) => types.includes(type));
  const { approval, refusal: rejection, fingerprint } = findLastRecord('rescreened') ?? request;
  // A new approval request invalidates the earlier decision.
  const requestIndex = callRecords.findLastIndex((record) => record.approval);
  const decisionRecord = callRecords.slice(requestIndex + 1).find(({ type }) => type === 'decided');
  const isClaimed = findLastRecord('claimed', 'released')?.type === 'claimed';
  const recordedStatus =
    findLastRecord('finished')?.status ??
    rejection?.status ??
    (decisionRecord?.decision === 'approved' ? undefined : decisionRecord?.decision);
  const resolution = findLastRecord('resolved');
  const supersededBy = recordedStatus || isClaimed ? undefined : findSupersedingResolution(records, request);
  const resolvedStatus = resolution && (resolution.succeeded ? 'ok' : 'error');
  return {
    id: request.id,
    stepKey: request.stepKey,
    child: request.child,
    fingerprint,
    approval,
    decided: decisionRecord,
    renewalCount: callRecords.filter((record) => record.approval?.isRenewal).length,
    isClaimed,
    supersededBy,
    /** The status before any resolution. */
    recordedStatus,
    status: resolvedStatus ?? recordedStatus ?? (supersededBy && 'cancelled'),
  };
}

/** Finds a later record that resolves an earlier attempt of the same workflow step as succeeded. */
function findSupersedingResolution(records, { stepKey, recordIndex }) {
  const isEarlierAttempt = (id) =>
    records.slice(0, recordIndex).some((record) => record.callId === id && record.stepKey === stepKey);
  if (stepKey === undefined) return undefined;
  return records
    .slice(recordIndex)
    .find(({ type, succeeded, callId }) => type === 'resolved' && succeeded && isEarlierAttempt(callId));
}
