import type { Alert, AlertTrigger } from '../core/manifest/trigger.ts';
import type { Manifest } from '../core/manifest/workflow.ts';
import type { Json } from '../core/util/json.ts';
import { readFinding, splitFindings } from './finding.ts';
import { matchesTrigger } from './match-trigger.ts';
import { splitWebhookPayload } from './webhook-items.ts';

/** Returns the run inputs that a trigger would create from `input`, one per finding or item. Applies no filters. */
export function buildTriggerInputs({ triggers = [] }: Manifest, input: Json): { input: Json; alert?: Alert }[] {
  const candidates = triggers.filter((trigger) => trigger.type !== 'schedule');
  const findings = splitFindings(input);
  if (candidates.length === 0) {
    // With no trigger, a list of findings is not split, and is the input of one run.
    const { alert, isAnonymous } = readFinding(input);
    return [findings.length > 1 || isAnonymous ? { input } : { input, alert }];
  }
  const findEventTrigger = (event: Json): AlertTrigger | undefined =>
    candidates.find((candidate) => candidate.type !== 'webhook' && matchesTrigger(candidate, event));
  const webhookTriggers = candidates.filter((candidate) => candidate.type === 'webhook');
  const items = findings.some(findEventTrigger) ? undefined : splitWebhookPayload(webhookTriggers, input);
  // An `input` for which `forEach` returns no list is one item, such as the input of a stored run.
  const {
    inputs,
    triggers: [webhookTrigger],
  } = items && 'inputs' in items ? items : { inputs: findings, triggers: webhookTriggers };
  return inputs.map((item) => {
    const trigger = findEventTrigger(item) ?? webhookTrigger ?? candidates[0];
    return { input: item, alert: readFinding(item, trigger?.alert).alert };
  });
}
