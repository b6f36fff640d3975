import { closeRun } from '../../../lib/engine/lifecycle/commit.ts';
import { storeRun } from '../../../lib/engine/lifecycle/submit.ts';
import { SUCCEEDED_OUTCOME } from '../../../lib/runs/log/records.ts';
import { readFinding } from '../../../lib/triggers/finding.ts';
import { createGuardDutyEvent } from '../triggers/support.ts';

export const VERDICT_OUTPUT = {
  schema: { type: 'object', properties: { verdict: { enum: ['benign', 'malicious'] }, reason: { type: 'string' } } },
};

export const createFinding = (id, { ip = '198.51.100.1', instanceId = 'i-0123456789abcdef0', ...changes } = {}) =>
  createGuardDutyEvent(id, {
    title: 'Outbound port scan',
    resource: { resourceType: 'Instance', instanceDetails: { instanceId } },
    service: { action: { networkConnectionAction: { remoteIpDetails: { ipAddressV4: ip } } } },
    ...changes,
  });

/** Stores a run without executing it, and ends it if there is an `output`. `finding` is its input and its alert. */
export async function storeTestRun(runtime, deployedDefinition, id, { finding, output, ...request } = {}) {
  const alertFields = finding && { input: finding, alert: readFinding(finding).alert };
  const run = await storeRun(runtime, deployedDefinition, {
    id,
    caller: 'backend',
    input: {},
    context: {},
    ...alertFields,
    ...request,
  });
  return output ? closeRun(runtime, run, 1, { ending: SUCCEEDED_OUTCOME, output }) : run;
}

/** Returns the IDs of the runs that match `query`, from every page. */
export async function listRunIds(client, query) {
  const { runs, cursor } = await client.listRuns(query);
  return [...runs.map(({ runId }) => runId), ...(cursor ? await listRunIds(client, { ...query, cursor }) : [])];
}

export async function listIndexKeys(table) {
  const keys = await Array.fromAsync(table.scanExpiredKeys(Number.MAX_SAFE_INTEGER));
  return keys.filter(({ pk }) => pk.startsWith('index#'));
}
