import { type Json, stringifyJson, tryParseJson } from '../util/json.ts';
import { findQueryError } from './query.ts';
import { type ReferenceDiagnostic, type ReferenceScope, resolveCandidatePaths } from './resolve-paths.ts';
import { QUOTED_TEXT_PATTERN } from './scan.ts';
import { formatValuePath, getRootIdentifiers, parseExpression, type ValuePath } from './syntax.ts';

const WORD_PATTERN = String.raw`[\p{L}\p{M}\p{N}_]+`;
/** A name that is followed by a parenthesis is a function name. */
const NAME_END_PATTERN = String.raw`(?![\p{L}\p{M}\p{N}_]|\s*\()`;
const FIRST_KEY_PATTERN = String.raw`[@$]?(?=[\p{L}_])${WORD_PATTERN}(?:[-/]${WORD_PATTERN})*${NAME_END_PATTERN}`;
const KEY_PATTERN = `[@$#]?${WORD_PATTERN}(?:(?:[-/@]|::?)${WORD_PATTERN})*${NAME_END_PATTERN}`;
const PATH_SEGMENT_SOURCE = String.raw`\??\.(?<key>${KEY_PATTERN}|${QUOTED_TEXT_PATTERN})|\[\s*(?:(?<index>-?\d+)|(?<quoted>${QUOTED_TEXT_PATTERN}))\s*\]`;
const NODE_REFERENCE_PATTERN = String.raw`\$(?:\(|node\[)\s*(?<node>${QUOTED_TEXT_PATTERN})\s*[)\]]`;
const JSON_ACCESSOR_PATTERN = String.raw`(?:\.item|\.first\(\))?\.json\b`;
const PATH_START_PATTERN = String.raw`${NODE_REFERENCE_PATTERN}(?:${JSON_ACCESSOR_PATTERN})?|(?<input>\$input)${JSON_ACCESSOR_PATTERN}|(?<first>(?<=\.)${KEY_PATTERN}|${FIRST_KEY_PATTERN}|(?=["“„])(?:${QUOTED_TEXT_PATTERN}))`;
const TOKEN_PATTERN = new RegExp(
  String.raw`(?:${PATH_START_PATTERN})(?<steps>(?:${PATH_SEGMENT_SOURCE})*)|${QUOTED_TEXT_PATTERN}|\w+|.`,
  'gsu',
);
const PATH_SEGMENT_PATTERN = new RegExp(PATH_SEGMENT_SOURCE, 'gu');
const DEFAULT_OPERATOR_PATTERN = new RegExp(String.raw`${QUOTED_TEXT_PATTERN}|\?\?`, 'gu');

const SYNTAX_SUGGESTION =
  `Write a path such as {{input.detail["my key"][0]}}, with any default as {{input.note ?? 'none'}}. ` +
  `For the braces themselves, write {{'{{'}}.`;

interface ExtractedPath {
  path: ValuePath;
  isNodeReference: boolean;
  /** The literal that replaces the path if it starts at the scope's root, as "none" does in `input.a || "none"`. */
  literal?: string;
}

/** Converts `source`, the text between the braces in any supported syntax, to JMESPath over `scope`. */
export function rewriteReference(source: string, scope: ReferenceScope): string | ReferenceDiagnostic {
  const operands = splitDefaults(source).map(
    (operand, index) => (index > 0 ? tryParseLiteral(operand) : undefined) ?? rewriteOperand(operand, scope),
  );
  return operands.find((operand) => typeof operand !== 'string') ?? buildCoalesceExpression(operands as string[]);
}

function splitDefaults(source: string): string[] {
  const operatorIndexes = [...source.matchAll(DEFAULT_OPERATOR_PATTERN)]
    .filter(([token]) => token === '??')
    .map(({ index }) => index);
  return [-2, ...operatorIndexes].map((operatorIndex, operandIndex) =>
    source.slice(operatorIndex + 2, operatorIndexes[operandIndex]).trim(),
  );
}

function buildCoalesceExpression(operands: string[]): string {
  return operands.length === 1 ? operands.join('') : `not_null(${operands.join(', ')})`;
}

/**
 * Paths are extracted first, since their keys need not be valid JMESPath. The parser then determines which paths start
 * at the scope's root (`a` in `a[?b]`, but not `b`), and only those have their root identifier resolved.
 */
function rewriteOperand(source: string, scope: ReferenceScope): string | ReferenceDiagnostic {
  const tokens = extractPaths(source);
  const joinTokens = (formatToken: (extractedPath: ExtractedPath, index: number) => string): string =>
    tokens.map((token, index) => (typeof token === 'string' ? token : formatToken(token, index))).join('');
  const hasUnmatchedQuote = tokens.some((token) => token === "'" || token === '"' || token === '`');
  const syntaxError = hasUnmatchedQuote
    ? 'a quote is never closed'
    : findQueryError(joinTokens(({ path }) => `${formatValuePath(path)} `));
  if (syntaxError) return { message: `is not a valid reference: ${syntaxError}`, suggestion: SYNTAX_SUGGESTION };

  const rootIdentifiers = getRootIdentifiers(parseExpression(joinTokens((_, index) => `"${index}"`)));
  const expressions = tokens.map((token, index) => {
    if (typeof token === 'string') return token;
    if (!rootIdentifiers.includes(String(index))) return formatValuePath(token.path);
    if (token.literal) return token.literal;
    const candidates = resolveCandidatePaths(token.path, token.isNodeReference, scope);
    return Array.isArray(candidates) ? buildCoalesceExpression(candidates.map(formatValuePath)) : candidates;
  });
  return expressions.find((expression) => typeof expression !== 'string') ?? expressions.join('');
}

function extractPaths(source: string): (string | ExtractedPath)[] {
  return [...source.matchAll(TOKEN_PATTERN)].map(({ 0: token, index, groups = {} }) => {
    const rootToken = groups.node ?? groups.input ?? groups.first;
    if (rootToken === undefined)
      return /^‘.*’$/s.test(token) ? toLiteralExpression(unquoteToken(token)) : token.trim() || ' ';
    // JMESPath parses "high" and true as keys, but in a comparison the author means literals.
    const precedingText = source.slice(0, index).trimEnd();
    const literal = /(==|!=|\|\||[(,])$/.test(precedingText) ? tryParseLiteral(token) : undefined;
    if (literal && precedingText.endsWith('=')) return literal;
    return {
      path: [unquoteToken(rootToken), ...parsePathSegments(groups.steps ?? '')],
      isNodeReference: groups.node !== undefined,
      literal,
    };
  });
}

function parsePathSegments(segments: string): ValuePath {
  return [...segments.matchAll(PATH_SEGMENT_PATTERN)].map(({ groups = {} }) =>
    groups.index ? Number(groups.index) : unquoteToken(groups.key ?? groups.quoted ?? ''),
  );
}

function unquoteToken(token: string): string {
  if (!/^["'`“„‘]/.test(token)) return token;
  const json = tryParseJson(token);
  return typeof json === 'string' ? json : token.slice(1, -1).replace(/\\(['\\])/g, '$1');
}

function tryParseLiteral(source: string): string | undefined {
  const value = /^[“„][^“”„]*[”“]$/.test(source) ? unquoteToken(source) : tryParseJson(source);
  return value === undefined ? undefined : toLiteralExpression(value);
}

function toLiteralExpression(value: Json): string {
  return `\`${stringifyJson(value).replaceAll('`', '\\u0060')}\``;
}
