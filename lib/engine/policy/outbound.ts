import type { Reference, TemplateScope } from '../../core/manifest/template.ts';
import type { Tool } from '../../core/manifest/tool.ts';
import { REDACTED, SECRET } from '../../core/masking/masks.ts';
import { findMask } from '../../core/masking/view.ts';
import { findValue } from '../../core/templates/render.ts';
import type { Json, JsonObject } from '../../core/util/json.ts';
import type { Run } from '../../runs/log/run.ts';
import { hasRedactedData } from '../../runs/masking/masked-data.ts';
import { getMasker } from '../../runs/masking/views.ts';

/** These runners pass their arguments only to a model or to the run's own data, so they receive masked values. */
const INTERNAL_RUNNERS = [
  'analyse_tool_result',
  'calculator',
  'image',
  'input_lookup',
  'llm',
  'memory_tool',
  'run_code',
  'runs',
  'save_summary_and_end_chat',
  'time',
];

export function isInternalTool({ runner }: Tool): boolean {
  return INTERNAL_RUNNERS.includes(runner);
}

/** Returns every value that a call sends: `args`, and the values of the references in `tool.config`. */
export function listSentValues(tool: Tool, args: JsonObject, scope: TemplateScope): Json[] {
  // The runner reports a reference that has no value.
  const referencedValues = listReferences(tool.config).map((reference) => findValue(reference, scope));
  return [args, ...referencedValues.filter((value) => value !== undefined)];
}

/**
 * Returns a rejection message if `tool` would send a mask in `value` to an external system instead of the real value.
 */
export function describeSentMask(run: Run, tool: Tool, label: string, value: Json): string | undefined {
  // A knowledge search reads only the agent's own documents, so no query can overwrite data.
  if (isInternalTool(tool) || tool.runner === 'knowledge') return undefined;
  const isRedacted = getMasker(run).redact && findMask(value, [REDACTED]) && hasRedactedData(run);
  const mask = isRedacted ? REDACTED : findMask(value, [SECRET]);
  return (
    mask &&
    `Not run: ${label} contains ${mask}, the mask of a value that is not available. Sending it could overwrite the real value, so leave it out. If the text only mentions the value, use other words.`
  );
}

export function describeMaskedArgument(run: Run, tool: Tool, args: JsonObject): string | undefined {
  return Object.entries(args)
    .map(([name, value]) => describeSentMask(run, tool, `the argument "${name}"`, value))
    .find(Boolean);
}

export function isReference(node: object): node is Reference {
  return 'expression' in node && 'written' in node;
}

export function listReferences(config: unknown): Reference[] {
  if (typeof config !== 'object' || config === null) return [];
  return isReference(config) ? [config] : Object.values(config).flatMap(listReferences);
}
