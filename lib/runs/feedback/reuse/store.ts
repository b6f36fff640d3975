// Stores a judgement for each labelled or disputed run of a reuse key, and reads the runs that may be reused.

import { DAY_MS, toEpochSeconds } from '../../../core/util/time.ts';
import { buildReusePartitionKey } from '../../../io/storage/keys.ts';
import type { TableItem } from '../../../io/storage/table.ts';
import type { RunCreatedRecord, RunInput } from '../../log/records.ts';
import { getUniqueId, type Run } from '../../log/run.ts';
import { findReuseRecord, isDisputedSample } from '../../projections/reuse.ts';
import { findVerdict } from '../../projections/verdict.ts';
import type { Stores } from '../../stores.ts';
import { addToTenantIndex } from '../../tenants/tenant-index.ts';
import { hashVerdict, type Judgement, type ReuseSource } from './decide.ts';

export const MAX_REUSE_TTL_DAYS = 365;
/** Bounds the logs that one decision reads. */
const MAX_SOURCE_COUNT = 10;

/** The item has no content of its run and is retained longer, so that deleting a run cannot end a suspension. */
interface JudgementItem extends TableItem, Judgement {
  /** The record count of the run and its workflow, which prevents a slow writer from restoring a replaced label. */
  records: number;
}

/** Whether the model of the run reads more than its request's alert, input and context. */
export function hasExtraContext({
  session,
  history,
  attachments,
}: RunInput & Pick<RunCreatedRecord, 'session'>): boolean {
  return Boolean(session || history?.length || attachments?.length);
}

/** Stores the current judgement of `run`, if it has one. Idempotent. */
export async function saveJudgement(stores: Stores, run: Run): Promise<void> {
  const { reuseKey, keys, retentionMs } = run.created;
  const judgement = reuseKey ? await readJudgement(stores, run) : undefined;
  if (!reuseKey || !judgement) return;
  const item: JudgementItem = {
    ...judgement,
    pk: buildReusePartitionKey(reuseKey),
    sk: getUniqueId(run),
    expiresAt: toEpochSeconds(judgement.judgedAt + Math.max(retentionMs, MAX_REUSE_TTL_DAYS * DAY_MS)),
  };
  await addToTenantIndex(stores.table, keys?.tenant, item);
  await stores.table.put(item, {
    expression: 'attribute_not_exists(pk) OR records < :records',
    values: { ':records': item.records },
  });
}

/** Returns every judgement of `reuseKey`, and the latest runs that were confirmed as one of `labels`. */
export async function readReuseHistory(
  stores: Stores,
  reuseKey: string,
  labels: string[],
): Promise<{ judgements: Judgement[]; sources: (ReuseSource & { run: Run })[] }> {
  const items = await Array.fromAsync(stores.table.queryPartition<JudgementItem>(buildReusePartitionKey(reuseKey)));
  const judgements = items
    .filter(({ expiresAt }) => expiresAt * 1000 > stores.now())
    .sort((a, b) => b.judgedAt - a.judgedAt);
  const labelHashes = labels.map(hashVerdict);
  const confirmations = judgements
    .filter(({ isConfirmation, verdictHash }) => isConfirmation && labelHashes.includes(verdictHash))
    .slice(0, MAX_SOURCE_COUNT);
  const sources = await Promise.all(confirmations.map((item) => readSource(stores, item)));
  return { judgements, sources: sources.filter((source) => source !== undefined) };
}

/** The log is authoritative, because `item` may be stale, and its run may have been deleted. */
async function readSource(stores: Stores, item: JudgementItem): Promise<(ReuseSource & { run: Run }) | undefined> {
  const run = await stores.runs.find(item.runId);
  if (!run?.created.alert || getUniqueId(run) !== item.sk) return undefined;
  const judgement = await readJudgement(stores, run);
  if (!judgement?.isConfirmation) return undefined;
  const writeTools = run.agentSnapshot?.tools.filter(({ effect }) => effect === 'write') ?? [];
  return {
    run,
    runId: run.id,
    verdict: findVerdict(run) as string,
    alert: run.created.alert,
    createdAt: run.created.at,
    confirmedAt: judgement.judgedAt,
    definition: findReuseRecord(run)?.definition,
    hasWriteCall: run.calls.values().some(({ tool }) => writeTools.some(({ name }) => name === tool)),
  };
}

/** Analysts usually label a workflow's run, so its label applies to its child runs, in addition to their own. */
async function readJudgement({ runs }: Stores, run: Run): Promise<(Judgement & { records: number }) | undefined> {
  const { created, closed: closedRecord } = run;
  const workflow = created.parent && (await runs.find(created.parent.runId));
  const verdict = findVerdict(run) ?? '';
  const isDisputed = isDisputedSample(run);
  const assertions = [
    run.records.findLast((record) => record.type === 'labelled'),
    workflow?.records.findLast((record) => record.type === 'labelled'),
    isDisputed && closedRecord ? { label: verdict, at: closedRecord.at } : undefined,
  ].filter((assertion) => assertion !== undefined);
  if (assertions.length === 0) return undefined;
  // Assertions that differ are joined, so that they match no verdict and contradict all.
  const verdictHash = [...new Set(assertions.map(({ label }) => hashVerdict(label)))].join();
  const isReusable = !isDisputed && run.status === 'succeeded' && !hasExtraContext(created);
  return {
    runId: run.id,
    verdictHash,
    judgedAt: Math.max(...assertions.map(({ at }) => at)),
    isConfirmation: isReusable && verdictHash === hashVerdict(verdict),
    records: run.records.length + (workflow?.records.length ?? 0),
  };
}
