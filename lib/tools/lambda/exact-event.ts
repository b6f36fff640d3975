import { containsBigint, parseJson, stringifyJson } from '../../core/util/json.ts';

/** Lambda's Node runtime rounds long integers in an event, so `exactJson` contains such an event as a JSON string. */
export type ExactEvent<Event> = Event & { exactJson?: string };

export function addExactJson<Event extends object>(event: Event): ExactEvent<Event> {
  return containsBigint(event) ? { ...event, exactJson: stringifyJson(event) } : event;
}

export function readExactEvent<Event>(event: ExactEvent<Event>): Event {
  return event.exactJson ? parseJson<Event>(event.exactJson) : event;
}
