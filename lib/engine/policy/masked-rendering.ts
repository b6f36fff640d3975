import { isDeepStrictEqual } from 'node:util';
import { conformValue } from '../../core/json-schema/conform.ts';
import type { Reference, Template, TemplateScope } from '../../core/manifest/template.ts';
import type { Tool } from '../../core/manifest/tool.ts';
import type { Masker } from '../../core/masking/masker.ts';
import { REDACTED } from '../../core/masking/masks.ts';
import { buildMaskedView } from '../../core/masking/view.ts';
import { mapChildren } from '../../core/masking/walk.ts';
import { UnsafeValueError } from '../../core/templates/embed.ts';
import { findValue, renderValue, resolveReference } from '../../core/templates/render.ts';
import { getArgumentRenderer, type TemplateRenderer } from '../../core/templates/render-arguments.ts';
import { getRootIdentifiers, listExpressionNodes, parseExpression, ROOT_SCOPE } from '../../core/templates/syntax.ts';
import { isObject, type Json, type JsonObject } from '../../core/util/json.ts';
import type { Run } from '../../runs/log/run.ts';
import { isInternalTool, listReferences } from './outbound.ts';

const PREDICATE_FUNCTIONS = ['contains', 'starts_with', 'ends_with', 'length', 'not_null'];

/**
 * Returns the stored and displayed form of `unmaskedValue`, which `renderTemplate` produced from `template` and
 * unmasked data.
 */
export function renderMaskedView(
  renderTemplate: TemplateRenderer,
  template: Template,
  unmaskedValue: Json,
  maskedScope: TemplateScope,
): Json {
  return buildMaskedView(unmaskedValue, renderMaskedValue(renderTemplate, template, maskedScope));
}

/**
 * Returns the masked form of `input`, which `renderTemplate` produced from `template`. An external tool's stored input
 * must match what is sent. An internal tool, or an agent if `tool` is undefined, receives the rendering of masked data.
 */
export function renderMaskedInput(
  run: Run,
  tool: Tool | undefined,
  { renderTemplate, template, input }: { renderTemplate: TemplateRenderer; template: Template; input: Json },
  { scope, maskedScope }: { scope: TemplateScope; maskedScope: TemplateScope },
): Json {
  if (!run.views) return input;
  const boundTemplate = bindFilters(template, scope, maskedScope, run.views.masker);
  const renderedInput = renderMaskedValue(renderTemplate, boundTemplate, maskedScope);
  return tool && !isInternalTool(tool) ? buildMaskedView(input, renderedInput) : renderedInput;
}

/** Returns the stored and displayed form of a call's resolved `args`, from its masked `input` and `scope`. */
export function maskArguments(
  tool: Tool,
  args: JsonObject,
  maskedRequest: { input: Json; scope: TemplateScope },
): JsonObject {
  // `input` is a non-object only for a step whose entire input is a masked value.
  const input = conformValue(tool.parameters, maskedRequest.input);
  const providedArguments = isObject(input) ? (mergeDefaults(args, input) as JsonObject) : {};
  const fixedArguments = renderMaskedValue(
    getArgumentRenderer(tool),
    { object: tool.fixed },
    maskedRequest.scope,
  ) as JsonObject;
  return isInternalTool(tool)
    ? { ...providedArguments, ...fixedArguments }
    : (buildMaskedView(args, { ...providedArguments, ...fixedArguments }) as JsonObject);
}

/**
 * Returns the values of the references in a tool's `config`, which an approver sees with the arguments. Headers and
 * `context` are omitted, because they may contain credentials. An `llm` prompt's `args` are already displayed.
 */
