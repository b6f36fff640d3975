import type { PendingRequest } from '../../runs/log/records.ts';
import type { Run } from '../../runs/log/run.ts';
import { listPendingRequests } from '../../runs/projections/pending.ts';
import { buildExecutionOutput, type ExecutionOutput } from './execution-output.ts';

export const EVENT_SOURCE = 'stepagent';
export const LOCAL_DEPLOYMENT = 'local';

/** The event that is published to EventBridge. Its idempotency key is `runId`, `instanceId` and `revision`. */
export interface RunEvent {
  source: typeof EVENT_SOURCE;
  'detail-type': 'Run Ended' | 'Run Waiting';
  detail: Omit<ExecutionOutput, 'outcome' | 'reason'> & {
    instanceId?: string;
    tenant?: string;
    revision: number;
    pending: Omit<PendingRequest, 'input' | 'references'>[];
    deployment: string;
    lineage: string[];
  };
}

export function buildRunEvent(run: Run, deployment: string = LOCAL_DEPLOYMENT): RunEvent {
  const { outcome: _outcome, reason: _reason, ...result } = buildExecutionOutput(run, run.attempt);
  // Arguments are omitted: only approvers may read them, and an event bus has other consumers.
  const pending = listPendingRequests(run).map(({ input: _input, references: _references, ...rest }) => rest);
  return {
    source: EVENT_SOURCE,
    'detail-type': run.closed ? 'Run Ended' : 'Run Waiting',
    detail: {
      ...result,
      instanceId: run.created.instanceId,
      tenant: run.created.tenant,
      revision: run.revision,
      pending,
      deployment,
      lineage: getLineage(run, deployment),
    },
  };
}

/** Returns the agents and workflows whose runs caused `run`, followed by its own agent. */
export function getLineage({ created: { lineage = [], parent, agent } }: Run, deployment: string): string[] {
  const names = parent ? [parent.workflow, agent] : [agent];
  return [...lineage, ...names.map((name) => toLineageEntry(deployment, name))];
}

export function toLineageEntry(deployment: string, agent: string): string {
  return `${deployment}/${agent}`;
}
