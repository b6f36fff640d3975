import { join } from 'node:path';
import { afterEach } from '@jest/globals';
import { compileAgent } from '../../lib/compiler/index.ts';
import { buildRunEvent } from '../../lib/engine/lifecycle/run-event.ts';
import { computeRunId, startRun } from '../../lib/engine/lifecycle/submit.ts';
import { followRun } from '../../lib/runs/log/follow.ts';
import { buildRunResult } from '../../lib/runs/projections/result.ts';
import { openLocalRuntime } from '../../lib/runtime/local/runtime.ts';
import { startScriptedModel } from '../../lib/testing/index.ts';
import { createTempDirectory } from './files.ts';

export const MODEL = 'bedrock/us.anthropic.claude-sonnet-5';

const runtimes = [];
afterEach(() => Promise.all(runtimes.splice(0).map((runtime) => runtime.close())));

/** Deploys an agent on the local runtime with the scripted model. `model` and `task` have defaults. */
export async function deployAgent(definition, { script, files, env, lookup } = {}) {
  const directory = createTempDirectory(files);
  const events = [];
  const publishedEvents = [];
  const clock = { offsetMs: 0 };
  const runtime = openLocalRuntime({
    dataDirectory: join(directory, '.stepagent'),
    env: { ...process.env, ...env },
    log: (event, fields) => events.push({ event, ...fields }),
    now: () => Date.now() + clock.offsetMs,
    retryDelayMs: 5,
    isQueueingEnabled: true,
    publishRunEvent: async (runState) => void publishedEvents.push(buildRunEvent(runState)),
    lookup,
  });
  runtimes.push(runtime);
  const scriptedModel = script && (await startScriptedModel(script));
  const origin = { file: join(directory, 'agent.yaml') };
  let deployedDefinition = null;
  const redeployAgent = (newDefinition) => {
    const compiledAgent = compileAgent(
      { model: MODEL, task: 'Do the job.', ...newDefinition },
      { directory, name: 'agent' },
    );
    deployedDefinition = runtime.deployments.set(origin, compiledAgent, () => scriptedModel);
  };
  try {
    redeployAgent(definition);
  } catch (error) {
    await scriptedModel?.close();
    throw error;
  }

  const submitRun = async ({ input = {}, context = {}, caller = 'local', key, ...rest } = {}) => {
    const id = computeRunId(caller, deployedDefinition.manifest.name, key);
    await startRun(runtime, deployedDefinition, { id, input, context, caller, ...rest });
    return id;
  };
  const waitForRun = async (id, predicate) => {
    for await (const runState of followRun(runtime.runs, id)) if (predicate(runState)) return buildRunResult(runState);
  };
  /** Returns the result once the run has ended or has the status `waiting`. */
  const waitForEndOrPause = (id) => waitForRun(id, (runState) => runState.closed || runState.status === 'waiting');
  const runUntilEndOrPause = async (request) => waitForEndOrPause(await submitRun(request));
  return {
    runtime,
    directory,
    origin,
    events,
    publishedEvents,
    clock,
    requests: scriptedModel?.requests,
    redeployAgent,
    submitRun,
    waitForRun,
    waitForEndOrPause,
    runUntilEndOrPause,
  };
}

export async function runAgent(definition, { input, context, caller, dryRun, attachments, ...options } = {}) {
  const agent = await deployAgent(definition, options);
  return { ...agent, result: await agent.runUntilEndOrPause({ input, context, caller, dryRun, attachments }) };
}

/** Returns the trace of one call to one tool, with its full output. */
export async function callTool(definition, args, { name = 'subject', tool = name, ...options } = {}) {
  const createReply = ({ step }) => (step === 1 ? { calls: [{ tool, input: args }] } : { text: 'Done.' });
  const { result, runtime } = await runAgent(
    { tools: { [name]: { approval: 'never', ...definition } } },
    { script: createReply, ...options },
  );
  const trace = result.steps[0]?.toolCalls[0];
  if (!trace) throw new Error(`The tool was not called: ${result.error?.message}`);
  const recordedResult = (await runtime.runs.read(result.runId)).calls.get(trace.id).result;
  return recordedResult ? { ...trace, output: await runtime.runs.readFullOutput(recordedResult) } : trace;
}
