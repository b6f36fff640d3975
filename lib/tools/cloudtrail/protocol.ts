import type { JsonObject } from '../../core/util/json.ts';
import type { TargetEvent } from '../aws/protocol.ts';

export const LOOKUP_ACTION = 'cloudtrail:LookupEvents';
export const FILTER_NAMES = ['accessKey', 'principal', 'resource', 'eventName', 'address'] as const;

/** A record must match every filter. */
export type LookupFilters = Partial<Record<(typeof FILTER_NAMES)[number], string>>;

export type LookupEvent = TargetEvent & {
  filters: LookupFilters;
  sinceMs: number;
  untilMs: number;
  /** If empty, `region` and the region that records global services are read. */
  regions: string[];
  /** When the function must stop reading, so that it responds within the tool's timeout. */
  deadlineMs: number;
};

export type LookupResult = {
  regions: string[];
  /** One sentence for each part of the window that was not read. */
  gaps: string[];
  /** Oldest first. */
  records: JsonObject[];
};

export type CloudTrailOutput = LookupResult & {
  isComplete: boolean;
  /** Absent if the tool has no role. */
  account?: string;
  since: string;
  until: string;
  /** The limitations that apply even if `isComplete` is true. */
  notes: string[];
  eventCount: number;
  errorCount: number;
};
