import { describe, expect, test } from '@jest/globals';
import { describeNextPage } from '../../../lib/tools/http/next-page.ts';
import { readResponseMetadata } from '../../../lib/tools/network/response-metadata.ts';
import { findNextPageUrl } from '../../../lib/tools/web-fetch/next-link.ts';
import { callTool, runAgent } from '../../support/agent.ts';
import { compileTools, createObjectSchema, createResponseHandler } from '../../support/network-tools.ts';
import { createHttpTool, createReplyScript, createToolCallReply, listToolCalls } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { deployWorkflow } from '../../support/workflow.ts';

const JSON_HEADERS = { 'content-type': 'application/json' };
const SECOND_PAGE_URL = 'https://a.test/items?page=2';

test.each([
  [
    'rel="next" among multiple links',
    { link: `<https://a.test/p>; rel="prev", <${SECOND_PAGE_URL}>; rel="next"` },
    { nextPage: SECOND_PAGE_URL },
  ],
  ['a relative link, unquoted', { link: '<?page=2>;REL=Next' }, { nextPage: SECOND_PAGE_URL }],
  ['several relations', { link: `<${SECOND_PAGE_URL}>; title="a, b"; rel="last next"` }, { nextPage: SECOND_PAGE_URL }],
  ['a comma in a link', { link: `<${SECOND_PAGE_URL}&f=a,b>; rel=next` }, { nextPage: `${SECOND_PAGE_URL}&f=a,b` }],
  [
    'a link after a malformed link',
    { link: `/a.css; rel=preload, <${SECOND_PAGE_URL}>; rel="next"` },
    { nextPage: SECOND_PAGE_URL },
  ],
  ['no nextPage on the last page', { link: `<${SECOND_PAGE_URL}>; rel="previous"`, 'x-next-page': '' }, {}],
  ["no nextPage on Sentry's last page", { link: `<${SECOND_PAGE_URL}>; rel="next"; results="false"` }, {}],
  ['no other header', { 'set-cookie': 'a=b', 'x-request-id': '1', 'x-ratelimit-total': '9', etag: 'a' }, {}],
  [
    'a link without credentials',
    { link: '<https://me:pw@a.test/items?k=s3cret%2Bvalue&page=2&access_token=minted>; rel=next' },
    { nextPage: SECOND_PAGE_URL },
  ],
  [
    'URLs in raw UTF-8',
    { location: '/caf\xc3\xa9', link: '<?q=\xc3\xa9>; rel=next' },
    { location: '/caf%C3%A9', nextPage: 'https://a.test/items?q=%C3%A9' },
  ],
  [
    'a cursor named token',
    { link: '</items?token=a%2Bb%3D>; rel=next' },
    { nextPage: 'https://a.test/items?token=a%2Bb%3D' },
  ],
  [
    'a location without its signature',
    { location: '/f/1?X-Amz-Credential=a&v=2&X-Amz-Signature=b#access_token=c' },
    { location: '/f/1?v=2' },
  ],
])('readResponseMetadata reads %s', (_name, headers, expected) => {
  const response = { url: 'https://a.test/items', headers: new Headers(headers) };
  expect(readResponseMetadata(response, ['s3cret+value'])).toEqual(expected);
});

test.each([
  ...['x-next-page', 'x-next-cursor', 'x-next-page-token', 'next-range', 'x-ms-continuation', 'sforce-locator'],
  ...['x-total-count', 'x-wp-totalpages', 'x-pagination-page-count', 'content-range', 'x-has-more'],
  ...['x-restli-id', 'odata-entityid', 'operation-location'],
])('reads the header %s', (name) => {
  expect(readResponseMetadata({ headers: new Headers({ [name]: '2' }) })).toEqual({ headers: { [name]: '2' } });
});

test.each([
  [201, { headers: { 'content-location': '/jobs/9' } }],
  [202, { headers: { 'content-location': '/jobs/9' } }],
  [200, {}],
])('reads Content-Location with status %d as %j', (status, expected) => {
  expect(readResponseMetadata({ status, headers: new Headers({ 'content-location': '/jobs/9' }) })).toEqual(expected);
});

