import { pMapIterable } from 'p-map';
import { stringifyJson } from '../../core/util/json.ts';
import type { Run } from '../log/run.ts';
import { listSummaryItems, type SummaryItem } from '../projections/summaries.ts';
import type { Stores } from '../stores.ts';

const CONCURRENCY = 8;
/** Allows for the rounding of `expiresAt` and for clock skew. */
const TIMESTAMP_TOLERANCE_MS = 60_000;

interface LegacyFile {
  file: string;
  caller: string;
  expiresAt: number;
}

/**
 * Finds the run whose tool created `file`, or else the first run whose request refers to it.
 * Release 0.1.0 stored only a file's caller. `uploadRetentionMs` is undefined if the file cannot be an upload.
 */
export async function findFirstRunId(
  stores: Stores,
  { file, caller, expiresAt }: LegacyFile,
  uploadRetentionMs: number | undefined,
): Promise<string | undefined> {
  const isCandidate = ({ version, legacy: legacyMetadata, summary, expiresAt: runExpiresAt }: SummaryItem): boolean => {
    if (version && !legacyMetadata) return false;
    const startedAt = Date.parse(summary.createdAt);
    const endedAt = (summary.stopReason ? Date.parse(summary.updatedAt) : Infinity) + TIMESTAMP_TOLERANCE_MS;
    // A file that a tool created has the retention of its run.
    const fileCreatedAt = startedAt + (expiresAt - runExpiresAt) * 1000;
    if (fileCreatedAt >= startedAt - TIMESTAMP_TOLERANCE_MS && fileCreatedAt <= endedAt) return true;
    return uploadRetentionMs !== undefined && expiresAt * 1000 - uploadRetentionMs <= endedAt;
  };
  const candidates = pMapIterable(
    listSummaryItems(stores.table, { caller }, stores.now()),
    (item) => (isCandidate(item) ? stores.runs.find(item.summary.runId) : undefined),
    { concurrency: CONCURRENCY },
  );
  let oldestReferencingRun: Run | undefined;
  for await (const run of candidates) {
    if (run && listCreatedFileIds(run).includes(file)) return run.id;
    if (run && stringifyJson(run.created).includes(file)) oldestReferencingRun = run;
  }
  return oldestReferencingRun?.id;
}

export function listCreatedFileIds({ calls }: Run): string[] {
  return [...calls.values()].flatMap(({ result }) => result?.files ?? []);
}
