import type { SessionMemory } from '../../core/manifest/agent.ts';
import { computeFingerprint } from '../../core/util/hash.ts';
import { toEpochSeconds } from '../../core/util/time.ts';
import { buildSessionItemKey, buildSessionRedirectKey } from '../../io/storage/keys.ts';
import type { Table, TableItem } from '../../io/storage/table.ts';
import { ConflictError } from '../conflict.ts';
import type { RunCreatedRecord, SessionLimits } from '../log/records.ts';
import { isWaitingForSession, type Run } from '../log/run.ts';
import type { RunStore } from '../log/store.ts';
import type { Stores } from '../stores.ts';
import { findSessionQueueHead } from './queue.ts';

/** The time allowed for a run to be stored or resumed after it has claimed its session. */
const CLAIM_GRACE_PERIOD_MS = 30_000;
export const SESSION_VERSION = 2;

/** A session is a list of runs. Its turns are read from their logs, and it is busy while the last run is open. */
export interface SessionItem extends TableItem {
  /** Undefined if release 0.1.0 wrote the item, in which case it may contain runs of several tenants. */
  version?: typeof SESSION_VERSION;
  /** Oldest first. */
  runIds: string[];
  lastRunId: string;
  /** The attempt of `lastRunId` that claimed the session, if not the first. */
  attempt?: number;
  claimedAt: number;
  /** Set if `lastRunId` was stored before the claim. If that run is missing, it was deleted or has expired. */
  isRunStored?: boolean;
}

/** Maps the key that a run of release 0.1.0 stored to the key of the session that the run was moved to. */
interface SessionRedirect extends TableItem {
  key: string;
}

interface SessionState {
  item?: SessionItem;
  /** The run `item.lastRunId`, if it is stored. */
  lastRun?: Run;
}

interface JoinRequest {
  runId: string;
  dryRun?: boolean;
  /** Whether the caller waits for the response, and so can receive a `ConflictError` if the session is busy. */
  isSynchronous: boolean;
  retentionMs: number;
}

export interface SessionName {
  caller: string;
  /** The workflow in which the agent runs, if any. */
  workflow?: string;
  agent: string;
  sessionId: string;
  tenantKey?: string;
  /** The values that `session.id` reads from `context`. */
  scope?: string[];
}

export function computeSessionKey({ caller, workflow, agent, sessionId, tenantKey, scope = [] }: SessionName): string {
  // With no tenant and no scope, this equals the key under which release 0.1.0 stored the session.
  const owner = tenantKey || scope.length > 0 ? [tenantKey, scope] : [];
  return computeFingerprint([caller, workflow, agent, sessionId, ...owner]);
}

/**
 * Returns the `session` field for the `created` record of `runId`. A dry run only reads the session, and a queued run
 * acquires it later. Any other run claims it now: if it is busy, this throws `ConflictError` when `isSynchronous`, and
 * otherwise returns a `rejection`, so that the run is stored as failed.
 */
export async function joinSession(
  stores: Stores,
  key: string,
  { runId, dryRun, isSynchronous, retentionMs }: JoinRequest,
  { turns, ttlMs, whenBusy = isSynchronous ? 'reject' : 'queue' }: SessionMemory,
): Promise<RunCreatedRecord['session']> {
  const limits = { turns, ttlMs };
  if (dryRun) return { key, earlierRuns: await listEndedRunIds(stores, key, limits) };
  if (whenBusy === 'queue') return { key, earlierRuns: [], queue: limits };
  for (;;) {
    const state = await readSessionState(stores, key);
    const { item, lastRun } = state;
    // A retry whose run was never stored claims the session again below, because its first claim may expire soon.
    const isRetry = item?.lastRunId === runId;
    if (item?.runIds.includes(runId) && (lastRun || !isRetry))
      return { key, earlierRuns: item.runIds.slice(0, item.runIds.indexOf(runId)) };
    if (item && !isRetry && isBusy(state, stores.now())) {
      const message = `This session is busy with run ${item.lastRunId}.`;
      if (isSynchronous) throw new ConflictError(`${message} Wait for it to end, or cancel it.`);
      const rejection = `${message} memory.session.whenBusy is "reject". Resume this run to queue it.`;
      return { key, earlierRuns: [], queue: { ...limits, rejection } };
    }
    const earlierRuns = selectEarlierRunIds(state, limits, stores.now(), runId);
    const claim = { lastRunId: runId, expiresAt: toEpochSeconds(stores.now() + retentionMs) };
    if (await writeClaim(stores, key, state, earlierRuns, claim)) return { key, earlierRuns };
  }
}

