import {
  type ExpressionNode,
  getRootIdentifiers,
  listExpressionNodes,
  parseExpression,
  ROOT_SCOPE,
} from '../../core/templates/syntax.ts';
import { isNumeric, isObject, type Json, type JsonObject, stringifyJson } from '../../core/util/json.ts';
import { normalizeSpelling } from '../../core/util/suggest.ts';
import { truncateText } from '../../core/util/text.ts';
import { parseBoolean, SAMPLE_ROW_COUNT } from '../../io/documents/table/cells.ts';
import { parseDate } from '../../io/documents/table/dates.ts';
import { parseNumber } from '../../io/documents/table/numbers.ts';

const MAX_LISTED_CHARS = 3000;
/** A raw string, a quoted name or a JSON literal. */
const QUOTED_TOKEN_PATTERN = /('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`(?:\\.|[^`\\])*`)/;
/** These JMESPath functions create keys from values, so any field name may be valid in their result. */
const DYNAMIC_KEY_FUNCTIONS = ['group_by', 'from_items'];

/**
 * Parses the JMESPath `expression`. If `data` is a table or a workbook, resolves each field name to the column that it
 * matches. Throws for a name that matches no column, which would otherwise yield nulls or a count of 0.
 */
export function parseColumnExpression(expression: string, data: Json): ExpressionNode {
  const tables = listTables(data);
  if (tables.size === 0) return parseExpression(expression);
  const topLevelKeys = isObject(data) ? Object.keys(data) : [];
  const allNames = [...topLevelKeys, ...[...tables.values()].flatMap(([row]) => Object.keys(row as JsonObject))];
  const tree = structuredClone(parseExpression(quoteNames(expression, allNames)));
  const nodes = listExpressionNodes(tree);

  // Only the selected sheets are used, since another sheet may have a variant of the same column name.
  const selectedSheets = getRootIdentifiers(tree).map((name) => matchName(name, topLevelKeys) ?? ROOT_SCOPE);
  const selectedTables = [...tables]
    .filter(
      ([name]) => selectedSheets.includes(name) || selectedSheets.includes(ROOT_SCOPE) || selectedSheets.length === 0,
    )
    .map(([, table]) => table);
  const columnNames = [...new Set(selectedTables.flatMap(([row]) => Object.keys(row as JsonObject)))];
  const createdKeys = nodes.flatMap((node) =>
    node.type === 'MultiSelectHash' ? node.children.map(({ name }) => name) : [],
  );
  const hasDynamicKeys = nodes.some(
    (node) =>
      (node.type === 'Function' && DYNAMIC_KEY_FUNCTIONS.includes(node.name)) ||
      (node.type === 'Literal' && isObject(node.value)),
  );

  for (const node of nodes) {
    // A column name in single quotes is a string literal, so the expression would compare two constants.
    if (node.type === 'Comparator' && node.left.type === 'Literal' && node.right.type === 'Literal') {
      if (matchName(String(node.left.value), columnNames))
        Object.assign(node.left, { type: 'Field', name: node.left.value });
    }
    if (node.type !== 'Field' || createdKeys.includes(node.name)) continue;
    const name = matchName(node.name, [...topLevelKeys, ...columnNames]);
    if (name === undefined && !hasDynamicKeys)
      throw new Error(describeUnknownName(node.name, columnNames, topLevelKeys));
    Object.assign(node, { name: name ?? node.name });
  }
  for (const node of nodes) convertLiteral(node, selectedTables);
  return tree;
}

/** Returns the column whose name, quoted or not, is the entire `expression`, if `data` is a list of records. */
export function findColumn(expression: string, data: Json): string | undefined {
  const records = Array.isArray(data) ? data.slice(0, SAMPLE_ROW_COUNT).filter(isObject) : [];
  const names = records.flatMap((record) => Object.keys(record));
  const inputName = expression.trim();
  return matchName(inputName, names) ?? matchName(inputName.replace(/^(['"`])(.*)\1$/, '$2'), names);
}

/** Returns the tables by sheet name (empty for a single table), or no tables if `data` has any other nested value. */
function listTables(data: Json): Map<string, JsonObject[]> {
  const entries = isObject(data) ? Object.entries(data) : [['', data] as const];
  const containers = entries.filter(([, value]) => (Array.isArray(value) ? value.length > 0 : isObject(value)));
  return new Map(containers.every(([, value]) => isTable(value)) ? (containers as [string, JsonObject[]][]) : []);
}

/** Whether every row has only scalar values, and only keys that the first row has. */
function isTable(data: Json): data is JsonObject[] {
  const firstRow = Array.isArray(data) ? data[0] : undefined;
  if (!isObject(firstRow)) return false;
  return (data as Json[]).every((row) => {
    if (!isObject(row)) return false;
    for (const key in row)
      if (!Object.hasOwn(firstRow, key) || (typeof row[key] === 'object' && row[key])) return false;
    return true;
  });
}

/** Returns the exact match in `names`, or else the only one that differs in case, spaces, hyphens or underscores. */
function matchName(inputName: string, names: string[]): string | undefined {
  if (names.includes(inputName)) return inputName;
  const matches = new Set(names.filter((name) => normalizeSpelling(name) === normalizeSpelling(inputName)));
  return matches.size === 1 ? [...matches][0] : undefined;
}

/** Quotes each of `names` that appears unquoted and is not an identifier, such as `Order Status` or `unit-price`. */
function quoteNames(expression: string, names: string[]): string {
  const lowerCaseExpression = expression.toLowerCase();
  const patterns = names
    .filter(
      (name) =>
        !/^[a-z_]\w*$/i.test(name) && /[\p{L}\d]/u.test(name) && lowerCaseExpression.includes(name.toLowerCase()),
    )
    .sort((a, b) => b.length - a.length)
    // Digits are an index or an operand, unless they follow a dot.
    .map((name) => (/\p{L}/u.test(name) ? '' : '(?<=[.&?])') + RegExp.escape(name));
  if (patterns.length === 0) return expression;
  const pattern = new RegExp(
    `(?<![\\p{L}\\w$])(?:${patterns.join('|')})(?![\\p{L}\\w])|${QUOTED_TOKEN_PATTERN.source}`,
    'giu',
  );
  return expression.replace(pattern, (match, quotedToken) => quotedToken ?? stringifyJson(match));
}

/**
 * Converts the literal of a comparison to the column's type. Models copy values verbatim from the file, such as
 * `'TRUE'` or `'4711'`, regardless of that type.
 */
function convertLiteral(node: ExpressionNode, tables: JsonObject[][]): void {
  if (node.type !== 'Comparator') return;
  const [field, literal] = node.left.type === 'Literal' ? [node.right, node.left] : [node.left, node.right];
  if (field.type !== 'Field' || literal.type !== 'Literal') return;
  const hasCell = (predicate: (cell: Json) => boolean): boolean =>
    tables.some((rows) => rows.some((row) => predicate(row[field.name] ?? null)));
  const value = literal.value as Json;
  if (hasCell((cell) => cell === value)) return;
  if (isNumeric(value)) {
    const isEquality = node.name === 'EQ' || node.name === 'NE';
    if (isEquality && !hasCell(isNumeric)) Object.assign(literal, { value: String(value) });
  } else if (typeof value === 'string') {
    const [booleanValue, parsedNumber, parsedDate] = [parseBoolean(value), parseNumber(value), parseDate(value)];
    const numericValue = findUnambiguousValue(parsedNumber?.['.'], parsedNumber?.[',']);
    const isoDate = findUnambiguousValue(parsedDate?.dayFirst, parsedDate?.monthFirst);
    if (booleanValue !== undefined && hasCell((cell) => typeof cell === 'boolean'))
      Object.assign(literal, { value: booleanValue });
    else if (parsedNumber && hasCell(isNumeric))
      Object.assign(literal, { value: numericValue ?? throwAmbiguousLiteral(value, '`1500` or `1.5`') });
    else if (parsedDate && hasCell((cell) => typeof cell === 'string' && /^\d{4}-\d\d-\d\d/.test(cell))) {
      Object.assign(literal, { value: isoDate ?? throwAmbiguousLiteral(value, "'2024-01-31'") });
    }
  }
}

/** Returns undefined if `firstValue` and `secondValue`, parsed under two locale conventions, differ. */
function findUnambiguousValue<T>(firstValue: T | undefined, secondValue: T | undefined): T | undefined {
  return firstValue === undefined || secondValue === undefined || firstValue === secondValue
    ? (firstValue ?? secondValue)
    : undefined;
}

function throwAmbiguousLiteral(text: string, example: string): never {
  throw new Error(`${stringifyJson(text)} is ambiguous. Use the format of the rows, such as ${example}.`);
}

function describeUnknownName(name: string, columnNames: string[], topLevelKeys: string[]): string {
  const formatNames = (names: string[]): string =>
    truncateText(names.map((listedName) => stringifyJson(listedName)).join(', '), MAX_LISTED_CHARS);
  const topLevelKeysSuffix = topLevelKeys.length > 0 ? `, under the keys ${formatNames(topLevelKeys)}` : '';
  return `No column is named ${stringifyJson(truncateText(name, 80))}. The columns are ${formatNames(columnNames)}${topLevelKeysSuffix}. Text goes in single quotes.`;
}