export function renderSentReferences({ config }: Tool, maskedScope: TemplateScope): JsonObject | undefined {
  const entries = listReferences({ ...(config as object), headers: undefined })
    .filter((reference) => !mayReadContext(reference) && !listRootNames(reference).includes('args'))
    .map((reference) => [reference.written, renderMaskedValue(renderValue, { text: [reference] }, maskedScope)]);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

export function mayReadContext(reference: Reference): boolean {
  return listRootNames(reference).some((name) => name === 'context' || name === ROOT_SCOPE);
}

function listRootNames({ expression }: Reference): string[] {
  return getRootIdentifiers(parseExpression(expression));
}

/** Adds to `providedValue` the keys that only `resolvedValue` has, at any depth. Those are the schema's defaults. */
function mergeDefaults(resolvedValue: Json, providedValue: Json | undefined): Json {
  if (providedValue === undefined) return resolvedValue;
  if (typeof resolvedValue !== 'object' || typeof providedValue !== 'object' || !resolvedValue || !providedValue)
    return providedValue;
  if (Array.isArray(providedValue) && providedValue.length !== (resolvedValue as Json[]).length) return providedValue;
  return mapChildren(resolvedValue, (child, key) => mergeDefaults(child, (providedValue as JsonObject)[key]));
}

/** Renders `template` with the masked data of `scope`, as an agent or an internal tool receives it. */
export function renderMaskedValue(
  renderTemplate: TemplateRenderer,
  template: Template,
  scope: TemplateScope,
  name?: string,
): Json {
  if ('list' in template) return template.list.map((item) => renderMaskedValue(renderTemplate, item, scope, name));
  if ('object' in template) {
    const entries = Object.entries(template.object);
    return Object.fromEntries(entries.map(([key, item]) => [key, renderMaskedValue(renderTemplate, item, scope, key)]));
  }
  try {
    return renderTemplate(
      'text' in template ? { text: template.text.map((part) => maskMissingValue(part, scope)) } : template,
      scope,
      name,
    );
  } catch (error) {
    // A mask may be invalid at a position where the unmasked value, such as a number, is valid.
    if (error instanceof UnsafeValueError) return renderMaskedValue(renderValue, template, scope);
    throw error;
  }
}

/** A reference into a masked object has no value. It becomes a mask, so that the surrounding text still renders. */
function maskMissingValue(part: string | Reference, scope: TemplateScope): string | Reference {
  if (typeof part === 'string') return part;
  const value = findValue(part, scope);
  return { ...part, value: value === undefined ? REDACTED : value };
}

/**
 * Binds each filter in `template` to the items that it selects from the unmasked `scope`, and then masks those. All
 * masks are equal, so a filter that compared them would select different items.
 */
export function bindFilters(
  template: Template,
  scope: TemplateScope,
  maskedScope: TemplateScope,
  masker: Masker,
): Template {
  const bindReference = (part: string | Reference): string | Reference => {
    if (typeof part === 'string' || !isPlainFilter(part.expression)) return part;
    const unmaskedValue = resolveReference(part, scope);
    const { value: renderedValue } = maskMissingValue(part, maskedScope) as Reference;
    if (isDeepStrictEqual(buildMaskedView(unmaskedValue, renderedValue), renderedValue)) return part;
    return { ...part, value: masker.forkForCall(false, unmaskedValue).maskExternalData(unmaskedValue) };
  };
  const bindNode = (node: Template): Template => {
    if ('literal' in node) return node;
    if ('text' in node) return { text: node.text.map(bindReference) };
    if ('list' in node) return { list: node.list.map(bindNode) };
    return { object: Object.fromEntries(Object.entries(node.object).map(([key, item]) => [key, bindNode(item)])) };
  };
  return bindNode(template);
}

/**
 * Whether `expression` has a filter and derives no new string. The masker could not match a substring of a masked
 * value.
 */
function isPlainFilter(expression: string): boolean {
  const nodes = listExpressionNodes(parseExpression(expression));
  return (
    nodes.some(({ type }) => type === 'FilterProjection') &&
    nodes.every(
      (node) => node.type !== 'Slice' && (node.type !== 'Function' || PREDICATE_FUNCTIONS.includes(node.name)),
    )
  );
}
