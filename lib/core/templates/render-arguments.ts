import type { Template, TemplateScope, TextTemplate } from '../manifest/template.ts';
import type { Tool } from '../manifest/tool.ts';
import type { Json } from '../util/json.ts';
import { embedValue } from './embed.ts';
import { renderValue, resolveReference } from './render.ts';
import type { Destination } from './text-syntax.ts';

/** These runners pass their arguments to a model or a search engine, where there is no syntax to protect. */
const PROSE_RUNNERS = ['llm', 'image', 'web_search'];

export type TemplateRenderer = (template: Template, scope: TemplateScope, name?: string) => Json;

/** Returns the renderer for a tool's `fixed` values and for a step's `input` to that tool. */
export function getArgumentRenderer({ runner }: Tool): TemplateRenderer {
  return PROSE_RUNNERS.includes(runner) ? renderValue : renderArguments;
}

/** Like `renderValue`, for tool arguments: a reference cannot change the syntax of the text that contains it. */
function renderArguments(template: Template, scope: TemplateScope, name = 'the input'): Json {
  if ('list' in template) return template.list.map((item) => renderArguments(item, scope, name));
  if ('object' in template) {
    const entries = Object.entries(template.object).map(([key, item]) => [key, renderArguments(item, scope, key)]);
    return Object.fromEntries(entries);
  }
  const isInterpolated = 'text' in template && template.text.length > 1;
  return isInterpolated ? renderEmbeddedText(template.text, scope, { name }) : renderValue(template, scope);
}

export function renderEmbeddedText(text: TextTemplate, scope: TemplateScope, destination: Destination): string {
  const texts = text.map((part, index) =>
    typeof part === 'string'
      ? part
      : embedValue(text, index, { label: part.written, value: resolveReference(part, scope) }, destination),
  );
  return texts.join('');
}
