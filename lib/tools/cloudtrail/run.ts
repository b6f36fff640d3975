import { isObject, type JsonObject, stringifyJson } from '../../core/util/json.ts';
import { truncateText } from '../../core/util/text.ts';
import { DAY_MS, MINUTE_MS } from '../../core/util/time.ts';
import { parseTimeBounds } from '../../core/util/time-bounds.ts';
import { type AwsTarget, invokeTarget, renderRegionAndRole } from '../aws/invoke.ts';
import { REGION_PATTERN } from '../aws/patterns.ts';
import { type CallContext, ToolError, type ToolRunner } from '../tool-runner.ts';
import { enqueueLookup } from './lookup-queue.ts';
import { type CloudTrailOutput, FILTER_NAMES, type LookupEvent, type LookupResult } from './protocol.ts';

const RETENTION_MS = 90 * DAY_MS;
const DELIVERY_DELAY_MS = 15 * MINUTE_MS;
/** The part of the timeout that is reserved for returning the records. */
const MAX_RESPONSE_MARGIN_MS = 5000;

export const runner: ToolRunner<AwsTarget> = {
  async run(target, args, context) {
    const nowMs = context.now();
    const { timeoutMs } = target.function;
    const event: LookupEvent = {
      ...findAlertRegion(context),
      ...parseWindow(args, nowMs),
      filters: Object.fromEntries(FILTER_NAMES.map((name) => [name, readText(args, name)])),
      regions: parseRegions(args),
      // The function compares it with its own clock.
      deadlineMs: Date.now() + timeoutMs - Math.min(MAX_RESPONSE_MARGIN_MS, timeoutMs / 4),
    };
    const account = renderRegionAndRole(target, context.scope).role?.split(':')[4];
    const response = await enqueueLookup(account, timeoutMs / 2, () => invokeTarget(target, event, context));
    const { regions, gaps, records } = response.result as LookupResult;

    if (event.sinceMs < nowMs - RETENTION_MS)
      gaps.push(`CloudTrail keeps 90 days, so events before ${formatTime(nowMs - RETENTION_MS)} have expired.`);
    const notes = ['Other accounts and regions, and data events such as reads of S3 objects, are not included.'];
    if (event.untilMs > nowMs - DELIVERY_DELAY_MS) notes.push('Events of the last 15 minutes may not have arrived.');
    if (event.filters.resource) notes.push('CloudTrail does not index every event by its resources.');
    if (event.filters.principal?.startsWith('arn:') === false)
      notes.push("A name may miss some of a role's sessions. Its ARN finds all of them.");
    return {
      isComplete: gaps.length === 0,
      gaps,
      ...(account && { account }),
      regions,
      since: formatTime(event.sinceMs),
      until: formatTime(event.untilMs),
      notes,
      eventCount: records.length,
      errorCount: records.filter(({ errorCode, errorMessage }) => errorCode ?? errorMessage).length,
      records,
    } satisfies CloudTrailOutput;
  },
};

/** Some models set every parameter, so an empty string is treated as absent. */
function readText(args: JsonObject, name: string): string | undefined {
  return String(args[name] ?? '').trim() || undefined;
}

/** The tool's `region` overrides this default. */
function findAlertRegion({ scope: { alert } }: CallContext): { region?: string } {
  const region = isObject(alert) ? String(alert.region) : '';
  return REGION_PATTERN.test(region) ? { region } : {};
}

function parseWindow(args: JsonObject, nowMs: number): Pick<LookupEvent, 'sinceMs' | 'untilMs'> {
  const texts = { since: readText(args, 'since'), until: readText(args, 'until') };
  const bounds = parseTimeBounds(texts, nowMs, (message) => new ToolError(message));
  const untilMs = Math.min(bounds.untilMs ?? nowMs, nowMs);
  const { sinceMs = untilMs - DAY_MS } = bounds;
  if (sinceMs > untilMs) throw new ToolError(`"since" (${texts.since}) is later than now (${formatTime(nowMs)}).`);
  return { sinceMs, untilMs };
}

/** A region becomes part of a host name. */
function parseRegions({ regions }: JsonObject): string[] {
  const names = [...new Set([regions ?? []].flat().map(String))];
  const invalidName = names.find((name) => !REGION_PATTERN.test(name));
  if (invalidName === undefined) return names;
  throw new ToolError(`${stringifyJson(truncateText(invalidName, 100))} is not an AWS region, such as eu-west-1.`);
}

function formatTime(epochMs: number): string {
  return new Date(epochMs).toISOString().replace(/\.\d+/, '');
}
