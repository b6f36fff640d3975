import { parseDuration } from './duration.ts';
import { stringifyJson } from './json.ts';
import { DAY_MS } from './time.ts';

/** Inclusive bounds, in epoch milliseconds. */
export interface TimeRange {
  sinceMs?: number;
  untilMs?: number;
}

type ErrorFactory = (message: string) => Error;

const DATE_PATTERN = /^\d{4}-\d\d-\d\d$/;
const MAX_EPOCH_MS = Date.UTC(9999, 11, 31);

/** A date without a time covers its whole UTC day. */
export function parseTimeBounds(
  { since, until }: { since?: string; until?: string },
  nowMs: number,
  createError: ErrorFactory,
): TimeRange {
  const sinceMs = since === undefined ? undefined : parseTimeBound('since', since.trim(), nowMs, createError);
  const untilMs = until === undefined ? undefined : parseTimeBound('until', until.trim(), nowMs, createError);
  if (sinceMs !== undefined && untilMs !== undefined && sinceMs > untilMs)
    throw createError(`"since" (${since}) is later than "until" (${until}).`);
  return { sinceMs, untilMs };
}

function parseTimeBound(name: 'since' | 'until', text: string, nowMs: number, createError: ErrorFactory): number {
  const durationMs = parseDuration(text);
  const epochMs = Number.isNaN(durationMs) ? parseTimestamp(text) : nowMs - durationMs;
  if (Number.isNaN(epochMs))
    throw createError(
      `"${name}" is ${stringifyJson(text)}. Specify a duration before now, such as 30m, 24h or 7d; a date, such as 2027-01-31; or a time, such as 2027-01-31T09:30Z.`,
    );
  const endOfDayMs = name === 'until' && DATE_PATTERN.test(text) ? DAY_MS - 1 : 0;
  return Math.min(Math.max(epochMs + endOfDayMs, 0), MAX_EPOCH_MS);
}

/** A time without an offset is in UTC. Returns NaN if `text` is invalid. */
function parseTimestamp(text: string): number {
  // An unescaped `+` in a query string is decoded as a space.
  const timestamp = text.replace(/(?<=:\d\d(\.\d+)?) (?=\d\d:?\d\d$)/, '+');
  if (!DATE_PATTERN.test(timestamp.slice(0, 10))) return Number.NaN;
  try {
    return /[T ].*[Z+-]/i.test(timestamp)
      ? Temporal.Instant.from(timestamp).epochMilliseconds
      : Temporal.PlainDateTime.from(timestamp).toZonedDateTime('UTC').epochMilliseconds;
  } catch {
    return Number.NaN;
  }
}