/**
 * Claims the session for the first run in its queue, unless it is busy. The caller must append that run's `acquired`
 * record; until then, every call returns the same run.
 */
export async function claimSessionForNextRun(
  stores: Stores,
  key: string,
): Promise<{ run: Run; earlierRuns: string[] } | undefined> {
  for (;;) {
    const head = await findSessionQueueHead(stores.table, key);
    if (!head) return undefined;
    const state = await readSessionState(stores, key);
    const { item, lastRun } = state;
    if (item && lastRun && isClaimPending(state))
      return { run: lastRun, earlierRuns: item.runIds.filter((id) => id !== lastRun.id) };
    if (isBusy(state, stores.now())) return undefined;

    const run = await stores.runs.find(head.runId);
    const limits = run?.created.session?.queue;
    if (!run || !limits || run.attempt !== head.attempt || !isWaitingForSession(run)) {
      await stores.table.delete(head);
      continue;
    }
    // Idle time is measured to `run.attemptStartedAt`, so that time in the queue does not expire the session.
    const earlierRuns = selectEarlierRunIds(state, limits, run.attemptStartedAt, run.id);
    const expiresAt = toEpochSeconds(stores.now() + run.created.retentionMs);
    const claim = { lastRunId: run.id, attempt: run.attempt, isRunStored: true, expiresAt };
    if (await writeClaim(stores, key, state, earlierRuns, claim)) return { run, earlierRuns };
  }
}

/** Returns the run that claimed the session last, if it is stored. */
export async function findLastRun(stores: Stores, key: string): Promise<Run | undefined> {
  return (await readSessionState(stores, key)).lastRun;
}

/**
 * Returns the session runs whose turns are in the run's history, oldest first. The last run with a model reply is
 * always included.
 */
export async function readEarlierRuns(runs: RunStore, { earlierRunIds }: Run): Promise<Run[]> {
  const earlierRuns = await Promise.all(earlierRunIds.map((id) => runs.find(id)));
  // An earlier run that has since been resumed is queued behind this run, so use its last `closed` record.
  return earlierRuns
    .filter(isSessionTurn)
    .map((run) => ({ ...run, closed: run.closed ?? run.records.findLast((record) => record.type === 'closed') }));
}

/** Returns the session's runs, oldest first, or `[]` if the session has expired or does not exist. */
export async function readSession(stores: Stores, key: string, { turns, ttlMs }: SessionMemory): Promise<Run[]> {
  const state = await readSessionState(stores, key);
  const sessionRuns = await Promise.all(
    getUnexpiredRunIds(state, ttlMs, stores.now()).map((id) => stores.runs.find(id)),
  );
  return sessionRuns.filter((run): run is Run => run !== undefined && !run.created.dryRun).slice(-turns);
}

/**
 * Makes an ended `run` the session's open run again. Throws `ConflictError` if a later run has claimed the session.
 * Does nothing for a dry run, or for a run that queues, which is appended to the queue when it is started.
 */
export async function reclaimSession(stores: Stores, run: Run): Promise<void> {
  const { id, created, attempt } = run;
  if (!created.session || created.session.queue || created.dryRun) return;
  const key = await resolveSessionKey(stores.table, run, created.session.key);
  const isReclaimed = await stores.table.update(buildSessionItemKey(key), 'SET attempt = :attempt, claimedAt = :now', {
    expression: 'lastRunId = :id',
    values: { ':id': id, ':attempt': attempt + 1, ':now': stores.now() },
  });
  if (!isReclaimed)
    throw new ConflictError(
      `Cannot resume run ${id}: its session has a newer run, or was deleted. Start a new run with the same sessionId.`,
    );
}

/** Records that `lastRunId` now belongs to the session `key`. Only that run can be open or resumed. */
export async function addSessionRedirect(
  table: Table,
  storedKey: string,
  key: string,
  { lastRunId, expiresAt }: SessionItem,
): Promise<void> {
  await table.put<SessionRedirect>({ ...buildSessionRedirectKey(storedKey, lastRunId), key, expiresAt });
}

