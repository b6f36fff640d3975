import { describe, expect, test } from '@jest/globals';
import { NO_USAGE } from '../../../../lib/core/messages/usage.ts';
import { replayRunLog } from '../../../../lib/runs/log/replay.ts';
import {
  addTimestamps,
  buildRun,
  cancelledRecord,
  createDecision,
  createdRecord,
  createReply,
  createResult,
  RUN_ID,
  resumedRecord,
  startedRecord,
  userMessageRecord,
  waitingRecord,
} from '../../../support/run-records.ts';

const approval = { args: { id: 'a' }, expiresAt: 1000 };
const claimRecord = { type: 'claimed', callId: 'c1', deadline: 500 };
const admittedRecord = { type: 'admitted' };
const createUsage = (inputTokens) => ({ ...NO_USAGE, inputTokens });
const createStepAttempt = (callId, fields) => ({
  type: 'planned',
  callId,
  stepKey: 'step',
  tool: 'write',
  input: {},
  ...fields,
});
const createChildStatus = (status, fields) => ({
  type: 'reported',
  runId: 'child',
  attempt: 1,
  status,
  pending: [],
  total: NO_USAGE,
  ...fields,
});
const createResolution = (callId, succeeded) => ({ type: 'resolved', callId, succeeded, by: 'user' });

const startedLog = [createdRecord, startedRecord];
const callLog = [...startedLog, createReply([{ args: {} }])];
const approvalLog = [...startedLog, createReply([{ approval }]), waitingRecord];
const slotCreatedRecord = { ...createdRecord, queue: { slots: 1, priority: 0 } };
const slotLog = [slotCreatedRecord, admittedRecord, startedRecord];
const requeuedLog = [...slotLog, createReply([{ approval }]), waitingRecord, createDecision('c1', 'approved')];
const sessionLog = [{ ...createdRecord, session: { key: 'key', earlierRuns: ['old'], queue: {} } }, startedRecord];
const acquiredRecord = { type: 'acquired', earlierRuns: ['new'] };
const workflowLog = [
  { ...createdRecord, kind: 'workflow' },
  { type: 'outlined', steps: [] },
];
const createChildLog = (attempt) => [
  ...workflowLog,
  createStepAttempt('step', { child: { runId: 'child', attempt } }),
  waitingRecord,
];
const childLog = createChildLog(1);
const continuedRecord = { type: 'continued', execution: createdRecord.execution };

const statusCases = [
  ['a run without a snapshot', [createdRecord], 'queued'],
  ['a started agent', startedLog, 'running'],
  ['a started workflow', workflowLog, 'running'],
  ['a run without a slot', [slotCreatedRecord, startedRecord], 'queued'],
  ['an admitted run', slotLog, 'running'],
  ['a run that released its slot for an approval', requeuedLog, 'queued'],
  ['a readmitted run', [...requeuedLog, admittedRecord], 'running'],
  ['a resumed run without a slot', [...slotLog, cancelledRecord, resumedRecord], 'queued'],
  ['a run in a session queue', sessionLog, 'queued'],
  ['a run that acquired its session', [...sessionLog, acquiredRecord], 'running'],
  ['a resumed run in a session', [...sessionLog, acquiredRecord, cancelledRecord, resumedRecord], 'queued'],
  ['an approval without a task token', approvalLog.slice(0, -1), 'running'],
  ['an approval with a task token', approvalLog, 'waiting'],
  ['an approval with another open call', [...startedLog, createReply([{ approval }, {}]), waitingRecord], 'running'],
  ['a denied call', [...approvalLog, createDecision('c1', 'denied')], 'running'],
  ['a wait for a user message', [...startedLog, createReply(), waitingRecord], 'waiting'],
  ['a user message', [...startedLog, createReply(), waitingRecord, userMessageRecord], 'running'],
  ['a running child run', [...childLog, createChildStatus('running')], 'running'],
  ['a waiting child run', [...childLog, createChildStatus('waiting')], 'waiting'],
  ['the status of an earlier child attempt', [...createChildLog(2), createChildStatus('waiting')], 'running'],
  ['a child run in a session queue', [...childLog, createChildStatus('queued', { waitsForSession: true })], 'queued'],
  ['a closed run', [...approvalLog, cancelledRecord], 'cancelled'],
  ['a resumed run', [...approvalLog, cancelledRecord, resumedRecord], 'running'],
];

