import { describe, expect, test } from '@jest/globals';
import { callTool } from '../../support/agent.ts';
import { compileTools, createResponseHandler, resolveToLoopback } from '../../support/network-tools.ts';
import { startHttpServer } from '../../support/server.ts';

const createPageHandler = (html) => createResponseHandler(200, { 'content-type': 'text/html; charset=utf-8' }, html);
const matchFailure = (text) => ({ status: 'error', output: expect.stringContaining(text) });

describe('web_search', () => {
  async function searchWeb(handler, definition = {}) {
    const server = await startHttpServer(handler);
    const tool = { type: 'web_search', baseUrl: server.url, allowPrivate: true, ...definition };
    return { ...(await callTool(tool, { query: 'a&b' }, { env: { KEY: 's3cret-value' } })), ...server.requests[0] };
  }
  const results = [{ title: 'A', url: 'https://a.test/?x=1', snippet: 'one & two' }];
  const apiKey = { secret: 'key' };

  test('DuckDuckGo: omits ads and decodes redirect URLs', async () => {
    const html = `<div class="result result--ad"><a class="result__a" href="https://ad.test/">Buy</a></div>
      <div class="result"><a class="result__a" href="//duckduckgo.com/l/?uddg=https%3A%2F%2Fa.test%2F%3Fx%3D1&amp;rut=1">A</a>
      <a class="result__snippet"><b>one</b> &amp; two</a></div>`;
    expect(await searchWeb(createPageHandler(html))).toMatchObject({
      url: '/html/',
      body: 'q=a%26b',
      output: { results },
    });
  });

  test('DuckDuckGo: only an explicit no-results page returns an empty list', async () => {
    expect((await searchWeb(createPageHandler('<div class="no-results">No results.</div>'))).output).toEqual({
      results: [],
    });
    expect(await searchWeb(createPageHandler('<div class="anomaly-modal"></div>'))).toMatchObject(
      matchFailure('challenge'),
    );
    expect(await searchWeb(createPageHandler('<h1>Sign in</h1>'))).toMatchObject(
      matchFailure('not a search results page'),
    );
  });

  test('Brave: sends the API key, and parses the results', async () => {
    const searchResult = { title: 'A', url: 'https://a.test/?x=1', description: '<strong>one</strong> &amp; two' };
    expect(await searchWeb(() => ({ web: { results: [searchResult] } }), { provider: 'brave', apiKey })).toMatchObject({
      url: '/res/v1/web/search?q=a%26b&count=5',
      headers: { 'x-subscription-token': 's3cret-value' },
      output: { results },
    });
    expect((await searchWeb(() => ({ type: 'search' }), { provider: 'brave', apiKey })).output).toEqual({
      results: [],
    });
  });

  test('Brave: a query of more than 50 words is rejected without a request', async () => {
    const { url, requests } = await startHttpServer(() => ({}));
    const tool = { type: 'web_search', provider: 'brave', apiKey, baseUrl: url, allowPrivate: true };
    const searchWebWithWordCount = (wordCount) =>
      callTool(tool, { query: 'a '.repeat(wordCount) }, { env: { KEY: 's3cret-value' } });
    expect(await searchWebWithWordCount(51)).toMatchObject(matchFailure('51 words, and Brave takes at most 50'));
    expect((await searchWebWithWordCount(50)).status).toBe('ok');
    expect(requests).toHaveLength(1);
  });

  test('Tavily: sends the API key, and returns at most maxResults results', async () => {
    const searchResult = { title: 'A', url: 'https://a.test/?x=1', content: 'one & two' };
    expect(
      await searchWeb(() => ({ results: [searchResult, searchResult] }), { provider: 'tavily', apiKey, maxResults: 1 }),
    ).toMatchObject({
      url: '/search',
      body: '{"query":"a&b","max_results":1}',
      headers: { authorization: 'Bearer s3cret-value' },
      output: { results },
    });
  });

  test('apiKey is required for Brave, and rejected for the default provider', () => {
    expect(() => compileTools({ type: 'web_search', provider: 'brave' })).toThrow(/requires an API key/);
    expect(() => compileTools({ type: 'web_search', apiKey })).toThrow(/does not use an API key/);
  });
});

