import { MIN_DISTINCTIVE_LENGTH } from '../../core/masking/encoded-variants.ts';
import { Masker, type RedactSetting } from '../../core/masking/masker.ts';
import { mapChildren } from '../../core/masking/walk.ts';
import type { Json } from '../../core/util/json.ts';
import type { RunCreatedRecord, RunRecord } from '../log/records.ts';
import { maskRequest } from './mask-request.ts';

/** The keys of a record that contain data, as opposed to ids and statuses. */
const DATA_KEYS = new Set([
  ...['system', 'task', 'earlier', 'message', 'screenings', 'input', 'args', 'approval', 'refusal'],
  ...['output', 'text', 'comment', 'ending', 'pending', 'unknown'],
]);

/** Release 0.1.0 stored `context` unmasked, and with it each prompt, argument and result that repeats it. */
export function hasUnmaskedContext({ keys, context }: RunCreatedRecord): boolean {
  return !keys && Object.keys(context).length > 0;
}

/** Returns undefined if `context` has no value to mask. */
export function createContextMasker(
  { context }: RunCreatedRecord,
  redact: RedactSetting | undefined,
): Masker | undefined {
  // A short value could equal a structural string of a record, such as a status.
  const namedValues = maskRequest({ input: null, context }, redact).values.named.filter(
    (value) => value.length >= MIN_DISTINCTIVE_LENGTH,
  );
  return namedValues.length > 0 ? new Masker(redact, { named: namedValues, logged: [] }) : undefined;
}

/**
 * The `created` record is not masked, because the run's tenant and memory namespace are derived from it on each use.
 */
export function maskLegacyRecord(record: RunRecord, masker: Masker): RunRecord {
  if (record.type === 'created') return record;
  const maskField = (value: Json, key: string | number): Json =>
    DATA_KEYS.has(String(key)) ? masker.maskValues(value) : value;
  return mapChildren(record as unknown as Json[], maskField) as unknown as RunRecord;
}