const callCases = [
  ['an accepted call has no result', callLog, { c1: undefined }],
  [
    'a rejected call has status "error"',
    [...startedLog, createReply([{ refusal: { status: 'error', message: 'No.' } }, {}])],
    { c1: 'error', c2: undefined },
  ],
  [
    'call ids continue across replies',
    [...callLog, createResult('c1', 'unknown'), createReply([{}])],
    { c1: 'unknown', c2: undefined },
  ],
  [
    'call ids follow those of the session',
    [createdRecord, { ...startedRecord, earlier: { calls: 4 } }, createReply([{}])],
    { c5: undefined },
  ],
  [
    'call ids follow those of the turns between two attempts',
    [...callLog, cancelledRecord, resumedRecord, { ...acquiredRecord, earlier: { calls: 3 } }, createReply([{}])],
    { c1: undefined, c4: undefined },
  ],
  ['an approved call has no result', [...approvalLog, createDecision('c1', 'approved')], { c1: undefined }],
  ['a denied call has status "denied"', [...approvalLog, createDecision('c1', 'denied')], { c1: 'denied' }],
  [
    'a call whose approval expired has status "expired"',
    [...approvalLog, createDecision('c1', 'expired')],
    { c1: 'expired' },
  ],
  [
    'a reauthorization can reject a call',
    [...callLog, { type: 'rescreened', callId: 'c1', refusal: { status: 'error', message: 'No.' } }],
    { c1: 'error' },
  ],
  [
    'a resolution keeps a result that the model may have read',
    [...callLog, createResult('c1', 'unknown'), createResolution('c1', true)],
    { c1: 'unknown' },
  ],
  [
    'a resolution replaces an unread result',
    [...callLog, createResult('c1', 'unknown'), cancelledRecord, createResolution('c1', false)],
    { c1: 'error' },
  ],
  [
    'a resolution as succeeded cancels the next attempt of the step',
    [
      ...workflowLog,
      createStepAttempt('first'),
      createResult('first', 'unknown'),
      createStepAttempt('retry'),
      createResolution('first', true),
    ],
    { first: 'ok', retry: 'cancelled' },
  ],
];

