import { listEnumValues } from '../../core/json-schema/enum-values.ts';
import type { ManifestBase } from '../../core/manifest/agent.ts';
import type { Run } from '../log/run.ts';

/**
 * Returns the labels that `run` accepts, or undefined if it accepts any. A run from before the `verdict` key has no
 * `verdictSpec`, so its labels come from its output schema, or else from `deployedManifest`.
 */
export function listValidLabels(
  { created, agentSnapshot }: Run,
  deployedManifest: Pick<ManifestBase, 'verdict'> | undefined,
): string[] | undefined {
  if (created.verdictSpec) return created.verdictSpec.values;
  const output = agentSnapshot?.output;
  const schemaValues = output && 'schema' in output ? listEnumValues(output.schema, ['verdict']) : undefined;
  return schemaValues ?? deployedManifest?.verdict?.values;
}
