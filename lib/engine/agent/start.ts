import type { Manifest } from '../../core/manifest/workflow.ts';
import { computeFingerprint } from '../../core/util/hash.ts';
import { isNumeric, isObject, type Json, type JsonObject, parseJson } from '../../core/util/json.ts';
import { type AgentSnapshotRecord, createFailedOutcome, type RunLogEntry } from '../../runs/log/records.ts';
import { getMode, isCurrentAttempt, isWaitingForSession, type Run } from '../../runs/log/run.ts';
import { getMasker, getUnmaskedRun } from '../../runs/masking/views.ts';
import { startOrEnqueueRun } from '../lifecycle/admission.ts';
import { commitRecord } from '../lifecycle/commit.ts';
import { InvalidInputError, validateRunInput } from '../lifecycle/input.ts';
import { enqueueSessionRun } from '../lifecycle/session-transfer.ts';
import { createStatePayload, type StatePayload } from '../lifecycle/state-payload.ts';
import { computeDirectRunId, STATES_CALLER, storeRun } from '../lifecycle/submit.ts';
import type { Services } from '../services.ts';
import { DiscoveryError } from './discovery.ts';
import { createAgentSnapshot } from './snapshot.ts';

export interface StartEvent {
  agent: string;
  execution: string;
  /**
   * The execution's input, as a JSON string: `{ runId, attempt }` for an existing run, or `{ input, context?,
   * sessionId? }` for a new one. During a stack upgrade, the previous definition still passes the parsed value.
   */
  request: Json;
}

/**
 * Records the agent or workflow snapshot, and runs its prefetched calls. If the run already has a snapshot, only returns
 * the state payload.
 */
export async function handleStartState(services: Services, event: StartEvent): Promise<StatePayload> {
  const { run: storedRun, attempt } = await readOrCreateRun(services, event);
  const run =
    isCurrentAttempt(storedRun, attempt) && isWaitingForSession(storedRun)
      ? await tryAcquireSession(services, storedRun)
      : storedRun;
  if (isCurrentAttempt(run, attempt) && isWaitingForSession(run)) {
    if (getMode(run) === 'standard') return createStatePayload(run, attempt, { next: 'think' });
    const reason = `Run ${run.id} is queued for its session. An Express execution cannot wait, so it will start in a new one.`;
    return createStatePayload(run, attempt, { next: 'queued', reason });
  }
  const isSnapshotRequired = (latestRun: Run): boolean =>
    isCurrentAttempt(latestRun, attempt) && !latestRun.agentSnapshot && latestRun.workflowSnapshot?.attempt !== attempt;
  try {
    const snapshotRecord = isSnapshotRequired(run) ? await createSnapshotRecord(services, run) : undefined;
    const { run: startedRun, isAppended } = await commitRecord(services, run, (latestRun) =>
      isSnapshotRequired(latestRun) ? snapshotRecord : undefined,
    );
    // After a crash, the calls run in Tool states instead, so that a tool that keeps crashing cannot fail this state.
    if (isAppended && startedRun.agentSnapshot?.prefetch)
      await (await import('./prefetch.ts')).runPrefetchedCalls(services, startedRun);
    return createStatePayload(run, attempt, { next: 'think' });
  } catch (error) {
    if (!(error instanceof InvalidInputError || error instanceof DiscoveryError)) throw error;
    const code = error instanceof InvalidInputError ? 'invalid_input' : 'tool_failed';
    return createStatePayload(run, attempt, {
      next: 'format',
      ending: createFailedOutcome(code, getMasker(run).maskValues(error.message)),
    });
  }
}

/** Returns the latest state of `run`. It starts no execution for `run`, which continues in the current one. */
async function tryAcquireSession(services: Services, run: Run): Promise<Run> {
  const successor = await enqueueSessionRun(services, run);
  if (successor?.id === run.id) return successor;
  if (successor) await startOrEnqueueRun(services, successor);
  return services.runs.read(run.id);
}

async function createSnapshotRecord(services: Services, run: Run): Promise<RunLogEntry> {
  if (run.created.heldBack && run.attempt === 1) throw new InvalidInputError(run.created.heldBack);
  const deployedDefinition = await services.getDeployedDefinition<Manifest>(run.created);
  const { manifest } = deployedDefinition;
  await validateRunInput(manifest, getUnmaskedRun(run).created, run.created);
  if (manifest.kind === 'workflow')
    return { type: 'outlined', manifest: computeFingerprint(manifest), steps: manifest.steps, result: manifest.result };
  const createSnapshot = (): Promise<AgentSnapshotRecord> =>
    createAgentSnapshot(services, { ...deployedDefinition, manifest }, run);
  const snapshot = manifest.reuse
    ? await (await import('./reuse.ts')).reuseOrCreateSnapshot(services, run, manifest, manifest.reuse, createSnapshot)
    : await createSnapshot();
  if (snapshot.type === 'closed' || !manifest.prefetch) return snapshot;
  const { planPrefetch } = await import('./prefetch.ts');
  return { ...snapshot, prefetch: await planPrefetch(services, run, manifest, snapshot) };
}

async function readOrCreateRun(
  services: Services,
  { agent, execution, request: rawRequest }: StartEvent,
): Promise<{ run: Run; attempt: number }> {
  const request = typeof rawRequest === 'string' ? parseJson(rawRequest) : rawRequest;
  const { runId, attempt, input, context, sessionId } = isObject(request) ? request : ({} as JsonObject);
  if (typeof runId === 'string' && typeof attempt === 'number') {
    const run = await services.runs.read(runId);
    if (run.created.agent !== agent)
      throw new Error(`Run ${runId} belongs to agent ${run.created.agent}; expected ${agent}.`);
    return { run, attempt };
  }
  // A request without an `input` key, such as a raw event, is itself the input.
  const runInput =
    input === undefined
      ? { input: request, context: {} }
      : {
          input,
          context: isObject(context) ? context : {},
          sessionId: typeof sessionId === 'string' || isNumeric(sessionId) ? String(sessionId) : undefined,
        };
  const id = computeDirectRunId(agent, execution, request);
  const run = await storeRun(
    services,
    await services.getDeployedDefinition<Manifest>({ agent }),
    { id, caller: STATES_CALLER, ...runInput },
    { execution },
  );
  return { run, attempt: 1 };
}
