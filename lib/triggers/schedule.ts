import { Cron } from 'croner';
import type { ScheduleTrigger } from '../core/manifest/trigger.ts';
import { MINUTE_MS } from '../core/util/time.ts';
import type { Catalog, LifecycleServices } from '../engine/services.ts';
import { createScheduleEvent, deliverScheduleEvent, listSchedules } from './schedule-event.ts';

/** Emulates EventBridge Scheduler until the returned function is called. It calls `getCatalog` every minute. */
export function runSchedules(services: LifecycleServices, getCatalog: () => Catalog): () => void {
  const job = new Cron('* * * * *', () => deliverDueSchedules(services, getCatalog(), Date.now()));
  return () => job.stop();
}

/** Delivers an event for each schedule that is due in the minute that contains `nowMs`. */
export async function deliverDueSchedules(services: LifecycleServices, catalog: Catalog, nowMs: number): Promise<void> {
  const minuteStartMs = nowMs - (nowMs % MINUTE_MS);
  const time = new Date(minuteStartMs).toISOString().replace('.000', '');
  for (const [agent, { manifest }] of catalog) {
    for (const schedule of listSchedules(manifest).filter((candidate) => isDue(candidate, minuteStartMs))) {
      await deliverScheduleEvent(services, catalog, createScheduleEvent(agent, schedule, time)).catch((error: Error) =>
        services.log('tick failed', { agent, time, error: error.message }, 'warn'),
      );
    }
  }
}

export function createCron(pattern: string, timezone: string): Cron {
  return new Cron(pattern, { timezone, sloppyRanges: true });
}

function isDue({ local: localExpression, timezone }: ScheduleTrigger, minuteStartMs: number): boolean {
  if (typeof localExpression === 'number') return minuteStartMs % (localExpression * MINUTE_MS) === 0;
  return (
    createCron(localExpression, timezone)
      .nextRun(new Date(minuteStartMs - 1000))
      ?.getTime() === minuteStartMs
  );
}
