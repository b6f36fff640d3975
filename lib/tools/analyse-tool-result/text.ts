import type { JsonObject } from '../../core/util/json.ts';
import { extractExcerpt } from '../../core/util/text.ts';
import { toLiteralPattern } from '../results/pattern.ts';
import { iterateLines } from '../results/structure.ts';
import { ToolError } from '../tool-runner.ts';
import { buildPaginationHint, type PageRange, takeItemsWithinLimit } from './page.ts';

const MAX_MATCH_COUNT = 20;
const EXCERPT_CHARS = 200;

export function getLineOffset(text: string, lineNumber: number): number {
  let start = 0;
  let lineCount = 0;
  for (const line of iterateLines(text)) {
    if (++lineCount === lineNumber) return start;
    start += line.length;
  }
  if (lineNumber === 1) return 0;
  throw new ToolError(`There is no line ${lineNumber}: the last is ${lineCount}.`);
}

/** Counts the case-insensitive matches of `searchTerm`, and returns those in `range` with their `line` and `offset`. */
export function searchText(text: string, searchTerm: string, range: PageRange): JsonObject {
  const pattern = new RegExp(toLiteralPattern(searchTerm), 'gi');
  const candidates: JsonObject[] = [];
  let [total, matchingLineCount, line, lineStart, lineEnd] = [0, 0, 0, 0, 0];
  for (const { index } of text.matchAll(pattern)) {
    if (index >= lineEnd) matchingLineCount++;
    for (; index >= lineEnd; line++) {
      lineStart = lineEnd;
      lineEnd = text.indexOf('\n', lineStart) + 1 || text.length;
    }
    if (total++ < range.offset || candidates.length >= Math.min(range.limit, MAX_MATCH_COUNT)) continue;
    const offset = index - lineStart;
    candidates.push({
      line,
      offset,
      text: extractExcerpt(text.slice(lineStart, lineEnd), offset, EXCERPT_CHARS).trimEnd(),
    });
  }
  const matches = takeItemsWithinLimit(candidates, range);
  return {
    total,
    matchingLines: matchingLineCount,
    matches,
    ...buildPaginationHint(range.offset + matches.length, total),
  };
}
