import { randomBytes, randomUUID } from 'node:crypto';
import { SEVERITIES } from '../../core/manifest/trigger.ts';
import type { Manifest } from '../../core/manifest/workflow.ts';
import { mergeRedact } from '../../core/masking/masker.ts';
import { computeFingerprint } from '../../core/util/hash.ts';
import type { Json } from '../../core/util/json.ts';
import { toEpochSeconds } from '../../core/util/time.ts';
import { ConflictError } from '../../runs/conflict.ts';
import { buildExecutionName } from '../../runs/execution-name.ts';
import { computeReuseKey, type ParentStep } from '../../runs/feedback/reuse/key.ts';
import { writePendingRunMarker } from '../../runs/log/pending-run-markers.ts';
import type { RunCreatedRecord } from '../../runs/log/records.ts';
import { isWaitingForIncident, isWaitingForSession, type Run } from '../../runs/log/run.ts';
import { maskRequest } from '../../runs/masking/mask-request.ts';
import { writeSummary } from '../../runs/projections/summaries.ts';
import { addSessionAlias } from '../../runs/sessions/aliases.ts';
import { findPlainSessionId } from '../../runs/sessions/identity.ts';
import { splitLegacySession } from '../../runs/sessions/migration.ts';
import { computeSessionKey, joinSession } from '../../runs/sessions/sessions.ts';
import type { Stores } from '../../runs/stores.ts';
import type { DeployedDefinition, LifecycleServices } from '../services.ts';
import { canStartImmediately, startOrEnqueueRun } from './admission.ts';
import { conformInput, validateRunInput } from './input.ts';
import { deriveRunKeys, type KeyedRequest } from './run-keys.ts';
import { enqueueSessionRun, startSuccessorRun } from './session-transfer.ts';
import { runBestEffort } from './side-effects.ts';

/** The `caller` of runs that the Step Functions console or another state machine starts directly. */
export const STATES_CALLER = 'states';

export interface RunRequest
  extends KeyedRequest,
    Pick<
      RunCreatedRecord,
      | 'lineage'
      | 'unknownWrites'
      | 'stream'
      | 'dryRun'
      | 'heldBack'
      | 'inheritedMasking'
      | 'waitsForIncident'
      | 'readsSharedFeedback'
    > {
  /** A result of {@link computeRunId}. */
  id: string;
  step?: ParentStep;
}

/** The same `caller`, `agent` and `key` always produce the same id. */
export function computeRunId(caller: string, agent: string, key: string = randomUUID()): string {
  return computeFingerprint([caller, agent, key]).slice(0, 24);
}

/** The id of the run that the execution named `execution` creates, if its input `request` names no stored run. */
export function computeDirectRunId(agent: string, execution: string, request: Json): string {
  return computeRunId(STATES_CALLER, agent, `${execution} ${computeFingerprint(request)}`);
}

/**
 * Starts a run for a synchronous caller. Throws `InvalidInputError` for invalid input, and `ConflictError` for a busy
 * session or an id that another request used. An identical request returns the existing run.
 */
export async function startRun(
  services: LifecycleServices,
  deployedDefinition: DeployedDefinition<Manifest>,
  rawRequest: RunRequest,
): Promise<Run> {
  const { manifest } = deployedDefinition;
  const request = { ...rawRequest, input: await conformInput(manifest, rawRequest.input) };
  await validateRunInput(manifest, request);
  const run = await storeRun(services, deployedDefinition, request, { isSynchronous: true });
  if (!(await services.runs.vault.matchesRequest(run, request, manifest.redact))) {
    throw new ConflictError(`This idempotency key was used for run ${run.id}, with different request parameters.`);
  }
  return dispatchStoredRun(services, run);
}

/**
 * Starts a run without validating its input, so invalid input is stored as a failed run. An existing id returns that
 * run.
 */
export async function submitRun(
  services: LifecycleServices,
  deployedDefinition: DeployedDefinition<Manifest>,
  request: RunRequest,
): Promise<Run> {
  return dispatchStoredRun(services, await storeRun(services, deployedDefinition, request));
}

