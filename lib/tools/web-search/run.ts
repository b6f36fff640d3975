import { DomUtils, parseDocument } from 'htmlparser2';
import { isObject, type Json, type JsonObject, parseJson, stringifyJson } from '../../core/util/json.ts';
import { buildAuthHeaders } from '../network/auth.ts';
import { type HttpRequest, sendHttpRequest } from '../network/http-request.ts';
import { readResponseBody } from '../network/response-body.ts';
import { type ConnectContext, ToolError, type ToolRunner } from '../tool-runner.ts';
import { MAX_BRAVE_WORDS, type WebSearchConfig, type WebSearchResult } from './config.ts';
import { readResultsPage } from './duckduckgo.ts';

const MAX_PAGE_BYTES = 2 * 1024 * 1024;

type SearchProvider = (query: string, config: WebSearchConfig, context: ConnectContext) => Promise<WebSearchResult[]>;

async function fetchText(
  request: HttpRequest,
  { allowPrivate }: WebSearchConfig,
  context: ConnectContext,
): Promise<string> {
  const { text = '' } = await readResponseBody(
    await sendHttpRequest(request, { allowPrivate }, context),
    MAX_PAGE_BYTES,
  );
  return text;
}

function parseResults(
  results: Json | undefined,
  getSnippet: (result: JsonObject) => Json | undefined,
): WebSearchResult[] {
  if (!Array.isArray(results)) throw new ToolError('The search service responded with no list of results.');
  return results.filter(isObject).map((result) => ({
    title: String(result.title ?? ''),
    url: String(result.url),
    snippet: String(getSnippet(result) ?? ''),
  }));
}

const providers: Record<WebSearchConfig['provider'], SearchProvider> = {
  async duckduckgo(query, config, context) {
    const request = {
      method: 'POST',
      url: new URL(`${config.baseUrl}/html/`),
      headers: { 'content-type': 'application/x-www-form-urlencoded' },
      body: new URLSearchParams({ q: query }).toString(),
    };
    return readResultsPage(await fetchText(request, config, context));
  },

  async brave(query, config, context) {
    const wordCount = query.trim().split(/\s+/).length;
    if (wordCount > MAX_BRAVE_WORDS) {
      throw new ToolError(`query has ${wordCount} words, and Brave takes at most ${MAX_BRAVE_WORDS}. Shorten it.`);
    }
    const auth = config.apiKey && { header: { name: 'x-subscription-token', value: config.apiKey } };
    const search = new URLSearchParams({ q: query, count: String(config.maxResults) });
    const request = {
      method: 'GET',
      url: new URL(`${config.baseUrl}/res/v1/web/search?${search}`),
      headers: { accept: 'application/json', ...(await buildAuthHeaders(auth, context)) },
    };
    // `web` is absent when nothing is found, and descriptions are HTML.
    const { web = { results: [] } } = parseJson<{ web?: JsonObject }>(await fetchText(request, config, context));
    return parseResults(web?.results, ({ description }) =>
      DomUtils.textContent(parseDocument(String(description ?? ''))),
    );
  },

  async tavily(query, config, context) {
    const request = {
      method: 'POST',
      url: new URL(`${config.baseUrl}/search`),
      headers: { 'content-type': 'application/json', ...(await buildAuthHeaders({ bearer: config.apiKey }, context)) },
      body: stringifyJson({ query, max_results: config.maxResults }),
    };
    return parseResults(
      parseJson<JsonObject>(await fetchText(request, config, context)).results,
      ({ content }) => content,
    );
  },
};

export const runner: ToolRunner<WebSearchConfig> = {
  async run(config, args, context) {
    const searchResults = await providers[config.provider](String(args.query), config, context);
    return { results: searchResults.slice(0, config.maxResults) };
  },
};
