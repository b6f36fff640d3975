import type { Manifest } from '../lib/core/manifest/workflow.ts';
import { MAX_EVENT_COUNT } from '../lib/engine/lifecycle/execution-history.ts';
import type { ExecutionOutput } from '../lib/engine/lifecycle/execution-output.ts';
import { computeToolFunctionTimeoutMs } from '../lib/engine/lifecycle/timeouts.ts';
import { createCatchAll, createChoiceState, createTaskState, type State } from './states.ts';

/** The files in `lambdas/` that handle Task states. */
export type HandlerName = 'start' | 'think' | 'tool' | 'format' | 'step' | 'finish' | 'wait';

export interface StateMachineTargets {
  partition: string;
  getFunctionArn(handler: HandlerName): string;
}

export const RUN_ATTEMPT_PARAMETERS = { 'runId.$': '$.runId', 'attempt.$': '$.attempt' };

export const SUCCEED_STATE_NAME = 'Run succeeded';
export const CONTINUE_STATE_NAME = 'Continue in a new execution';
/** How often an execution that was continued checks that its run still exists: an expired run sends no task success. */
const CONTINUE_TIMEOUT_SECONDS = 7 * 24 * 3600;

const FAIL_STATES: Record<Exclude<ExecutionOutput['outcome'], 'done'>, { name: string; error: string }> = {
  max_steps: { name: 'Step limit reached', error: 'Incomplete.MaxSteps' },
  max_tool_calls: { name: 'Tool call limit reached', error: 'Incomplete.MaxToolCalls' },
  budget: { name: 'Budget spent', error: 'Incomplete.Budget' },
  timeout: { name: 'Out of time', error: 'Incomplete.Timeout' },
  repeated_calls: { name: 'Kept repeating a call', error: 'Incomplete.RepeatedCalls' },
  truncated: { name: 'Cut short', error: 'Incomplete.Truncated' },
  cancelled: { name: 'Run cancelled', error: 'Cancelled' },
  superseded: { name: 'Resumed elsewhere', error: 'Superseded' },
  error: { name: 'Run failed', error: 'Failed' },
};

export function createStartState(manifest: Manifest, targets: StateMachineTargets, next: string): State {
  return createTaskState(targets.getFunctionArn('start'), computeToolFunctionTimeoutMs(manifest), [], {
    // `request` is a JSON string, since Lambda's Node runtime would round the input's long integers.
    Parameters: { agent: manifest.name, 'execution.$': '$$.Execution.Name', 'request.$': 'States.JsonToString($)' },
    Next: next,
  });
}

/** Waits, at no cost, for task success or for `waitSeconds`. In both cases the state `next` reads the log again. */
export function createWaitState(targets: StateMachineTargets, next: string, onFailure: string): State {
  const state = createTokenTask(targets, { 'calls.$': '$.calls' }, { next, onTimeout: next, onFailure });
  return { ...state, TimeoutSecondsPath: '$.waitSeconds' };
}

/**
 * Creates the state {@link CONTINUE_STATE_NAME}, which starts a new execution for the run, and transitions to `next`
 * once the run has ended.
 */
export function createContinueState(targets: StateMachineTargets, next: string, onFailure: string): State {
  const payload = { 'execution.$': '$$.Execution.Name' };
  const state = createTokenTask(targets, payload, { next, onTimeout: CONTINUE_STATE_NAME, onFailure });
  return { ...state, TimeoutSeconds: CONTINUE_TIMEOUT_SECONDS };
}

/** Prepends a rule to `choiceState` that goes to {@link CONTINUE_STATE_NAME} above `MAX_EVENT_COUNT` history events. */
export function addContinueRule(choiceState: State): State {
  const Variable = '$.eventCount';
  const rule = {
    And: [
      { Variable, IsPresent: true },
      { Variable, NumericGreaterThan: MAX_EVENT_COUNT },
    ],
    Next: CONTINUE_STATE_NAME,
  };
  return { ...choiceState, Choices: [rule, ...(choiceState.Choices as object[])] };
}

function createTokenTask(
  { partition, getFunctionArn }: StateMachineTargets,
  payload: object,
  { next, onTimeout, onFailure }: { next: string; onTimeout: string; onFailure: string },
): State {
  const {
    TimeoutSeconds: _timeoutSeconds,
    Retry,
    ...taskFields
  } = createTaskState(`arn:${partition}:states:::lambda:invoke.waitForTaskToken`, 0, [], {});
  return {
    ...taskFields,
    Parameters: {
      FunctionName: getFunctionArn('wait'),
      Payload: { ...RUN_ATTEMPT_PARAMETERS, ...payload, 'token.$': '$$.Task.Token' },
    },
    Retry: [{ ErrorEquals: ['States.Timeout'], MaxAttempts: 0 }, ...(Retry as object[])],
    Catch: [{ ...createCatchAll(onTimeout), ErrorEquals: ['States.Timeout'] }, createCatchAll(onFailure, '$.caught')],
    ResultPath: null,
    Next: next,
  };
}

/** Creates `Outcome?` and the terminal states. Their names contain spaces or punctuation, so no step id can collide. */
export function createEndStates(outcomes = Object.keys(FAIL_STATES)): Record<string, State> {
  const failEntries = Object.entries(FAIL_STATES).filter(([outcome]) => outcomes.includes(outcome));
  const branches = Object.fromEntries(failEntries.map(([outcome, { name }]) => [outcome, name]));
  return {
    'Outcome?': createChoiceState('$.outcome', { done: SUCCEED_STATE_NAME, ...branches }, FAIL_STATES.error.name),
    [SUCCEED_STATE_NAME]: { Type: 'Succeed' },
    ...Object.fromEntries(
      failEntries.map(([, { name, error }]) => [
        name,
        { Type: 'Fail', Error: `Stepagent.${error}`, CausePath: '$.reason' },
      ]),
    ),
  };
}
