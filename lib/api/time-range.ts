import { parseTimeBounds, type TimeRange } from '../core/util/time-bounds.ts';
import { HttpError } from './http-error.ts';

export function parseTimeRange(query: { since?: string; until?: string }, nowMs: number): TimeRange {
  return parseTimeBounds(query, nowMs, (message) => new HttpError(400, message));
}
