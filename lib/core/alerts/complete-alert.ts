import type { Alert } from '../manifest/trigger.ts';
import { isObject, type Json } from '../util/json.ts';
import { truncateText } from '../util/text.ts';
import { buildEntities } from './entities.ts';
import { extractEntityValues } from './extract-entities.ts';
import { createFieldGetter, getEventBody, parseFindingEvent } from './formats.ts';

export const MAX_TITLE_LENGTH = 300;

/** An alert as release 0.1.0 stored it, or as a test case specifies it. */
export type PartialAlert = Omit<Alert, 'title' | 'entities'> & Partial<Alert>;

/** Adds `title` and `entities`, read from the event `input`, to `alert` if they are missing. */
export function completeAlert(alert: PartialAlert, input: Json): Alert {
  if (alert.entities && alert.title !== undefined) return alert as Alert;
  const finding = parseFindingEvent(input);
  const getEventField = createFieldGetter(input);
  // In an unknown format, a field such as `hostname` may describe the sender, so only the resources are read.
  const isFromAws = finding !== undefined || String(getEventField('source')).startsWith('aws.');
  const values = extractEntityValues(
    [alert.resource, isFromAws ? getEventBody(input) : null, getEventField('resources')],
    alert,
  );
  return {
    ...alert,
    title: alert.title ?? normalizeTitle(finding?.title ?? null) ?? buildDefaultTitle(alert, input),
    entities: alert.entities ?? buildEntities((type) => [values[type] ?? [], finding?.entities?.[type] ?? []]),
  };
}

/** Returns `title` as one line of at most {@link MAX_TITLE_LENGTH} characters, or null if blank or not a string. */
export function normalizeTitle(title: Json): string | null {
  if (typeof title !== 'string') return null;
  return truncateText(title.replace(/[\s\p{Cc}]+/gu, ' ').trim(), MAX_TITLE_LENGTH) || null;
}

function buildDefaultTitle({ id, type, resource }: PartialAlert, input: Json): string | null {
  const getBodyField = createFieldGetter(getEventBody(input));
  const isEvent = isObject(input) && 'detail-type' in input;
  // In an event, `name` and `message` usually describe a resource or an error, and `detail-type` the event.
  const paths = isEvent ? ['title'] : ['title', 'summary', 'subject', 'annotations.summary', 'name', 'message'];
  const candidates = [...paths.map((path) => getBodyField(path)), [type, resource].filter(Boolean).join(': ')];
  return candidates.map(normalizeTitle).find(Boolean) ?? normalizeTitle(`Alert ${id}`);
}
