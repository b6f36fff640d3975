// The Lambda handler of a `cloudtrail` tool.
import { assumeRole, type BundledOperation, type BundledSdk } from '../aws/function-runtime.ts';
import { sendCommandOnce } from '../lambda/send-once.ts';
import { ToolError } from '../tool-runner.ts';
import { type LookupPage, type PageFetcher, RecordCollector } from './collector.ts';
import { combineFilters, type LookupAttribute } from './filters.ts';
import { LOOKUP_ACTION, type LookupEvent, type LookupResult } from './protocol.ts';
import { createRateLimiter } from './rate-limit.ts';

const PAGE_SIZE = 50;

export async function handleEvent(event: LookupEvent, sdk: BundledSdk): Promise<{ result: LookupResult }> {
  const { Client, Command } = sdk.operations[LOOKUP_ACTION] as BundledOperation;
  const filter = combineFilters(event.filters);
  const signal = AbortSignal.timeout(Math.max(0, Math.floor(event.deadlineMs - Date.now())));
  const credentials = await assumeRole(event, sdk);
  const regions =
    event.regions.length > 0 ? event.regions : addGlobalRegion(event.region ?? (await new Client({}).config.region()));

  using clients = new DisposableStack();
  const createPageFetcher = (region: string): PageFetcher => {
    const client = clients.adopt(new Client({ region, credentials, maxAttempts: 1 }), () => client.destroy());
    const limitRate = createRateLimiter(signal);
    return (input) =>
      limitRate(() => {
        const command = new Command({ ...input, StartTime: new Date(event.sinceMs), MaxResults: PAGE_SIZE });
        return sendCommandOnce(command, () => client.send(command, { abortSignal: signal })) as Promise<LookupPage>;
      });
  };
  const pageFetchers = regions.map(createPageFetcher);
  const collector = new RecordCollector(filter, event.deadlineMs, signal);
  // Each region has its own rate limit.
  const readRegions = async (attributes: LookupAttribute[]): Promise<string[]> => {
    const regionGaps = await Promise.all(
      pageFetchers.map((fetchPage) => collector.readRegion(fetchPage, attributes, new Date(event.untilMs))),
    );
    return regionGaps.flatMap((gap, index) => (gap ? [`In ${regions[index]}, ${gap}`] : []));
  };

  let gaps = await readRegions(filter.attributes);
  // An empty result would suggest that nothing happened.
  if (!collector.hasReadPage) throw new ToolError(gaps.join('\n'));
  if (filter.isInexact && filter.attributes.length > 0 && !collector.hasIndexMatch) gaps = await readRegions([]);
  return { result: { regions, gaps, records: collector.listRecords() } };
}

/** One region of each partition records IAM, CloudFront and the other global services. */
function addGlobalRegion(region: string): string[] {
  const globalRegions = { 'us-gov-': 'us-gov-west-1', 'cn-': 'cn-north-1', '': 'us-east-1' };
  const [, globalRegion = region] = Object.entries(globalRegions).find(([prefix]) => region.startsWith(prefix)) ?? [];
  return [...new Set([region, globalRegion])];
}
