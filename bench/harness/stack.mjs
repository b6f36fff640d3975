import { randomUUID } from 'node:crypto';
import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { BUCKET_NAME, TABLE_NAME } from './cloud.mjs';
import { HostedFunction } from './function.mjs';

const FUNCTION_PREFIX = 'bench';
export const STATE_MACHINE_ARN_PREFIX = 'arn:aws:states:us-east-1:123456789012:stateMachine:bench-';

/** Hosts the bundled handlers for `manifests`. `getHandler(name)` returns a handler in its own process. */
export function hostHandlers({ directory, product, cloud, model, getNodeFlags }, manifests) {
  const layerDirectory = mkdtempSync(join(directory, 'layer-'));
  writeFileSync(join(layerDirectory, product.MANIFESTS_FILE), JSON.stringify(manifests));
  const env = {
    STEPAGENT_TABLE: TABLE_NAME,
    STEPAGENT_BUCKET: BUCKET_NAME,
    STEPAGENT_MACHINE_PREFIX: STATE_MACHINE_ARN_PREFIX,
    STEPAGENT_LAYER: layerDirectory,
    STEPAGENT_FUNCTION_PREFIX: FUNCTION_PREFIX,
    AWS_ENDPOINT_URL: cloud.url,
    AWS_ENDPOINT_URL_BEDROCK_RUNTIME: model.url,
  };

  const functions = {};
  function getHandler(name, bundleDirectory = 'dist/lambdas') {
    functions[name] ??= new HostedFunction({
      file: join(directory, bundleDirectory, `${name}.mjs`),
      env,
      flags: getNodeFlags(name),
    });
    return functions[name];
  }
  return { layer: layerDirectory, functions, getHandler };
}

/** Runs an agent as it is deployed: its bundled handlers, driven by its state machine. */
export function deployStack(harness, definition) {
  const { directory, product, cloud } = harness;
  const { manifest, assets } = product.compileAgent(definition, {
    directory: join(directory, 'agents'),
    name: 'bench',
  });
  const { layer: layerDirectory, functions, getHandler } = hostHandlers(harness, [manifest]);
  for (const requirement of manifest.tools.flatMap((tool) => tool.needs).filter(({ kind }) => kind === 'function')) {
    const codeDirectory = join(layerDirectory, requirement.id);
    mkdirSync(codeDirectory);
    assets.find(({ hash }) => hash === requirement.asset).writeTo(codeDirectory, 'lambda');
    functions[requirement.id] = new HostedFunction({ file: join(codeDirectory, 'index.mjs') });
    cloud.functions.set(product.buildFunctionName(FUNCTION_PREFIX, requirement.id), functions[requirement.id]);
  }

  const stateMachine = product.buildStateMachine(manifest, { partition: 'aws', getFunctionArn: (name) => name });
  // The interpreter resolves TimeoutSecondsPath against a state's Parameters, where it does not exist.
  for (const [, state] of listTaskStates(stateMachine)) delete state.TimeoutSecondsPath;
  // A Task with no handler here would call the real Lambda service.
  const taskResourceLocalHandlers = Object.fromEntries(
    listTaskStates(stateMachine).map(([state, { Resource }]) => [state, (event) => getHandler(Resource).invoke(event)]),
  );

  /** `stateHandlers` replace the handlers of Task states, by state name. `signal` aborts the execution. */
  async function runStateMachine(input, Name = randomUUID(), { stateHandlers, signal } = {}) {
    // The interpreter's States.JsonToString deletes every backslash.
    const Start = (event) => taskResourceLocalHandlers.Start({ ...event, request: JSON.stringify(input) });
    const { result, eventLogs, abort } = new product.StateMachine(stateMachine, {
      validationOptions: { noValidate: true },
    }).run(input, {
      context: { Execution: { Name }, Task: { Token: 'bench' } },
      overrides: { taskResourceLocalHandlers: { ...taskResourceLocalHandlers, Start, ...stateHandlers } },
    });
    signal?.addEventListener('abort', abort);
    const output = await result.catch((error) => {
      throw new Error(`The state machine failed: ${error.message} ${error.cause ?? ''}`);
    });
    // Each state entry is one transition, and the exit from the last state is one more.
    let transitionCount = 1;
    for await (const { type } of eventLogs) if (type === 'StateEntered') transitionCount++;
    return { output, transitionCount };
  }

  return { manifest, functions, getHandler, runStateMachine };
}

function listTaskStates({ States }) {
  return Object.entries(States).flatMap(([name, state]) => {
    if (state.ItemProcessor) return listTaskStates(state.ItemProcessor);
    return state.Type === 'Task' ? [[name, state]] : [];
  });
}
