import type { EmbeddingConfig } from '../../core/manifest/memory.ts';
import type { JsonObject } from '../../core/util/json.ts';
import { buildFallbackWarning } from '../../retrieval/search/embed-texts.ts';
import { splitIntoChunks } from '../../retrieval/search/split.ts';
import { searchUnindexedPassages } from '../../retrieval/search/unindexed.ts';
import { type CallContext, ToolError } from '../tool-runner.ts';
import { buildPaginationHint, type PageRange, takeItemsWithinLimit } from './page.ts';

const PASSAGE_CHARS = 1000;
const MAX_QUERY_CHARS = 1000;
/** Keyword search over this many characters takes about two seconds. */
const MAX_TEXT_CHARS = 5_000_000;
const MAX_PASSAGE_COUNT = 5;

/** Returns the passages of `text` that are most relevant to `searchQuery`, each with the `offset` of its start. */
export async function searchPassages(
  text: string,
  searchQuery: string,
  range: PageRange,
  embeddings: EmbeddingConfig | undefined,
  context: CallContext,
): Promise<JsonObject> {
  if (searchQuery.length > MAX_QUERY_CHARS)
    throw new ToolError(`"about" exceeds the limit of ${MAX_QUERY_CHARS} characters.`);
  if (text.length > MAX_TEXT_CHARS) {
    throw new ToolError(
      `about reads at most ${MAX_TEXT_CHARS} characters. Narrow the result with query, or use search.`,
    );
  }
  const chunks = splitIntoChunks(text, PASSAGE_CHARS);
  const searchOptions = { embeddings, owner: context.runId };
  const { rankedPassages, embeddedCount, embeddingErrorMessage } = await searchUnindexedPassages(
    chunks,
    searchQuery,
    searchOptions,
    context,
  );
  const page = rankedPassages.slice(range.offset, range.offset + Math.min(range.limit, MAX_PASSAGE_COUNT));
  const passages = takeItemsWithinLimit(
    page.map(({ start, text }) => ({ offset: start, text })),
    range,
  );
  const suggestion = embeddedCount > 0 && embeddedCount < chunks.length ? ' Narrow it with query to cover more.' : '';
  return {
    covered: `All ${chunks.length} passages by keywords, and ${embeddedCount} by semantic search.${suggestion}`,
    passages,
    ...buildPaginationHint(range.offset + passages.length, rankedPassages.length),
    ...buildFallbackWarning(embeddingErrorMessage),
  };
}
