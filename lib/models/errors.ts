import type { ModelConfig } from '../core/manifest/model.ts';
import { StepagentError } from '../core/util/errors.ts';
import { isObject } from '../core/util/json.ts';
import { isServerFailure, ModelError, type ModelErrorKind } from './model.ts';
import { describeRetirement } from './retirements.ts';
import { parseRetryAfterMs } from './retry-after.ts';

/** The fields of SDK errors and network errors. */
interface SdkErrorFields {
  name?: string;
  message?: string;
  code?: unknown;
  type?: unknown;
  status?: number;
  /** The body of the response, or of the event. */
  error?: unknown;
  /** Present in the body of a Google error. */
  details?: unknown;
  headers?: Headers;
  $response?: { headers?: Record<string, string> };
  $metadata?: { httpStatusCode?: number };
  cause?: SdkErrorFields;
}

const MAX_DETAIL_LENGTH = 600;
const MARKETPLACE_DENIED_PATTERN = /aws-marketplace:|AWS Marketplace/;
const USE_CASE_MISSING_PATTERN = /use case details/i;
const TLS_FAILURE_PATTERN =
  /\b(CERT_[A-Z_]+|[A-Z_]+_CERT(_[A-Z_]+)?|UNABLE_TO_VERIFY_LEAF_SIGNATURE|EPROTO)\b|ERR_SSL_(WRONG_VERSION|PACKET_LENGTH|UNSUPPORTED)/;
/** Matches errors for an incorrect URL, and configuration errors that a local server reports with status 500. */
const MISCONFIGURATION_PATTERN =
  /ENOTFOUND|\bbad port\b|redirect count exceeded|html_response|Unexpected endpoint|requires --jinja|requires more system memory/;
/** The statuses Not Implemented and HTTP Version Not Supported. */
const PERMANENT_STATUSES = [501, 505];

/** Bedrock and Gemini report a lack of capacity with status 503, and Groq with 498. */
const CAPACITY_STATUSES = [498, 503];
/**
 * OpenAI's codes distinguish a lack of capacity from a rate limit, though both have status 429. Bedrock's exceptions
 * have no status in a stream, and it documents throttling of the flex tier without a separate code for it.
 */
const CAPACITY_CODE_PATTERN =
  /^(resource_unavailable|flex_unavailable|server_is_overloaded|ServiceUnavailableException|ThrottlingException)$/;