describe('describeNextPage', () => {
  const properties = {
    page: { type: 'integer' },
    after: { type: 'string' },
    sort: { type: 'string' },
    limit: { type: 'integer' },
    offset: { anyOf: [{ type: 'integer' }, { type: 'null' }] },
  };
  const matchMissingParameter = (name) => ({ warning: expect.stringContaining(`has no parameter ${name}`) });

  test.each([
    ['/items', '?limit=5', '?limit=5&page=2&per_page=30', { nextPageArguments: { page: 2 } }],
    ['/items', '', '?page=7615917337495251231', { nextPageArguments: { page: 7615917337495251231n } }],
    ['/items', '?page=1', '?after=007%2B', { nextPageArguments: { after: '007+', page: null } }],
    ['/items?page%5Bcursor%5D={after}', '', '?page[cursor]=a', { nextPageArguments: { after: 'a' } }],
    ['/items', '', '?offset=20', { nextPageArguments: { offset: 20 } }],
    ['/items/{page}', '/1', '/2', { nextPageArguments: { page: 2 } }],
    ['/items', '', '?limit=50&page_info=a', matchMissingParameter('page_info')],
    ['/items', '', '?sort=created&cursor=a', matchMissingParameter('cursor')],
    ['/items', '?shop=a', '?shop=b', matchMissingParameter('shop')],
  ])(
    'returns the expected metadata for path %s, request suffix %s and link suffix %s',
    (path, sentSuffix, nextSuffix, expected) => {
      const definition = {
        url: `https://a.test${path}`,
        parameters: createObjectSchema(properties),
        fixed: { shop: 'a' },
      };
      const [{ config, parameters }] = compileTools({ type: 'http', ...definition });
      const toUrl = (suffix) => new URL(`https://a.test/items${suffix}`);
      expect(describeNextPage(toUrl(nextSuffix), toUrl(sentSuffix), config, parameters)).toEqual(expected);
    },
  );
});

/** Serves two pages. The link to the second repeats the request's query. */
const servePages = () =>
  startHttpServer(({ url, headers: { host } }, response) => {
    if (url.includes('page_info=abc')) return [{ id: 2 }];
    const nextUrl = new URL(url, `http://${host}`);
    nextUrl.searchParams.set('page_info', 'abc');
    const link = `<${nextUrl}>; rel="next"`;
    return response.writeHead(200, { ...JSON_HEADERS, link }).end('[{"id":1}]');
  });
const parseMetadata = ({ text }) => JSON.parse(text.split('Response metadata: ')[1]);

test('an agent requests the next page with nextPageArguments, when select is set', async () => {
  const { url } = await servePages();
  const list = createHttpTool(url, {
    parameters: createObjectSchema({ page_info: { type: 'string' } }),
    query: { key: { secret: 'key' } },
    select: '[].id',
  });
  const createReply = ({ step, results }) =>
    step > 2
      ? { text: 'Done.' }
      : createToolCallReply('list', step === 2 ? parseMetadata(results[0]).nextPageArguments : {});
  const { result, requests } = await runAgent(
    { tools: { list } },
    { script: createReply, env: { KEY: 's3cret-value' } },
  );
  expect(listToolCalls(result)).toMatchObject([
    { output: [1], responseMetadata: { nextPage: `${url}/?page_info=abc` } },
    { output: [2], responseMetadata: undefined },
  ]);
  expect(requests.at(-1).prompt).not.toMatch(/s3cret|\[secret\]/);
});

test('web_fetch reads the next page with no approval', async () => {
  const { url } = await servePages();
  const createReply = ({ step, results }) =>
    step > 2
      ? { text: 'Done.' }
      : createToolCallReply('read', { url: step === 2 ? parseMetadata(results[0]).nextPage : url });
  const tools = { read: { type: 'web_fetch', allowPrivate: true } };
  const { result } = await runAgent({ tools }, { script: createReply, input: { url } });
  expect(listToolCalls(result)[1]).toMatchObject({ status: 'ok', output: { text: '[{"id":2}]' } });
});

