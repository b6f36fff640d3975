import pMap from 'p-map';
import { normalizeAlertId, normalizeAlertType } from '../../core/alerts/identifiers.ts';
import { computeHash } from '../../core/util/hash.ts';
import { stringifyJson } from '../../core/util/json.ts';
import { truncateText } from '../../core/util/text.ts';
import { DAY_MS, toEpochSeconds, toUtcDate } from '../../core/util/time.ts';
import { countRepeats } from '../alerts.ts';
import type { Run } from '../log/run.ts';
import { findLabel } from '../projections/feedback.ts';
import { findReusedRunId } from '../projections/reuse.ts';
import { findVerdict } from '../projections/verdict.ts';
import type { Stores } from '../stores.ts';
import { type FindTenantTemplate, readOwner } from '../tenants/tenant.ts';
import { isUnresolvedTenant } from '../tenants/tenant-key.ts';
import { addCounts, type Counts, countTimeToVerdict } from './counts.ts';
import { ALERT_DIMENSIONS, type AlertDimension } from './dimensions.ts';

const MAX_VALUE_CHARS = 300;
/** Bounds the size of a workflow run's facts, if its steps have free-text labels. */
const MAX_CHILD_CELLS = 100;
const CHILD_READ_CONCURRENCY = 8;
/** A counter outlives its runs by at most this fraction of their retention, and by at most a day. */
const EXPIRY_WINDOW_FRACTION = 1 / 24;

/** The fields that the runs in one counter have in common. */
export interface Cohort {
  /** The UTC day of the run's creation. */
  day: string;
  agent: string;
  isChild: boolean;
  tenantKey?: string;
  tenant?: string;
  dryRun: boolean;
  hasAlert: boolean;
  /** The window in which the runs expire, in epoch seconds. Their counters expire at its end. */
  expiry: { start: number; end: number };
}

/** One cell of the confusion table. Verdicts and labels may be free text, so each pair has its own counters. */
export interface Cell {
  verdict: string | null;
  label: string | null;
  counts: Counts;
}

/** Everything that one run contributes to the counters. */
export interface RunFacts {
  cohort: Cohort;
  /** The run's own cell, followed by those of its labelled child runs. */
  cells: Cell[];
  alertValues?: Record<AlertDimension, string[]>;
  /** The id of the parent run, if the parent's facts include this run's label or approvals. */
  dependentRunId?: string;
  /** In epoch milliseconds. */
  runExpiresAt: number;
}

export async function readRunFacts(stores: Stores, run: Run, findTemplate: FindTenantTemplate): Promise<RunFacts> {
  const { created, closed, usage } = run;
  const { tenantKey, tenant } = await readOwner(stores.runs, run, findTemplate);
  const { verdict, label } = getVerdictAndLabel(run);
  const approvalCounts = countApprovals(run);
  const counts = addCounts(
    {},
    {
      runs: 1,
      [`status:${run.status}`]: 1,
      alerts: created.alert ? 1 + (await countRepeats(stores.table, run)) : 0,
      scripted: created.scripted ? 1 : 0,
      labelled: label === null ? 0 : 1,
      unpriced: usage.costUsd === null ? 1 : 0,
      costNanoUsd: Math.round((usage.costUsd ?? 0) * 1e9),
      ...(closed && verdict !== null && countTimeToVerdict(Math.max(0, closed.at - created.at))),
      ...approvalCounts,
    },
  );

  const childCells = new Map<string, Cell>();
  const children = await pMap(run.children.keys(), (id) => readChildFacts(stores, id), {
    concurrency: CHILD_READ_CONCURRENCY,
  });
  const isReused = findReusedRunId(run) !== undefined || children.some((child) => child?.isReused);
  if (isReused) addCounts(counts, { reused: 1, reusedLabelled: counts.labelled });
  for (const { isReused: isChildReused, ...child } of children.filter((child) => child !== undefined)) {
    addCounts(counts, child.counts);
    if (label !== null || child.label === null) continue;
    const key = stringifyJson([child.verdict, child.label]);
    addCounts(childCells.getOrInsert(key, { ...child, counts: {} }).counts, {
      labelled: 1,
      reusedLabelled: Number(isChildReused),
    });
  }

  return {
    cohort: {
      day: toUtcDate(created.at),
      agent: created.agent,
      isChild: created.parent !== undefined,
      ...(!isUnresolvedTenant(tenantKey) && { tenantKey, tenant }),
      dryRun: created.dryRun ?? false,
      hasAlert: created.alert !== undefined,
      expiry: computeExpiryWindow(run),
    },
    cells: [{ verdict, label, counts }, ...childCells.values().take(MAX_CHILD_CELLS)],
    alertValues: listAlertValues(run),
    dependentRunId: label !== null || approvalCounts.requested ? created.parent?.runId : undefined,
    runExpiresAt: run.expiresAt,
  };
}

