import type { Usage } from '../core/messages/usage.ts';
import { isObject } from '../core/util/json.ts';
import {
  type Completion,
  createRefusal,
  type ModelAdapter,
  type ModelConnection,
  type RequestPlan,
} from './adapter.ts';
import { NO_TOKENS } from './cost.ts';
import { MissingFinishReasonError, toModelError } from './errors.ts';
import { runWithIdleTimeout } from './idle-timer.ts';
import { computeUsage } from './reply/usage.ts';

interface CompletionOptions extends ModelConnection {
  idleTimeoutMs: number;
  /** Called with the estimated usage of a stream that failed after some output, since the provider bills that too. */
  onDiscardedUsage(usage: Usage): void;
}

const UNSUPPORTED_STREAMING_PATTERN =
  /\bstream(ing)?\b.{0,30}not (yet )?(supported|implemented)|(not |un)support.{0,20}\bstream/i;
const MISSING_OPERATION_STATUSES = [404, 405, 501];

export async function requestCompletion(
  adapter: ModelAdapter,
  plan: RequestPlan,
  options: CompletionOptions,
): Promise<Completion> {
  try {
    return await sendRequest(adapter, plan, options);
  } catch (thrownValue) {
    if (!isObject(thrownValue) || thrownValue.code !== 'content_filter') throw thrownValue;
    // Azure reports a content filter refusal with status 400, whereas other providers return a stop reason.
    const { message } = toModelError(thrownValue, plan.config, options.apiKey);
    return { parts: [], stop: 'refused', tokens: NO_TOKENS, refusal: createRefusal(thrownValue.code, message) };
  }
}

/** Streams if supported, even without `onDelta`, since only streamed chunks reset the idle timer for a slow server. */
async function sendRequest(
  adapter: ModelAdapter,
  plan: RequestPlan,
  { idleTimeoutMs, onDiscardedUsage, ...connection }: CompletionOptions,
): Promise<Completion> {
  const { config, capabilities, tools } = plan;
  const { signal, onDelta, onReasoning, apiKey, scriptedUrl } = connection;
  // A scripted model needs no idle timer resets, so `onDelta` determines whether it streams.
  const shouldStream = (onDelta || !scriptedUrl) && (capabilities.streamsWithTools || tools.length === 0);
  const options = { modelId: config.id, signal, idleTimeoutMs };
  if (shouldStream) {
    let output = '';
    const listeners = {
      onDelta(text: string): void {
        output += text;
        onDelta?.(text);
      },
      onReasoning(text: string): void {
        output += text;
        onReasoning?.(text);
      },
    };
    try {
      return await runWithIdleTimeout(options, (signal) =>
        adapter.createCompletion(plan, { ...connection, ...listeners, signal }),
      );
    } catch (thrownValue) {
      const isFinishReasonMissing = thrownValue instanceof MissingFinishReasonError;
      if (output || isFinishReasonMissing) {
        onDiscardedUsage(computeUsage({ tokens: NO_TOKENS, parts: [{ type: 'text', text: output }] }, plan));
      }
      if (!isFinishReasonMissing && !isStreamingRejection(thrownValue, plan, apiKey)) throw thrownValue;
    }
  }
  return runWithIdleTimeout(options, (signal) =>
    adapter.createCompletion(plan, { ...connection, signal, onDelta: undefined }),
  );
}

/** Some models, accounts, IAM policies and minimal servers allow only non-streaming requests. */
function isStreamingRejection(thrownValue: unknown, { config }: RequestPlan, apiKey?: string): boolean {
  const { kind, message } = toModelError(thrownValue, config, apiKey);
  if (kind === 'unavailable' && UNSUPPORTED_STREAMING_PATTERN.test(message)) return true;
  if ((kind === 'invalid_request' || kind === 'access') && /(?<!up|down)stream/i.test(message)) return true;
  // ConverseStream has a separate URL path, which an emulator may not implement.
  if (!isObject(thrownValue) || !isObject(thrownValue.$metadata) || thrownValue.name === 'ResourceNotFoundException')
    return false;
  return MISSING_OPERATION_STATUSES.includes(Number(thrownValue.$metadata.httpStatusCode));
}
