import { MachineNotFoundError } from '../../lib/engine/lifecycle/missing-machine.ts';
import { getExecutionName, getMode } from '../../lib/runs/log/run.ts';
import { createStepFunctionsExecutions } from '../../lib/runtime/aws/executions.ts';
import { buildStateMachine } from '../../statemachines/index.ts';
import { MINUTE_MS, waitForever } from './clock.ts';

const HISTORY_LIMIT = 25_000;
const EXPRESS_TIMEOUT_MS = 5 * MINUTE_MS;
/** Used only for Express executions, whose state it derives from the clock without a request. */
const deployedExecutions = createStepFunctionsExecutions('');

export const createNamedError = (name, message = name) => Object.assign(new Error(message), { name });

function readJsonPath(path, input, context) {
  if (path === 'States.JsonToString($)') return JSON.stringify(input);
  const [root, ...keys] = path.split(/[.[\]]+/).filter(Boolean);
  const value = keys.reduce((parent, key) => parent?.[key], root === '$$' ? context : input);
  if (value === undefined) throw createNamedError('States.Runtime', `The JSONPath ${path} matches no value`);
  return value;
}

function resolveParameters(template, input, context) {
  if (typeof template !== 'object') return template;
  return Object.fromEntries(
    Object.entries(template).map(([key, value]) =>
      key.endsWith('.$')
        ? [key.slice(0, -2), readJsonPath(value, input, context)]
        : [key, resolveParameters(value, input, context)],
    ),
  );
}

function applyResultPath(input, result, path = '$') {
  if (path === null) return input;
  return path === '$' ? result : { ...input, [path.slice(2)]: result };
}

const findErrorRule = (rules, { name }) =>
  rules?.find(
    ({ ErrorEquals }) =>
      name !== 'States.Runtime' && [name, 'States.ALL'].some((errorName) => ErrorEquals.includes(errorName)),
  );

function matchesRule({ And, Variable, IsPresent, StringEquals, NumericGreaterThan }, input) {
  if (And) return And.every((rule) => matchesRule(rule, input));
  if (IsPresent) return Variable.slice(2) in input;
  const value = readJsonPath(Variable, input);
  return NumericGreaterThan === undefined ? value === StringEquals : value > NumericGreaterThan;
}

/** Lowers the event count at which `stateMachine` continues in a new execution, for short scenarios. */
function overrideMaxEventCount(stateMachine, maxEventCount) {
  const isLimitKey = (key) => key === 'maxEventCount' || key === 'NumericGreaterThan';
  return JSON.parse(JSON.stringify(stateMachine), (key, value) => (isLimitKey(key) ? (maxEventCount ?? value) : value));
}

/**
 * Step Functions on the virtual clock: names are unique, task tokens are single-use, and a stop leaves Lambdas running.
 */
export class StepFunctions {
  executions = [];
  /** The `{ agent, mode }` of each state machine whose deletion has begun. */
  deletions = [];
  #deletedStateMachines = new Set();
  #tokens = new Map();
  #tokenCount = 0;

  constructor(simulation) {
    this.simulation = simulation;
  }

  startRunExecution(run) {
    const { agent } = run.created;
    const mode = getMode(run);
    const isExpress = mode === 'express';
    if (this.#deletedStateMachines.has(`${agent} ${mode}`))
      throw new MachineNotFoundError(run, this.findReplacementMode(agent, mode));
    const name = getExecutionName(run);
    if (!isExpress && this.#findExecution(run)) return;
    const copyCount = isExpress && this.simulation.random() < 0.5 ? 2 : 1;
    const input = { runId: run.id, attempt: run.attempt };
    for (let copyIndex = 0; copyIndex < copyCount; copyIndex++)
      this.startExecution({ name, agent, mode, ...input }, input);
  }

  /** Starts an execution with any `input`, as the console or another state machine can. */
  startExecution(identity, input) {
    const { agent, mode } = identity;
    const isExpress = mode === 'express';
    const stateMachine = buildStateMachine(
      { ...this.simulation.manifests[agent], express: isExpress },
      { partition: 'aws', getFunctionArn: (handler) => handler },
    );
    const execution = { ...identity, status: 'RUNNING', eventCount: 2 };
    this.executions.push(execution);
    if (isExpress) this.simulation.clock.setTimer(EXPRESS_TIMEOUT_MS, () => this.endExecution(execution, 'TIMED_OUT'));
    this.#runStates(overrideMaxEventCount(stateMachine, this.simulation.scenario.maxEventCount), input, execution).then(
      (output) => this.endExecution(Object.assign(execution, { output }), 'SUCCEEDED'),
      (error) => {
        if (error.name === 'States.Runtime') this.simulation.reportViolation('state machine', error.message);
        this.endExecution(execution, 'FAILED');
      },
    );
  }

  getState(run) {
    if (getMode(run) === 'express') return deployedExecutions.getState(run);
    if (this.#deletedStateMachines.has(`${run.created.agent} standard`)) return 'absent';
    const statuses = Array.from(
      { length: run.continuationCount + 1 },
      (_, index) => this.#findExecution(run, index)?.status,
    );
    if (statuses.includes('ABORTED')) return 'stopped';
    const status = statuses.at(-1);
    return status ? ({ RUNNING: 'running', EXHAUSTED: 'exhausted' }[status] ?? 'exited') : 'absent';
  }

  sendTaskSuccess(token) {
    this.#tokens.get(token)?.();
  }

  endExecution(execution, status) {
    if (execution?.status === 'RUNNING') execution.status = status;
  }

  findReplacementMode(agent, mode) {
    const deployedMode = this.simulation.manifests[agent].express ? 'express' : 'standard';
    return deployedMode === mode ? undefined : deployedMode;
  }

  stopExecutions({ agent, mode }) {
    for (const execution of this.executions)
      if (execution.agent === agent && execution.mode === mode) this.endExecution(execution, 'MACHINE_DELETED');
  }

  deleteStateMachine(stateMachine) {
    this.#deletedStateMachines.add(`${stateMachine.agent} ${stateMachine.mode}`);
    this.stopExecutions(stateMachine);
  }

  #findExecution(run, continuationCount = run.continuationCount) {
    const expectedName = getExecutionName({ ...run, continuationCount });
    return this.executions.find(({ name, mode }) => name === expectedName && mode === 'standard');
  }

  #addEvents(execution, eventCount) {
    execution.eventCount += eventCount;
    if (execution.eventCount >= (this.simulation.scenario.historyLimit ?? HISTORY_LIMIT))
      this.endExecution(execution, 'EXHAUSTED');
  }

