import { stringifyJson, toText } from '../../core/util/json.ts';
import { truncateText } from '../../core/util/text.ts';
import type { CallResult, FailedCall } from '../log/records.ts';
import { getArguments, type Run, type RunCall } from '../log/run.ts';
import { CHILD_SEPARATOR } from './pending.ts';
import { getEffectiveResult } from './result.ts';

const MAX_MESSAGE_CHARS = 200;

/**
 * Lists the failed and unknown writes and the denied and expired calls of `run` and its child runs. A run can succeed
 * in spite of them.
 */
export function listFailedCalls(run: Run): FailedCall[] {
  const callIdByChildRunId = new Map(run.calls.values().map(({ id, child }) => [child?.runId, id]));
  const childCalls = run.children.values().flatMap(({ runId, failedCalls, unknown: unknownWrites = [] }) =>
    // Earlier releases reported only a child's unknown writes.
    (failedCalls ?? unknownWrites.map(({ id, tool }): FailedCall => ({ id, tool, status: 'unknown' }))).map((call) => ({
      ...call,
      id: callIdByChildRunId.get(runId) + CHILD_SEPARATOR + call.id,
    })),
  );
  return [...listOwnFailedCalls(run), ...childCalls];
}

/** A later attempt of the same call replaces an earlier one, unless the outcome of that one is unknown. */
function listOwnFailedCalls(run: Run): FailedCall[] {
  const failedCalls = new Map<string, FailedCall>();
  for (const call of run.calls.values()) {
    const result = getEffectiveResult(run, call);
    if (!result || call.isSuperseded || !isWriteOrHasApproval(run, call)) continue;
    const key = call.stepKey ?? stringifyJson([call.tool, getArguments(call)]);
    const failedCall = toFailedCall(call, result);
    if (failedCall) failedCalls.set(failedCall.status === 'unknown' ? `unknown ${call.id}` : key, failedCall);
    else if (result.status === 'ok') failedCalls.delete(key);
  }
  return [...failedCalls.values()];
}

function toFailedCall({ id, tool }: RunCall, { status, output }: CallResult): FailedCall | undefined {
  if (status === 'denied' || status === 'expired' || status === 'unknown') return { id, tool, status };
  if (status !== 'error') return undefined;
  return { id, tool, status, message: truncateText(toText(output), MAX_MESSAGE_CHARS) };
}

/** A write can fail before it is claimed, for example if its tool was changed or its function stays throttled. */
function isWriteOrHasApproval({ agentSnapshot }: Run, call: RunCall): boolean {
  const { tool, claim, approval, waivedBy, refusal: rejection } = call;
  if (claim || approval || waivedBy) return true;
  return !rejection && Boolean(agentSnapshot?.tools.some(({ name, effect }) => name === tool && effect === 'write'));
}
