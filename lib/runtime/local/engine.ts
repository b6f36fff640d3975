import { StateMachine } from 'aws-local-stepfunctions';
import type { State, StateMachineDefinition } from '../../../statemachines/states.ts';
import { type Json, stringifyJson } from '../../core/util/json.ts';
import { TaskQueue } from './task-queue.ts';

const MAX_PAYLOAD_BYTES = 256 * 1024;
/** All executions share one queue, because they share the event loop. */
const taskQueue = new TaskQueue(16);

export interface ExecutionOptions {
  name: string;
  input: Json;
  /** Invokes the function `functionName` for a Task state. */
  invokeFunction(functionName: string, event: Json): Promise<unknown>;
  /** Called after each Task attempt. `bytes` is the larger of its input size and its output size. */
  onTask(state: string, outcome: { bytes: number; error?: Error }): void;
  signal: AbortSignal;
  /** Overrides the delay before every retry. */
  retryDelayMs?: number;
}

/**
 * Executes `stateMachine`, and returns once no Task is running. An execution that waits for a task token is discarded
 * as `suspended`: it could not outlive this process, and a new execution continues from the same point.
 */
export async function executeStateMachine(
  stateMachine: StateMachineDefinition,
  execution: ExecutionOptions,
): Promise<'ended' | 'suspended'> {
  const { name, input, signal, retryDelayMs } = execution;
  const activeTasks = new Set<Promise<unknown>>();
  let isSuspended = false;
  let isStopped = false;

  const createTaskHandler =
    (stateName: string, { Resource }: State) =>
    async (parameters: Json) => {
      const isCallbackTask = String(Resource).endsWith('.waitForTaskToken');
      const { FunctionName, Payload } = isCallbackTask
        ? (parameters as { FunctionName: string; Payload: Json })
        : { FunctionName: String(Resource), Payload: parameters };
      const invocation = taskQueue.runTask(async () =>
        isStopped ? undefined : invokeTask(execution, stateName, FunctionName, Payload),
      );
      activeTasks.add(invocation);
      const output = await invocation.finally(() => activeTasks.delete(invocation));
      if (output === undefined) return {};
      if (isCallbackTask) {
        isSuspended = true;
        stopExecution();
      }
      return output;
    };

  const tasks = listTaskStates(stateMachine);
  // The library resolves `TimeoutSecondsPath` against the wrong input, and a suspended execution needs no timer.
  const definitionWithoutTimeouts = JSON.parse(
    JSON.stringify(stateMachine, (key, value) => (key === 'TimeoutSecondsPath' ? undefined : value)),
  );
  const machineRun = new StateMachine(definitionWithoutTimeouts, { validationOptions: { noValidate: true } }).run(
    input as never,
    {
      context: { Execution: { Name: name }, Task: { Token: name } },
      overrides: {
        // A Task with no handler here would call the real Lambda service.
        taskResourceLocalHandlers: Object.fromEntries(
          tasks.map(([key, state]) => [key, createTaskHandler(key, state)]),
        ) as never,
        retryIntervalOverrides: retryDelayMs
          ? Object.fromEntries(tasks.map(([key]) => [key, retryDelayMs]))
          : undefined,
      },
    },
  );
  function stopExecution(): void {
    isStopped = true;
    machineRun.abort();
  }
  signal.addEventListener('abort', stopExecution);
  if (signal.aborted) stopExecution();
  // The caller reads the outcome from the run log, where a missing outcome indicates a crash.
  await machineRun.result.catch(() => {});
  signal.removeEventListener('abort', stopExecution);
  await Promise.allSettled(activeTasks);
  return isSuspended ? 'suspended' : 'ended';
}

/** Serializes the event and the response, limits their size and reports errors as Step Functions does for Lambda. */
async function invokeTask(
  execution: ExecutionOptions,
  stateName: string,
  functionName: string,
  event: Json,
): Promise<Json> {
  const requestJson = JSON.stringify(event);
  try {
    const responseJson = stringifyJson((await execution.invokeFunction(functionName, JSON.parse(requestJson))) ?? null);
    const payloadBytes = Math.max(Buffer.byteLength(requestJson), Buffer.byteLength(responseJson));
    if (payloadBytes > MAX_PAYLOAD_BYTES)
      throw new RangeError(`The payload of ${stateName} exceeds ${MAX_PAYLOAD_BYTES} bytes`);
    execution.onTask(stateName, { bytes: payloadBytes });
    return JSON.parse(responseJson);
  } catch (thrownValue) {
    const error = thrownValue as Error;
    execution.onTask(stateName, { bytes: Buffer.byteLength(requestJson), error });
    const cause = JSON.stringify({ errorType: error.name, errorMessage: error.message });
    throw Object.assign(new Error(cause), { name: error.name });
  }
}

function listTaskStates(stateMachine: StateMachineDefinition): [string, State][] {
  return Object.entries(stateMachine.States).flatMap(([name, state]): [string, State][] => {
    if (state.ItemProcessor) return listTaskStates(state.ItemProcessor);
    return state.Type === 'Task' ? [[name, state]] : [];
  });
}
