import { NO_USAGE, type Usage } from '../core/messages/usage.ts';
import { toEpochSeconds } from '../core/util/time.ts';
import { buildMetricsMarkerKey } from '../io/storage/keys.ts';
import type { Table } from '../io/storage/table.ts';
import type { RunRecord } from '../runs/log/records.ts';
import { replayRunLog } from '../runs/log/replay.ts';
import type { Run } from '../runs/log/run.ts';

export const METRIC_NAMESPACE = 'Stepagent';

export const METRIC_UNITS = {
  Runs: 'Count',
  RunsFailed: 'Count',
  RunsOverBudget: 'Count',
  Duration: 'Milliseconds',
  QueueTime: 'Milliseconds',
  InputTokens: 'Count',
  OutputTokens: 'Count',
  CacheReadTokens: 'Count',
  CostUsd: 'None',
} as const;

export type MetricName = keyof typeof METRIC_UNITS;

/**
 * Returns the metrics of an ended attempt, to the first caller only. A workflow's metrics include its agents' usage.
 */
export async function claimMetrics(table: Table, run: Run): Promise<Record<MetricName, number> | undefined> {
  const { id, closed: closedRecord, records, attempt, attemptStartedAt } = run;
  if (!closedRecord || run.created.parent) return undefined;
  const marker = { ...buildMetricsMarkerKey(id, attempt), expiresAt: toEpochSeconds(run.expiresAt) };
  if (!(await table.put(marker, { expression: 'attribute_not_exists(pk)' }))) return undefined;

  // Earlier attempts were counted when they ended.
  const resumedIndex = records.findLastIndex(({ type }) => type === 'resumed');
  const attemptStartIndex = records.findLastIndex(({ type }, index) => type === 'closed' && index < resumedIndex) + 1;
  const previousUsage = attemptStartIndex > 0 ? replayRunLog(id, records.slice(0, attemptStartIndex)).usage : NO_USAGE;
  const getAttemptUsage = (field: keyof Usage): number =>
    Math.max(0, (run.usage[field] ?? 0) - (previousUsage[field] ?? 0));
  const findRecordTimestamp = (type: RunRecord['type']): number | undefined =>
    records.slice(attemptStartIndex).find((record) => record.type === type)?.at;
  const admittedAt =
    findRecordTimestamp('admitted') ??
    findRecordTimestamp('acquired') ??
    findRecordTimestamp('dequeued') ??
    attemptStartedAt;
  return {
    Runs: 1,
    RunsFailed: Number(run.status === 'failed'),
    RunsOverBudget: Number(closedRecord.ending.stopReason === 'budget'),
    Duration: run.runningMs,
    QueueTime: Math.max(0, admittedAt - attemptStartedAt),
    InputTokens: getAttemptUsage('inputTokens'),
    OutputTokens: getAttemptUsage('outputTokens'),
    CacheReadTokens: getAttemptUsage('cacheReadTokens'),
    CostUsd: getAttemptUsage('costUsd'),
  };
}
