import type { Reference, Template, TextTemplate } from '../manifest/template.ts';
import { isObject, type Json } from '../util/json.ts';
import { suggestName } from '../util/suggest.ts';
import { findQueryError } from './query.ts';
import type { ReferenceDiagnostic, ReferenceScope } from './resolve-paths.ts';
import { rewriteReference } from './rewrite.ts';
import { type RawReference, scanReferences } from './scan.ts';
import { getRootIdentifiers, parseExpression, ROOT_SCOPE, type ValuePath } from './syntax.ts';

export interface TemplateOptions extends ReferenceScope {
  /** `location` has the `path` of the string within the value, and the source text of the reference. */
  reportDiagnostic(message: string, suggestion: string, location?: { path: ValuePath; rawText: string }): void;
}

const UNCLOSED_REFERENCE_DIAGNOSTIC: ReferenceDiagnostic = {
  message: 'opens a reference that is never closed',
  suggestion: `End it with }}, and check its quotes. For the braces themselves, write {{'{{'}}.`,
};

export function compileTemplate(value: Json, options: TemplateOptions, path: ValuePath = []): Template {
  if (typeof value === 'string') {
    const text = compileText(value, options, path);
    return text.every((part) => typeof part === 'string') ? { literal: text.join('') } : { text };
  }
  if (Array.isArray(value)) {
    const list = value.map((item, index) => compileTemplate(item, options, [...path, index]));
    return list.every(isLiteral) ? { literal: list.map((item) => item.literal) } : { list };
  }
  if (!isObject(value)) return { literal: value };
  const entries = Object.entries(value).map(
    ([key, item]) => [key, compileTemplate(item, options, [...path, key])] as const,
  );
  const literals = entries.flatMap(([key, item]) => (isLiteral(item) ? [[key, item.literal]] : []));
  return literals.length === entries.length
    ? { literal: Object.fromEntries(literals) }
    : { object: Object.fromEntries(entries) };
}

export function compileText(value: string, options: TemplateOptions, path: ValuePath = []): TextTemplate {
  return scanReferences(value).map((part) => (typeof part === 'string' ? part : compileReference(part, options, path)));
}

function compileReference(
  { rawText: sourceText, source: expressionSource }: RawReference,
  options: TemplateOptions,
  path: ValuePath,
): string | Reference {
  const expression =
    expressionSource === undefined ? UNCLOSED_REFERENCE_DIAGNOSTIC : rewriteReference(expressionSource, options);
  if (typeof expression !== 'string') {
    options.reportDiagnostic(`${sourceText} ${expression.message}.`, expression.suggestion, {
      path,
      rawText: sourceText,
    });
    return { expression: 'input', written: sourceText };
  }
  const tree = parseExpression(expression);
  return tree.type === 'Literal' && typeof tree.value === 'string' ? tree.value : { expression, written: sourceText };
}

function isLiteral(template: Template): template is { literal: Json } {
  return 'literal' in template;
}

/** Validates a condition, which is plain JMESPath without braces or the alternative reference syntaxes. */
export function checkCondition(expression: string, { names, reportDiagnostic }: TemplateOptions): void {
  const literalHint =
    "Put a string in single quotes, such as 'high', and other literals in backticks, such as `90` or `true`.";
  const syntaxError = findQueryError(expression);
  if (syntaxError) {
    reportDiagnostic(`The condition is not valid JMESPath: ${syntaxError}.`, `Remove any {{ }}. ${literalHint}`);
    return;
  }
  for (const name of getRootIdentifiers(parseExpression(expression))) {
    if (name === ROOT_SCOPE || names.includes(name)) continue;
    reportDiagnostic(
      `The condition reads "${name}", which is not in scope.`,
      `${suggestName(name, names)} ${literalHint}`,
    );
  }
}
