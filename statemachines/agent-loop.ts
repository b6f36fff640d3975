import type { AgentManifest } from '../lib/core/manifest/agent.ts';
import { computeToolFunctionTimeoutMs, MODEL_FUNCTION_TIMEOUT_MS } from '../lib/engine/lifecycle/timeouts.ts';
import {
  addContinueRule,
  CONTINUE_STATE_NAME,
  createContinueState,
  createEndStates,
  createStartState,
  createWaitState,
  RUN_ATTEMPT_PARAMETERS,
  type StateMachineTargets,
  SUCCEED_STATE_NAME,
} from './common.ts';
import {
  createCatchAll,
  createChoiceState,
  createTaskState,
  type State,
  type StateMachineDefinition,
  TOOL_RETRY_REASONS,
} from './states.ts';

/** With more concurrent writers, most appends to the run log conflict and are retried. */
const MAX_PARALLEL_CALLS = 5;

export function buildAgentStateMachine(manifest: AgentManifest, targets: StateMachineTargets): StateMachineDefinition {
  const { getFunctionArn } = targets;
  const createModelTask = (resource: string, next: string): State =>
    createTaskState(resource, MODEL_FUNCTION_TIMEOUT_MS, ['ModelThrottled', 'ModelUnavailable'], {
      Next: next,
      Catch: [createCatchAll('Record failure', '$.caught')],
    });
  // Results are stored in the log, and Think records a synthetic result for any call without one.
  const createToolTask = (next: string, fields: object): State =>
    createTaskState(getFunctionArn('tool'), computeToolFunctionTimeoutMs(manifest), TOOL_RETRY_REASONS, {
      ResultPath: null,
      Catch: [createCatchAll(next)],
      ...fields,
    });
  // An Express workflow has no task tokens.
  const waitRoutes: Record<string, string> = manifest.express
    ? {}
    : { wait: 'Wait for approval', listen: 'Wait for reply' };
  // These routes serve an execution started directly on a busy session. Only a Standard one can wait and restart.
  const sessionRoutes: Record<string, string> = manifest.express ? { queued: 'Run queued' } : { start: 'Start' };
  const routes = {
    tool: 'Tool',
    tools: 'Tools',
    ...waitRoutes,
    think: 'Think',
    done: SUCCEED_STATE_NAME,
    ...sessionRoutes,
  };
  const nextChoice = createChoiceState('$.next', routes, 'Format');

  return {
    Comment: `Stepagent: ${manifest.name}`,
    StartAt: 'Start',
    States: {
      Start: createStartState(manifest, targets, 'Think'),
      Think: createModelTask(getFunctionArn('think'), 'Next?'),
      'Next?': manifest.express ? nextChoice : addContinueRule(nextChoice),
      Tool: createToolTask('Think', {
        Parameters: { ...RUN_ATTEMPT_PARAMETERS, 'call.$': '$.calls[0]' },
        Next: 'Think',
      }),
      Tools: {
        Type: 'Map',
        ItemsPath: '$.calls',
        ItemSelector: { ...RUN_ATTEMPT_PARAMETERS, 'call.$': '$$.Map.Item.Value' },
        MaxConcurrency: MAX_PARALLEL_CALLS,
        ItemProcessor: {
          StartAt: 'Parallel tool',
          States: { 'Parallel tool': createToolTask('No result', { End: true }), 'No result': { Type: 'Succeed' } },
        },
        ResultPath: null,
        Next: 'Think',
      },
      ...Object.fromEntries(
        Object.values(waitRoutes).map((name) => [name, createWaitState(targets, 'Think', 'Record failure')]),
      ),
      ...(!manifest.express && { [CONTINUE_STATE_NAME]: createContinueState(targets, 'Format', 'Record failure') }),
      Format: createModelTask(getFunctionArn('format'), 'Outcome?'),
      'Record failure': createTaskState(getFunctionArn('format'), 60_000, [], { Next: 'Outcome?' }),
      ...createEndStates(),
      ...(manifest.express && { 'Run queued': { Type: 'Fail', Error: 'Stepagent.Queued', CausePath: '$.reason' } }),
    },
  };
}
