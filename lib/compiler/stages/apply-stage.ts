import type { ResourceRequirement } from '../../core/manifest/requirements.ts';
import { isSkippedInDryRun, type Tool } from '../../core/manifest/tool.ts';
import type { Manifest } from '../../core/manifest/workflow.ts';
import { isObject, type JsonObject, parseJson, stringifyJson } from '../../core/util/json.ts';
import type { Stage } from './stage.ts';

/** Returns a copy of `manifest` with the `secretPrefix` and `dryRun` of `stage`. */
export function applyStage(manifest: Manifest, stage: Stage): Manifest {
  const stageManifest = prefixSecretNames(manifest, stage);
  if (!stage.dryRun) return stageManifest;
  return { ...stageManifest, dryRun: true, tools: stageManifest.tools.map(omitUnusedAccess) };
}

/**
 * Returns a JSON copy of `compiledValue` in which each secret name starts with `secretPrefix`. Secrets are found
 * through their resource requirements, so this covers default names, and is independent of tool types and providers.
 */
export function prefixSecretNames<T>(compiledValue: T, { secretPrefix }: Stage): T {
  const copy = parseJson<T>(stringifyJson(compiledValue));
  if (!secretPrefix) return copy;
  const objects = listObjects(copy);
  const requirements = objects
    .flatMap(({ needs: objectRequirements }) => (Array.isArray(objectRequirements) ? objectRequirements : []))
    .filter((requirement): requirement is JsonObject => isObject(requirement) && requirement.kind === 'secret');
  const secretNames = new Set(requirements.map(({ name }) => name));
  for (const requirement of requirements) requirement.name = secretPrefix + requirement.name;
  for (const object of objects)
    if (typeof object.secret === 'string' && secretNames.has(object.secret))
      object.secret = secretPrefix + object.secret;
  return copy;
}

function listObjects(value: unknown): JsonObject[] {
  if (Array.isArray(value)) return value.flatMap(listObjects);
  return isObject(value) ? [value, ...Object.values(value).flatMap(listObjects)] : [];
}

/** Removes the permissions and secrets of `tool` if it never runs. Keeps its function: a CDK app may reference it. */
function omitUnusedAccess(tool: Tool): Tool {
  // The tools that a server lists may include reads.
  if (!isSkippedInDryRun(tool) || tool.discovers) return tool;
  const requirements = tool.needs.flatMap((requirement): ResourceRequirement[] => {
    if (requirement.kind === 'function') return [{ ...requirement, permissions: [] }];
    return requirement.kind === 'asset' ? [requirement] : [];
  });
  return { ...tool, needs: requirements };
}
