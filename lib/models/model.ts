import type { ToolSpec } from '../core/manifest/tool.ts';
import type { AssistantMessage, Message, ModelRefusal, StopReason } from '../core/messages/messages.ts';
import type { Usage } from '../core/messages/usage.ts';
import { StepagentError } from '../core/util/errors.ts';
import type { JsonSchema } from '../core/util/json.ts';

export interface ModelRequest {
  /** The system prompt, which may be blank. */
  system: string;
  messages: Message[];
  /** Must be identical on every call of a run, including the final one, since caches and signatures depend on it. */
  tools: ToolSpec[];
  /**
   * Requests an answer without tool calls, enforced as far as the model supports. The last message must request it too.
   * The user's `schema` is enforced by native structured output or by a forced tool where possible. In both cases the
   * reply is text: JSON in the shape of `schema`, not yet validated.
   */
  answer?: { schema?: JsonSchema };
  /** The schema of the final answer. Text that is valid against it is never read as a tool call. */
  outputSchema?: JsonSchema;
  /** Raises an automatic output limit, after a reply that used all of it for reasoning. */
  raiseOutputLimit?: boolean;
  /** The first reply is expected to end the conversation, although the model has tools. */
  isAnswerExpected?: boolean;
  /** Shared by requests that share a prefix. */
  cacheKey: string;
  /** Returns the content of a file part's `blob`. */
  readFile?(blobKey: string): Promise<Uint8Array>;
}

export interface ModelReply {
  message: AssistantMessage;
  stop: StopReason;
  usage: Usage;
  /** The tier that the provider reports. The default tier is omitted unless the model has a `serviceTier`. */
  serviceTier?: string;
  /** Set when `stop` is `refused`. */
  refusal?: ModelRefusal;
}

export interface GenerateOptions {
  signal: AbortSignal;
  /** The time until the caller's deadline, for this call and its retries. No limit if omitted. */
  remainingMs?: number;
  /** The total timeout of a caller that retries. `remainingMs` is the part that has not elapsed. */
  totalTimeoutMs?: number;
  /** Called with each text delta of the reply. */
  onDelta?: (text: string) => void;
}

export interface Model {
  /**
   * Makes one attempt on each of the model and its fallbacks, as needed. Throws only {@link ModelError}.
   * A retryable error is thrown once the server's `Retry-After` has passed, so the caller may retry at any time.
   */
  generate(request: ModelRequest, options: GenerateOptions): Promise<ModelReply>;
}

/** The credentials and endpoint override that a runtime provides for model calls. */
export interface ModelAccess {
  /** Returns the secret `name`. If it is not set, rejects with a message that explains where to set it. */
  getSecret(name: string): Promise<string>;
  /** The origin of a scripted model, to which every request is then sent, without real credentials. */
  scriptedUrl?: string;
}

export type ModelErrorKind =
  'throttled' | 'unavailable' | 'timeout' | 'auth' | 'access' | 'quota' | 'context_full' | 'invalid_request';

/** Whether `kind` is a server failure, not a request or account failure, so that another model may still succeed. */
export function isServerFailure(kind: ModelErrorKind): boolean {
  return kind === 'throttled' || kind === 'unavailable' || kind === 'timeout';
}

/** A failed model call. `message` states the cause and a suggested fix, and contains no credentials. */
export class ModelError extends StepagentError {
  override readonly name = 'ModelError';
  readonly code = 'model_failed';
  readonly kind: ModelErrorKind;
  /** Whether the same request may succeed later. */
  readonly retryable: boolean;
  /** The delay that the server requested before a retry. */
  readonly retryAfterMs?: number;
  /** The usage of a reply that was received and then discarded. */
  readonly usage?: Usage;
  /** Whether the provider lacks capacity for the request, as opposed to the account exceeding its rate limit. */
  readonly isCapacityError: boolean;

  constructor(
    kind: ModelErrorKind,
    message: string,
    options?: ErrorOptions & Partial<Pick<ModelError, 'retryable' | 'retryAfterMs' | 'usage' | 'isCapacityError'>>,
  ) {
    super(message, options);
    this.kind = kind;
    this.retryable = options?.retryable ?? isServerFailure(kind);
    this.retryAfterMs = options?.retryAfterMs;
    this.usage = options?.usage;
    this.isCapacityError = options?.isCapacityError ?? false;
  }
}
