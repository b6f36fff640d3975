// Times DELETE /tenants/{tenant} on a local table in which one run in ten is the tenant's.
import { mkdtempDisposableSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pMap from 'p-map';
import { compileAgent } from '../../lib/compiler/index.ts';
import { cancelRun } from '../../lib/engine/lifecycle/cancel-and-resume.ts';
import { deleteTenant } from '../../lib/engine/lifecycle/delete-tenant.ts';
import { storeRun } from '../../lib/engine/lifecycle/submit.ts';
import { openLocalRuntime } from '../../lib/runtime/local/runtime.ts';

for (const runCount of [300, 3000]) {
  using directory = mkdtempDisposableSync(join(tmpdir(), 'stepagent-'));
  await using runtime = openLocalRuntime({ dataDirectory: directory.path, env: {}, log: () => {} });
  const definition = { model: 'bedrock/us.anthropic.claude-sonnet-5', task: 'Go.' };
  const compiledAgent = compileAgent(definition, { directory: directory.path, name: 'agent' });
  const storeEndedRun = async (_, index) => {
    const request = { id: `run${index}`, caller: 'backend', input: {}, context: { tenant: `t${index % 10}` } };
    await cancelRun(runtime, (await storeRun(runtime, compiledAgent, request)).id, 'backend');
  };
  await pMap(Array(runCount).keys(), storeEndedRun, { concurrency: 8 });

  const startedAt = performance.now();
  await deleteTenant(runtime, new Map(), { tenant: 't0', actor: 'operator', deadline: Infinity });
  console.log(`${runCount / 10} of ${runCount} runs deleted in ${Math.round(performance.now() - startedAt)} ms`);
}
