import { describe, expect, test } from '@jest/globals';
import { NO_USAGE } from '../../../../lib/core/messages/usage.ts';
import { decideNextAction } from '../../../../lib/engine/agent/next-action.ts';
import { MODEL_MESSAGES } from '../../../../lib/engine/model-messages.ts';
import {
  buildRun,
  cancelledRecord,
  createDecision,
  createdRecord,
  createReply,
  createResult,
  LIMITS,
  resumedRecord,
  startedRecord,
  userMessageRecord,
} from '../../../support/run-records.ts';

const defaultModel = {
  id: 'openai/model',
  provider: 'openai',
  name: 'model',
  contextWindow: 10_000,
  maxOutputTokens: 1000,
  price: { input: 1, output: 0, cacheRead: 0, cacheWrite: 1 },
  fallback: [],
};
const tools = [
  { name: 'read', onError: 'continue' },
  { name: 'critical', onError: 'fail' },
  { name: 'finish', onError: 'continue', ends: true },
];
const toolSnapshots = tools.map(({ name, ends: endsRun }) => ({
  name,
  source: name,
  ends: endsRun,
  description: '',
  parameters: {},
}));

/** Returns the action that follows `entries`, with its calls as ids. */
function decideActionAfterTurns(entries, { now = 0, limits, snapshot, model } = {}) {
  const snapshotRecord = { ...startedRecord, tools: toolSnapshots, limits: { ...LIMITS, ...limits }, ...snapshot };
  const manifest = { model: { ...defaultModel, ...model }, tools };
  const action = decideNextAction(buildRun([createdRecord, snapshotRecord, ...entries]), manifest, now);
  return { ...action, calls: action.calls?.map(({ id }) => id) };
}

const createStepAction = (note) => ({ kind: 'callModel', purpose: 'step', note });
const createLimitAction = (stopReason) => ({ kind: 'end', outcome: { status: 'incomplete', stopReason } });
const createFailureAction = (code, message = expect.any(String)) => ({
  kind: 'end',
  outcome: { status: 'failed', stopReason: 'error', error: { code, message } },
});
const stepAction = createStepAction();
const retryAction = createStepAction(MODEL_MESSAGES.unusableReply);
const closingAction = { kind: 'callModel', purpose: 'closing', note: MODEL_MESSAGES.closing };
const successAction = { kind: 'end', outcome: { status: 'succeeded', stopReason: 'done' } };

const approval = { args: {}, expiresAt: 1000 };
const resumeEntries = [cancelledRecord, resumedRecord];
const createRound = (tool, status, fields) => [createReply([{ tool }], fields), createResult('c1', status)];
const createLimitReply = (limit) => createReply([{ refusal: { status: 'cancelled', message: 'Not run.', limit } }]);
const closingReply = createReply([], { purpose: 'closing' });
const malformedReply = createReply([], { stop: 'malformed' });
const refusedReply = createReply([], { stop: 'refused' });
const truncatedCallReply = createReply([{ refusal: { status: 'error', message: 'Not run.' } }], { stop: 'truncated' });
const truncatedReasoningReply = createReply([], { stop: 'truncated', text: '' });
const interactiveOptions = { snapshot: { interactive: { idleMs: 500 } } };
const costlyRound = createRound('read', 'ok', { usage: { ...NO_USAGE, costUsd: 1 } });