/** Returns the part of a child run that counts for its parent. The parent's usage already includes its cost. */
async function readChildFacts({ runs }: Stores, id: string): Promise<(Cell & { isReused: boolean }) | undefined> {
  const child = await runs.find(id);
  return (
    child && {
      ...getVerdictAndLabel(child),
      counts: countApprovals(child),
      isReused: findReusedRunId(child) !== undefined,
    }
  );
}

function getVerdictAndLabel(run: Run): Pick<Cell, 'verdict' | 'label'> {
  return { verdict: findVerdict(run), label: findLabel(run) };
}

/** A call whose approval was requested again counts once, with its latest request and decision. */
function countApprovals({ records, turns, calls }: Run): Counts {
  const requestTimes = new Map(turns.flatMap((turn) => turn.calls.map(({ id }) => [id, turn.at] as const)));
  for (const record of records)
    if ((record.type === 'planned' || record.type === 'rescreened') && record.approval)
      requestTimes.set(record.callId, record.at);
  const counts: Counts = {};
  for (const { id, approval, decided: decisionRecord } of calls.values()) {
    if (approval || decisionRecord) addCounts(counts, { requested: 1 });
    if (!decisionRecord) continue;
    const decisionMs =
      decisionRecord.decision === 'expired' ? 0 : decisionRecord.at - (requestTimes.get(id) ?? decisionRecord.at);
    addCounts(counts, { [decisionRecord.decision]: 1, decisionMs: Math.max(0, decisionMs) });
  }
  return counts;
}

function computeExpiryWindow({ created: { at: createdAtMs, retentionMs } }: Run): Cohort['expiry'] {
  const windowMs = Math.min(DAY_MS, Math.ceil(retentionMs * EXPIRY_WINDOW_FRACTION));
  const startMs = createdAtMs - (createdAtMs % windowMs) + retentionMs;
  return { start: toEpochSeconds(startMs), end: toEpochSeconds(startMs + windowMs) };
}

function listAlertValues({ created }: Run): RunFacts['alertValues'] {
  if (!created.alert) return undefined;
  const { entities, ...alert } = created.alert;
  const fields = { ...alert, ...entities, id: normalizeAlertId(alert.id), type: normalizeAlertType(alert.type) };
  // `redact` may replace a list with one mask, or make two values equal.
  const listValues = (dimension: AlertDimension): string[] => [
    ...new Set([fields[dimension] || []].flat().map(truncateWithHash)),
  ];
  return Object.fromEntries(
    ALERT_DIMENSIONS.map((dimension) => [dimension, listValues(dimension)]),
  ) as RunFacts['alertValues'];
}

/** The hash keeps long values with a common prefix in separate rows. */
function truncateWithHash(value: string): string {
  if (value.length <= MAX_VALUE_CHARS) return value;
  return `${truncateText(value, MAX_VALUE_CHARS - 8)}${computeHash(value).slice(0, 8)}`;
}
