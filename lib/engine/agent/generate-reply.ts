import type { AgentManifest } from '../../core/manifest/agent.ts';
import { truncateText } from '../../core/util/text.ts';
import { createModel } from '../../models/create-model.ts';
import { ModelError, type ModelReply, type ModelRequest } from '../../models/model.ts';
import { reserveDailyCost } from '../../runs/daily-cost.ts';
import { createDeltaWriter } from '../../runs/deltas.ts';
import {
  createFailedOutcome,
  createLimitOutcome,
  type ModelErrorRecord,
  type RunOutcome,
} from '../../runs/log/records.ts';
import { getAgentSnapshot, isCurrentAttempt, type Run } from '../../runs/log/run.ts';
import { getMasker } from '../../runs/masking/views.ts';
import type { Stores } from '../../runs/stores.ts';
import { commitRecord } from '../lifecycle/commit.ts';
import { estimateMinCallCostUsd, getRemainingRunMs } from '../lifecycle/limits.ts';
import { RetryableError } from '../lifecycle/retryable-error.ts';
import { runWithTimeout } from '../lifecycle/run-with-timeout.ts';
import { runBestEffort } from '../lifecycle/side-effects.ts';
import { MODEL_CALL_TIMEOUT_MS } from '../lifecycle/timeouts.ts';
import type { DeployedDefinition, Services } from '../services.ts';

const MAX_ERROR_CHARS = 500;

/** `outcome` is set if the run can make no further model call. */
export interface ModelCallResult {
  run: Run;
  outcome?: RunOutcome;
}

/** The fields of a request that differ between the calls of a run. */
export type ModelPrompt = Omit<ModelRequest, 'system' | 'tools' | 'cacheKey' | 'readFile'>;

/** The call returned no reply. `error` is set if the model failed, and `outcome` if the run reached a limit. */
type GenerationFailure = ModelCallResult & { error?: ModelError };

/** Makes one model call, within the limits of `run`. The caller must record the reply, with its usage. */
export async function generateReply(
  services: Services,
  deployedDefinition: DeployedDefinition,
  run: Run,
  prompt: ModelPrompt,
  { isStreamed = false } = {},
): Promise<{ reply: ModelReply; durationMs: number } | GenerationFailure> {
  const { runs } = services;
  const { system, tools, manifest: cacheKey, limits } = getAgentSnapshot(run);
  // A provider's error message may contain the rejected API key.
  const errorMasker = getMasker(run).forkForCall(false);
  const getSecret = async (name: string): Promise<string> => {
    const value = await services.getSecret(name);
    errorMasker.addSecret(value);
    return value;
  };
  const model =
    deployedDefinition.getModel?.(run) ??
    createModel(deployedDefinition.manifest.model, {
      getSecret,
      scriptedUrl: deployedDefinition.getScriptedUrl?.(run),
    });
  const startedAt = services.now();
  const timeoutMs = Math.min(getRemainingRunMs(run, startedAt), MODEL_CALL_TIMEOUT_MS);
  if (!(await tryReserveDailyCost(services, run, deployedDefinition.manifest)))
    return { run, outcome: createLimitOutcome('budget') };
  const deltaStream = isStreamed ? createDeltaWriter(services, run) : undefined;
  try {
    const reply = await runWithTimeout(runs, run, { timeoutMs, isCancellable: true }, (signal) =>
      model.generate(
        {
          system,
          tools: tools.map(({ name, description, parameters }) => ({ name, description, parameters })),
          ...prompt,
          cacheKey,
          readFile: (blobKey) => services.blobs.get(blobKey),
        },
        {
          signal,
          onDelta: deltaStream?.write,
          remainingMs: getRemainingRunMs(run, services.now()),
          totalTimeoutMs: limits.timeoutMs,
        },
      ),
    ).finally(deltaStream?.flush);
    // A provider's refusal reason may contain text from the conversation.
    if (reply.refusal?.reason) reply.refusal.reason = errorMasker.maskText(reply.refusal.reason);
    return { reply, durationMs: services.now() - startedAt };
  } catch (error) {
    if (error instanceof ModelError) error.message = errorMasker.maskValues(error.message);
    const usage = error instanceof ModelError && error.usage;
    if (usage) await commitRecord(services, run, () => ({ type: 'charged', usage }));
    const latestRun = await runs.read(run.id);
    if (!isCurrentAttempt(latestRun, run.attempt)) return { run: latestRun };
    if (error instanceof ModelError) return { run: latestRun, error };
    if ((error as Error).name !== 'TimeoutError') throw error;
    if (timeoutMs < MODEL_CALL_TIMEOUT_MS) return { run: latestRun, outcome: createLimitOutcome('timeout') };
    const message = `The model did not reply within ${timeoutMs / 1000} s, the timeout of one model call.`;
    return { run: latestRun, error: new ModelError('timeout', message) };
  }
}

/** Whether a request built from `runSnapshot` is still current in `latestRun`, and no duplicate invocation recorded a reply. */
export function isRequestCurrent(latestRun: Run, { attempt, turns, compactions }: Run): boolean {
  return (
    isCurrentAttempt(latestRun, attempt) &&
    latestRun.turns.length === turns.length &&
    latestRun.compactions.length === compactions.length
  );
}

/** Returns the outcome of a permanent `error`. A transient one is recorded, and thrown for the state machine to retry. */
export async function handleModelError(services: Services, run: Run, error: ModelError): Promise<ModelCallResult> {
  const { kind, message, retryable } = error;
  if (!retryable)
    return { run, outcome: createFailedOutcome(kind === 'context_full' ? kind : `model_${kind}`, message) };
  const record = createModelErrorRecord(kind === 'throttled' ? 'model_throttled' : 'model_unavailable', message);
  // Another error would make the state machine apply the wrong retry policy.
  await runBestEffort(services, run, () =>
    services.runs.append(run, (latestRun) => (isCurrentAttempt(latestRun, run.attempt) ? record : undefined)),
  );
  throw new RetryableError(kind === 'throttled' ? 'ModelThrottled' : 'ModelUnavailable', message);
}

export function createModelErrorRecord(code: string, message: string): ModelErrorRecord {
  return { type: 'modelFailed', code, text: truncateText(message, MAX_ERROR_CHARS) };
}

function tryReserveDailyCost(stores: Stores, run: Run, { model, limits }: AgentManifest): Promise<boolean> {
  return reserveDailyCost(stores.table, run, estimateMinCallCostUsd(run, model), limits, stores.now());
}
