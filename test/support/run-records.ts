/** Builders of literal run logs, for tests that need neither the compiler nor a runtime. */
import { NO_USAGE } from '../../lib/core/messages/usage.ts';
import { replayRunLog } from '../../lib/runs/log/replay.ts';

export const RUN_ID = 'run';
export const RETENTION_MS = 1_000_000;
export const LIMITS = { maxSteps: 10, maxToolCalls: 100, timeoutMs: 60_000 };

export const createdRecord = {
  type: 'created',
  version: 2,
  agent: 'main',
  kind: 'agent',
  caller: 'user',
  input: {},
  context: {},
  keys: {},
  retentionMs: RETENTION_MS,
  execution: 'first-execution',
};
export const startedRecord = { type: 'started', system: '', task: 'Investigate.', tools: [], limits: LIMITS };
export const waitingRecord = { type: 'waiting', token: 'token', notices: [] };
export const cancelledRecord = { type: 'closed', ending: { status: 'cancelled', stopReason: 'cancelled' } };
export const resumedRecord = { type: 'resumed', by: 'user' };
export const userMessageRecord = { type: 'said', text: 'Continue.' };

/** Each of `calls` has an optional `tool` and `input`, and the fields of its authorization decision. */
export function createReply(calls = [], { text = 'Done.', ...fields } = {}) {
  const callParts = calls.map(({ tool = 'read', input = {} }) => ({ type: 'call', id: '', name: tool, input }));
  return {
    type: 'replied',
    purpose: 'step',
    message: { role: 'assistant', model: 'model', parts: calls.length > 0 ? callParts : [{ type: 'text', text }] },
    stop: calls.length > 0 ? 'tools' : 'done',
    usage: NO_USAGE,
    screenings: calls.map(({ tool: _tool, input: _input, ...decision }) => decision),
    ...fields,
  };
}

export function createResult(callId, status = 'ok', output = 'output') {
  return { type: 'finished', callId, status, output, startedAt: 0, durationMs: 0 };
}

export function createDecision(callId, decision, fields) {
  return { type: 'decided', callId, decision, ...fields };
}

/** An entry without `at` is written at time 0. */
export function addTimestamps(entries) {
  return entries.map((entry) => ({ at: 0, ...entry }));
}

export function buildRun(entries) {
  return replayRunLog(RUN_ID, addTimestamps(entries));
}
