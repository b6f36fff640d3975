import { join } from 'node:path';
import { compileFile } from '../../../lib/compiler/index.ts';
import { computeRunId, startRun } from '../../../lib/engine/lifecycle/submit.ts';
import { followRun } from '../../../lib/runs/log/follow.ts';
import { buildRunResult } from '../../../lib/runs/projections/result.ts';
import { openLocalRuntime } from '../../../lib/runtime/local/runtime.ts';
import { startScriptedModel } from '../../../lib/testing/index.ts';
import { createTempDirectory } from '../../support/files.ts';

/** Opens a runtime on `dataDirectory`, with its clock set to `startMs` and the stored runs' definitions deployed. */
export async function openStore(dataDirectory, startMs, script, { FILES, ORIGINS }) {
  const clockOffsetMs = Date.now() - startMs;
  const runtime = openLocalRuntime({ dataDirectory, env: {}, log: () => {}, now: () => Date.now() - clockOffsetMs });
  const [directory, model] = [createTempDirectory(FILES), await startScriptedModel(script)];
  const deployedDefinitions = Object.fromEntries(
    Object.entries(ORIGINS).map(([name, origin]) => [
      name,
      runtime.deployments.set(origin, compileFile(join(directory, origin.file)), () => model),
    ]),
  );
  const waitForEndOrPause = async (id) => {
    for await (const run of followRun(runtime.runs, id)) if (run.closed || run.status === 'waiting') break;
    await runtime.executions.drainRun(id);
    return buildRunResult(await runtime.runs.read(id));
  };
  const runAgent = async (name, request) => {
    const id = computeRunId('local', name);
    await startRun(runtime, deployedDefinitions[name], { id, caller: 'local', context: {}, ...request });
    return waitForEndOrPause(id);
  };
  return { runtime, deployedDefinitions, model, runAgent, waitForEndOrPause };
}
