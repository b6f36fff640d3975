import { randomUUID } from 'node:crypto';
import { toEpochSeconds } from '../../core/util/time.ts';
import type { Table } from '../../io/storage/table.ts';
import {
  getMode,
  isCurrentAttempt,
  isWaitingForIncident,
  isWaitingForSession,
  isWaitingForSlot,
  type Run,
} from '../../runs/log/run.ts';
import type { RunStore } from '../../runs/log/store.ts';
import {
  acquireSlot,
  type ConcurrencySlot,
  enqueueRun,
  findQueueHead,
  listAcquiredSlots,
  releaseSlot,
} from '../../runs/queue.ts';
import type { LifecycleServices } from '../services.ts';
import { commitRecord } from './commit.ts';
import { transferIncident } from './incident-transfer.ts';
import { MachineNotFoundError, resolveMissingMachine } from './missing-machine.ts';
import { enqueueSessionRun, startSuccessorRun } from './session-transfer.ts';

interface SlotLease {
  number: number;
  lease: string;
}

/** For each agent whose queue is being dispatched, whether another pass is required. */
const activeDispatches = new WeakMap<RunStore, Map<string, boolean>>();

/** Starts the execution of `run`, or queues the run: for its incident, then its session, then a concurrency slot. */
export async function startOrEnqueueRun(services: LifecycleServices, run: Run): Promise<void> {
  if (isWaitingForIncident(run)) return startSuccessorRun(services, run, await transferIncident(services, run));
  if (isWaitingForSession(run)) return startSuccessorRun(services, run, await enqueueSessionRun(services, run));
  if (!isWaitingForSlot(run)) return startExecution(services, run);
  if (services.isQueueingEnabled) {
    if (await tryBypassQueue(services, run)) return;
    await enqueueRun(services.table, run);
    return dispatchQueuedRuns(services, run.created.agent);
  }
  const { run: admittedRun } = await commitRecord(services, run, (latestRun) =>
    isWaitingForSlot(latestRun) ? { type: 'admitted' } : undefined,
  );
  await startAdmittedRun(services, admittedRun);
}

/** Whether a new `run` has no incident, session or queued run to wait for. */
export async function canStartImmediately(table: Table, run: Run): Promise<boolean> {
  if (isWaitingForIncident(run) || isWaitingForSession(run)) return false;
  return !isWaitingForSlot(run) || !(await findQueueHead(table, run.created.agent));
}

/**
 * Admits `run` without a queue entry, which saves two writes, if a slot is free and no run is queued for it. Returns
 * false if the run must be enqueued.
 */
async function tryBypassQueue(services: LifecycleServices, run: Run): Promise<boolean> {
  const { table } = services;
  const { agent, queue } = run.created;
  if (!queue || (await findQueueHead(table, agent))) return false;
  const slot = createFreeSlot(queue.slots, await listAcquiredSlots(table, agent));
  if (!slot || !(await leaseSlot(services, agent, slot, run.id, toEpochSeconds(run.expiresAt)))) return false;
  const admittedRun = await admitRun(services, run, run.attempt, slot);
  await (admittedRun ? startAdmittedRun(services, admittedRun) : releaseSlot(table, agent, slot));
  return admittedRun !== undefined;
}

/** Returns a new lease on the first slot that is not in `occupiedSlots`, or undefined if `slotCount` are occupied. */
function createFreeSlot(slotCount: number, occupiedSlots: ConcurrencySlot[]): SlotLease | undefined {
  if (occupiedSlots.length >= slotCount) return undefined;
  let slotNumber = 0;
  while (occupiedSlots.some(({ sk }) => sk === String(slotNumber))) slotNumber++;
  return { number: slotNumber, lease: randomUUID() };
}

function leaseSlot(
  { table, now }: LifecycleServices,
  agent: string,
  { number: slotNumber, lease }: SlotLease,
  runId: string,
  expiresAt: number,
): Promise<boolean> {
  return acquireSlot(table, agent, slotNumber, { runId, lease, takenAt: now(), expiresAt });
}

/** Returns the admitted run, or undefined if `attempt` no longer waits for a slot. */
async function admitRun(
  services: LifecycleServices,
  runSnapshot: Run,
  attempt: number,
  slot: SlotLease,
): Promise<Run | undefined> {
  const { run, isAppended } = await commitRecord(services, runSnapshot, (latestRun) =>
    isWaitingForSlot(latestRun) && latestRun.attempt === attempt ? { type: 'admitted', slot } : undefined,
  );
  return isAppended ? run : undefined;
}

/** A requeued run already has an execution, which the side effects of its `admitted` record resume. */
async function startAdmittedRun(services: LifecycleServices, run: Run): Promise<void> {
  if (!run.requeuedAtRecord) await startExecution(services, run);
}

/**
 * Starts the execution of `run`. If its state machine is missing, retargets the run to the replacement, closes it, or
 * defers it to reconciliation.
 */
export async function startExecution(services: LifecycleServices, run: Run): Promise<void> {
  try {
    await services.executions.start(run);
  } catch (error) {
    if (!(error instanceof MachineNotFoundError)) throw error;
    services.log('state machine missing', { runId: run.id, agent: run.created.agent, mode: getMode(run) });
    const { run: resolvedRun, isAppended } = await commitRecord(services, run, (latestRun) =>
      isCurrentAttempt(latestRun, run.attempt) && getMode(latestRun) === getMode(run)
        ? resolveMissingMachine(latestRun, error.deployedMode, services.now())
        : undefined,
    );
    if (isAppended && !resolvedRun.closed) await startExecution(services, resolvedRun);
  }
}

/**
 * Starts queued runs of `agent` while slots are free. An arriving run is enqueued before the slots are read, and a
 * finishing run frees its slot before the queue is read, so no run stays queued while a slot is free.
 */
export async function dispatchQueuedRuns(services: LifecycleServices, agent: string): Promise<void> {
  // Concurrent passes in one process would race for the same run, so a pass in progress is flagged to repeat.
  const repeatFlags = activeDispatches.get(services.runs) ?? new Map<string, boolean>();
  activeDispatches.set(services.runs, repeatFlags);
  const isInProgress = repeatFlags.has(agent);
  repeatFlags.set(agent, true);
  if (isInProgress) return;
  try {
    while (repeatFlags.get(agent)) {
      repeatFlags.set(agent, false);
      await fillSlots(services, agent);
    }
  } finally {
    repeatFlags.delete(agent);
  }
}

async function fillSlots(services: LifecycleServices, agent: string): Promise<void> {
  const { runs } = services;
  while (services.isQueueingEnabled) {
    const [queueHead, occupiedSlots] = await Promise.all([
      findQueueHead(services.table, agent),
      listAcquiredSlots(services.table, agent),
    ]);
    const slot = queueHead && createFreeSlot(queueHead.slots, occupiedSlots);
    if (!slot) return;
    const { runId, attempt, expiresAt } = queueHead;
    if (!(await leaseSlot(services, agent, slot, runId, expiresAt))) continue;

    const runSnapshot = await runs.find(runId);
    const admittedRun = runSnapshot && (await admitRun(services, runSnapshot, attempt, slot));
    await services.table.delete(queueHead);
    await (admittedRun ? startAdmittedRun(services, admittedRun) : releaseSlot(services.table, agent, slot));
  }
}