  async #runStates({ StartAt, States }, initialInput, execution) {
    let input = initialInput;
    for (let name = StartAt; name;) {
      const state = States[name];
      // Each state adds StateEntered and StateExited events. A Map also adds MapStateStarted and MapStateSucceeded.
      this.#addEvents(execution, state.Type === 'Map' ? 4 : 2);
      await this.#delayExecution(execution, 10);
      if (state.Type === 'Fail') throw createNamedError(state.Error, readJsonPath(state.CausePath, input));
      name = state.Next;
      if (state.Type === 'Wait') await this.#delayExecution(execution, readJsonPath(state.SecondsPath, input) * 1000);
      if (state.Type === 'Choice') {
        const matchedRule = state.Choices.find((rule) => matchesRule(rule, input));
        name = matchedRule?.Next ?? state.Default;
      }
      if (state.Type !== 'Task' && state.Type !== 'Map') continue;
      try {
        input = applyResultPath(input, await this.#runStateWithRetries(state, input, execution), state.ResultPath);
      } catch (error) {
        const catcher = findErrorRule(state.Catch, error);
        if (!catcher) throw error;
        input = applyResultPath(input, { Error: error.name, Cause: error.message }, catcher.ResultPath);
        name = catcher.Next;
      }
    }
    return input;
  }

  async #delayExecution(execution, delayMs) {
    await this.simulation.clock.sleep(delayMs);
    if (execution.status !== 'RUNNING') await waitForever();
  }

  async #runStateWithRetries(state, input, execution) {
    const retryCounts = new Map();
    for (;;) {
      try {
        return await (state.Type === 'Map'
          ? this.#runMap(state, input, execution)
          : this.#runTask(state, input, execution));
      } catch (error) {
        const retrier = findErrorRule(state.Retry, error);
        const retryCount = retryCounts.get(retrier) ?? 0;
        if (!retrier || retryCount >= retrier.MaxAttempts) throw error;
        retryCounts.set(retrier, retryCount + 1);
        const delaySeconds = Math.min(
          retrier.IntervalSeconds * retrier.BackoffRate ** retryCount,
          retrier.MaxDelaySeconds,
        );
        await this.#delayExecution(
          execution,
          delaySeconds * 1000 * (retrier.JitterStrategy === 'FULL' ? this.simulation.random() : 1),
        );
      }
    }
  }

  async #runMap({ ItemsPath, ItemSelector, ItemProcessor, MaxConcurrency = 40 }, input, execution) {
    const results = [];
    const items = readJsonPath(ItemsPath, input).entries();
    const runWorker = async () => {
      for (const [index, Value] of items) {
        const item = ItemSelector ? resolveParameters(ItemSelector, input, { Map: { Item: { Value } } }) : Value;
        this.#addEvents(execution, 2);
        results[index] = await this.#runStates(ItemProcessor, item, execution);
      }
    };
    await Promise.all(Array.from({ length: MaxConcurrency }, runWorker));
    return results;
  }

  /** Each attempt has its own task token, which is invalid once that attempt has ended. */
  #runTask({ Resource, Parameters, TimeoutSeconds, TimeoutSecondsPath }, input, execution) {
    const { simulation } = this;
    // A Task adds Scheduled, Started, and Succeeded or Failed events. With a task token, it also adds TaskSubmitted.
    this.#addEvents(execution, Resource.endsWith('.waitForTaskToken') ? 4 : 3);
    const token = `token-${this.#tokenCount++}`;
    const context = { Execution: { Name: execution.name }, Task: { Token: token } };
    const event = Parameters ? resolveParameters(Parameters, input, context) : input;
    const timeoutSeconds = TimeoutSeconds ?? readJsonPath(TimeoutSecondsPath, input);
    const { promise, resolve, reject } = Promise.withResolvers();
    const timer = simulation.clock.setTimer(timeoutSeconds * 1000, () => {
      if (execution.status === 'RUNNING') simulation.onTimeout(execution);
      reject(createNamedError('States.Timeout'));
    });
    if (Resource.endsWith('.waitForTaskToken')) {
      this.#tokens.set(token, () => resolve({}));
      simulation.runHandler(event.FunctionName, event.Payload, execution).catch(reject);
    } else simulation.runHandler(Resource, event, execution).then(resolve, reject);
    return promise.finally(() => simulation.clock.clearTimer(timer));
  }
}
