import { setTimeout as sleep } from 'node:timers/promises';
import type { ModelConfig, Provider } from '../core/manifest/model.ts';
import { getMessageText } from '../core/messages/messages.ts';
import { addUsage, type Usage } from '../core/messages/usage.ts';
import { isObject } from '../core/util/json.ts';
import type { Completion, ModelAdapter } from './adapter.ts';
import { toModelError } from './errors.ts';
import { computeIdleTimeoutMs } from './idle-timeout.ts';
import { findInputTruncation } from './input-truncation.ts';
import {
  type GenerateOptions,
  isServerFailure,
  type Model,
  type ModelAccess,
  ModelError,
  type ModelReply,
  type ModelRequest,
} from './model.ts';
import { planRequest } from './plan.ts';
import { describeRefusal } from './refusal.ts';
import { createDeltaFilter } from './reply/delta-filter.ts';
import { normalizeReply } from './reply/normalize.ts';
import { requestCompletion } from './request-completion.ts';

interface AttemptOptions extends GenerateOptions {
  idleTimeoutMs: number;
  /** Called with the usage of each reply that is billed but not returned. */
  onDiscardedUsage(usage: Usage): void;
}

/** Compatible servers have no common status for a schema that they do not support. */
const SCHEMA_REJECTION_STATUSES = [404, 500, 501, 502];

/** Equals the maximum timeout of a run. */
const MAX_RETRY_AFTER_MS = 24 * 3600_000;

const loadChatAdapter = (): Promise<ModelAdapter> => import('./adapters/chat.ts');

const ADAPTER_LOADERS: Record<Provider, () => Promise<ModelAdapter>> = {
  bedrock: () => import('./adapters/bedrock.ts'),
  openai: () => import('./adapters/responses.ts'),
  anthropic: () => import('./adapters/anthropic.ts'),
  gemini: loadChatAdapter,
  ollama: loadChatAdapter,
  compatible: loadChatAdapter,
};

export function createModel(config: ModelConfig, access: ModelAccess): Model {
  return {
    async generate(request, { signal, onDelta, remainingMs = Infinity, totalTimeoutMs }) {
      const deadline = performance.now() + remainingMs;
      const getRemainingMs = (): number => deadline - performance.now();
      const failures: ModelError[] = [];
      let refusedReply: ModelReply | undefined;
      let discardedUsage: Usage | undefined;
      const onDiscardedUsage = (usage: Usage): void => {
        discardedUsage = discardedUsage ? addUsage(discardedUsage, usage) : usage;
      };
      let hasEmittedText = false;
      const forwardDelta = (text: string): void => {
        if (!text) return;
        hasEmittedText = true;
        onDelta?.(text);
      };
      const candidates = [config, ...config.fallback];
      const attemptModel = async (model: ModelConfig, hasFallback: boolean): Promise<ModelReply> => {
        const isFlex = model.serviceTier === 'flex';
        const usageBefore = discardedUsage;
        try {
          return await attemptGeneration(model, access, request, {
            signal,
            // A fallback model's deltas must not be appended to the partial text of a failed model.
            onDelta: onDelta && !hasEmittedText ? forwardDelta : undefined,
            idleTimeoutMs: computeIdleTimeoutMs(model, getRemainingMs(), hasFallback || isFlex, totalTimeoutMs),
            onDiscardedUsage,
          });
        } catch (error) {
          // A request that produced output had capacity and is billed, so it is not repeated at a higher price.
          const isBilled = discardedUsage !== usageBefore;
          if (!isFlex || isBilled || signal.aborted || !isFlexUnavailable(error)) throw error;
          return attemptModel({ ...model, serviceTier: 'default' }, hasFallback);
        }
      };
      for (const candidate of candidates) {
        try {
          const reply = await attemptModel(candidate, candidate !== candidates.at(-1));
          if (refusedReply) onDiscardedUsage(refusedReply.usage);
          // A guardrail is the author's own policy, which another model must not be used to bypass.
          if (!config.fallbackOnRefusal || reply.refusal?.source !== 'model') {
            return includeUsage(reply, discardedUsage);
          }
          refusedReply = reply;
        } catch (error) {
          // An error other than `ModelError` was thrown before the request was sent, and would recur on a retry.
          const message = `A request to ${candidate.id} could not be made: ${error}`;
          failures.push(error instanceof ModelError ? error : new ModelError('invalid_request', message));
          const isClientError = candidate === config && !failures.every(({ kind }) => isServerFailure(kind));
          if (signal.aborted || isClientError) break;
        }
      }
      if (refusedReply) {
        const canRetry = !signal.aborted && failures.some((failure) => canRetryWithin(failure, getRemainingMs()));
        if (!canRetry) return includeUsage(includeFailures(refusedReply, failures), discardedUsage);
        // A model that failed with a retryable error may succeed on a retry.
        onDiscardedUsage(refusedReply.usage);
        failures.push(new ModelError('invalid_request', describeRefusal(refusedReply)));
      }

      const error = combineFailures(failures, discardedUsage, getRemainingMs(), signal);
      // An abort interrupts the retry delay. The caller detects it from `signal`.
      if (error.retryAfterMs) await sleep(error.retryAfterMs, undefined, { signal }).catch(() => {});
      throw error;
    },
  };
}

/** A provider without flex capacity either rejects the request, or queues it until a timeout. */
function isFlexUnavailable(error: unknown): boolean {
  return error instanceof ModelError && (error.isCapacityError || error.kind === 'timeout');
}