/** Each case has a name, the entries after the `started` record, the expected action, and options for `decideActionAfterTurns`. */
const caseGroups = {
  'tool calls': [
    ['open calls run', [createReply([{}, {}, {}]), createResult('c2')], { kind: 'runCalls', calls: ['c1', 'c3'] }],
    [
      'runnable calls take precedence over pending approvals',
      [createReply([{ approval }, {}])],
      { kind: 'runCalls', calls: ['c2'] },
    ],
    [
      'an undecided call waits',
      [createReply([{ approval }, {}]), createResult('c2')],
      { kind: 'waitForApproval', calls: ['c1'] },
    ],
    [
      'an approved call runs',
      [createReply([{ approval }]), createDecision('c1', 'approved')],
      { kind: 'runCalls', calls: ['c1'] },
    ],
    [
      'a denial is sent to the model, even with onError: fail',
      [createReply([{ tool: 'critical', approval }]), createDecision('c1', 'denied')],
      stepAction,
    ],
    ['a tool error is sent to the model', createRound('read', 'error'), stepAction],
    [
      'an error fails the run with onError: fail',
      createRound('critical', 'error'),
      createFailureAction('tool_failed', 'critical failed: output'),
    ],
    [
      'an unknown outcome fails the run with onError: fail',
      createRound('critical', 'unknown'),
      createFailureAction('tool_failed'),
    ],
    [
      'a fatal error takes precedence over open calls',
      [createReply([{ tool: 'critical' }, {}]), createResult('c1', 'error')],
      createFailureAction('tool_failed'),
    ],
    [
      'a fatal error is sent to the model after a resume',
      [...createRound('critical', 'error'), ...resumeEntries],
      stepAction,
    ],
    ['a successful terminal call ends the run', createRound('finish', 'ok'), successAction],
    ['a failed terminal call does not end the run', createRound('finish', 'error'), stepAction],
  ],
  replies: [
    ['a new run calls the model', [], stepAction],
    ['an answer ends the run', [createReply()], successAction],
    ['a format reply is ignored', [createReply(), { ...malformedReply, purpose: 'format' }], successAction],
    ['a refusal fails the run', [refusedReply], createFailureAction('refused')],
    ['a refusal is retried after a resume', [refusedReply, ...resumeEntries], retryAction],
    ['a reply with stop "tools" and no calls is retried', [createReply([], { stop: 'tools' })], retryAction],
    ['2 malformed replies are retried', Array(2).fill(malformedReply), retryAction],
    ['3 malformed replies fail the run', Array(3).fill(malformedReply), createFailureAction('malformed_reply')],
    [
      'only consecutive malformed replies count',
      [malformedReply, ...createRound('read', 'ok'), malformedReply, malformedReply],
      retryAction,
    ],
    ['a resume resets the malformed reply count', [...Array(3).fill(malformedReply), ...resumeEntries], retryAction],
    ['truncated text ends the run', [createReply([], { stop: 'truncated' })], createLimitAction('truncated')],
    ['a truncated call is retried', [truncatedCallReply], stepAction],
    ['a second truncated call ends the run', [truncatedCallReply, truncatedCallReply], createLimitAction('truncated')],
    ['truncated reasoning is retried', [truncatedReasoningReply], retryAction],
    [
      'truncated reasoning ends a run with a fixed output limit',
      [truncatedReasoningReply],
      createLimitAction('truncated'),
      { model: { isOutputLimitFixed: true } },
    ],
  ],
  limits: [
    [
      'the last round adds a note',
      createRound('read', 'ok'),
      createStepAction(MODEL_MESSAGES.lastRound),
      { limits: { maxSteps: 1 } },
    ],
    ['a round before maxSteps adds no note', createRound('read', 'ok'), stepAction, { limits: { maxSteps: 2 } }],
    ['max_steps ends the run without a closing reply', [createLimitReply('max_steps')], createLimitAction('max_steps')],
    ...['max_tool_calls', 'repeated_calls'].flatMap((limit) => [
      [`${limit} requests a closing reply`, [createLimitReply(limit)], closingAction],
      [
        `${limit} is the stop reason after the closing reply`,
        [createLimitReply(limit), closingReply],
        createLimitAction(limit),
      ],
    ]),
    ['the model is called just before timeoutMs', [], stepAction, { now: LIMITS.timeoutMs - 1 }],
    ['the run ends at timeoutMs', [], createLimitAction('timeout'), { now: LIMITS.timeoutMs }],
    ['an answer takes precedence over the timeout', [createReply()], successAction, { now: LIMITS.timeoutMs }],
    ['the model is called below maxCostUsd', costlyRound, stepAction, { limits: { maxCostUsd: 1.01 } }],
    [
      'the run ends if the next call would reach maxCostUsd',
      costlyRound,
      createLimitAction('budget'),
      { limits: { maxCostUsd: 1.000001 } },
    ],
    [
      'an unpriced model cannot satisfy maxCostUsd',
      [],
      createLimitAction('budget'),
      { limits: { maxCostUsd: 1 }, model: { price: null } },
    ],
  ],
  'context window': [
    [
      'an oversized first prompt fails the run',
      [],
      createFailureAction('context_full'),
      { snapshot: { task: 'x'.repeat(40_000) } },
    ],
    [
      'an oversized user message does not end the run',
      [createReply(), { ...userMessageRecord, text: 'x'.repeat(40_000) }],
      stepAction,
      interactiveOptions,
    ],
    [
      'a nearly full window does not end the run',
      createRound('read', 'ok', { usage: { ...NO_USAGE, inputTokens: 8600 } }),
      stepAction,
    ],
    [
      'a closing reply without a reached limit ends the run with stopReason "truncated"',
      [...createRound('read', 'ok'), closingReply],
      createLimitAction('truncated'),
    ],
    ['a context_full stop is retried', [createReply([], { stop: 'context_full' })], retryAction],
    [
      'a third consecutive context_full stop ends the run',
      Array(3).fill(createReply([], { stop: 'context_full' })),
      createLimitAction('truncated'),
    ],
  ],
  'interactive runs': [
    [
      'an answer waits for a message',
      [createReply([], { at: 100 })],
      { kind: 'waitForMessage', deadline: 600 },
      { ...interactiveOptions, now: 599 },
    ],
    [
      'the run ends at the deadline',
      [createReply([], { at: 100 })],
      createLimitAction('timeout'),
      { ...interactiveOptions, now: 600 },
    ],
    ['a user message causes a model call', [createReply(), userMessageRecord], stepAction, interactiveOptions],
    [
      'a user message resets the cost that counts towards maxCostUsd',
      [...costlyRound, createReply(), userMessageRecord],
      stepAction,
      { ...interactiveOptions, limits: { maxCostUsd: 1 } },
    ],
  ],
};

describe.each(Object.entries(caseGroups))('decideNextAction: %s', (_group, cases) => {
  test.each(cases.map(([name, ...fields]) => [name, fields]))('%s', (_name, [entries, expected, options]) => {
    expect(decideActionAfterTurns(entries, options)).toEqual(expected);
  });
});
