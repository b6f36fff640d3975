// Replaces the `{{vars.<name>}}` references in one string.
import { findQueryError } from '../../core/templates/query.ts';
import { QUOTED_TEXT_PATTERN, type RawReference, scanReferences } from '../../core/templates/scan.ts';
import { getRootIdentifiers, parseExpression } from '../../core/templates/syntax.ts';
import { stringifyJson, toText } from '../../core/util/json.ts';
import type { Variable } from './stage.ts';

const VARIABLE_SOURCE_PATTERN = /^\s*\$?vars\.([\w-]+)\s*$/;
const CONDITION_VARIABLE_PATTERN = String.raw`\{\{\s*\$?vars\.([\w-]+)\s*\}\}|\$\$vars\.([\w-]+)`;
/** The characters of a value that could start a reference, or extend the text before it to one. */
const REFERENCE_CHARACTER_PATTERN = /[{$]|^[\w.[@-]/g;

export type GetVariable = (name: string) => Variable;

/** Returns the variable's name if `part` is exactly a reference to a variable. */
export function getVariableName(part: string | RawReference | undefined): string | undefined {
  return typeof part === 'object' ? VARIABLE_SOURCE_PATTERN.exec(part.source ?? '')?.[1] : undefined;
}

/** Whether `reference` reads `vars` in any way, including in a larger expression or a nested reference. */
export function readsVariables({ rawText: referenceText, source }: RawReference): boolean {
  if (source === undefined || findQueryError(source)) return /(?<![\w.'"-])vars[.[]/.test(referenceText);
  const tree = parseExpression(source);
  // A literal is the explicit way to write braces as text.
  return tree.type !== 'Literal' && (getRootIdentifiers(tree).includes('vars') || /\{\{\s*vars\./.test(source));
}

/**
 * Inserts the variables' text into `parts`. If that would add or change a reference, the values are escaped for the
 * template compiler, and `isEscaped` is true. If `hasPlaceholders` is true, `{name}` counts as a reference too.
 */
export function insertText(
  parts: (string | RawReference)[],
  getVariable: GetVariable,
  hasPlaceholders: boolean,
): { text: string; isEscaped: boolean } {
  const joinParts = (formatValue: (text: string) => string): string =>
    parts
      .map((part) => {
        const name = getVariableName(part);
        if (name !== undefined) return formatValue(toText(getVariable(name).exactValue));
        return typeof part === 'string' ? part : part.rawText;
      })
      .join('');
  const joinReferences = (textParts: typeof parts): string =>
    textParts.flatMap((part) => (typeof part === 'string' ? [] : [part.rawText])).join();
  const text = joinParts((value) => value);
  const isEscaped =
    (hasPlaceholders && text !== joinParts((value) => value.replaceAll('{', ''))) ||
    joinReferences(scanReferences(text)) !== joinReferences(parts.filter((part) => !getVariableName(part)));
  return {
    text: isEscaped ? joinParts((value) => value.replace(REFERENCE_CHARACTER_PATTERN, "{{'$&'}}")) : text,
    isEscaped,
  };
}

/** Inserts each variable into the JMESPath `expression` as a literal, or as part of the literal that encloses it. */
export function insertExpressionVariables(expression: string, getVariable: GetVariable): string {
  const replaceVariables = (
    text: string,
    formatVariable: (variable: Variable) => string,
    replaceQuotedVariables?: (quotedText: string) => string,
  ): string =>
    text.replace(
      new RegExp(CONDITION_VARIABLE_PATTERN + (replaceQuotedVariables ? `|${QUOTED_TEXT_PATTERN}` : ''), 'gu'),
      (match, bracedName, bareName) =>
        (bracedName ?? bareName)
          ? formatVariable(getVariable(bracedName ?? bareName))
          : (replaceQuotedVariables?.(match) ?? match),
    );
  const escapeBackticks = (json: string): string => json.replaceAll('`', '\\u0060');
  const formatJson = ({ value }: Variable): string => escapeBackticks(stringifyJson(value));
  const replaceQuotedVariables = (quotedText: string): string => {
    if (quotedText.startsWith('`'))
      return `\`${replaceVariables(quotedText.slice(1, -1), formatJson, replaceQuotedVariables)}\``;
    return replaceVariables(quotedText, ({ exactValue }) =>
      quotedText.startsWith("'")
        ? toText(exactValue).replace(/['\\]/g, '\\$&')
        : escapeBackticks(stringifyJson(toText(exactValue)).slice(1, -1)),
    );
  };
  return replaceVariables(expression, (variable) => `\`${formatJson(variable)}\``, replaceQuotedVariables);
}
