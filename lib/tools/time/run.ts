import { truncateText } from '../../core/util/text.ts';
import { ToolError, type ToolRunner } from '../tool-runner.ts';
import { isTimeZone, ZONE_SUGGESTION } from './zone.ts';

export interface TimeConfig {
  zone: string;
}

/** Smaller epoch values are treated as seconds. This is the year 5138 in seconds, and 1973 in milliseconds. */
const MIN_EPOCH_MS = 1e11;
const YEAR_10000_MS = Date.UTC(10_000, 0);

export const runner: ToolRunner<TimeConfig> = {
  async run(config, args) {
    const zone = String(args.zone ?? '').trim() || config.zone;
    if (!isTimeZone(zone)) throw new ToolError(`"${truncateText(zone, 80)}" is not a time zone. ${ZONE_SUGGESTION}`);
    const timestamp = String(args.at ?? '').trim();
    const epochMs = /^(now)?$/i.test(timestamp) ? Date.now() : parseEpochMs(timestamp);
    if (!(Math.abs(epochMs) < YEAR_10000_MS)) {
      throw new ToolError(
        `"${truncateText(timestamp, 80)}" is not an instant. Specify a valid date with time and offset, such as 2026-03-01T09:30:00Z, or epoch seconds or ms.`,
      );
    }
    const instant = Temporal.Instant.fromEpochMilliseconds(epochMs);
    const localTime = instant.toZonedDateTimeISO(zone);
    return {
      time: localTime.toString({ timeZoneName: 'never', fractionalSecondDigits: localTime.millisecond ? 3 : 0 }),
      offset: localTime.offset,
      weekday: localTime.toLocaleString('en-US', { weekday: 'long' }),
      zone,
      utc: instant.toString({ fractionalSecondDigits: 3 }),
      epochSeconds: Math.floor(epochMs / 1000),
    };
  },
};

/** Returns NaN unless `timestamp` is an epoch time, or a valid date and time with an offset. */
function parseEpochMs(timestamp: string): number {
  if (/^-?\d+(\.\d+)?$/.test(timestamp))
    return Math.round(Number(timestamp) * (Math.abs(Number(timestamp)) < MIN_EPOCH_MS ? 1000 : 1));
  try {
    return Temporal.Instant.from(timestamp.replace(/ ?(UTC|Z)$/i, 'Z').replace(/ (?=[+-])/, '')).epochMilliseconds;
  } catch {
    return Number.NaN;
  }
}
