import type { AgentManifest } from '../manifest/agent.ts';
import type { Reference, TemplateScope, TextTemplate } from '../manifest/template.ts';
import { type Json, stringifyJson, toText } from '../util/json.ts';
import { escapeInputDataTags, INPUT_DATA_INSTRUCTION, wrapInputData } from './input-data.ts';
import { resolveReference } from './render.ts';
import { getRootIdentifiers, parseExpression } from './syntax.ts';

/**
 * Renders the prompts. Untrusted data, which is everything but `context`, is placed only in the task, between tags that
 * it cannot close. The system prompt therefore depends only on `context`, and stays in the prompt cache.
 */
export function renderPrompt(
  agent: Pick<AgentManifest, 'system' | 'task'>,
  scope: TemplateScope,
): { system: string; task: string } {
  const systemInputBlocks = new Map<string, string>();
  const system = interpolateText(agent.system, scope, (value, { written: sourceText }) => {
    const name = sourceText.replace(/^\{\{|\}\}$|^\$\$/g, '').trim();
    systemInputBlocks.set(name, wrapInputData(value, ` name=${stringifyJson(name)}`));
    return `[${name}, given in the user's message]`;
  });

  let hasInputData = systemInputBlocks.size > 0;
  const isEntireTask = agent.task.filter((part) => typeof part !== 'string' || part.trim()).length === 1;
  const task = interpolateText(agent.task, scope, (value) => {
    // A string that is the whole task is the user's message: inside data tags, the model would have no request.
    if (isEntireTask ? typeof value === 'string' && value.trim() : isIdentifier(value))
      return escapeInputDataTags(value);
    hasInputData = true;
    return wrapInputData(value);
  });

  return {
    system,
    task: hasInputData ? [...systemInputBlocks.values(), task.trimEnd(), INPUT_DATA_INSTRUCTION].join('\n\n') : task,
  };
}

function interpolateText(
  text: TextTemplate,
  scope: TemplateScope,
  formatUntrustedValue: (value: Json, reference: Reference) => string,
): string {
  const parts = text.map((part) => {
    if (typeof part === 'string') return part;
    const value = resolveReference(part, scope);
    const isTrusted = getRootIdentifiers(parseExpression(part.expression)).every((name) => name === 'context');
    return isTrusted ? toText(value) : formatUntrustedValue(value, part);
  });
  return parts.join('');
}

/** Whether `value` is too short to contain an instruction, even one written_like_this. Tags would add tokens. */
function isIdentifier(value: Json): boolean {
  if (typeof value !== 'string') return value === null || typeof value !== 'object';
  return /^[\w.:@/+-]{0,40}$/.test(value) && (value.match(/[A-Z]?[a-z]{2,}|[A-Z]{2,}/g) ?? []).length <= 3;
}