/** Combines the `failures` of all models. The error is retryable only if a retry can start within `remainingMs`. */
function combineFailures(
  failures: ModelError[],
  usage: Usage | undefined,
  remainingMs: number,
  signal: AbortSignal,
): ModelError {
  const message = failures.map((failure) => failure.message).join(' Then ');
  if (signal.aborted) return new ModelError('timeout', message, { usage });
  const { kind, retryable, retryAfterMs = 0 } = failures[0] as ModelError;
  const feasibleDelaysMs = failures
    .filter((failure) => canRetryWithin(failure, remainingMs))
    .map((failure) => failure.retryAfterMs ?? 0);
  if (feasibleDelaysMs.length > 0) {
    return new ModelError(kind, message, { usage, retryable: true, retryAfterMs: Math.max(...feasibleDelaysMs) });
  }
  const delayMessage = ` The server requested a retry delay of ${Math.ceil(retryAfterMs / 1000)} s, which exceeds the remaining time.`;
  return new ModelError(kind, retryable ? message + delayMessage : message, { usage, retryable: false });
}

function canRetryWithin({ retryable, retryAfterMs }: ModelError, remainingMs: number): boolean {
  return retryable && (!retryAfterMs || retryAfterMs < Math.min(remainingMs, MAX_RETRY_AFTER_MS));
}

/** Appends the messages of `failures` to the reason of `reply.refusal`. */
function includeFailures(reply: ModelReply, failures: ModelError[]): ModelReply {
  const reason = [reply.refusal?.reason, ...failures.map(({ message }) => message)].filter(Boolean).join('; ');
  return failures.length > 0 ? { ...reply, refusal: { source: 'model', reason } } : reply;
}

async function attemptGeneration(
  config: ModelConfig,
  access: ModelAccess,
  request: ModelRequest,
  options: AttemptOptions,
  { useNativeSchema = true } = {},
): Promise<ModelReply> {
  const { signal, onDelta, idleTimeoutMs, onDiscardedUsage } = options;
  const [adapter, apiKey] = await Promise.all([ADAPTER_LOADERS[config.provider](), resolveApiKey(config, access)]);
  const plannedRequest = await planRequest(request, config, { useNativeSchema });
  const { plan } = plannedRequest;
  const { flushText, ...listeners } = createDeltaFilter(plannedRequest, onDelta);
  const retryRequestWithoutSchema = (): Promise<ModelReply> =>
    attemptGeneration(config, access, request, options, { useNativeSchema: false });
  let completion: Completion;
  try {
    completion = await requestCompletion(adapter, plan, {
      signal,
      idleTimeoutMs,
      onDiscardedUsage,
      ...listeners,
      apiKey,
      scriptedUrl: access.scriptedUrl,
    });
  } catch (thrownValue) {
    const error = signal.aborted
      ? new ModelError(
          'timeout',
          `${config.id} did not respond before the deadline. Increase the timeout, or decrease reasoning.`,
        )
      : thrownValue instanceof ModelError
        ? thrownValue
        : toModelError(thrownValue, config, apiKey);
    if (!plan.schema || !mayBeSchemaRejection(error, thrownValue, config)) throw error;
    return retryRequestWithoutSchema();
  }

  const { parts, stop: stopReason } = completion;
  const reply = await normalizeReply(completion, plannedRequest, request.answer?.schema ?? request.outputSchema);
  const { usage } = reply;
  const truncationEvidence = await findInputTruncation(plan, completion, {
    signal,
    apiKey,
    scriptedUrl: access.scriptedUrl,
  });
  if (truncationEvidence) {
    onDiscardedUsage(usage);
    throw new ModelError(
      'context_full',
      `The server of ${config.id} truncated its input, so the reply was discarded: ${truncationEvidence}. ` +
        "Increase the server's context length (OLLAMA_CONTEXT_LENGTH for Ollama), and set contextWindow to the same value.",
    );
  }

  // With a native schema, some servers return a reasoning model's entire answer in the reasoning field.
  const isEmptyReply =
    stopReason === 'done' && !parts.some((part) => part.type === 'call' || (part.type === 'text' && part.text));
  if (plan.schema && isEmptyReply && config.provider === 'compatible') {
    onDiscardedUsage(usage);
    return retryRequestWithoutSchema();
  }

  flushText(getMessageText(reply.message));
  return reply;
}

function includeUsage(reply: ModelReply, discardedUsage: Usage | undefined): ModelReply {
  return discardedUsage ? { ...reply, usage: addUsage(discardedUsage, reply.usage) } : reply;
}

function mayBeSchemaRejection({ kind }: ModelError, thrownValue: unknown, { provider }: ModelConfig): boolean {
  const status = isObject(thrownValue) ? Number(thrownValue.status) : 0;
  return kind === 'invalid_request' || (provider === 'compatible' && SCHEMA_REJECTION_STATUSES.includes(status));
}

/** Returns the model's API key, or undefined if it needs none. Throws {@link ModelError}. */
export async function resolveApiKey(config: ModelConfig, access: ModelAccess): Promise<string | undefined> {
  if (access.scriptedUrl) return 'scripted-key';
  if (!config.apiKey) return undefined;
  const key = await access.getSecret(config.apiKey.secret).catch((error: Error) => {
    throw new ModelError('auth', `${config.id} needs an API key. ${error.message}`);
  });
  if (/^[!-~]+$/.test(key.trim())) return key.trim();
  throw new ModelError(
    'auth',
    `The secret ${config.apiKey.secret} is blank or has characters that are invalid in an API key. Store only the key in it.`,
  );
}
