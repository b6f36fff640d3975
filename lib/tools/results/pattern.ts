import { stringifyJson } from '../../core/util/json.ts';
import { ToolError } from '../tool-runner.ts';

/** The pattern has no quantifiers, so this bounds the work per character searched. */
const MAX_SEARCH_CHARS = 200;

/** Returns a regular expression source for `searchText`, both literal and JSON-escaped: C:\Windows or C:\\Windows. */
export function toLiteralPattern(searchText: string): string {
  if (searchText.length > MAX_SEARCH_CHARS) throw new ToolError(`Search for at most ${MAX_SEARCH_CHARS} characters.`);
  const variants = new Set([stringifyJson(searchText).slice(1, -1), searchText]);
  return `(?:${[...variants].map(RegExp.escape).join('|')})`;
}