/**
 * Creates the run. `execution` names an execution that has already started, and so needs no concurrency slot.
 * `isSynchronous` is passed to `joinSession`.
 */
export async function storeRun(
  stores: Stores & Pick<LifecycleServices, 'consoleUrl'>,
  deployedDefinition: DeployedDefinition<Manifest>,
  { id, inheritedTenancy, step, ...rawRequest }: RunRequest,
  { execution, isSynchronous = false }: { execution?: string; isSynchronous?: boolean } = {},
): Promise<Run> {
  const { runs, table, now, consoleUrl } = stores;
  const { manifest, origin, getScriptedUrl } = deployedDefinition;
  const dryRun = manifest.dryRun || rawRequest.dryRun;
  const request = { ...rawRequest, id, dryRun, input: await conformInput(manifest, rawRequest.input) };
  const { name: agent, kind, retentionMs, limits, express } = manifest;
  const slotCount = execution ? undefined : limits.maxConcurrentRuns;
  const { inheritedMasking } = request;
  const redact = inheritedMasking ? mergeRedact(inheritedMasking.redact, manifest.redact) : manifest.redact;
  const { masked: maskedRequest } = maskRequest(request, redact, inheritedMasking);
  const { sessionName, sessionError, ...tenancy } = deriveRunKeys(
    deployedDefinition,
    { ...request, inheritedTenancy },
    maskedRequest,
  );
  const claimRunSession = async (): Promise<RunCreatedRecord['session']> => {
    if (!sessionName || manifest.kind !== 'agent' || !manifest.session) return undefined;
    const plainId = findPlainSessionId(manifest.session, request) as string;
    const legacyName = { ...sessionName, sessionId: plainId };
    await splitLegacySession(stores, legacyName, manifest.session, () => tenancy.keys.tenantTemplate);
    const alias = { name: sessionName, plainId, request, expiresAt: toEpochSeconds(now() + retentionMs) };
    if (!dryRun) await addSessionAlias(table, manifest.session, alias);
    const joinOptions = { runId: id, dryRun, isSynchronous, retentionMs };
    return joinSession(stores, computeSessionKey(sessionName), joinOptions, manifest.session);
  };
  // A repeated request must not claim the session again, because later runs may have claimed it since.
  const storedRun = sessionName && (await runs.find(id));
  if (storedRun) return storedRun;
  const session = await claimRunSession();
  const pendingRunMarker = await writePendingRunMarker(stores, id);
  const instanceId = randomBytes(4).toString('hex');
  const scripted = getScriptedUrl && true;
  const reuse = manifest.kind === 'agent' ? manifest.reuse : undefined;
  const run = await runs.create(id, {
    ...request,
    redact,
    ...tenancy,
    express,
    agent,
    kind,
    retentionMs,
    origin,
    consoleUrl,
    verdictSpec: manifest.verdict,
    scripted,
    reuseKey: reuse && computeReuseKey(reuse.key, { ...maskedRequest, ...tenancy, agent, origin, scripted, step }),
    instanceId,
    execution: execution ?? buildExecutionName(id, 1, instanceId),
    queue: slotCount
      ? { slots: slotCount, priority: SEVERITIES.indexOf(request.alert?.severity ?? 'medium') }
      : undefined,
    session,
    sessionError,
  });
  // The summary of a later revision is written by its side effects, which may still be pending.
  if (run.revision === 1) await writeSummary(table, run, { isStarting: await canStartImmediately(table, run) });
  await table.delete(pendingRunMarker);
  return run;
}

async function dispatchStoredRun(services: LifecycleServices, run: Run): Promise<Run> {
  if (isWaitingForIncident(run)) {
    await runBestEffort(services, run, startOrEnqueueRun);
    return services.runs.read(run.id);
  }
  if (isWaitingForSession(run)) {
    // This is not deferred to reconciliation: a later run could start before one that was accepted with no queue entry.
    const successor = await enqueueSessionRun(services, run);
    await runBestEffort(services, run, () => startSuccessorRun(services, run, successor));
    return successor?.id === run.id ? successor : services.runs.read(run.id);
  }
  if (run.status === 'queued') await runBestEffort(services, run, startOrEnqueueRun);
  return run;
}
