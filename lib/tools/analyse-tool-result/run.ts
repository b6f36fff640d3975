import type { EmbeddingConfig } from '../../core/manifest/memory.ts';
import { type Json, type JsonObject, stringifyJson, toText } from '../../core/util/json.ts';
import { truncateText } from '../../core/util/text.ts';
import { getEarlierCall } from '../results/earlier-call.ts';
import { ToolError, type ToolRunner } from '../tool-runner.ts';
import { countRows, selectValue } from './data.ts';
import { isWithinPageLimit, type PageRange, paginateItems, paginateText, reserveNoteChars } from './page.ts';
import { getLineOffset, searchText } from './text.ts';

export interface AnalyserConfig {
  embeddings?: EmbeddingConfig;
}

type AnalyserArgs = Partial<
  Record<'id' | 'query' | 'countBy' | 'search' | 'about', string> & PageRange & { line: number }
>;

export const runner: ToolRunner<AnalyserConfig> = {
  async run({ embeddings }, args, context) {
    // Some models set every parameter, so an empty string or 0 is treated as absent.
    const {
      id,
      query,
      countBy: groupPath,
      search: searchTerm,
      about: semanticQuery,
      line,
      offset = 0,
      limit = 0,
    } = args as AnalyserArgs;
    if (Math.min(line ?? 0, offset, limit) < 0) throw new ToolError('line, offset and limit cannot be negative.');
    const requestedRange = { offset, limit: limit || Infinity };

    if (!id) {
      if (query || groupPath || searchTerm || semanticQuery || line)
        throw new ToolError('"id" is required. To list the result ids, call this tool with no arguments.');
      const calls = context.listEarlierCalls().map(({ id, tool, input, status, bytes }) => {
        return { id, tool, input: truncateText(toText(input), 100), status, bytes };
      });
      return paginateItems('calls', calls, requestedRange);
    }
    if (groupPath && searchTerm)
      throw new ToolError('Specify countBy or search, not both. To count some rows, filter by query.');
    if (semanticQuery && (groupPath || searchTerm))
      throw new ToolError('"about" cannot be combined with "countBy" or "search".');

    const output = await getEarlierCall(id, context).readOutput();
    const { value, notes } = query ? selectValue(output, query) : { value: output, notes: {} };
    const range = reserveNoteChars(requestedRange, notes);
    if (groupPath) return { ...notes, ...countRows(value, groupPath, range) };
    if (searchTerm) return { ...notes, ...searchText(toLines(value), searchTerm, range) };
    if (semanticQuery) {
      const { searchPassages } = await import('./semantic-search.ts');
      return { ...notes, ...(await searchPassages(toLines(value), semanticQuery, range, embeddings, context)) };
    }
    if (query && !line) return { ...notes, ...paginateValue(value, range) };
    const text = toLines(value);
    return { ...notes, ...paginateText(text.slice(getLineOffset(text, line || 1)), range) };
  },
};

/** Formats a list with one item per line, so that a line number identifies an item. */
function toLines(value: Json): string {
  return Array.isArray(value) ? value.map((item) => stringifyJson(item)).join('\n') : toText(value);
}

function paginateValue(value: Json, range: PageRange): JsonObject {
  if (Array.isArray(value)) return paginateItems('result', value, range);
  const isWithinLimit = typeof value !== 'string' || range.limit >= value.length;
  return isWithinLimit && range.offset === 0 && isWithinPageLimit(value, range)
    ? { result: value }
    : paginateText(toText(value), range);
}
