import pMap from 'p-map';
import type { AlertTrigger } from '../core/manifest/trigger.ts';
import type { Manifest } from '../core/manifest/workflow.ts';
import { computeFingerprint } from '../core/util/hash.ts';
import type { Json } from '../core/util/json.ts';
import type { DeployedDefinition } from '../engine/services.ts';
import { readFinding, renderCompleteValue } from './finding.ts';

export const DELIVERY_CONCURRENCY = 16;

/** One finding, and the agent's triggers that match it. */
export interface TriggerMatch {
  deployedDefinition: DeployedDefinition<Manifest>;
  triggers: AlertTrigger[];
  input: Json;
  /** The id that a webhook's sender repeats in every retry. */
  messageId?: string;
}

/**
 * Calls `deliverMatch` concurrently, and returns its results in the order of `matches`. Matches that share an ordering
 * key are delivered sequentially, because the outcome of each depends on the earlier ones.
 */
export function deliverMatchesConcurrently<Result>(
  matches: TriggerMatch[],
  deliverMatch: (match: TriggerMatch) => Promise<Result>,
): Promise<Result[]> {
  const lastDeliveries = new Map<string, Promise<Result>>();
  const deliverMatchInOrder = (match: TriggerMatch): Promise<Result> => {
    const keys = listOrderingKeys(match);
    const delivery = Promise.all(keys.map((key) => lastDeliveries.get(key))).then(() => deliverMatch(match));
    for (const key of keys) lastDeliveries.set(key, delivery);
    return delivery;
  };
  return pMap(matches, deliverMatchInOrder, { concurrency: DELIVERY_CONCURRENCY });
}

/** Lists one key each for the alert's finding, dedupe group and session, and for each entity in `entityTypes`. */
function listOrderingKeys({ deployedDefinition: { manifest }, triggers, input, messageId }: TriggerMatch): string[] {
  const sessionIdTemplate = manifest.kind === 'agent' ? manifest.session?.id : undefined;
  const values = triggers.flatMap(({ alert: mapping, dedupe, incident }) => {
    const { alert, findingIdentity } = readFinding(input, mapping, messageId);
    const scope = { input, context: {}, alert };
    return [
      findingIdentity,
      renderCompleteValue(dedupe?.key, scope),
      renderCompleteValue(sessionIdTemplate, scope),
      ...(incident?.entityTypes.flatMap((type) => alert.entities[type]) ?? []),
    ];
  });
  return values.filter((value) => value !== null).map((value) => computeFingerprint([manifest.name, value]));
}
