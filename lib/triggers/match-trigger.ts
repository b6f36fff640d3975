import type { EventTrigger } from '../core/manifest/trigger.ts';
import { getChildValue } from '../core/util/child-value.ts';
import type { Json } from '../core/util/json.ts';
import { readFinding } from './finding.ts';
import { matchesPattern } from './pattern.ts';

/**
 * A finding without its EventBridge envelope is matched by its format, so that a saved finding can be tested locally.
 */
export function matchesTrigger({ type, pattern }: EventTrigger, event: Json): boolean {
  const hasNoEnvelope = type !== 'eventbridge' && getChildValue(event, 'detail-type') === undefined;
  return hasNoEnvelope ? readFinding(event).service === type : matchesPattern(pattern, event);
}
