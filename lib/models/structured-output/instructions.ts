import { normalizeSchema } from '../../core/json-schema/normalize.ts';
import type { OutputSpec } from '../../core/manifest/agent.ts';
import { stringifyJson } from '../../core/util/json.ts';

/** Builds instructions for the system prompt, so that the first answer can already be valid output. */
export function buildOutputInstructions(output: OutputSpec): string {
  if ('format' in output) return `Unless told otherwise, write your final answer in this format:\n${output.format}`;
  return `Follow your other instructions as you work, then give your final answer as ${describeOutputFormat(output)}`;
}

/** Builds the prompt that requests `output` after an answer that did not conform to it. */
export function buildFormatPrompt(output: OutputSpec): string {
  return `Using only the conversation above, give your final answer now as ${describeOutputFormat(output)}`;
}

export function buildRepairPrompt(errors: string[]): string {
  const list = errors.map((error) => `- ${error}`).join('\n');
  return `That answer is not valid:\n${list}\nGive the whole answer again, corrected, and nothing else.`;
}

function describeOutputFormat(output: OutputSpec): string {
  if ('format' in output) return `text in this format:\n${output.format}`;
  return `JSON alone, valid against this schema:\n${stringifyJson(normalizeSchema(output.schema).schema)}`;
}
