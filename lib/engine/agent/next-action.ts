import type { AgentManifest } from '../../core/manifest/agent.ts';
import { toText } from '../../core/util/json.ts';
import { truncateText } from '../../core/util/text.ts';
import { getModelCapabilities } from '../../models/capabilities.ts';
import { canRaiseOutputLimit } from '../../models/output-limit.ts';
import { describeRefusal } from '../../models/refusal.ts';
import {
  createFailedOutcome,
  createLimitOutcome,
  type LimitReason,
  type RunOutcome,
  SUCCEEDED_OUTCOME,
} from '../../runs/log/records.ts';
import {
  findCompaction,
  findTerminalCall,
  getAgentSnapshot,
  getMessageDeadline,
  isAwaitingDecision,
  listCurrentTurns,
  listOpenCalls,
  listPrefetchedCalls,
  type Run,
  type RunCall,
  type RunTurn,
} from '../../runs/log/run.ts';
import { getRemainingContextTokens } from '../lifecycle/context-window.ts';
import { findExceededLimit, listToolCallTurns } from '../lifecycle/limits.ts';
import { MODEL_MESSAGES } from '../model-messages.ts';

export type NextAction =
  | { kind: 'callModel'; purpose: 'step' | 'closing'; note?: string }
  | { kind: 'runCalls'; calls: RunCall[] }
  | { kind: 'waitForApproval'; calls: RunCall[] }
  | { kind: 'waitForMessage'; deadline: number }
  | { kind: 'end'; outcome: RunOutcome };

const MAX_MALFORMED_REPLIES = 3;
const MAX_FULL_CONTEXT_REPLIES = 3;

/** Returns the next action of an open run. This is the agent loop's entire policy, as a pure function of the log. */
export function decideNextAction(run: Run, manifest: AgentManifest, now: number): NextAction {
  const turns = listCurrentTurns(run);
  const lastTurn = turns.at(-1);
  const createEndAction = (outcome: RunOutcome): NextAction => ({ kind: 'end', outcome });

  const fatalCall = (lastTurn?.calls ?? listPrefetchedCalls(run)).find((call) => isFatalCall(run, manifest, call));
  if (fatalCall)
    return createEndAction(
      createFailedOutcome(
        'tool_failed',
        `${fatalCall.tool} failed: ${truncateText(toText(fatalCall.result?.output ?? ''), 1000)}`,
      ),
    );

  const unfinishedCalls = listOpenCalls(run);
  const runnableCalls = unfinishedCalls.filter((call) => !isAwaitingDecision(call));
  if (runnableCalls.length > 0) return { kind: 'runCalls', calls: runnableCalls };
  if (unfinishedCalls.length > 0) return { kind: 'waitForApproval', calls: unfinishedCalls };

  if (findTerminalCall(run)) return createEndAction(SUCCEEDED_OUTCOME);
  const messageDeadline = getMessageDeadline(run);
  if (messageDeadline)
    return now < messageDeadline
      ? { kind: 'waitForMessage', deadline: messageDeadline }
      : createEndAction(createLimitOutcome('timeout'));

  const outcome = lastTurn && findTerminalOutcome(run, manifest, turns, lastTurn);
  if (outcome) return createEndAction(outcome);

  const exceededLimit = findExceededLimit(run, manifest.model, now);
  if (exceededLimit) return createEndAction(createLimitOutcome(exceededLimit));
  // Any later prompt that is too long is compacted.
  const isFirstPrompt = run.turns.length === 0 && !findCompaction(run);
  if (isFirstPrompt && getRemainingContextTokens(run, manifest.model) <= 0)
    return createEndAction(createPromptTooLongOutcome(manifest));
  if (!lastTurn) return { kind: 'callModel', purpose: 'step' };

  if (findReachedLimit(lastTurn)) return { kind: 'callModel', purpose: 'closing', note: MODEL_MESSAGES.closing };
  if (lastTurn.calls.length === 0) return { kind: 'callModel', purpose: 'step', note: MODEL_MESSAGES.unusableReply };
  const isLastRound = listToolCallTurns(run).length >= getAgentSnapshot(run).limits.maxSteps;
  return { kind: 'callModel', purpose: 'step', note: isLastRound ? MODEL_MESSAGES.lastRound : undefined };
}

