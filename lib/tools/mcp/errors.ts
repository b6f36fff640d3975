import { ProtocolError, ProtocolErrorCode, SdkHttpError } from '@modelcontextprotocol/client';
import { StepagentError } from '../../core/util/errors.ts';
import { ConnectionError, getRootCauseMessage } from '../network/fetch.ts';
import { isRejectionStatus } from '../network/rejection.ts';
import { getBodyExcerpt } from '../network/response-body.ts';
import { ToolError } from '../tool-runner.ts';

/** The JSON-RPC error code for a missing response, and for an error without a code. No server is likely to use it. */
export const UNSPECIFIED_ERROR_CODE = -(2 ** 31);
const HEADER_MISMATCH_CODE = -32020;

/** The JSON-RPC errors that reject a request before its tool runs. */
const REJECTION_CODES: number[] = [
  ProtocolErrorCode.ParseError,
  ProtocolErrorCode.InvalidRequest,
  ProtocolErrorCode.MethodNotFound,
  ProtocolErrorCode.InvalidParams,
  ProtocolErrorCode.MissingRequiredClientCapability,
  ProtocolErrorCode.UnsupportedProtocolVersion,
  HEADER_MISMATCH_CODE,
];
/** Some servers also return `InvalidParams` after a tool has run, if its result violates its output schema. */
const INVALID_OUTPUT_PATTERN = /output (schema|validation)|structured content/i;
const TRANSIENT_CLIENT_STATUSES = [408, 425, 429];

/** The server sent a complete response that cannot be used. */
export class InvalidResponseError extends StepagentError {
  override readonly name = 'InvalidReplyError';
  readonly code = 'invalid_mcp_reply';
}

/** Whether the request was not sent, or the server rejected it before running the tool. */
export function wasRejected(error: unknown): boolean {
  if (error instanceof ToolError) return true;
  if (error instanceof ProtocolError)
    return REJECTION_CODES.includes(error.code) && !INVALID_OUTPUT_PATTERN.test(error.message);
  return error instanceof SdkHttpError && isRejectionStatus(error.status);
}

/** Whether the request that failed with `error` may succeed if it is sent again. */
export function isTransient(error: unknown): boolean {
  if (error instanceof SdkHttpError) return error.status >= 500 || TRANSIENT_CLIENT_STATUSES.includes(error.status);
  const { cause } = error as Error;
  if (cause) return isTransient(cause);
  if (error instanceof ToolError) return error instanceof ConnectionError;
  return !(error instanceof InvalidResponseError || wasRejected(error));
}

/** Returns the reason that a request failed, as a clause. */
export function describeError(error: unknown): string {
  if (!(error instanceof SdkHttpError)) return getRootCauseMessage(error);
  const hint = error.status === 401 || error.status === 403 ? ' (check its `auth`)' : '';
  const body = error.status < 400 ? error.message : String(error.data.text ?? '');
  return `HTTP ${error.status}${hint} ${getBodyExcerpt(body)}`.trim();
}
