import { createFieldGetter } from '../core/alerts/formats.ts';
import type { Json } from '../core/util/json.ts';
import { EVENT_SOURCE, getLineage, LOCAL_DEPLOYMENT, toLineageEntry } from '../engine/lifecycle/run-event.ts';
import type { LifecycleServices } from '../engine/services.ts';
import { parseExecutionName } from '../runs/execution-name.ts';
import { isFromOtherDeployment } from './source-deployment.ts';

/** Returns the agents whose runs caused `event`, as `<deployment>/<agent>`. Empty unless `event` refers to a run. */
export async function findLineage(services: LifecycleServices, event: Json): Promise<string[]> {
  const currentDeployment = services.deployment?.name ?? LOCAL_DEPLOYMENT;
  const lineage = new Set(readLineage(event, currentDeployment));
  // Run ids are deterministic, so an unrelated run in this table may have the same id as another deployment's run.
  if (await isFromOtherDeployment(services, event)) return [...lineage];

  // Step Functions events have no `lineage` field, and neither do runs and events from older releases.
  const visitedIds = new Set<string>();
  for (let runId = findRunId(event); runId && !visitedIds.has(runId);) {
    visitedIds.add(runId);
    const run = await services.runs.find(runId);
    for (const entry of run ? getLineage(run, currentDeployment) : []) lineage.add(entry);
    runId = run && (run.created.parent?.runId ?? (run.created.lineage ? undefined : findRunId(run.created.input)));
  }
  return [...lineage];
}

function readLineage(event: Json, defaultDeployment: string): string[] {
  const getField = createFieldGetter(event);
  if (getField('source') !== EVENT_SOURCE) return [];
  const lineage = getField('detail.lineage');
  if (Array.isArray(lineage)) return lineage.filter((entry) => typeof entry === 'string');
  return [toLineageEntry(defaultDeployment, String(getField('detail.agent')))];
}

export function findRunId(event: Json): string | undefined {
  const getField = createFieldGetter(event);
  if (getField('source') === EVENT_SOURCE) return String(getField('detail.runId'));
  return getField('source') === 'aws.states' ? parseExecutionName(String(getField('detail.name'))) : undefined;
}
