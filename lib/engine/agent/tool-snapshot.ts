import { addQueryParameter } from '../../core/manifest/result-query.ts';
import type { Tool, ToolSpec } from '../../core/manifest/tool.ts';
import type { ToolSnapshot } from '../../runs/log/records.ts';
import { computeToolFingerprint } from '../policy/tool-fingerprint.ts';

export function toSnapshotTool(
  source: Tool,
  { name, description, parameters, effect }: ToolSpec & Pick<Tool, 'effect'>,
): ToolSnapshot {
  const queryParameters = source.isQueryable && effect === 'read' && addQueryParameter(parameters);
  return {
    name,
    description,
    parameters,
    ...(queryParameters && { parameters: queryParameters, isQueryable: true }),
    effect,
    ends: source.ends,
    source: source.name,
    fingerprint: computeToolFingerprint(source),
  };
}
