import { JSON_TOKEN_PATTERN } from '../../core/messages/loose-json.ts';
import { MAX_DEPTH } from '../../core/util/depth.ts';

/** A copy of `JSON_TOKEN_PATTERN`, since `readSpan` mutates `lastIndex`. */
const TOKEN_PATTERN = new RegExp(JSON_TOKEN_PATTERN);
const LITERAL_PATTERN = /^(["'“]|(true|false|null|True|False|None|-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?)$)/;
/** Matches checkboxes, citation numbers and empty brackets in prose. */
const PUNCTUATION_PATTERN = /^[[{]\s?\d{0,3}[\]}]$/;

/** The text of an outermost bracket pair, or of an unclosed opening bracket and the text that follows it. */
export interface JsonSpan {
  text: string;
  /** Whether the span is closed and has no prose or missing value, so that a repair would change only its syntax. */
  isRepairable: boolean;
  isTooDeep?: boolean;
}

/** Returns the spans of `text` that may be JSON objects or arrays, excluding those inside thinking tags. */
export function findJsonSpans(text: string): JsonSpan[] {
  let spans: JsonSpan[] = [];
  let isInThinking = false;
  const startPattern = /[{[]|<\/?think(?:ing)?>/gi;
  for (let match = startPattern.exec(text); match; match = startPattern.exec(text)) {
    if (match[0].startsWith('<')) {
      // Some chat templates put the opening tag in the prompt, so the reply has only the closing tag.
      if (match[0][1] === '/' && !isInThinking) spans = [];
      isInThinking = match[0][1] !== '/';
    } else if (!isInThinking) {
      const span = readSpan(text, match.index);
      startPattern.lastIndex = match.index + span.text.length;
      const precedingText = text.slice(Math.max(0, match.index - 8), match.index);
      const isFragment =
        /":\s*$/.test(precedingText) ||
        /^\s*(,\s*"|[\]}])/.test(text.slice(startPattern.lastIndex, startPattern.lastIndex + 16));
      const isPunctuation =
        PUNCTUATION_PATTERN.test(span.text) && !isOnOwnLine(precedingText, text[startPattern.lastIndex]);
      if (!isPunctuation) spans.push(isFragment ? { text: `${span.text}…`, isRepairable: false } : span);
    }
  }
  return spans;
}

function isOnOwnLine(precedingText: string, nextChar = '\n'): boolean {
  return /(^|\n|```(json)?|>) *$/.test(precedingText) && /[\r\n`<]/.test(nextChar);
}

function readSpan(text: string, start: number): JsonSpan {
  const closingBrackets: string[] = [];
  let isRepairable = true;
  let isTooDeep = false;
  let previousToken = '[';
  TOKEN_PATTERN.lastIndex = start;
  for (let match = TOKEN_PATTERN.exec(text); match; match = TOKEN_PATTERN.exec(text)) {
    const [token] = match;
    if (token === '```' || token.startsWith('</')) return { text: text.slice(start, match.index), isRepairable: false };
    if (/^\/[/*]/.test(token)) continue;
    isRepairable &&= canFollowToken(previousToken, token);
    isTooDeep ||= closingBrackets.length > MAX_DEPTH;
    previousToken = token;
    if (token === '{' || token === '[') closingBrackets.push(token === '{' ? '}' : ']');
    if (token !== '}' && token !== ']') continue;
    if (closingBrackets.pop() !== token) isRepairable = false;
    if (closingBrackets.length === 0)
      return { text: text.slice(start, TOKEN_PATTERN.lastIndex), isRepairable: isRepairable && !isTooDeep, isTooDeep };
  }
  return { text: text.slice(start), isRepairable: false };
}

function canFollowToken(previousToken: string, token: string): boolean {
  if (/^[:,]$/.test(previousToken) && token === ',') return false;
  if (previousToken === ':') return !/^[\]}:]$/.test(token);
  if (/^[[\]{},]$/.test(previousToken)) return true;
  // An unquoted identifier is valid only as a key.
  if (!LITERAL_PATTERN.test(previousToken)) return token === ':';
  return /^[:,\]}]$/.test(token);
}
