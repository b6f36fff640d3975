import { stringifyJson } from '../../core/util/json.ts';
import { truncateText } from '../../core/util/text.ts';
import type { Datasource, Passage } from '../../retrieval/knowledge/datasource.ts';
import { createPassageMasker } from '../../retrieval/knowledge/mask-passages.ts';
import { splitDocument } from '../../retrieval/knowledge/passages.ts';
import { searchIndex } from '../../retrieval/knowledge/search.ts';
import { buildFallbackWarning, tryEmbedTexts } from '../../retrieval/search/embed-texts.ts';
import { searchUnindexedPassages } from '../../retrieval/search/unindexed.ts';
import { type CallContext, ToolError, type ToolRunner } from '../tool-runner.ts';

const MAX_PASSAGES = 5;
const MAX_QUERY_CHARS = 1000;
/** A result of this size is sent to the model in full, and not as a preview. */
const MAX_RESULT_CHARS = 11_000;

export const runner: ToolRunner<Datasource> = {
  async run(source, args, context) {
    const query = String(args.query).trim();
    if (!query || query.length > MAX_QUERY_CHARS) {
      throw new ToolError(`Specify a query of 1 to ${MAX_QUERY_CHARS} characters.`);
    }
    const { matches, embeddingErrorMessage } = await searchDatasource(source, query, context);
    const passages = matches.map((passage) => ({ ...passage, text: truncateText(passage.text, MAX_RESULT_CHARS / 2) }));
    while (passages.length > 1 && stringifyJson(passages).length > MAX_RESULT_CHARS) passages.pop();
    for (const { title, location } of passages) context.citeSource({ datasource: source.name, title, location });
    return {
      passages,
      ...(passages.length === 0 && { note: 'Nothing matches. Try other words.' }),
      ...buildFallbackWarning(embeddingErrorMessage),
    };
  },
};

async function searchDatasource(
  source: Datasource,
  text: string,
  context: CallContext,
): Promise<{ matches: Passage[]; embeddingErrorMessage?: string }> {
  const { name, embeddings } = source;
  if ('knowledgeBase' in source) {
    const { retrievePassages } = await import('./knowledge-base.ts');
    return { matches: await retrievePassages(source, text, MAX_PASSAGES, context.signal) };
  }
  if ('text' in source) {
    const { title, passages } = splitDocument(name, source);
    const maskPassage = createPassageMasker(name, passages, context.redactedNames);
    const { rankedPassages, embeddingErrorMessage } = await searchUnindexedPassages(
      passages.map(({ section }, index) => ({ ...(section && { section }), text: maskPassage(index) })),
      text,
      { embeddings, owner: context.run.agent },
      context,
    );
    return {
      matches: rankedPassages.slice(0, MAX_PASSAGES).map((passage) => ({ title, ...passage })),
      embeddingErrorMessage,
    };
  }
  const { vectors, embeddingErrorMessage } = await tryEmbedTexts([text], 'query', embeddings, context);
  return {
    matches: searchIndex(
      context.getAssetPath(source.asset),
      { text, vector: vectors[0] },
      MAX_PASSAGES,
      context.redactedNames,
    ),
    embeddingErrorMessage,
  };
}
