import type { Step, WorkflowManifest } from '../lib/core/manifest/workflow.ts';
import { MAX_EVENT_COUNT } from '../lib/engine/lifecycle/execution-history.ts';
import { computeToolFunctionTimeoutMs } from '../lib/engine/lifecycle/timeouts.ts';
import { computeLayoutHash } from '../lib/engine/workflow/layout.ts';
import type { StepRoute } from '../lib/engine/workflow/step-payload.ts';
import {
  CONTINUE_STATE_NAME,
  createContinueState,
  createEndStates,
  createStartState,
  createWaitState,
  type StateMachineTargets,
} from './common.ts';
import {
  createCatchAll,
  createChoiceState,
  createTaskState,
  type State,
  type StateMachineDefinition,
  TOOL_RETRY_REASONS,
} from './states.ts';

const START_STATE_NAME = 'Start run';
const FINISH_STATE_NAME = 'Finish run';

/** The top level of the state machine, or the `ItemProcessor` of a loop's Map. */
interface StateScope {
  states: Record<string, State>;
  /** The state that a step enters to stop the run and, inside a loop, to wait or to continue in a new execution. */
  exitState: string;
  isInLoop: boolean;
}

/** Each step is a Task state named by its id, followed by a Choice on the `next` field of its output. */
export function buildWorkflowStateMachine(
  manifest: WorkflowManifest,
  targets: StateMachineTargets,
): StateMachineDefinition {
  const timeoutMs = computeToolFunctionTimeoutMs(manifest);

  /** Adds `steps`, which lead to `nextState`, and returns the name of the first state. */
  const addSteps = (steps: Step[], nextState: string, scope: StateScope): string => {
    for (const [index, step] of steps.entries()) addStep(step, steps[index + 1]?.id ?? nextState, nextState, scope);
    return steps[0]?.id ?? nextState;
  };

  const addStep = (step: Step, next: string, stateAfterList: string, scope: StateScope): void => {
    const { id } = step;
    const { states, exitState } = scope;
    const addAuxiliaryState = (suffix: string, state: State): string => {
      states[`${id}: ${suffix}`] = state;
      return `${id}: ${suffix}`;
    };
    states[id] = createTaskState(targets.getFunctionArn('step'), timeoutMs, TOOL_RETRY_REASONS, {
      Parameters: {
        step: id,
        maxEventCount: MAX_EVENT_COUNT,
        ...(step === manifest.steps[0] && { layoutHash: computeLayoutHash(manifest.steps) }),
        'cursor.$': '$',
      },
      Catch: [createCatchAll(exitState, '$.caught')],
      Next: `${id}: next?`,
    });

    const routes: Partial<Record<StepRoute, string>> = {
      stop: exitState,
      continue: scope.isInLoop ? exitState : CONTINUE_STATE_NAME,
    };
    if (step.kind !== 'switch')
      routes.blocked = scope.isInLoop ? exitState : addAuxiliaryState('wait', createWaitState(targets, id, exitState));
    if (step.kind === 'switch') {
      for (const [index, { steps }] of step.cases.entries()) routes[`case ${index}`] = addSteps(steps, next, scope);
      routes.default = addSteps(step.default, next, scope);
    } else if (step.kind === 'forEach') {
      const innerScope: StateScope = { states: {}, exitState: `${id}: end of item`, isInLoop: true };
      const StartAt = addSteps(step.steps, innerScope.exitState, innerScope);
      const ItemProcessor = { StartAt, States: { ...innerScope.states, [innerScope.exitState]: { Type: 'Succeed' } } };
      routes.items = addAuxiliaryState('items', {
        Type: 'Map',
        ItemsPath: '$.lanes',
        ItemProcessor,
        ResultPath: '$.lanes',
        Next: id,
      });
    } else {
      if (step.retry.maxTries > 1)
        routes.pause = addAuxiliaryState('pause', { Type: 'Wait', SecondsPath: '$.waitSeconds', Next: id });
      if (Array.isArray(step.onError)) routes.error = addSteps(step.onError, stateAfterList, scope);
    }
    addAuxiliaryState('next?', createChoiceState('$.next', routes as Record<string, string>, next));
  };

  const rootScope: StateScope = { states: {}, exitState: FINISH_STATE_NAME, isInLoop: false };
  const firstState = addSteps(manifest.steps, FINISH_STATE_NAME, rootScope);
  return {
    Comment: `Stepagent: ${manifest.name}`,
    StartAt: START_STATE_NAME,
    States: {
      [START_STATE_NAME]: createStartState(manifest, targets, firstState),
      ...rootScope.states,
      [CONTINUE_STATE_NAME]: createContinueState(targets, FINISH_STATE_NAME, FINISH_STATE_NAME),
      [FINISH_STATE_NAME]: createTaskState(targets.getFunctionArn('finish'), timeoutMs, [], { Next: 'Outcome?' }),
      ...createEndStates(['cancelled', 'superseded', 'error']),
    },
  };
}
