import { type Json, type JsonObject, parseJson, stringifyJson } from '../util/json.ts';
import { findMatchEnd, type TextEdit } from './edits.ts';

const MAX_DEPTH = 200;
/** Matches the start of an object, of a list that can contain a field, or of a quoted string of escaped JSON. */
const VALUE_START_PATTERN = /\{(?=\s*["'])|\[(?=\s*["'[{])|"(?=[[{]{1,3}\\")/g;
const SEPARATORS_PATTERN = /[\s,]*/y;
const COLON_PATTERN = /\s*(?::|=>)\s*/y;
const LITERAL_PATTERN = /[\w.+-]+/y;

/**
 * Returns the edits that apply `transformValue` to each JSON value in `text`. `transformValue` must return unchanged
 * parts by identity, so that their formatting and number literals are preserved.
 */
export function findJsonEdits(text: string, transformValue: (value: Json) => Json): TextEdit[] {
  const edits: TextEdit[] = [];
  const startPattern = new RegExp(VALUE_START_PATTERN);
  for (let match = startPattern.exec(text); match; match = startPattern.exec(text)) {
    const parser = new LenientParser(text, match.index);
    const value = parser.parseValue(0) as Json;
    const transformedValue = transformValue(value);
    // Parsing again uses far less memory than keeping the span of every value.
    if (transformedValue !== value)
      new LenientParser(text, match.index).collectEdits(value, transformedValue, 0, edits);
    startPattern.lastIndex = parser.index;
  }
  return edits;
}

/** Serializes `value`, in single quotes if `firstCharacter` is a single quote and `value` needs no escapes. */
function formatValue(value: Json, firstCharacter: string | undefined): string {
  const json = stringifyJson(value);
  return firstCharacter === "'" && !/['\\]/.test(json) ? `'${json.slice(1, -1)}'` : json;
}

/** Returns the index after the value that begins at `start`, or after its longest parseable prefix. */
export function findValueEnd(text: string, start: number): number {
  const parser = new LenientParser(text, start);
  parser.parseValue(0);
  return parser.index;
}

/**
 * Parses JSON, including truncated JSON and Python's single-quoted strings. On an error it returns the partial value,
 * without backtracking.
 */
class LenientParser {
  index: number;
  readonly #text: string;
  #hasFailed = false;

  constructor(text: string, start: number) {
    this.#text = text;
    this.index = start;
  }

  /** A number or a keyword is returned as its text. */
  parseValue(depth: number): Json | undefined {
    const start = this.index;
    const firstCharacter = this.#text[start];
    if (firstCharacter === '"' || firstCharacter === "'") return this.#parseString(firstCharacter);
    if (!this.#isAtContainer(depth))
      return this.#skipPattern(LITERAL_PATTERN) ? this.#text.slice(start, this.index) : undefined;
    const items: Json[] = [];
    const fields: JsonObject = {};
    this.#visitChildren((key) => {
      const child = this.parseValue(depth + 1);
      if (child === undefined || key === '__proto__') return;
      if (typeof key === 'number') items.push(child);
      else fields[key] = child;
    });
    return firstCharacter === '[' ? items : fields;
  }

  /** Parses the source of `value`, and appends to `edits` the edits that convert it to `transformedValue`. */
  collectEdits(value: Json | undefined, transformedValue: Json | undefined, depth: number, edits: TextEdit[]): void {
    const start = this.index;
    if (
      value !== transformedValue &&
      isContainer(value) &&
      isContainer(transformedValue) &&
      this.#isAtContainer(depth)
    ) {
      this.#visitChildren((key) => this.collectEdits(value[key], transformedValue[key], depth + 1, edits));
    } else if (this.parseValue(depth) !== undefined && value !== transformedValue && transformedValue !== undefined) {
      edits.push({ start, end: this.index, replacement: formatValue(transformedValue, this.#text[start]) });
    }
  }

  #isAtContainer(depth: number): boolean {
    return depth < MAX_DEPTH && (this.#text[this.index] === '{' || this.#text[this.index] === '[');
  }

  /** `readChild` must read the value at `index`. */
  #visitChildren(readChild: (key: string | number) => void): void {
    const hasKeys = this.#text[this.index++] === '{';
    for (let childIndex = 0; !this.#hasFailed && this.#skipPattern(SEPARATORS_PATTERN); childIndex++) {
      if (this.#text[this.index] === (hasKeys ? '}' : ']')) return void this.index++;
      const key = hasKeys ? this.parseValue(MAX_DEPTH) : childIndex;
      if (key !== undefined && (!hasKeys || this.#skipPattern(COLON_PATTERN))) readChild(key as string | number);
    }
  }

  #parseString(quote: string): string {
    const text = this.#text;
    const start = this.index + 1;
    let end = start;
    while (end < text.length && text[end] !== quote && text[end] !== '\n') end += text[end] === '\\' ? 2 : 1;
    this.index = Math.min(text.length, text[end] === quote ? end + 1 : end);
    const content = text.slice(start, end);
    return content.includes('\\') ? content.replace(STRING_ESCAPE_PATTERN, unescapeCharacter) : content;
  }

  #skipPattern(pattern: RegExp): boolean {
    const end = findMatchEnd(pattern, this.#text, this.index);
    if (end < 0) this.#hasFailed = true;
    else this.index = end;
    return end >= 0;
  }
}

function isContainer(value: Json | undefined): value is JsonObject {
  return typeof value === 'object' && value !== null;
}

const STRING_ESCAPE_PATTERN = /\\(?:u[\da-fA-F]{4}|["'\\/bfnrt])/g;
const unescapeCharacter = (sequence: string): string => (sequence === "\\'" ? "'" : parseJson(`"${sequence}"`));