describe('web_fetch', () => {
  const fetchPage = (url, definition = {}) =>
    callTool(
      { type: 'web_fetch', allowPrivate: true, ...definition },
      { url },
      { lookup: resolveToLoopback, input: { url } },
    );

  test('returns the title and main text of the page to which it is redirected', async () => {
    const articleServer = await startHttpServer(
      createPageHandler(`<title>Q &amp; A</title><nav>Menu</nav><p>Cookies</p><main><h1>Answer</h1><script>track()</script>
        <p>See <a href="more">this</a>.</p><table><tr><th>a<th>b<tr><td>1<td>2</table><p hidden>Unseen</p></main>`),
    );
    const redirectServer = await startHttpServer(
      createResponseHandler(301, { location: `${articleServer.url}/docs/page` }),
    );
    expect((await fetchPage(redirectServer.url)).output).toEqual({
      url: `${articleServer.url}/docs/page`,
      title: 'Q & A',
      text: `Answer\n\nSee this (${articleServer.url}/docs/more).\n\n| a | b\n| 1 | 2`,
    });
  });

  test.each([
    ['text/plain', 'a <b>', { text: 'a <b>' }],
    ['text/html', '<title>T</title><p>No body tag', { title: 'T', text: 'No body tag' }],
    ['text/html', '<body><script>draw()</script>', { note: expect.stringContaining('JavaScript') }],
    ['application/pdf', '%PDF', { file: expect.any(String), bytes: 4 }],
    ['binary/octet-stream', 'plain', { text: 'plain' }],
    ['application/octet-stream', '<html><title>T</title><p>Page', { title: 'T', text: 'Page' }],
    ['text/html', Buffer.from('<meta charset="windows-1251"><p>\xc4\xe0', 'latin1'), { text: 'Да' }],
  ])('reads %s: %s', async (type, body, output) => {
    const server = await startHttpServer(createResponseHandler(200, { 'content-type': type }, body));
    expect((await fetchPage(server.url)).output).toMatchObject(output);
  });

  test.each([
    ['limit of 5 MB', 'a'.repeat(6 << 20)],
    ['elements deep', '<div>'.repeat(100_000)],
  ])('rejects a page that exceeds a limit: %s', async (reason, html) => {
    expect(await fetchPage((await startHttpServer(createPageHandler(html))).url)).toMatchObject(matchFailure(reason));
  });

  test('checks each redirect target against the allow list', async () => {
    const otherServer = await startHttpServer(createPageHandler('Hello'));
    const redirectServer = await startHttpServer(
      createResponseHandler(302, { location: `http://notdocs.test:${otherServer.port}/` }),
    );
    const allow = ['*.Docs.test'];
    expect(await fetchPage(`http://a.docs.test:${redirectServer.port}/`, { allow })).toMatchObject(
      matchFailure('notdocs.test is not'),
    );
    expect([redirectServer.requests.length, otherServer.requests.length]).toEqual([1, 0]);
    expect(() => compileTools({ type: 'web_fetch', allow: ['https://docs.test/'] })).toThrow(/not a host name/);
  });

  test('rejects private addresses, credentials and other schemes', async () => {
    const { port, requests } = await startHttpServer(createPageHandler('Hello'));
    expect(await fetchPage(`http://wiki.test:${port}/`, { allowPrivate: false })).toMatchObject(
      matchFailure('private'),
    );
    expect(await fetchPage(`http://me:pass@wiki.test:${port}/`)).toMatchObject(matchFailure('password'));
    expect(await fetchPage('data:text/plain,hi')).toMatchObject(matchFailure('Only http'));
    expect(await fetchPage('wiki')).toMatchObject(matchFailure('absolute URL'));
    expect(requests).toEqual([]);
  });
});