/** Returns the current key of the run's session, which is `storedKey` unless the session was split. */
export async function resolveSessionKey(table: Table, { id, created }: Run, storedKey: string): Promise<string> {
  const redirect = created.keys ? undefined : await table.get<SessionRedirect>(buildSessionRedirectKey(storedKey, id));
  return redirect?.key ?? storedKey;
}

/** Clears the history of the session `key`. Its runs stay stored until their retention ends. */
export async function deleteSession(stores: Stores, key: string): Promise<void> {
  if (!(await findSessionQueueHead(stores.table, key)))
    return void (await stores.table.delete(buildSessionItemKey(key)));
  // Queued runs must still wait for the open run, so keep its claim.
  for (;;) {
    const state = await readSessionState(stores, key);
    if (!state.item || (await replaceItem(stores, state, { ...state.item, runIds: [] }))) return;
  }
}

async function readSessionState(stores: Stores, key: string): Promise<SessionState> {
  const item = await stores.table.get<SessionItem>(buildSessionItemKey(key));
  return { item, lastRun: item && (await stores.runs.find(item.lastRunId)) };
}

async function listEndedRunIds(stores: Stores, key: string, limits: SessionLimits): Promise<string[]> {
  const state = await readSessionState(stores, key);
  return selectEarlierRunIds(state, limits, stores.now(), state.lastRun?.closed ? undefined : state.lastRun?.id);
}

function selectEarlierRunIds(
  state: SessionState,
  { turns, ttlMs }: SessionLimits,
  nowMs: number,
  excludedId: string | undefined,
): string[] {
  // A run that is not a session turn must not count towards the `turns` limit.
  const nonTurnId = isSessionTurn(state.lastRun) ? undefined : state.item?.lastRunId;
  return getUnexpiredRunIds(state, ttlMs, nowMs)
    .filter((id) => id !== excludedId && id !== nonTurnId)
    .slice(-turns);
}

function writeClaim(
  stores: Stores,
  key: string,
  state: SessionState,
  earlierRuns: string[],
  claim: Pick<SessionItem, 'lastRunId' | 'attempt' | 'isRunStored' | 'expiresAt'>,
): Promise<boolean> {
  return replaceItem(stores, state, {
    ...buildSessionItemKey(key),
    ...claim,
    runIds: [...earlierRuns, claim.lastRunId],
  });
}

/** Returns false if the session's item has changed since it was read. */
function replaceItem(
  stores: Stores,
  { item }: SessionState,
  nextItem: Omit<SessionItem, 'claimedAt'>,
): Promise<boolean> {
  // `claimedAt` is also the item's version, so it must increase even within one millisecond.
  const claimedAt = Math.max(stores.now(), (item?.claimedAt ?? 0) + 1);
  const unchangedCondition = item
    ? {
        expression: 'lastRunId = :last AND claimedAt = :at',
        values: { ':last': item.lastRunId, ':at': item.claimedAt },
      }
    : { expression: 'attribute_not_exists(pk)' };
  return stores.table.put<SessionItem>({ ...nextItem, claimedAt, version: SESSION_VERSION }, unchangedCondition);
}

/** Release 0.1.0 stored dry runs in sessions. */
function isSessionTurn(run: Run | undefined): run is Run {
  return run !== undefined && run.turns.length > 0 && !run.created.dryRun;
}

/** Whether the session is claimed for a run whose log does not have its `acquired` record yet. */
function isClaimPending({ item, lastRun }: SessionState): boolean {
  return lastRun !== undefined && lastRun.attempt === (item?.attempt ?? 1) && isWaitingForSession(lastRun);
}

function isBusy({ item, lastRun }: SessionState, nowMs: number): boolean {
  if (!item || lastRun?.created.dryRun) return false;
  if (lastRun && lastRun.attempt >= (item.attempt ?? 1))
    return !lastRun.closed && (isClaimPending({ item, lastRun }) || !isWaitingForSession(lastRun));
  return !item.isRunStored && nowMs < item.claimedAt + CLAIM_GRACE_PERIOD_MS;
}

/** Returns `[]` if the session has been idle for `ttlMs` at `nowMs`. */
function getUnexpiredRunIds({ item, lastRun }: SessionState, ttlMs: number, nowMs: number): string[] {
  if (!item) return [];
  const isOpen = lastRun && !lastRun.closed;
  return isOpen || nowMs < (lastRun?.closed?.at ?? item.claimedAt) + ttlMs ? item.runIds : [];
}
