import { getErrorCode, StepagentError } from '../core/util/errors.ts';
import type { RunResult } from '../runs/projections/result.ts';

export const EXIT_CODES = { ok: 0, failed: 1, usage: 2, incomplete: 3, waiting: 4 } as const;

export function getExitCode({ status, error }: Pick<RunResult, 'status' | 'error'>): number {
  if (status === 'succeeded') return EXIT_CODES.ok;
  if (status === 'incomplete' || status === 'waiting') return EXIT_CODES[status];
  return error?.code === 'invalid_input' ? EXIT_CODES.usage : EXIT_CODES.failed;
}

export class UsageError extends StepagentError {
  override readonly name = 'UsageError';
  readonly code = 'usage';
}

const USAGE_ERROR_CODES = ['usage', 'invalid_definition', 'invalid_input', 'run_not_found', 'conflict'];

/** Returns true if the user can correct `error`. Compares codes, since importing the classes would slow startup. */
export function isUsageError(error: Error & { status?: number }): boolean {
  const { status = 0 } = error;
  return USAGE_ERROR_CODES.includes(getErrorCode(error) ?? '') || (status >= 400 && status < 500);
}