/** Returns the run's outcome if `lastTurn` allows no further model call. */
function findTerminalOutcome(
  run: Run,
  { model }: AgentManifest,
  turns: RunTurn[],
  lastTurn: RunTurn,
): RunOutcome | undefined {
  if (lastTurn.purpose === 'closing') return createLimitOutcome(findReachedLimit(turns.at(-2)) ?? 'truncated');
  if (findReachedLimit(lastTurn) === 'max_steps') return createLimitOutcome('max_steps');
  if (lastTurn.stop === 'context_full') {
    // A reply that still fills the window after repeated compaction is itself too long.
    const fullContextTurns = turns.slice(-MAX_FULL_CONTEXT_REPLIES).filter(({ stop }) => stop === 'context_full');
    return fullContextTurns.length === MAX_FULL_CONTEXT_REPLIES ? createLimitOutcome('truncated') : undefined;
  }
  // Only the current attempt's turns count, so a resume retries the model after any of the failures below.
  const attemptTurns = turns.filter((turn) => turn.attempt === run.attempt);
  if (lastTurn.stop === 'refused')
    return attemptTurns.length > 0 ? createFailedOutcome('refused', describeRefusal(lastTurn)) : undefined;
  if (lastTurn.stop === 'truncated') {
    // A truncated tool call is retried once so that the model can shorten it, and truncated reasoning once with a
    // higher output limit.
    const canRetry = lastTurn.calls.length > 0 || canRaiseOutputLimit(lastTurn, model);
    return canRetry && turns.at(-2)?.stop !== 'truncated' ? undefined : createLimitOutcome('truncated');
  }
  if (lastTurn.calls.length > 0) return undefined;
  if (!isMalformedTurn(lastTurn)) return SUCCEEDED_OUTCOME;
  const hasExhaustedRetries =
    attemptTurns.slice(-MAX_MALFORMED_REPLIES).filter(isMalformedTurn).length === MAX_MALFORMED_REPLIES;
  return hasExhaustedRetries
    ? createFailedOutcome(
        'malformed_reply',
        'The model repeatedly returned malformed tool calls or unusable replies. Configure a different model.',
      )
    : undefined;
}

function isMalformedTurn({ stop, calls }: RunTurn): boolean {
  return calls.length === 0 && (stop === 'malformed' || stop === 'tools');
}

function findReachedLimit(turn: RunTurn | undefined): LimitReason | undefined {
  return turn?.calls.find((call) => call.refusal?.limit)?.refusal?.limit;
}

/**
 * Whether the call failed in this attempt and its tool has `onError: fail`. After a resume, the error is sent to the
 * model instead.
 */
function isFatalCall(run: Run, manifest: AgentManifest, { tool, result }: RunCall): boolean {
  if (result?.attempt !== run.attempt || (result.status !== 'error' && result.status !== 'unknown')) return false;
  const source = getAgentSnapshot(run).tools.find(({ name }) => name === tool)?.source;
  return manifest.tools.find(({ name }) => name === source)?.onError === 'fail';
}

function createPromptTooLongOutcome({ model }: AgentManifest): RunOutcome {
  const { maxInputTokens } = getModelCapabilities(model);
  const suggestion = 'Reference fewer input fields in the prompt, and let the model read the others with input_lookup';
  return createFailedOutcome(
    'context_full',
    maxInputTokens < model.contextWindow
      ? `The prompt exceeds the input limit of ${maxInputTokens} tokens of ${model.id}. ${suggestion}.`
      : `The prompt exceeds the context window of ${model.contextWindow} tokens of ${model.id}. ` +
          `${suggestion}, or increase model.contextWindow if the model supports it.`,
  );
}
