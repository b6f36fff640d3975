import { getChildValue } from '../../core/util/child-value.ts';
import type { Json } from '../../core/util/json.ts';
import type { Run } from '../log/run.ts';

export const DEFAULT_VERDICT_QUERY = 'output.verdict';
export const MAX_VERDICT_CHARS = 100;

/** Returns null until `run` has ended with a verdict. The result of any other query than the default is stored. */
export function findVerdict({ created, closed }: Run): string | null {
  if (!closed) return null;
  return toVerdict(created.verdictSpec?.query ? closed.verdict : getChildValue(closed.output, 'verdict'));
}

/** Returns null unless `value` is a scalar of 1 to {@link MAX_VERDICT_CHARS} characters. */
export function toVerdict(value: Json = null): string | null {
  const verdict = typeof value === 'object' ? '' : String(value).trim();
  return verdict && verdict.length <= MAX_VERDICT_CHARS ? verdict : null;
}
