import { isCredentialName } from '../../core/masking/credentials.ts';
import { mapChildren } from '../../core/masking/walk.ts';
import { type Json, type JsonObject, parseJson } from '../../core/util/json.ts';
import type { CombinedFilter, LookupAttribute } from './filters.ts';

/** Below Lambda's limit of 6 MB for a response. */
const MAX_RECORD_BYTES = 5_500_000;
/** The fraction of the budget after which an unfinished lookup reads the window's remaining writes before it continues. */
const FIRST_PASS_FRACTION = 2 / 3;
const WRITES_ATTRIBUTE = { AttributeKey: 'ReadOnly', AttributeValue: 'false' };

export interface LookupPage {
  Events?: { EventId: string; EventTime: Date; CloudTrailEvent: string; Resources?: { ResourceName?: string }[] }[];
  NextToken?: string;
}

export type PageFetcher = (input: {
  LookupAttributes?: LookupAttribute[];
  EndTime: Date;
  NextToken?: string;
}) => Promise<LookupPage>;

/** The position of one paginated lookup. CloudTrail returns the newest events first. */
interface LookupCursor {
  attribute?: LookupAttribute;
  endTime: Date;
  /** Every later event has been read. */
  oldestTime: Date;
  token?: string;
  isDone?: boolean;
}

/** Collects the matching records of all regions, within one limit on time and size. */
export class RecordCollector {
  readonly #recordsById = new Map<string, JsonObject>();
  readonly #filter: CombinedFilter;
  readonly #signal: AbortSignal;
  readonly #startMs = Date.now();
  readonly #deadlineMs: number;
  #byteCount = 0;
  #isFull = false;
  /** False if no request has succeeded. */
  hasReadPage = false;
  /** False if CloudTrail has returned no event that matches the indexed filter. */
  hasIndexMatch = false;

  /** `signal` aborts at `deadlineMs`. */
  constructor(filter: CombinedFilter, deadlineMs: number, signal: AbortSignal) {
    this.#filter = filter;
    this.#deadlineMs = deadlineMs;
    this.#signal = signal;
  }

  /** Oldest first. */
  listRecords(): JsonObject[] {
    const records = [...this.#recordsById.values()].reverse();
    return records.sort((a, b) => Date.parse(String(a.eventTime)) - Date.parse(String(b.eventTime)));
  }

  /** Reads one region's events up to `endTime`. Returns a description of what it could not read, if anything. */
  async readRegion(fetchPage: PageFetcher, attributes: LookupAttribute[], endTime: Date): Promise<string | undefined> {
    const cursors = (attributes.length > 0 ? attributes : [undefined]).map((attribute) =>
      createCursor(endTime, attribute),
    );
    const getOldestTime = (): Date =>
      new Date(Math.max(...cursors.flatMap(({ isDone, oldestTime }) => (isDone ? [] : [oldestTime.getTime()]))));
    let writesCursor: LookupCursor | undefined;
    let failure: string | undefined;
    try {
      if (await this.#advanceCursors(fetchPage, cursors, FIRST_PASS_FRACTION)) return undefined;
      // Reads are far more frequent than writes, and must not displace an older write.
      writesCursor = createCursor(getOldestTime(), WRITES_ATTRIBUTE);
      await this.#advanceCursors(fetchPage, [writesCursor], 1);
      if (await this.#advanceCursors(fetchPage, cursors, 1)) return undefined;
    } catch (error) {
      if (!this.#signal.aborted) failure = (error as Error).message;
    }
    const reason =
      failure ??
      (this.#isFull
        ? 'The size limit was reached.'
        : 'The timeout was reached, at a rate limit of 100 events a second that all callers share.');
    const writesText = writesCursor?.isDone ? ', except for writes' : '';
    return `events up to ${getOldestTime().toISOString().replace('.000', '')} were not read${writesText}. ${reason}`;
  }

  /** Reads until `budgetFraction` of the time or size is used. Returns true if every cursor is done. */
  async #advanceCursors(fetchPage: PageFetcher, cursors: LookupCursor[], budgetFraction: number): Promise<boolean> {
    for (let openCursors = cursors; ;) {
      openCursors = openCursors.filter(({ isDone }) => !isDone);
      if (openCursors.length === 0) return true;
      const timeFraction = (Date.now() - this.#startMs) / Math.max(1, this.#deadlineMs - this.#startMs);
      if (this.#isFull || Math.max(timeFraction, this.#byteCount / MAX_RECORD_BYTES) >= budgetFraction) return false;
      for (const cursor of openCursors) await this.#readPage(fetchPage, cursor);
    }
  }

  async #readPage(fetchPage: PageFetcher, cursor: LookupCursor): Promise<void> {
    const { attribute, endTime, token } = cursor;
    const page = await fetchPage({ LookupAttributes: attribute && [attribute], EndTime: endTime, NextToken: token });
    this.hasReadPage = true;
    for (const { EventId, EventTime, CloudTrailEvent: json, Resources = [] } of page.Events ?? []) {
      const record = parseJson<JsonObject>(json);
      const text = [json, ...Resources.map(({ ResourceName }) => ResourceName)].join(' ');
      this.hasIndexMatch ||= this.#filter.matchesIndexedFilter({ record, text });
      if (!this.#recordsById.has(EventId) && this.#filter.matches({ record, text })) {
        this.#byteCount += Buffer.byteLength(json);
        this.#isFull = this.#byteCount >= MAX_RECORD_BYTES;
        if (this.#isFull) return;
        this.#recordsById.set(EventId, removeCredentials(record) as JsonObject);
      }
      cursor.oldestTime = EventTime;
    }
    cursor.token = page.NextToken;
    cursor.isDone = !page.NextToken;
  }
}

function createCursor(endTime: Date, attribute: LookupAttribute | undefined): LookupCursor {
  return { attribute, endTime, oldestTime: endTime };
}

/**
 * Replaces only strings, so that the access key ID and the expiry next to a session token remain as evidence.
 * CloudTrail records the `externalId` of each AssumeRole request, including those of this tool.
 */
function removeCredentials(value: Json, key = ''): Json {
  if (typeof value === 'string') return isCredentialName(key) || key === 'externalId' ? '[removed]' : value;
  if (typeof value !== 'object' || value === null) return value;
  return mapChildren(value, (child, childKey) =>
    removeCredentials(child, typeof childKey === 'string' ? childKey : key),
  );
}
