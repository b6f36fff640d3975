import { join } from 'node:path';
import { compileFile } from '../../lib/compiler/index.ts';
import { NO_USAGE } from '../../lib/core/messages/usage.ts';
import { computeRunId, startRun } from '../../lib/engine/lifecycle/submit.ts';
import { handlerLoaders } from '../../lib/runtime/local/handlers.ts';
import { StepFunctions } from '../simulation/step-functions.ts';
import { MODEL } from './agent.ts';
import { createTempDirectory } from './files.ts';
import { createMemoryStorage } from './memory-runs.ts';

/**
 * Deploys the real state machines and handlers over in-memory storage, fast enough for thousands of states. It uses the
 * crash simulation's Step Functions, which counts history events. `runTool` and `createReply` stub the tools and the model.
 */
export function deploySimulatedStack(
  files,
  { runTool = () => 'ok', createReply, coldStartInterval = Infinity, ...scenario } = {},
) {
  const { readMetrics, objects, openStores } = createMemoryStorage();
  const clock = { sleep: () => new Promise(setImmediate), setTimer() {}, clearTimer() {} };
  const simulation = { scenario, clock, random: () => 0, manifests: {} };
  const stepFunctions = new StepFunctions(simulation);
  const generateReply = async (runState) => {
    const parts = createReply(runState);
    const stop = parts.some(({ type }) => type === 'call') ? 'tools' : 'done';
    return { message: { role: 'assistant', model: 'm', parts }, stop, usage: NO_USAGE };
  };
  const services = {
    ...openStores(),
    isQueueingEnabled: true,
    executions: {
      start: async (runState) => stepFunctions.startRunExecution(runState),
      getState: async (runState) => stepFunctions.getState(runState),
      resumeExecution: async (_run, token) => stepFunctions.sendTaskSuccess(token),
    },
    publishRunEvent: async () => {},
    log() {},
    getDeployedDefinition: async ({ agent }) => ({
      manifest: simulation.manifests[agent],
      getModel: (runState) => ({ generate: () => generateReply(runState) }),
      getToolStub: () => ({ run: async (_config, args) => runTool(args) }),
    }),
  };
  const errors = [];
  let invocationCount = 0;
  simulation.reportViolation = (_invariant, message) => errors.push(message);
  simulation.runHandler = async (name, event) => {
    if (++invocationCount % coldStartInterval === 0) Object.assign(services, openStores());
    const cloneJson = (value) => JSON.parse(JSON.stringify(value ?? null));
    return cloneJson(await (await handlerLoaders[name]())({ ...services }, cloneJson(event)));
  };

  function deployDefinitions(definitions) {
    const entries = Object.entries(definitions).map(([name, file]) => [
      `${name}.json`,
      file.steps ? file : { model: MODEL, task: 'Do the job.', ...file },
    ]);
    const compiledMain = compileFile(join(createTempDirectory(Object.fromEntries(entries)), 'main.json'));
    for (const { manifest } of [compiledMain, ...(compiledMain.agents ?? [])])
      simulation.manifests[manifest.name] = manifest;
  }
  deployDefinitions(files);

  const listExecutions = (runId) => stepFunctions.executions.filter((execution) => execution.runId === runId);
  async function waitUntil(predicate) {
    while (!(await predicate())) {
      if (errors.length > 0) throw new Error(errors[0]);
      await new Promise((resolve) => setTimeout(resolve, 2));
    }
  }
  async function submitRun(input = {}) {
    const request = { id: computeRunId('user', 'main'), caller: 'user', input, context: {} };
    return (await startRun(services, await services.getDeployedDefinition({ agent: 'main' }), request)).id;
  }
  /** Returns the run once none of its executions is running. */
  async function waitForEnd(runId) {
    await waitUntil(() => listExecutions(runId).every(({ status }) => status !== 'RUNNING'));
    return services.runs.read(runId);
  }
  const runToEnd = async (input) => waitForEnd(await submitRun(input));
  return {
    services,
    stepFunctions,
    readMetrics,
    objects,
    deployDefinitions,
    listExecutions,
    waitUntil,
    submitRun,
    waitForEnd,
    runToEnd,
  };
}

/** A write tool that needs no approval, whose result comes from `runTool`. */
export const WRITE_TOOL = { type: 'http', method: 'POST', url: 'https://stub.test/', approval: 'never' };

export const createRange = (length) => Array.from({ length }, (_, index) => index);
