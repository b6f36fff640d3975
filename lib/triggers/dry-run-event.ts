import { createFieldGetter } from '../core/alerts/formats.ts';
import type { Json } from '../core/util/json.ts';
import { EVENT_SOURCE } from '../engine/lifecycle/run-event.ts';
import type { LifecycleServices } from '../engine/services.ts';
import { findRunId } from './lineage.ts';
import { isFromOtherDeployment } from './source-deployment.ts';

/**
 * Whether `event` is about a dry run. A dry run publishes no event, but Step Functions publishes its execution's
 * status, and release 0.1.0 published `Run Ended` for it.
 */
export async function isDryRunEvent(services: LifecycleServices, event: Json): Promise<boolean> {
  const getField = createFieldGetter(event);
  if (getField('source') === EVENT_SOURCE) return getField('detail.dryRun') === true;
  const runId = findRunId(event);
  if (!runId) return false;
  // Another deployment's run is not in this table, so check the execution's input.
  if (await isFromOtherDeployment(services, event)) return /"dryRun":true/.test(String(getField('detail.input')));
  return (await services.runs.find(runId))?.created.dryRun === true;
}