const fieldCases = [
  ['a claim is stored', [...callLog, claimRecord], (run) => run.calls.get('c1').claim.deadline, 500],
  [
    'a release removes the claim',
    [...callLog, claimRecord, { type: 'released', callId: 'c1' }],
    (run) => run.calls.get('c1').claim,
    undefined,
  ],
  [
    'a result has the attempt that recorded it',
    [...callLog, cancelledRecord, resumedRecord, createResult('c1')],
    ({ calls }) => [calls.get('c1').attempt, calls.get('c1').result.attempt],
    [1, 2],
  ],
  [
    'the result of a denial includes the comment',
    [...approvalLog, createDecision('c1', 'denied', { comment: 'Wrong host.' })],
    (run) => run.calls.get('c1').result.output,
    'A person denied this call, so it did not run. Their comment: Wrong host.',
  ],
  [
    'a renewal discards the decision',
    [
      ...approvalLog,
      createDecision('c1', 'approved'),
      { type: 'rescreened', callId: 'c1', approval: { ...approval, isRenewal: true } },
    ],
    ({ calls }) => [calls.get('c1').decided, calls.get('c1').renewalCount],
    [undefined, 1],
  ],
  [
    'a format 1 repeated-call rejection has code "repeated_call"',
    [
      ...startedLog,
      createReply([
        { refusal: { status: 'cancelled', message: 'Not run: you have already made this exact call twice. Stop.' } },
      ]),
    ],
    (run) => run.calls.get('c1').refusal.code,
    'repeated_call',
  ],
  [
    'previousTaskTokens retains the last 8 tokens',
    [...startedLog, ...[...'abcdefghij'].map((token) => ({ ...waitingRecord, token }))],
    (run) => [run.previousTaskTokens.join(''), run.taskToken],
    ['bcdefghi', 'j'],
  ],
  ['a reply discards the task token', [...approvalLog, createReply()], (run) => run.taskToken, undefined],
  [
    'isSuspended is false after a child run ends',
    [...childLog, createChildStatus('failed')],
    (run) => run.isSuspended,
    false,
  ],
  ['an `acquired` record replaces earlierRunIds', [...sessionLog, acquiredRecord], (run) => run.earlierRunIds, ['new']],
  [
    'a duplicate continuation is ignored',
    [...startedLog, continuedRecord, continuedRecord],
    (run) => [run.continuationCount, run.executionStartIndex],
    [1, 2],
  ],
  [
    'a resume starts a new attempt',
    [...startedLog, continuedRecord, cancelledRecord, { ...resumedRecord, at: 70 }],
    (run) => [run.attempt, run.attemptStartedAt, run.continuationCount, run.runningMs],
    [2, 70, 0, 0],
  ],
  [
    'usage includes discarded replies and tool calls',
    [
      ...startedLog,
      createReply([{}], { usage: createUsage(1) }),
      { type: 'charged', usage: createUsage(10) },
      { ...createResult('c1'), usage: createUsage(100) },
    ],
    (run) => run.usage.inputTokens,
    111,
  ],
  [
    'usage includes only the latest total of a child run',
    [...childLog, ...[5, 7].map((count) => createChildStatus('running', { total: createUsage(count) }))],
    (run) => [run.usage.inputTokens, run.ownUsage.inputTokens],
    [7, 0],
  ],
  [
    'running time excludes queueing and waiting',
    [
      createdRecord,
      { ...startedRecord, at: 100 },
      createReply([{ approval }], { at: 110 }),
      { ...waitingRecord, at: 120 },
      createDecision('c1', 'approved', { at: 900 }),
      { ...createResult('c1'), at: 905 },
    ],
    (run) => run.runningMs,
    25,
  ],
  [
    'a user message resets the running time',
    [...startedLog, createReply([], { at: 50 }), { ...userMessageRecord, at: 60 }],
    (run) => run.runningMs,
    0,
  ],
  [
    'completedLoopItems is the union of the `advanced` records',
    [...workflowLog, ...[[0], [2]].map((items) => ({ type: 'advanced', stepKey: 'loop', items }))],
    (run) => run.completedLoopItems.get('loop'),
    new Set([0, 2]),
  ],
];

const revisionCases = [
  ['a status change', approvalLog, 4],
  ['a result that leaves the status unchanged', [...callLog, createResult('c1')], 2],
  ['an unknown write', [...callLog, createResult('c1', 'unknown')], 4],
  ['an unknown write of a closed run', [...callLog, cancelledRecord, createResult('c1', 'unknown')], 4],
  ["a child run's unknown write", [...childLog, createChildStatus('running', { unknown: [{}] })], 5],
  ["a child run's second wait", [...childLog, createChildStatus('waiting'), createChildStatus('waiting')], 6],
  ["a queued child run's acquired session", [{ ...sessionLog[0], parent: { runId: 'parent' } }, acquiredRecord], 2],
];

describe('replayRunLog', () => {
  test.each(statusCases)('computes the status for %s', (_name, entries, expected) => {
    expect(buildRun(entries).status).toBe(expected);
  });

  test.each(callCases)('%s', (_name, entries, expected) => {
    const statuses = buildRun(entries)
      .calls.values()
      .map(({ id, result }) => [id, result?.status]);
    expect([...statuses]).toEqual(Object.entries(expected));
  });

  test.each(fieldCases)('%s', (_name, entries, selectValue, expected) => {
    expect(selectValue(buildRun(entries))).toEqual(expected);
  });

  test.each(revisionCases)('computes the revision after %s', (_name, entries, expected) => {
    expect(buildRun(entries).revision).toBe(expected);
  });

  test('an incremental replay equals a full replay, and does not mutate previousRun', () => {
    for (const [, entries] of [...statusCases, ...callCases, ...fieldCases, ...revisionCases]) {
      const records = addTimestamps(entries);
      const prefix = records.slice(0, Math.max(1, records.length - 1));
      const previousRun = replayRunLog(RUN_ID, prefix);
      expect(replayRunLog(RUN_ID, records, previousRun)).toEqual(replayRunLog(RUN_ID, records));
      expect(previousRun).toEqual(replayRunLog(RUN_ID, prefix));
    }
  });
});
