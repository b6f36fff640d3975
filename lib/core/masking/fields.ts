import { isObject, type Json, type JsonObject, stringifyJson } from '../util/json.ts';
import { findColumnEdits } from './delimited-tables.ts';
import { applyEdits } from './edits.ts';
import { findJsonEdits } from './embedded-json.ts';
import { buildLabelPattern, findLabelledEdits } from './labelled-values.ts';
import { REDACTED } from './masks.ts';
import { mapChildren } from './walk.ts';

/** Redacted by default, but only among a logged request's headers: elsewhere such a name may be the data itself. */
const CREDENTIAL_HEADERS = [
  'authorization',
  'proxy-authorization',
  'cookie',
  'set-cookie',
  'x-api-key',
  'x-auth-token',
  'x-csrf-token',
  'x-xsrf-token',
  'x-amz-security-token',
  'x-aws-waf-token',
];
/** Credential parameters that are redacted by default in `args`, the query string of a WAF log. */
const CREDENTIAL_PARAMETER_PATTERN =
  /(^|&)((?:\w+[_-])?token|api[_-]?key|password|X-Amz-(?:Signature|Security-Token))=([^&]*)/gi;
const PAIR_NAME_KEYS = ['name', 'Name', 'key', 'Key', 'field', 'Field'];
/** The maximum nesting of JSON within strings. Labelled values at deeper levels are still masked. */
const MAX_TEXT_DEPTH = 4;

export interface FieldRules {
  /** The fields to mask anywhere, in lower case. */
  names: string[];
  /** Whether to mask the credentials of logged requests. */
  masksLoggedCredentials: boolean;
  /** Whether to search strings for fields. */
  searchesText: boolean;
  /** Receives each value that is masked. `isNamed` is false for the credential of a logged request. */
  onValue(value: Json, isNamed: boolean): void;
}

/** Masks fields by name, in JSON and in text. A value with nothing to mask is returned by identity. */
export function maskFields(root: Json, rules: FieldRules): Json {
  const { masksLoggedCredentials, searchesText, onValue } = rules;
  const names = new Set(rules.names);
  const keywords = [...names, ...(masksLoggedCredentials ? ['headers', 'httpRequest'] : [])];
  if (keywords.length === 0) return root;
  // Most text has no keyword, and one search is much faster than parsing. JSON may encode a name with \u escapes.
  const keywordPattern = new RegExp([...keywords.map((word) => RegExp.escape(word)), '\\\\u0'].join('|'), 'i');
  const labelPattern = names.size > 0 ? buildLabelPattern([...names]) : undefined;

  const isNamed = (name: Json | undefined): boolean => typeof name === 'string' && names.has(name.toLowerCase());
  const isCredentialHeader = (name: Json | undefined, parentKey: string): boolean =>
    masksLoggedCredentials &&
    typeof name === 'string' &&
    /headers(inserted)?$/i.test(parentKey) &&
    CREDENTIAL_HEADERS.includes(name.toLowerCase());
  const isMasked = (name: Json | undefined, parentKey: string): boolean =>
    isNamed(name) || isCredentialHeader(name, parentKey);
  const replaceValue = (value: Json, name: Json | undefined): Json => {
    onValue(value, isNamed(name));
    return REDACTED;
  };

  const maskValue = (value: Json, parentKey: string, textDepth: number): Json => {
    if (typeof value === 'string') return searchesText ? maskText(value, textDepth) : value;
    if (isObject(value)) return maskObject(value, parentKey, textDepth);
    if (!Array.isArray(value)) return value;
    // As in a spreadsheet, the first row may name the columns. Otherwise an item may be a [name, value] pair.
    const [header] = value;
    const isTable = Array.isArray(header) && value.length > 1 && header.some(isNamed) && header.every(isColumnName);
    if (isTable) return maskRows(value, header, 1, textDepth);
    return mapChildren(value, (item) => {
      return Array.isArray(item) && item.length === 2 && isMasked(item[0], parentKey)
        ? item.with(1, replaceValue(item[1] as Json, item[0]))
        : maskValue(item, parentKey, textDepth);
    });
  };

  const maskObject = (object: JsonObject, parentKey: string, textDepth: number): Json => {
    const pairName = PAIR_NAME_KEYS.map((key) => object[key]).find((name) => isMasked(name, parentKey));
    return mapChildren(object, (value, field) => {
      const key = String(field);
      if (isMasked(key, parentKey)) return replaceValue(value, key);
      if (pairName && /^values?$/i.test(key)) return replaceValue(value, pairName);
      if (masksLoggedCredentials && key === 'args' && /^httpRequest$/i.test(parentKey) && typeof value === 'string')
        return maskValue(maskQueryString(value), key, textDepth);
      const columns = /^(rows|data|values)$/i.test(key) ? (object.columns ?? object.fields) : undefined;
      if (Array.isArray(columns) && Array.isArray(value)) return maskRows(value, columns, 0, textDepth);
      return maskValue(value, key, textDepth);
    });
  };

  const maskRows = (rows: Json[], columns: Json[], firstRowIndex: number, textDepth: number): Json => {
    const columnNames = columns.map((column) => (isObject(column) ? (column.name ?? column.Name) : column));
    return mapChildren(rows, (row, rowIndex) => {
      if (Number(rowIndex) < firstRowIndex) return row;
      if (!Array.isArray(row)) return maskValue(row, '', textDepth);
      return mapChildren(row, (cell, index) => {
        const name = columnNames[Number(index)];
        return isNamed(name) ? replaceValue(cell, name) : maskValue(cell, String(name), textDepth);
      });
    });
  };

  const maskQueryString = (query: string): string =>
    query.replace(CREDENTIAL_PARAMETER_PATTERN, (_, separator: string, name: string, value: string) => {
      onValue(value, false);
      return `${separator}${name}=${REDACTED}`;
    });

  const maskText = (source: string, textDepth: number): string => {
    if (!keywordPattern.test(source)) return source;
    const onText = (value: string): void => onValue(value, true);
    const maskJson = (value: Json): Json => maskValue(value, '', textDepth + 1);
    let text = textDepth < MAX_TEXT_DEPTH ? applyEdits(source, findJsonEdits(source, maskJson)) : source;
    if (!labelPattern) return text;
    text = applyEdits(text, findColumnEdits(text, names, onText));
    return applyEdits(text, findLabelledEdits(text, labelPattern, onText));
  };

  return typeof root === 'string' || keywordPattern.test(stringifyJson(root)) ? maskValue(root, '', 0) : root;
}

function isColumnName(cell: Json): boolean {
  return typeof cell === 'string' && /^(\p{L}[^@]{0,79})?$/u.test(cell) && !/\d{3}/.test(cell);
}
