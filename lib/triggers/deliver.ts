import { createFieldGetter } from '../core/alerts/formats.ts';
import type { Json } from '../core/util/json.ts';
import type { Catalog, LifecycleServices } from '../engine/services.ts';
import { type Delivery, type DeliveryOptions, dispatchMatches } from './dispatch.ts';
import { splitFindings } from './finding.ts';
import { matchesTrigger } from './match-trigger.ts';
import { deliverScheduleEvent, SCHEDULE_EVENT_SOURCE } from './schedule-event.ts';

export type { Delivery, DeliveryOptions };

/** Delivers `event` to each agent with a matching trigger. Idempotent: if this throws, deliver the event again. */
export async function deliverEvent(
  services: LifecycleServices,
  catalog: Catalog,
  event: Json,
  options: DeliveryOptions = {},
): Promise<Delivery[]> {
  const getField = createFieldGetter(event);
  if (getField('source') === SCHEDULE_EVENT_SOURCE)
    return [await deliverScheduleEvent(services, catalog, event, options)];
  const matches = splitFindings(event).flatMap((input) =>
    [...catalog.values()].flatMap((deployedDefinition) => {
      const triggers = (deployedDefinition.manifest.triggers ?? [])
        .filter((trigger) => trigger.type !== 'schedule' && trigger.type !== 'webhook')
        .filter((trigger) => matchesTrigger(trigger, input));
      return triggers.length > 0 ? [{ deployedDefinition, triggers, input }] : [];
    }),
  );
  if (matches.length === 0)
    services.log('event matched no trigger', {
      eventId: getField('id'),
      source: getField('source'),
      type: getField('detail-type'),
    });
  return dispatchMatches(services, matches, options);
}
