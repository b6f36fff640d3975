import { mapValues } from '../../core/json-schema/keywords.ts';
import type { AgentManifest } from '../../core/manifest/agent.ts';
import type { Manifest } from '../../core/manifest/workflow.ts';
import { renderPrompt } from '../../core/templates/prompt.ts';
import { MissingValueError, renderValue, resolveReference } from '../../core/templates/render.ts';
import { getChildValue } from '../../core/util/child-value.ts';
import { StepagentError } from '../../core/util/errors.ts';
import { containsBigint, isObject, type Json } from '../../core/util/json.ts';
import type { RunInput } from '../../runs/log/records.ts';
import { toTemplateScope } from '../../runs/log/run.ts';
import { maskRequest } from '../../runs/masking/mask-request.ts';
import { renderFixedArguments } from '../policy/deployed-tools.ts';

export class InvalidInputError extends StepagentError {
  override readonly name = 'InvalidInputError';
  readonly code = 'invalid_input';
}

/**
 * Throws {@link InvalidInputError} for each error that is detectable before the run is stored or a model is called. The
 * input schema and tools are checked against `runInput`, and the prompt against `maskedInput`.
 */
export async function validateRunInput(
  manifest: Manifest,
  runInput: RunInput,
  maskedInput: RunInput = maskRequest(runInput, manifest.redact).masked,
): Promise<void> {
  if (manifest.input) {
    const { listSchemaViolations } = await import('../../core/json-schema/validate.ts');
    const validationErrors = listSchemaViolations(manifest.input, await conformInput(manifest, runInput.input));
    if (validationErrors.length > 0)
      throw new InvalidInputError(
        `The input does not match the input schema of ${manifest.name}: ${validationErrors.join('; ')}`,
      );
  }
  try {
    if (manifest.kind === 'agent') validateReferences(manifest, runInput, maskedInput);
  } catch (error) {
    throw error instanceof MissingValueError ? new InvalidInputError(error.message) : error;
  }
}

/** Converts each `bigint` in `input` to a string where the input schema declares one. Other values are unchanged. */
export async function conformInput(manifest: Manifest, input: Json): Promise<Json> {
  if (!manifest.input || !containsBigint(input)) return input;
  const { conformValue } = await import('../../core/json-schema/conform.ts');
  return copyConformedBigints(input, conformValue(manifest.input, input));
}

function copyConformedBigints(originalValue: Json, conformedValue: Json): Json {
  const copyChild = (child: Json, key: string | number): Json =>
    copyConformedBigints(child, getChildValue(conformedValue, key) ?? null);
  if (Array.isArray(originalValue)) return originalValue.map(copyChild);
  if (isObject(originalValue)) return mapValues(originalValue, copyChild);
  return typeof originalValue === 'bigint' ? conformedValue : originalValue;
}

function validateReferences(manifest: AgentManifest, runInput: RunInput, maskedInput: RunInput): void {
  const scope = toTemplateScope(runInput);
  for (const tool of manifest.tools) renderFixedArguments(tool, scope);
  for (const reference of manifest.tools.flatMap((tool) => tool.references ?? [])) resolveReference(reference, scope);
  for (const file of manifest.files ?? []) renderValue(file, toTemplateScope(maskedInput));
  if (!renderPrompt(manifest, toTemplateScope(maskedInput)).task.trim())
    throw new InvalidInputError('The "task" template renders to a blank string for this input.');
}
