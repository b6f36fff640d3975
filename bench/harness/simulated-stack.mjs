import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { setImmediate, setTimeout } from 'node:timers/promises';
import { createProject } from './project.mjs';
import { hostHandlers, STATE_MACHINE_ARN_PREFIX } from './stack.mjs';
import { sumValues } from './statistics.mjs';

/**
 * Runs the bundled handlers of `files['main.json']` under the crash simulation's Step Functions, which, unlike the
 * local engine, has task tokens and counts history events. The `step` handler restarts after every
 * `coldStartInterval` invocations.
 */
export function deploySimulatedStack(harness, files, { coldStartInterval = Infinity } = {}) {
  const { product, cloud, directory } = harness;
  const compiledMain = product.compileFile(join(createProject(directory, files).cwd, 'main.json'));
  const manifests = [compiledMain, ...(compiledMain.agents ?? [])].map(({ manifest }) => manifest);
  const { functions, getHandler } = hostHandlers(harness, manifests);
  const errors = [];
  const stepFunctions = new product.StepFunctions({
    scenario: {},
    manifests: Object.fromEntries(manifests.map((manifest) => [manifest.name, manifest])),
    clock: { sleep: () => setImmediate(), setTimer() {}, clearTimer() {} },
    random: Math.random,
    reportViolation: (_invariant, message) => errors.push(message),
    async runHandler(name, event) {
      if (name === 'step' && (getHandler(name).invocationCount + 1) % coldStartInterval === 0)
        await getHandler(name).stop();
      return getHandler(name)
        .invoke(event)
        .catch((error) => {
          errors.push(error.message);
          throw error;
        });
    },
  });

  const findExecution = (name) => stepFunctions.executions.find((execution) => execution.name === name);
  function startExecution(agent, name, input) {
    if (!findExecution(name)) stepFunctions.startExecution({ name, agent, mode: 'standard' }, input);
    return findExecution(name);
  }
  cloud.operations = {
    StartExecution: ({ stateMachineArn, name, input }) =>
      void startExecution(stateMachineArn.slice(STATE_MACHINE_ARN_PREFIX.length), name, JSON.parse(input)),
    SendTaskSuccess: ({ taskToken }) => stepFunctions.sendTaskSuccess(taskToken),
  };

  async function waitUntil(predicate) {
    while (!(await predicate())) {
      if (errors.length > 0) throw new Error(errors[0]);
      await setTimeout(10);
    }
  }
  const startMainExecution = (input) => startExecution('main', randomUUID(), { input });

  return {
    getHandler,
    executions: stepFunctions.executions,
    startMainExecution,
    waitUntil,
    /** Returns the output of the run's first execution. */
    async runMainExecution(input) {
      const execution = startMainExecution(input);
      await waitUntil(() => execution.status !== 'RUNNING');
      if (execution.status !== 'SUCCEEDED') throw new Error(`The execution ended with status ${execution.status}.`);
      return execution.output.output;
    },
    /** Measures the duration of `operation`, the bytes that it reads from DynamoDB and S3, and peak handler memory. */
    async measureOperation(operation) {
      const startedAt = performance.now();
      const { usage } = await cloud.measureUsage(operation, { shouldMeterWrites: false });
      return {
        durationMs: performance.now() - startedAt,
        peakMb: Math.max(...Object.values(functions).map(({ peakMb }) => peakMb)),
        readMb: (sumValues(usage.reads.map(({ bytes }) => bytes)) + usage.objectBytesRead) / 2 ** 20,
      };
    },
    async [Symbol.asyncDispose]() {
      for (const execution of stepFunctions.executions) stepFunctions.endExecution(execution, 'ABORTED');
      cloud.operations = {};
      await Promise.all(Object.values(functions).map((hostedFunction) => hostedFunction.stop()));
    },
  };
}
