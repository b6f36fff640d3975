import type { Reference, TemplateScope } from '../../core/manifest/template.ts';
import type { Tool } from '../../core/manifest/tool.ts';
import { maskCredentialFields } from '../../core/masking/credentials.ts';
import { maskFields } from '../../core/masking/fields.ts';
import type { Masker } from '../../core/masking/masker.ts';
import { MASKS, type Mask, REDACTED, replaceMasksWithText } from '../../core/masking/masks.ts';
import { isProse } from '../../core/masking/prose.ts';
import { mapChildren, mapStrings } from '../../core/masking/walk.ts';
import { toSkeleton, UnsafeValueError } from '../../core/templates/embed.ts';
import { findValue } from '../../core/templates/render.ts';
import { getRootIdentifiers, parseExpression } from '../../core/templates/syntax.ts';
import { detectSyntax } from '../../core/templates/text-syntax.ts';
import { type Json, stringifyJson } from '../../core/util/json.ts';
import type { Run } from '../../runs/log/run.ts';
import { getMasker } from '../../runs/masking/views.ts';
import { getIamActions } from '../../tools/aws/names.ts';
import type { AwsConfig } from '../../tools/aws/run.ts';
import type { HttpConfig } from '../../tools/http/config.ts';
import { describeSentMask, isInternalTool, isReference } from './outbound.ts';

/** `clientIp` distinguishes a WAF log from a resource that also has an `httpRequest` and could be written back. */
const WAF_LOG_KEY_PATTERNS = [/"httpRequest\\*"/, /"clientIp\\*"/];
const AWS_UPDATE_ACTION_PATTERN = /:(Update|Modify|Set|Put(?!Events|LogEvents|Record))/;

export interface OutboundContext {
  run: Run;
  tool: Tool;
  /** The unmasked scope. */
  scope: TemplateScope;
}

/**
 * Returns `template`, which is a step's input or a tool's `fixed` or `config`, with each reference bound to the value
 * that `tool` may send for it. Throws {@link UnsafeValueError} for a reference that has no such value.
 */
export function bindOutboundReferences<T>(template: T, context: OutboundContext): T {
  const bindNode = (node: Json, fieldName: string, parts: Json[] = [], index = 0): Json => {
    if (typeof node !== 'object' || node === null) return node;
    if (isReference(node)) return { ...bindReference(node, isPrecededByProse(parts, index, fieldName), context) };
    return mapChildren(node, (child, key) => {
      if (Array.isArray(node)) return bindNode(child, fieldName, node, Number(key));
      if (key === 'literal') return child;
      const hasFields = key === 'object' && typeof child === 'object' && child !== null;
      return hasFields
        ? mapChildren(child, (field, name) => bindNode(field, String(name)))
        : bindNode(child, fieldName);
    });
  };
  return isInternalTool(context.tool) ? template : (bindNode(template as Json, 'body') as T);
}

function bindReference(reference: Reference, isAfterProse: boolean, context: OutboundContext): Reference {
  const unmaskedValue = findValue(reference, context.scope);
  // Rendering reports the missing value.
  if (unmaskedValue === undefined) return reference;
  const isInMessage = isAfterProse && !isUpdateTool(context.tool) && !MASKS.includes(unmaskedValue as Mask);
  const value = isInMessage
    ? maskMessageValue(reference, unmaskedValue, getMasker(context.run))
    : validateOutboundData(reference, unmaskedValue, context);
  return { ...reference, value };
}

/** Masks an object that is embedded in a message for users. A reference that selects a field keeps its value. */
function maskMessageValue({ expression }: Reference, unmaskedValue: Json, masker: Masker): Json {
  if (!masker.redact) return unmaskedValue;
  // The default rules identify a credential by its ancestor keys, which `expression` may have traversed already.
  const [parentKey, pattern] = typeof unmaskedValue === 'string' ? ['args', /\bargs$/] : ['headers', /headers/i];
  const key = pattern.test(expression) ? parentKey : '';
  const value = /^context\b/.test(expression) ? maskCredentialFields(unmaskedValue, () => {}) : unmaskedValue;
  const record = { httpRequest: { [key]: value } };
  if (value === unmaskedValue && maskFieldsByName(record, masker.redact, true) === record) return unmaskedValue;
  return mapStrings(
    (masker.maskExternalData(record) as typeof record).httpRequest[key] ?? REDACTED,
    replaceMasksWithText,
  );
}

/** Data may be written back, so it is either sent unmasked or rejected. Logs and prose are the exceptions. */
function validateOutboundData(
  { expression, written: referenceText }: Reference,
  unmaskedValue: Json,
  { run, tool }: OutboundContext,
): Json {
  const { redact } = getMasker(run);
  const isMessage = (text: Json): boolean => typeof text === 'string' && !isUpdateTool(tool) && isProse(text);
  const rejectReference = (content: string): never => {
    throw new UnsafeValueError(
      `Not run: ${referenceText} contains ${content}. Refer to each field that the tool needs, which sends its real value. ` +
        `In a message, write text before the reference, as in "Details: ${referenceText}", which masks it.`,
    );
  };
  const sources = getRootIdentifiers(parseExpression(expression));
  if (
    redact &&
    typeof unmaskedValue === 'string' &&
    sources.includes('steps') &&
    maskFieldsByName(unmaskedValue, redact, false) !== unmaskedValue
  )
    rejectReference('a field that "redact" lists');

  // `context` is not masked, because the caller supplied it for tools to use.
  const maskedValue =
    redact && sources.join() !== 'context' ? maskFieldsByName(unmaskedValue, [], true) : unmaskedValue;
  const json = stringifyJson(unmaskedValue);
  // The client of a logged request controls its headers, and must not be able to fail the step that reports it.
  const isLog = WAF_LOG_KEY_PATTERNS.every((key) => key.test(json));
  if (maskedValue !== unmaskedValue && !isLog && !isMessage(unmaskedValue))
    rejectReference("the credentials in a request's headers");

  // A model's summary may mention a mask, and a workflow cannot ask the model to rephrase it.
  const data = mapStrings(unmaskedValue, (text) => (isMessage(text) ? text.replaceAll(REDACTED, '') : text));
  const maskError = !isLog && describeSentMask(run, tool, referenceText, data);
  if (maskError) throw new UnsafeValueError(maskError);
  return maskedValue === unmaskedValue ? unmaskedValue : mapStrings(maskedValue, replaceMasksWithText);
}

function maskFieldsByName(value: Json, names: string[], masksLoggedCredentials: boolean): Json {
  const rules = { names: names.map((name) => name.toLowerCase()), masksLoggedCredentials, searchesText: true };
  return maskFields(value, { ...rules, onValue: () => {} });
}

/** Whether the part at `index` follows literal text, in a template that has no structured syntax. */
function isPrecededByProse(parts: Json[], index: number, name: string): boolean {
  const hasLeadingText = parts.slice(0, index).some((part) => typeof part === 'string' && part.trim());
  const skeleton = toSkeleton(parts);
  return hasLeadingText && /\s/.test(skeleton) && detectSyntax(skeleton, { name }) === 'prose';
}

/** Whether the tool is known to overwrite stored data, in which case no text that it sends counts as a message. */
function isUpdateTool({ runner, config }: Tool): boolean {
  if (runner === 'http') return ['PUT', 'PATCH'].includes((config as HttpConfig).method);
  if (runner !== 'aws') return false;
  const [prefix = '', operation = ''] = (config as AwsConfig).action.split(':');
  return getIamActions(prefix, operation).some((action) => AWS_UPDATE_ACTION_PATTERN.test(action));
}
