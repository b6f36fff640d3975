import { createFieldGetter } from '../core/alerts/formats.ts';
import type { ScheduleTrigger } from '../core/manifest/trigger.ts';
import type { Manifest } from '../core/manifest/workflow.ts';
import type { Json } from '../core/util/json.ts';
import type { Catalog, LifecycleServices } from '../engine/services.ts';
import type { Delivery, DeliveryOptions } from './dispatch.ts';
import { startRunOnce } from './start-once.ts';

export const SCHEDULE_EVENT_SOURCE = 'stepagent.schedule';

export function listSchedules(manifest: Manifest | undefined): ScheduleTrigger[] {
  return (manifest?.triggers ?? []).filter((trigger) => trigger.type === 'schedule');
}

/** `time` is the scheduled time, which is the same for late and duplicate deliveries. */
export function createScheduleEvent(agent: string, { id }: ScheduleTrigger, time: string): Json {
  return { source: SCHEDULE_EVENT_SOURCE, agent, schedule: id, time };
}

export async function deliverScheduleEvent(
  services: LifecycleServices,
  catalog: Catalog,
  event: Json,
  { dryRun }: DeliveryOptions = {},
): Promise<Delivery> {
  const getField = createFieldGetter(event);
  const [agent, time] = [String(getField('agent')), getField('time')];
  const deployedDefinition = catalog.get(agent);
  const schedule = listSchedules(deployedDefinition?.manifest).find(({ id }) => id === getField('schedule'));
  const { input = { time } } = schedule ?? {};
  const result: Omit<Delivery, 'agent'> =
    deployedDefinition && schedule
      ? await startRunOnce(services, deployedDefinition, {
          input,
          dryRun,
          isShadow: schedule.dryRun,
          idempotencyKey: [schedule.id, time],
        })
      : { outcome: 'skipped', reason: 'the schedule has been changed or removed' };
  services.log(`tick ${result.outcome}`, { agent, time, ...result });
  return { agent, ...result };
}
