import type { Masker } from '../../core/masking/masker.ts';
import { applyPatches, listPatches } from '../../core/masking/patches.ts';
import type { Json } from '../../core/util/json.ts';
import type { CallResult, CallResultRecord } from '../log/records.ts';
import { maskRequest } from './mask-request.ts';

/**
 * Returns the patches that restore the fields of `unmaskedOutput` that `masker` masked. A tool's secrets are never
 * restored.
 */
export function listMaskedFields(
  unmaskedOutput: Json,
  maskedOutput: Json,
  masker: Masker,
): Pick<CallResultRecord, 'patches' | 'values'> {
  if (unmaskedOutput === maskedOutput) return {};
  const output = masker.maskSecrets(unmaskedOutput);
  const patches = listPatches({ output: maskedOutput }, { output });
  if (patches.length === 0) return {};
  const { named: redactedFieldValues, logged: loggedCredentialValues } = maskRequest(
    { input: output, context: {} },
    masker.redact,
  ).values;
  return { patches, values: [...redactedFieldValues, ...loggedCredentialValues] };
}

/** `output` is the full output of the call result. Its original values are restored only in a run's unmasked view. */
export function restoreMaskedFields(output: Json, { patches = [] }: CallResult): Json {
  return patches.length > 0 ? applyPatches({ output }, patches).output : output;
}