/** These patterns are tested in order before the HTTP status, which is absent in a stream and often misleading. */
const KIND_BY_MESSAGE: [RegExp, ModelErrorKind][] = [
  [
    /insufficient_quota|ServiceQuotaExceeded|billing_error|credit balance is too low|reached your .*usage limit/i,
    'quota',
  ],
  // Per-minute rate limit errors also contain "billing" and "quota", so neither word is sufficient.
  [/billing_(hard_limit|not_active)|spend(ing)?[_ ](limit|cap)|exceeded_current_quota/i, 'quota'],
  [/insufficient[_ ](balance|credits)|credit_balance_exhausted|credits are depleted/i, 'quota'],
  [/(tokens|requests|models)[ -]per[ -](day|month)|(daily|monthly) (\w+ )?(quota|limit)/i, 'quota'],
  // Google's quota ids, and a model that the billing plan does not include.
  [/PerDay|limit: 0\b(?!\.\d)/, 'quota'],
  // A single request exceeds the account's per-minute token limit.
  [/Request too large for .* tokens per min/, 'quota'],
  [MARKETPLACE_DENIED_PATTERN, 'access'],
  [USE_CASE_MISSING_PATTERN, 'access'],
  [/ThrottlingException|(?<!['\w])rate_limit/i, 'throttled'],
  [/context[_ ](length|window|size|limit)|(input|prompt) (is )?too long|input token.{0,40}exceed/i, 'context_full'],
  [/too many (total )?(input tokens|text bytes)|request_too_large/i, 'context_full'],
  [/ProviderError|Region is missing|UnrecognizedClient|InvalidSignature|ExpiredToken|security token/, 'auth'],
  [/invalid_api_key|authentication_error|API key (is )?(not valid|expired)|(invalid|a valid) API key/i, 'auth'],
  [/AccessDenied|ResourceNotFound|model_not_found|model_decommissioned|permission_error|not_found_error/, 'access'],
  [/model identifier is invalid|on-demand throughput/, 'access'],
  [/ModelTimeout|timeout_error/, 'timeout'],
  [/schema.enforcement/i, 'invalid_request'],
  [/ModelNotReady|ModelError|ModelStreamError/, 'unavailable'],
  [/ValidationException|invalid_request_error|invalid_prompt/, 'invalid_request'],
  // Error codes of a failed OpenAI response, which has HTTP status 200.
  [/bio_policy|policy_violation|data_residency_mismatch|_image|image_(too|parse|file)/, 'invalid_request'],
];

const KIND_BY_STATUS: Record<number, ModelErrorKind> = {
  401: 'auth',
  402: 'quota',
  403: 'access',
  404: 'access',
  408: 'timeout',
  409: 'unavailable',
  413: 'context_full',
  498: 'unavailable',
};

const KIND_DESCRIPTIONS: Record<ModelErrorKind, string> = {
  throttled: 'is throttled',
  unavailable: 'is unavailable',
  timeout: 'timed out',
  auth: 'has no valid credentials',
  access: 'is not accessible to this account',
  quota: 'has exhausted its quota',
  context_full: 'received input that exceeds its context window',
  invalid_request: 'rejected the request',
};

export class ReplyTooLargeError extends StepagentError {
  override readonly name = 'ReplyTooLargeError';
  readonly code = 'reply_too_large';
}

export class HtmlResponseError extends StepagentError {
  override readonly name = 'HtmlResponseError';
  readonly code = 'html_response';
  override readonly message = 'The response is an HTML document';
}

/** A stream ended normally with no `finish_reason`. Either its server never sends one, or a gateway hid a failure. */
export class MissingFinishReasonError extends StepagentError {
  override readonly name = 'MissingFinishReasonError';
  readonly code = 'missing_finish_reason';
  override readonly message = 'The stream ended with no finish_reason';
}

/** Creates the error for a response that ends prematurely or does not follow the protocol. */
export function createIncompleteReplyError(): Error {
  return new Error('The response ended without a complete reply');
}

/** Converts `thrownValue` to a `ModelError`. The result has no `cause`, since an SDK error can contain `apiKey`. */
export function toModelError(thrownValue: unknown, config: ModelConfig, apiKey?: string): ModelError {
  const sdkError: SdkErrorFields = isObject(thrownValue) ? thrownValue : { message: String(thrownValue) };
  const body = getErrorBody(sdkError);
  const rootError = getRootCause(sdkError);
  const exceededLimit = describeExceededLimit(rootError);
  // The error is not retryable, since a correctly working model never exceeds these limits.
  if (exceededLimit)
    return new ModelError('invalid_request', `The reply of ${config.id} ${exceededLimit}. Check its server.`);
  const detail = String(body.message || rootError.message || rootError.code || rootError.name);
  const details = Array.isArray(body.details) ? body.details.filter(isObject) : [];
  const quotaIds = details
    .flatMap(({ violations }) => violations)
    .map((violation) => isObject(violation) && violation.quotaId);
  const errorText = [sdkError.name, rootError.code, body.type, body.code, ...quotaIds.filter(Boolean), detail].join(
    ' ',
  );
  const status = sdkError.status ?? sdkError.$metadata?.httpStatusCode ?? (Number(body.code) || undefined);
  const kind = classifyError(errorText, status);
  const getHeader = (name: string): string | undefined =>
    sdkError.headers?.get?.(name) ?? sdkError.$response?.headers?.[name];
  const isPermanent =
    TLS_FAILURE_PATTERN.test(errorText) ||
    MISCONFIGURATION_PATTERN.test(errorText) ||
    PERMANENT_STATUSES.includes(status ?? 0) ||
    getHeader('x-should-retry') === 'false';

  const maskedDetail = (apiKey ? detail.replaceAll(apiKey, '[key]') : detail).replace(/\bsk-[\w*-]{8,}/g, '[key]');
  const truncatedDetail = maskedDetail
    .replace(/\s+/g, ' ')
    .slice(0, MAX_DETAIL_LENGTH)
    .replace(/[. ]+$/, '');
  return new ModelError(
    kind,
    `${config.id} ${KIND_DESCRIPTIONS[kind]}: ${truncatedDetail}. ${getSuggestion(kind, errorText, config)}`,
    {
      retryable: isServerFailure(kind) && !isPermanent,
      retryAfterMs: parseRetryAfterMs(getHeader, details),
      isCapacityError:
        CAPACITY_STATUSES.includes(status ?? 0) ||
        [sdkError.name, body.type, body.code].some((code) => CAPACITY_CODE_PATTERN.test(String(code))),
    },
  );
}

function describeExceededLimit(rootError: SdkErrorFields): string | undefined {
  // The AWS SDK appends a hint line to the message of any error that is thrown through it.
  if (rootError instanceof ReplyTooLargeError) return `was aborted: ${rootError.message.split('\n')[0]}`;
  return String(rootError.message).startsWith('Maximum call stack') ? 'is nested too deeply to parse' : undefined;
}

function classifyError(errorText: string, status = 200): ModelErrorKind {
  const kindFromMessage = KIND_BY_MESSAGE.find(([pattern]) => pattern.test(errorText))?.[1];
  if (status === 429 && kindFromMessage !== 'quota') return 'throttled';
  // Some servers report every failure as an invalid request.
  if (kindFromMessage && kindFromMessage !== 'invalid_request') return kindFromMessage;
  if (status >= 500) return 'unavailable';
  return KIND_BY_STATUS[status] ?? kindFromMessage ?? (status >= 300 ? 'invalid_request' : 'unavailable');
}

/** Anthropic wraps its error in an object, and Gemini also wraps that object in an array. */
function getErrorBody(sdkError: SdkErrorFields): SdkErrorFields {
  let body: unknown = sdkError.error;
  if (Array.isArray(body)) body = body[0];
  if (isObject(body) && body.error) body = body.error;
  return isObject(body) ? body : {};
}

function getRootCause(sdkError: SdkErrorFields): SdkErrorFields {
  return sdkError.cause ? getRootCause(sdkError.cause) : sdkError;
}

function getSuggestion(kind: ModelErrorKind, errorText: string, config: ModelConfig): string {
  const { provider, name, apiKey } = config;
  const retirementMessage = kind === 'access' && describeRetirement(config);
  if (retirementMessage) return retirementMessage;
  if (TLS_FAILURE_PATTERN.test(errorText))
    return 'Check the scheme and host in baseUrl. For a private CA, set NODE_EXTRA_CA_CERTS.';
  if (errorText.includes('Region is missing')) return 'Set AWS_REGION, or a region in your AWS profile.';
  if (errorText.includes('--enable-auto-tool-choice')) return 'Restart the server with those options.';
  if (errorText.includes('does not support tools')) return 'Choose a model that was trained to call tools.';
  if (USE_CASE_MISSING_PATTERN.test(errorText))
    return "Submit Anthropic's use case form for this account, in the Bedrock console's model catalog.";
  if (MARKETPLACE_DENIED_PATTERN.test(errorText)) {
    return "An account's first call of this model subscribes to it in AWS Marketplace. Run `stepagent doctor` once with credentials that allow aws-marketplace:Subscribe and aws-marketplace:ViewSubscriptions.";
  }
  if (/ECONNREFUSED|ENOTFOUND/.test(errorText)) {
    return provider === 'ollama'
      ? 'Start Ollama with `ollama serve`, or set baseUrl to the URL of its server.'
      : 'Check baseUrl, and that the server is running.';
  }
  if (MISCONFIGURATION_PATTERN.test(errorText)) return "Check baseUrl and the server's settings.";
  switch (kind) {
    case 'auth':
      if (provider === 'bedrock') return 'Sign in to AWS (`aws sso login` or `aws configure`), or set AWS_PROFILE.';
      return apiKey
        ? `Store a valid key in the secret ${apiKey.secret}.`
        : 'Set apiKey: { secret: <name> } on the model.';
    case 'access':
      if (provider === 'ollama') return `Download it with \`ollama pull ${name}\`.`;
      return provider === 'bedrock'
        ? 'Check the id, that the account has the model in this region, and that the role allows bedrock:InvokeModel.'
        : 'Check the id and baseUrl, and that the key may use this model.';
    case 'quota':
      return 'Add credit or increase the quota with the provider.';
    case 'context_full':
      return "Shorten the input, set contextWindow to the model's actual limit, or use a larger model.";
    case 'invalid_request':
      return "Check the model's settings and the tools' schemas.";
    default:
      return 'Retry later, or add a fallback model.';
  }
}
