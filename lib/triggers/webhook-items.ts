import type { WebhookTrigger } from '../core/manifest/trigger.ts';
import { evaluateQuery } from '../core/templates/query.ts';
import { isNumeric, type Json } from '../core/util/json.ts';
import { splitFindings } from './finding.ts';

export interface WebhookItems {
  /** The triggers that split the payload in the same way. */
  triggers: WebhookTrigger[];
  /** The input of each run. */
  inputs: Json[];
}

/**
 * Splits `payload` as the first of `triggers` that can: one without `forEach`, or whose `forEach` returns a list.
 * If no trigger can split it, returns `errorMessage` with the failure reason of each `forEach`.
 */
export function splitWebhookPayload(
  triggers: WebhookTrigger[],
  payload: Json,
): WebhookItems | { errorMessage: string } {
  const errorMessages = new Set<string>();
  for (const { forEach } of triggers) {
    const items = forEach === undefined ? [payload] : evaluateForEach(forEach, payload);
    if (Array.isArray(items))
      return {
        triggers: triggers.filter((trigger) => trigger.forEach === forEach),
        inputs: items.flatMap(splitFindings),
      };
    errorMessages.add(`The trigger's "forEach", ${forEach}, must return a list, but ${items.failureReason}.`);
  }
  return { errorMessage: [...errorMessages].join(' ') };
}

function evaluateForEach(expression: string, input: Json): Json[] | { failureReason: string } {
  try {
    const value = evaluateQuery(expression, { input });
    if (Array.isArray(value)) return value;
    if (value === null) return { failureReason: 'it matches nothing in this body' };
    return { failureReason: `it returned a value of type ${isNumeric(value) ? 'number' : typeof value}` };
  } catch (error) {
    return { failureReason: `it failed: ${((error as Error).cause as Error).message}` };
  }
}
