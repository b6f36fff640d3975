import type { Reference, Template, TemplateScope, TextTemplate } from '../manifest/template.ts';
import { getChildValue } from '../util/child-value.ts';
import { StepagentError } from '../util/errors.ts';
import { isNumeric, isObject, type Json, toText } from '../util/json.ts';
import { truncateText } from '../util/text.ts';
import { evaluateTree } from './query.ts';
import { type ExpressionNode, formatValuePath, parseExpression, toValuePath, type ValuePath } from './syntax.ts';

const MAX_KEYS_LISTED = 20;
const MAX_KEY_LENGTH = 60;

/** A reference has no value in this run's data. */
export class MissingValueError extends StepagentError {
  override readonly name = 'MissingValueError';
  readonly code = 'missing_value';
  /** Why the value is missing, as a phrase. It omits the suggestion, which is only for template authors. */
  readonly reason: string;

  constructor({ written: sourceText }: Reference, reason: string) {
    super(`${sourceText} has no value: ${reason}. Supply it, or add a default, as in {{input.note ?? 'none'}}.`);
    this.reason = reason;
  }
}

type LookupResult = { value: Json } | { missingReason: string };

export function renderValue(template: Template, scope: TemplateScope): Json {
  if ('literal' in template) return template.literal;
  if ('list' in template) return template.list.map((item) => renderValue(item, scope));
  if ('object' in template) {
    return Object.fromEntries(Object.entries(template.object).map(([key, item]) => [key, renderValue(item, scope)]));
  }
  const [firstPart, ...otherParts] = template.text;
  return typeof firstPart === 'object' && otherParts.length === 0
    ? resolveReference(firstPart, scope)
    : renderText(template.text, scope);
}

export function renderText(text: TextTemplate, scope: TemplateScope): string {
  return text.map((part) => (typeof part === 'string' ? part : toText(resolveReference(part, scope)))).join('');
}

export function listTemplateReferences(template: Template): Reference[] {
  if ('literal' in template) return [];
  if ('text' in template) return template.text.filter((part) => typeof part !== 'string');
  return ('list' in template ? template.list : Object.values(template.object)).flatMap(listTemplateReferences);
}

export function resolveReference(reference: Reference, scope: TemplateScope): Json {
  if (reference.value !== undefined) return reference.value;
  const result = lookUpNode(parseExpression(reference.expression), scope);
  if ('missingReason' in result) throw new MissingValueError(reference, result.missingReason);
  return result.value;
}

/** Like {@link resolveReference}, but returns undefined if `reference` has no value. */
export function findValue(reference: Reference, scope: TemplateScope): Json | undefined {
  try {
    return resolveReference(reference, scope);
  } catch (error) {
    if (error instanceof MissingValueError) return undefined;
    throw error;
  }
}

/** JMESPath returns null for both a null and a missing value, so paths and defaults are resolved here. */
function lookUpNode(node: ExpressionNode, scope: TemplateScope): LookupResult {
  const path = toValuePath(node);
  if (path) return lookUpPath(path, scope);
  if (node.type === 'Literal') return { value: node.value as Json };
  if (node.type === 'Function' && node.name === 'not_null') {
    const operandResults = node.children.map((operand) => lookUpNode(operand, scope));
    const resolvedOperands = operandResults.filter((operand) => 'value' in operand);
    const reasons = new Set(
      operandResults.flatMap((operand) => ('missingReason' in operand ? [operand.missingReason] : [])),
    );
    return (
      resolvedOperands.find(({ value }) => value !== null) ??
      resolvedOperands[0] ?? { missingReason: [...reasons].join(', and ') }
    );
  }
  try {
    const value = evaluateTree(node, scope);
    return value === null ? { missingReason: 'nothing matches it' } : { value };
  } catch (error) {
    return { missingReason: (error as Error).message.replace(/\.$/, '') };
  }
}

function lookUpPath(path: ValuePath, scope: TemplateScope): LookupResult {
  let value: Json = scope;
  for (const [depth, key] of path.entries()) {
    const child = getChildValue(value, key);
    if (child === undefined) {
      const parentHint = depth === 0 ? '' : ` (${formatValuePath(path.slice(0, depth))} ${describeShape(value)})`;
      return { missingReason: `there is no ${formatValuePath(path.slice(0, depth + 1))}${parentHint}` };
    }
    value = child;
  }
  return { value };
}

/** Describes the type or keys of `value`, and never its content, which may be private. */
function describeShape(value: Json): string {
  if (Array.isArray(value)) return `is a list of ${value.length}`;
  if (!isObject(value)) return value === null ? 'is null' : `is a ${isNumeric(value) ? 'number' : typeof value}`;
  const keys = Object.keys(value);
  if (keys.length === 0) return 'is empty';
  const listedKeys = keys.slice(0, MAX_KEYS_LISTED).map((key) => formatValuePath([truncateText(key, MAX_KEY_LENGTH)]));
  return `has ${listedKeys.join(', ')}${keys.length > listedKeys.length ? ` and ${keys.length - listedKeys.length} more` : ''}`;
}
