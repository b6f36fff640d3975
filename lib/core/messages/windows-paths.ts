/**
 * `"C:\temp\new"` is valid JSON, and parses to a tab and a line feed. The patterns here match the parsed string, since
 * some providers parse a call's arguments themselves. A matching string is rejected, and never rewritten.
 */
import { isObject, type Json } from '../util/json.ts';
import { BACKSLASH_HINT } from './loose-json.ts';

/** Windows' `MAX_PATH`. */
const MAX_PATH_CHARS = 260;

/**
 * Matches a string that is one path: a drive, or a UNC host whose `\\` may have been parsed as `\`, and a separator.
 * `A:`, `B:` and lowercase letters such as `x:` are more often labels. A later colon indicates several paths or prose.
 */
const FULL_PATH_PATTERN = /^(?:[C-Zcd]:|\\\\?[\w.-]+)[\\\t\n\r\f\b][^:?"<>|]*(?<![\s.,;!])$/;
/**
 * Matches a control character that is the first separator or follows a directory name. After a directory name, a line
 * feed matches only if another separator follows it.
 */
const ESCAPED_SEPARATOR_PATTERN =
  /^(?:.:|\\\\?[\w.-]+)[\t\n\r\f\b][a-z]|(?<!\.\w{1,4}|[\s\\])(?:[\t\r\f\b][a-z]|\n[a-z][\w.-]*\\)/;
/** Matches a path within a command or a sentence, if all of its backslashes were parsed as escapes. */
const EMBEDDED_PATH_PATTERN = /(?<![\w/\\])[C-Zcd]:(?:[\t\n\r\f\b][a-z][\w.-]{0,255}){1,32}/g;
/** "Plan C:" or a table's cell may precede a line feed or a tab, so those characters alone do not indicate a path. */
const EMBEDDED_PATH_EVIDENCE_PATTERN = /[\r\f\b]|:\te?mp\b|\t[\s\S]*\.[a-z]\w{1,3}\b/;
/** Matches an account such as `CORP\bob`. Excludes tab and line feed, which also separate table cells and lines. */
const DOMAIN_ACCOUNT_PATTERN = /^[A-Z][A-Z\d-]{1,14}[\r\f\b]\.?[a-z][\w.$-]*$/;

/**
 * Returns an error message if a string or key in `value` has a Windows path whose backslashes were parsed as escapes.
 * The message includes the string's `location` and not its content, which may be redacted.
 */
export function findUnescapedPathError(value: Json, location = ''): string | undefined {
  if (typeof value === 'string') {
    if (!hasUnescapedPath(value)) return undefined;
    return `${location || '(root)'}: has a Windows path whose backslashes were read as escapes, such as \\t. ${BACKSLASH_HINT}`;
  }
  const errors = Array.isArray(value)
    ? value.map((item, index) => findUnescapedPathError(item, `${location}[${index}]`))
    : Object.entries(isObject(value) ? value : {}).map(
        ([key, item]) =>
          findUnescapedPathError(key, location) ?? findUnescapedPathError(item, location ? `${location}.${key}` : key),
      );
  return errors.find(Boolean);
}

function hasUnescapedPath(text: string): boolean {
  if (DOMAIN_ACCOUNT_PATTERN.test(text)) return true;
  if (text.length <= MAX_PATH_CHARS && FULL_PATH_PATTERN.test(text) && ESCAPED_SEPARATOR_PATTERN.test(text))
    return true;
  return text.match(EMBEDDED_PATH_PATTERN)?.some((path) => EMBEDDED_PATH_EVIDENCE_PATTERN.test(path)) ?? false;
}