test.each([
  ['<link rel=next href="?page=2">', SECOND_PAGE_URL],
  ['<base href="/docs/"><a rel="nofollow Next" href="2?a=1&amp;b=2">', 'https://a.test/docs/2?a=1&b=2'],
  ['<a rel=next href="#"><a rel=next href="javascript:void(0)">', undefined],
  ['<a rel=next href="/items"><a rel=prev href="?page=0">', undefined],
  ['<!-- <a rel=next href="?page=2"> -->', undefined],
])('findNextPageUrl for the HTML %s returns %s', (html, expected) => {
  expect(findNextPageUrl(html, 'https://a.test/items')).toBe(expected);
});

test('web_fetch sets nextPage from a link inside a nav element', async () => {
  const html = '<p>First.</p><nav><a rel="next" href="?page=2">Next</a></nav>';
  const { url } = await startHttpServer(createResponseHandler(200, { 'content-type': 'text/html' }, html));
  expect(await callTool({ type: 'web_fetch', allow: ['127.0.0.1'], allowPrivate: true }, { url })).toMatchObject({
    output: { text: 'First.' },
    responseMetadata: { nextPage: `${url}/?page=2` },
  });
});

test("a step's output is the response body, and a later step reads its nextPageArguments", async () => {
  const { url } = await servePages();
  const tool = { type: 'http', url, allowPrivate: true };
  const { runUntilEndOrPause } = await deployWorkflow({
    steps: [
      { id: 'first', tool, input: { page_info: 'start' } },
      {
        id: 'second',
        if: 'steps.first.responseMetadata.nextPage != `null`',
        tool,
        input: { page_info: '{{steps.first.responseMetadata.nextPageArguments.page_info}}' },
      },
    ],
    result: ['{{steps.first.output}}', '{{steps.second.output}}'],
  });
  expect((await runUntilEndOrPause()).output).toEqual([[{ id: 1 }], [{ id: 2 }]]);
});

describe('a write whose response has a Location header', () => {
  const location = '/tickets/4711';

  test.each([
    ['no body', '', { status: 201, location }],
    ['a body that fails select', 'Created', { status: 201, location, note: expect.stringContaining('select') }],
  ])('has the location in its result, with %s', async (_name, body, output) => {
    const { url } = await startHttpServer(createResponseHandler(201, { location }, body));
    expect(await callTool(createHttpTool(url, { method: 'POST', select: 'id' }), {})).toMatchObject({
      status: 'ok',
      output,
    });
  });

  test('has the value of a redacted body field masked in the location', async () => {
    const { url } = await startHttpServer(
      createResponseHandler(201, { ...JSON_HEADERS, location: '/people/078-05-1120' }, '{"ssn":"078-05-1120"}'),
    );
    const tools = { create: createHttpTool(url, { method: 'POST', approval: 'never' }) };
    const { result } = await runAgent(
      { tools, redact: ['ssn'] },
      { script: createReplyScript(createToolCallReply('create'), { text: 'Done.' }) },
    );
    expect(listToolCalls(result)[0].responseMetadata).toEqual({ location: '/people/[redacted]' });
  });

  test('sends the location to the model with the body', async () => {
    const { url } = await startHttpServer(
      createResponseHandler(202, { ...JSON_HEADERS, location }, '{"state":"queued"}'),
    );
    const tools = { create: createHttpTool(url, { method: 'POST', approval: 'never' }) };
    const { requests } = await runAgent(
      { tools },
      { script: createReplyScript(createToolCallReply('create'), { text: 'Done.' }) },
    );
    expect(requests[1].results[0].text).toBe(`{"state":"queued"}\n\nResponse metadata: {"location":"${location}"}`);
  });
});
