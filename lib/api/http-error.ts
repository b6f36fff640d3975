import { STATUS_CODES } from 'node:http';
import { getErrorCode, StepagentError } from '../core/util/errors.ts';
import { stringifyJson } from '../core/util/json.ts';
import type { LifecycleServices } from '../engine/services.ts';
import type { ProblemDocument } from './contract/types.ts';

/** An error whose message is returned to the caller. */
export class HttpError extends StepagentError {
  override readonly name = 'HttpError';
  readonly code = 'http_error';
  readonly status: number;

  constructor(status: number, detail: string) {
    super(detail);
    this.status = status;
  }
}

/** Maps error codes to HTTP statuses. The messages of these errors are returned to the caller. */
const STATUS_BY_ERROR_CODE = new Map<string | undefined, number>([
  ['invalid_input', 400],
  ['invalid_file', 400],
  ['webhook_unverified', 401],
  ['run_not_found', 404],
  ['conflict', 409],
]);

export function toHttpError(error: Error, log: LifecycleServices['log']): HttpError {
  if (error instanceof HttpError) return error;
  const status = STATUS_BY_ERROR_CODE.get(getErrorCode(error));
  if (status) return new HttpError(status, error.message);
  log('request failed', { error: error.stack ?? error.message }, 'warn');
  return new HttpError(500, 'Internal server error. See the "request failed" event in the API log.');
}

export function createProblemResponse(
  { status, message }: HttpError,
  extensions: Partial<ProblemDocument> = {},
): Response {
  const problem: ProblemDocument = { type: 'about:blank', title: STATUS_CODES[status] ?? '', status, detail: message };
  const headers = {
    'content-type': 'application/problem+json',
    ...(status === 401 && { 'www-authenticate': 'Bearer' }),
  };
  return new Response(stringifyJson({ ...problem, ...extensions }), { status, headers });
}
