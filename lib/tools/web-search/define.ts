import { Type } from 'typebox';
import { secretRefSchema } from '../../core/manifest/common-schemas.ts';
import { listAuthRequirements } from '../network/auth-define.ts';
import { checkUrl } from '../network/url-define.ts';
import type { ToolType } from '../tool-type.ts';
import { MAX_BRAVE_WORDS, type WebSearchConfig } from './config.ts';

const BASE_URLS = {
  duckduckgo: 'https://html.duckduckgo.com',
  brave: 'https://api.search.brave.com',
  tavily: 'https://api.tavily.com',
};

const schema = Type.Object({
  provider: Type.Optional(Type.Enum(['duckduckgo', 'brave', 'tavily'])),
  apiKey: Type.Optional(secretRefSchema),
  maxResults: Type.Optional(Type.Integer({ minimum: 1, maximum: 20 })),
  baseUrl: Type.Optional(Type.String()),
  allowPrivate: Type.Optional(Type.Boolean()),
});

export const webSearchType: ToolType<typeof schema> = {
  schema,
  compile({ provider = 'duckduckgo', apiKey, maxResults = 5, baseUrl = BASE_URLS[provider], allowPrivate }, context) {
    if (provider === 'duckduckgo' && apiKey) {
      context
        .getChild('apiKey')
        .reportDiagnostic('DuckDuckGo does not use an API key.', 'Set provider to brave or tavily, or remove apiKey.');
    } else if (provider !== 'duckduckgo' && !apiKey) {
      context
        .getChild('provider')
        .reportDiagnostic(`${provider} requires an API key.`, `Add apiKey: { secret: ${provider}-api-key }.`);
    }
    checkUrl(baseUrl, { sendsSecret: apiKey !== undefined, allowPrivate }, context.getChild('baseUrl'));
    const config: WebSearchConfig = { provider, baseUrl: baseUrl.replace(/\/$/, ''), apiKey, maxResults, allowPrivate };
    return [
      {
        name: context.name,
        description: `Searches the web${provider === 'brave' ? `, for at most ${MAX_BRAVE_WORDS} words` : ''}. Gives titles, URLs and snippets.`,
        parameters: {
          type: 'object',
          properties: { query: { type: 'string', minLength: 1, maxLength: 400 } },
          required: ['query'],
        },
        runner: 'web_search',
        config,
        effect: 'read',
        needs: listAuthRequirements({ bearer: apiKey }),
      },
    ];
  },
};
