import type { Client } from '../../client/index.ts';
import { stringifyJson } from '../../core/util/json.ts';
import { printStderr } from './terminal.ts';

const SAMPLED_RUN_COUNT = 100;

/** Lists the agents of the newest runs, unless `agent` is one. Call it if a filter on `agent` has matched no run. */
export async function printAgentHint(client: Client, agent: string): Promise<void> {
  const { runs } = await client.listRuns({ limit: SAMPLED_RUN_COUNT });
  const names = [...new Set(runs.map((run) => run.agent))].sort();
  if (names.length > 0 && !names.includes(agent))
    printStderr([
      'yellow',
      `The agent ${stringifyJson(agent)} has no recent run. Agents with recent runs: ${names.join(', ')}.`,
    ]);
}
