import { createFieldGetter } from '../core/alerts/formats.ts';
import type { Json, JsonObject } from '../core/util/json.ts';
import { EVENT_SOURCE } from '../engine/lifecycle/run-event.ts';
import type { LifecycleServices } from '../engine/services.ts';
import { parseExecutionName } from '../runs/execution-name.ts';
import { findPatternValues } from './pattern.ts';

/** The name of an agent's state machine starts with its deployment name: the stack name and a hash. */
const STATE_MACHINE_ARN_PATTERN = /:stateMachine:.{1,22}-[0-9a-f]{8}-/;

/** Whether `event` is about a run of a deployment other than `deployment` and its peers. */
export async function isFromOtherDeployment({ deployment, runs }: LifecycleServices, event: Json): Promise<boolean> {
  if (!deployment) return false;
  const getField = createFieldGetter(event);
  const trustedNames = [deployment.name, ...deployment.peers];
  if (getField('source') === 'aws.states') {
    const arn = String(getField('detail.stateMachineArn'));
    const isRunExecution =
      STATE_MACHINE_ARN_PATTERN.test(arn) && parseExecutionName(String(getField('detail.name'))) !== undefined;
    return isRunExecution && !trustedNames.some((name) => arn.includes(`:stateMachine:${name}-`));
  }
  if (getField('source') !== EVENT_SOURCE) return false;
  if (getField('detail.deployment') !== null) return !trustedNames.includes(String(getField('detail.deployment')));
  // Version 0.1 events have no deployment. Run ids can collide across stages, so also compare creation times.
  const run = await runs.find(String(getField('detail.runId')));
  return run?.created.at !== Date.parse(String(getField('detail.createdAt')));
}

/** Whether a branch of `pattern` that matches `event` specifies a deployment or a state machine ARN. */
export function selectsDeployment(pattern: JsonObject, event: Json): boolean {
  return ['detail.deployment', 'detail.stateMachineArn'].some(
    (field) => findPatternValues(pattern, field, event).length > 0,
  );
}
