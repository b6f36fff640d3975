import { findMatchEnd, type TextEdit } from './edits.ts';
import { findValueEnd } from './embedded-json.ts';
import { MASKS, REDACTED } from './masks.ts';

/** Matches a quote character, unescaped or with its JSON, CSV or HTML escape. */
const QUOTE_PATTERN = String.raw`\\{0,15}["']|""|&quot;|&#34;`;
const OPENING_QUOTE_PATTERN = new RegExp(QUOTE_PATTERN, 'y');
/** Matches an unquoted value. A number may continue after a space, as a card number does. */
const UNQUOTED_VALUE_PATTERN = /(?:[^\s,;&"'<>(){}[\]\\]+)(?:(?<=\d) \d[\d -]*(?<=\d))?/y;
const DATA_START_PATTERN = /[\w.+-]{0,64}[\d@]/y;
const REST_OF_LINE_PATTERN = /[^\r\n]*[^\s,]/y;
const ELEMENT_TEXT_PATTERN = /[^<]+(?=<\/)/y;
const PARENTHESIZED_TEXT_PATTERN = /[^()\r\n]+/y;

/** Matches one of `names` as a label: a quoted or unquoted key, an XML tag, or PostgreSQL's `Key (name)=(`. */
export function buildLabelPattern(names: string[]): RegExp {
  const name = `(?:${names.map((fieldName) => RegExp.escape(fieldName)).join('|')})`;
  const key = String.raw`(?<![\w-])${name}(?<quote>${QUOTE_PATTERN})?[ \t]{0,40}(?<separator>=>|[:=](?![:=/]))[ \t]*`;
  return new RegExp(String.raw`${key}|(?<tag><(?:\w{1,20}:)?${name}>)|\(${name}\)=\(`, 'gi');
}

/** Masks the value after each label, in text that need not be JSON: logs, query strings, YAML, XML and messages. */
export function findLabelledEdits(text: string, labelPattern: RegExp, onValue: (value: string) => void): TextEdit[] {
  const edits: TextEdit[] = [];
  labelPattern.lastIndex = 0;
  for (let label = labelPattern.exec(text); label; label = labelPattern.exec(text)) {
    const edit = findValueEdit(text, label);
    if (!edit || edit.end <= edit.start) continue;
    labelPattern.lastIndex = edit.end;
    if (MASKS.some((mask) => text.startsWith(mask, edit.start))) continue;
    onValue(text.slice(edit.start, edit.end));
    edits.push(edit);
  }
  return edits;
}

function findValueEdit(text: string, label: RegExpExecArray): TextEdit | undefined {
  const { quote = '', separator, tag } = label.groups as Record<string, string | undefined>;
  const start = label.index + label[0].length;
  const createEdit = (end: number): TextEdit => ({ start, end, replacement: quote + REDACTED + quote });
  if (!separator) return createEdit(findMatchEnd(tag ? ELEMENT_TEXT_PATTERN : PARENTHESIZED_TEXT_PATTERN, text, start));

  const contentStart = findMatchEnd(OPENING_QUOTE_PATTERN, text, start);
  if (contentStart >= 0) {
    const openingQuote = quote === '""' ? quote : text.slice(start, contentStart);
    const valueStart = start + openingQuote.length;
    return { start: valueStart, end: findClosingQuote(text, valueStart, openingQuote), replacement: REDACTED };
  }
  if (text[start] === '{' || text[start] === '[') return createEdit(findValueEnd(text, start));
  if (quote || separator !== ':') return createEdit(findMatchEnd(UNQUOTED_VALUE_PATTERN, text, start));
  const isFirstOnLine = /(^|\n)[ \t-]*$/.test(text.slice(Math.max(0, label.index - 40), label.index));
  if (isFirstOnLine) return createEdit(findMatchEnd(REST_OF_LINE_PATTERN, text, start));
  // Within a sentence, a colon is as likely to be followed by more prose.
  return findMatchEnd(DATA_START_PATTERN, text, start) < 0
    ? undefined
    : createEdit(findMatchEnd(UNQUOTED_VALUE_PATTERN, text, start));
}

/** Returns the index of the first `quote` with no additional escaping, or else of the end of the line. */
function findClosingQuote(text: string, start: number, quote: string): number {
  // Each level of JSON strings doubles the backslashes: the closing quote has no additional level of escaping.
  const escapedQuoteLength = quote.lastIndexOf('\\') + 2;
  const quoteText = quote.slice(escapedQuoteLength - 1);
  let backslashCount = 0;
  for (let index = start; index < text.length; index++) {
    if (text[index] === '\n') return index;
    if (text.startsWith(quoteText, index) && backslashCount % (2 * escapedQuoteLength) === escapedQuoteLength - 1)
      return index - (escapedQuoteLength - 1);
    backslashCount = text[index] === '\\' ? backslashCount + 1 : 0;
  }
  return text.length;
}
