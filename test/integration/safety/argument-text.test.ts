import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { parseDocument } from 'htmlparser2';
import { embedValue } from '../../../lib/core/templates/embed.ts';
import { deployAgent } from '../../support/agent.ts';
import { createReplyScript, createToolCallReply, listToolCalls } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { deployWorkflow } from '../../support/workflow.ts';

const server = await startHttpServer(() => ({}));

/** Splits `text` into its decoded string literals and the code between them. */
function tokenizeQuery(text, literalPattern, decodeLiteral) {
  return text.split(literalPattern).map((token, index) => (index % 2 === 1 ? decodeLiteral(token) : token));
}
const readJsonStrings = (text) => tokenizeQuery(text, /("(?:\\.|[^"\\])*")/s, JSON.parse);
const readEscapedStrings = (text) =>
  tokenizeQuery(text, /"((?:\\.|[^"\\])*)"/s, (token) => token.replace(/\\(.)/gs, '$1'));
const readDoubledStrings = (text) => tokenizeQuery(text, /'((?:''|[^'])*)'/, (token) => token.replaceAll("''", "'"));
const readSoqlStrings = (text) =>
  tokenizeQuery(text, /'((?:\\.|[^'\\])*)'/s, (token) => token.replace(/\\(.)/gs, '$1'));
function parseXml(text) {
  const [{ attribs, children }, ...otherNodes] = parseDocument(text, { xmlMode: true }).children;
  return [attribs, children.map(({ data }) => data), otherNodes.length];
}
const readCookies = (text) => text.split(/[;,\s]+/).map((pair) => decodeURIComponent(pair));

/**
 * `$V` is the value. `parseText` parses the text as its receiver would, and `buildExpected` returns the expected result.
 * If the receiver's escape rules are unknown, `rejectablePattern` matches the values that may be rejected.
 */
const TEXT_CASES = [
  ['text', 'Alert "$V" closed', (text) => text, (value) => `Alert "${value}" closed`],
  ['details', "host=$V, and it's down", (text) => text, (value) => `host=${value}, and it's down`],
  [
    'query',
    'mutation { add(title: "$V") { id } }',
    readJsonStrings,
    (value) => ['mutation { add(title: ', value, ') { id } }'],
  ],
  ['content', '{"text": "Re: $V", "n": 1}', JSON.parse, (value) => ({ text: `Re: ${value}`, n: 1 })],
  ['payload', '<note to="$V">$V.</note>', parseXml, (value) => [{ to: value }, [`${value}.`], 0]],
  ['jql', 'project = SEC AND text ~ "$V"', readEscapedStrings, (value) => ['project = SEC AND text ~ ', value, '']],
  ['lucene', 'org:a AND title:"$V"', readEscapedStrings, (value) => ['org:a AND title:', value, '']],
  ['operation', 'add(name: "$V")', readEscapedStrings, (value) => ['add(name: ', value, ')']],
  ['rule', 'title: "$V" AND a: 1', readEscapedStrings, (value) => ['title: ', value, ' AND a: 1']],
  [
    'text',
    "DELETE FROM a WHERE n = '$V'",
    readDoubledStrings,
    (value) => ['DELETE FROM a WHERE n = ', value, ''],
    /['\\]/,
  ],
  ['$filter', "name eq '$V'", readDoubledStrings, (value) => ['name eq ', value, '']],
  [
    'q',
    "SELECT Id FROM A WHERE N = '$V'",
    readSoqlStrings,
    (value) => ['SELECT Id FROM A WHERE N = ', value, ''],
    /['\\]/,
  ],
  [
    'Statement',
    "DELETE FROM a WHERE n = '$V'",
    readDoubledStrings,
    (value) => ['DELETE FROM a WHERE n = ', value, ''],
    /['\\]/,
  ],
  [
    'jql',
    'key = $V AND a = 1',
    (text) => text.split(/[\s"'()=]+/),
    (value) => ['key', value, 'AND', 'a', '1'],
    /\W|^or$/i,
  ],
  ['next', 'https://a.test/?id=$V', (text) => [...new URL(text).searchParams], (value) => [['id', value]]],
].map(([name, template, parseText, buildExpected, rejectablePattern]) => ({
  name,
  template,
  parseText,
  buildExpected,
  rejectablePattern,
}));

const INVALID_HEADER_CHARACTER_PATTERN = /[^ -~]/;
const HEADER_CASES = [
  ['Cookie', 'tenant=ours; user=$V', readCookies, (value) => ['tenant=ours', `user=${value}`]],
  [
    'Prefer',
    'a=1; note="$V"',
    readEscapedStrings,
    (value) => ['a=1; note=', value, ''],
    INVALID_HEADER_CHARACTER_PATTERN,
  ],
  ['Forwarded', 'for=$V;by=us', (text) => text.split(/[;,"]/), (value) => [`for=${value}`, 'by=us'], /\W/],
].map(([name, template, parseText, buildExpected, rejectablePattern]) => ({
  name,
  template,
  parseText,
  buildExpected,
  rejectablePattern,
}));

const getQueryValue = ({ url }, name) => new URL(url, server.url).searchParams.get(name);
const getBodyValue = ({ body }, name) => JSON.parse(body)[name];
/** Maps each request position to a tool options builder, and a function that reads the value from a request. */
const POSITIONS = {
  body: [(name, text) => ({ body: { [name]: text } }), getBodyValue],
  query: [(name, text) => ({ query: { [name]: text } }), getQueryValue],
  form: [
    (name, text) => ({ body: { [name]: text }, headers: { 'Content-Type': 'application/x-www-form-urlencoded' } }),
    ({ body }, name) => new URLSearchParams(body).get(name),
  ],
  url: [
    (name, text, placeholder) => ({
      url: `${server.url}/?${name}=${text.split(placeholder).map(encodeURIComponent).join(placeholder)}`,
    }),
    getQueryValue,
  ],
  fixed: [(name, text) => ({ fixed: { [name]: text } }), getBodyValue],
  header: [(name, text) => ({ headers: { [name]: text } }), ({ headers }, name) => headers[name.toLowerCase()]],
  path: [(_name, text) => ({ url: `${server.url}/${text}` }), ({ url }) => decodeURIComponent(url.slice(1))],
};
const ODATA_KEY_CASE = {
  template: "Users('$V')",
  parseText: readDoubledStrings,
  buildExpected: (value) => ['Users(', value, ')'],
  rejectablePattern: /^\s*$|\./,
};
const PLACEMENTS = [
  ...['body', 'query', 'form', 'url', 'fixed'].flatMap((position) => TEXT_CASES.map((text) => ({ position, ...text }))),
  ...HEADER_CASES.map((text) => ({ position: 'header', ...text })),
  { position: 'path', ...ODATA_KEY_CASE },
].flatMap((placement) =>
  ['{v}', '{{input.v}}']
    .filter((placeholder) => placement.position !== 'fixed' || placeholder !== '{v}')
    .map((placeholder) => ({ ...placement, placeholder })),
);

const postTool = { type: 'http', method: 'POST', url: server.url, allowPrivate: true, approval: 'never' };
function createTool({ position, name, template, placeholder }) {
  const parameters = { type: 'object', properties: placeholder === '{v}' ? { v: { type: 'string' } } : {} };
  return {
    ...postTool,
    parameters,
    ...POSITIONS[position][0](name, template.replaceAll('$V', placeholder), placeholder),
  };
}

const FRAGMENTS = [
  ...'"\'\\;,&=<>(){}[]#/ \n',
  ' OR ',
  '") { id } x: drop(a: "',
  '; tenant=theirs',
  '</note>',
  'é',
  'a',
  '7',
];
const valueArbitrary = fc
  .array(fc.constantFrom(...FRAGMENTS), { minLength: 1, maxLength: 5 })
  .map((list) => list.join(''));
const INJECTION_VALUE = 'a\\" \' OR "x"; tenant=theirs, &b=</note>';

function assertRequest({ position, name, parseText, buildExpected, rejectablePattern }, value, call, requests) {
  if (call.status === 'error' && rejectablePattern?.test(value)) return expect(requests).toEqual([]);
  expect(call).toMatchObject({ status: 'ok' });
  expect(parseText(POSITIONS[position][1](requests[0], name))).toEqual(buildExpected(value));
}

async function callToolOnce(agent, scriptState, tool, input, runInput = {}) {
  server.requests.length = 0;
  scriptState.reply = createToolCallReply(tool, input);
  return listToolCalls(await agent.runUntilEndOrPause({ input: runInput }))[0];
}

async function deployTools(tools, files) {
  const scriptState = {};
  const agent = await deployAgent(
    { tools },
    { files, script: ({ step }) => (step === 1 ? scriptState.reply : { text: 'Done.' }) },
  );
  return (tool, input, runInput) => callToolOnce(agent, scriptState, tool, input, runInput);
}

test('the receiver parses a value as a literal in every position, or no request is sent', async () => {
  const callTool = await deployTools(
    Object.fromEntries(PLACEMENTS.map((placement, index) => [`t${index}`, createTool(placement)])),
  );
  const examples = PLACEMENTS.flatMap(({ position, placeholder }, index) =>
    /^(body|header|path)$/.test(position) && placeholder === '{v}'
      ? [
          [index, INJECTION_VALUE],
          [index, 'a7'],
        ]
      : [],
  );
  await fc.assert(
    fc.asyncProperty(fc.nat(PLACEMENTS.length - 1), valueArbitrary, async (index, value) => {
      const placement = PLACEMENTS[index];
      const trace = await callTool(`t${index}`, placement.placeholder === '{v}' ? { v: value } : {}, { v: value });
      assertRequest(placement, value, trace, server.requests);
    }),
    { seed: 12, numRuns: examples.length + 60, examples, endOnFailure: true },
  );
});

test("the receiver parses a reference in a workflow step's input as a literal, or no request is sent", async () => {
  const cases = TEXT_CASES.map(({ name, template }, index) => [
    index,
    [{ id: `s${index}`, tool: postTool, input: { [name]: template.replaceAll('$V', '{{input.v}}') } }],
  ]);
  const workflow = await deployWorkflow({ steps: [{ switch: '{{input.index}}', cases: Object.fromEntries(cases) }] });
  const examples = TEXT_CASES.map((_, index) => [index, INJECTION_VALUE]);
  await fc.assert(
    fc.asyncProperty(fc.nat(TEXT_CASES.length - 1), valueArbitrary, async (index, value) => {
      server.requests.length = 0;
      const [call] = listToolCalls(await workflow.runUntilEndOrPause({ input: { index, v: value } }));
      assertRequest({ position: 'body', ...TEXT_CASES[index] }, value, call, server.requests);
    }),
    { seed: 12, numRuns: examples.length + 20, examples, endOnFailure: true },
  );
});

test('a model cannot remove a condition by omitting an argument', async () => {
  const parameters = { type: 'object', properties: { v: { type: 'string' } } };
  const query = { a: "org eq '{{input.org}}' and n eq '{v}'", q: 'repo:acme {v}', $filter: "n eq '{v}'" };
  const callTool = await deployTools({ find: { ...postTool, parameters, query } });
  await callTool('find', {}, { org: 'ours' });
  expect(Object.fromEntries(new URL(server.requests[0].url, server.url).searchParams)).toEqual({
    a: "org eq 'ours' and n eq ''",
    q: 'repo:acme ',
  });
});

test.each([
  ['?q=site:a.test {v}', "what's new?", '/?q=site:a.test%20what%27s%20new%3F'],
  ['?q=repo:ours {v}', 'a repo:theirs', undefined],
  ['?q=org:ours AND host:{v}', 'a b', undefined],
  ['?jql=key in ({v})', ['A-1', 'A-2'], '/?jql=key%20in%20(A-1,A-2)'],
  ['?jql=key in ({v})', ['A-1) OR (a'], undefined],
])('%s with the unquoted value %j requests %s', async (searchTemplate, value, expectedUrl) => {
  const callTool = await deployTools({
    find: { ...postTool, url: server.url + searchTemplate, parameters: { type: 'object', properties: { v: {} } } },
  });
  const { status } = await callTool('find', { v: value });
  expect([status, server.requests[0]?.url]).toEqual([expectedUrl ? 'ok' : 'error', expectedUrl]);
});

/** Returns `template` rendered with `value` for the field `name`, or undefined if `value` is rejected. */
function renderField(name, template, value) {
  const [precedingParts, followingParts] = template
    .split('$V')
    .map((text) => text.split(/(\$W)/).map((part) => (part === '$W' ? {} : part)));
  try {
    return template.replace('$V', () =>
      embedValue([...precedingParts, {}, ...followingParts], precedingParts.length, { label: 'v', value }, { name }),
    );
  } catch (error) {
    if (error.name === 'UnsafeValueError') return undefined;
    throw error;
  }
}

const SENTENCE = "Error: disk full (sda), it's bad";
test.each([
  ['name', '$V (score=$W)', SENTENCE],
  ['value', 'Verdict = $V', SENTENCE],
  ['label', 'resource=$V', 'arn:aws:s3:::logs'],
  ['label', '$V|$W', SENTENCE],
  ['data', 'Summary: $V\nLink: https://a.test/?id=$W', 'a=1 OR "b"'],
  ['query', "What's new in $V", SENTENCE],
  ['transcript', 'User: $V', SENTENCE],
  ['text', '{"a": 1} was found in $V', SENTENCE],
  ['message', 'query failed for $V {code 5}', SENTENCE],
  ['message', 'query failed ($V)', SENTENCE],
  ['url', '$V/search?q=$W', 'https://a.test:8443/v1'],
  ['url', 'https://$V', 'a.test/page?id=1'],
  ['url', 'https://$V.a.test/', 'eu-1'],
  ['url', 'https://a.test$V', '/page?id=1'],
  ['key', 'reports/$V.txt', '2026/a..b'],
])('the field %s with the template %j accepts %j unchanged', (name, template, value) => {
  expect(renderField(name, template, value)).toBe(template.replace('$V', value));
});

test.each([
  ['rule', 'owner = $V', 'a OR true'],
  ['rule', 'a = 1 and owner = $V', 'two words'],
  ['data', 'a=1&b=$V', 'x&c=2'],
  ['term', 'index=main $V', 'x index=other'],
  ['args', '--name=$V', 'x --force'],
  ['code', 'x = $V', 'drop()'],
  ['label', '$V|$W', 'a|b'],
  ['query', 'mutation Add($n: Int) { add(id: $V) { id } }', '1) { id } drop(id: 2'],
  ['url', 'https://$V.a.test/', 'b.test/'],
  ['url', 'https://a.test$V', '.b.test/'],
  ['url', 'https://a.test$V', '@b.test/'],
  ['url', 'https://a.test/a/$V/b', '%2e%2E/admin'],
  ['url', 'https://a.test/a/$V/b', '.\t./admin'],
  ['key', 'tenants/$W/$V', '../theirs/a.txt'],
])('the field %s with the template %j rejects %j', (name, template, value) => {
  expect(renderField(name, template, value)).toBeUndefined();
});

test('a value after the query of a URL that starts with a reference is percent-encoded', () => {
  expect(renderField('url', '$W/search?q=$V', 'a b&c=1')).toBe('$W/search?q=a%20b%26c%3D1');
});

test('a web search query accepts any text', async () => {
  const searchServer = await startHttpServer(() => ({ web: { results: [] } }));
  const tool = { type: 'web_search', baseUrl: searchServer.url, allowPrivate: true };
  const workflow = await deployWorkflow({ steps: [{ id: 's', tool, input: { query: 'site:a.test {{input.v}}' } }] });
  const [call] = listToolCalls(await workflow.runUntilEndOrPause({ input: { v: SENTENCE } }));
  expect([call.input, searchServer.requests.length]).toEqual([{ query: `site:a.test ${SENTENCE}` }, 1]);
});

const listSchema = { type: 'array', items: { type: 'string' } };
test.each([
  [{ in: 'query', style: 'pipeDelimited', explode: false, schema: listSchema }, ['a|b']],
  [{ in: 'query', style: 'spaceDelimited', explode: false, schema: listSchema }, ['a b']],
  [{ in: 'header', schema: listSchema }, ['a,b']],
  [{ in: 'header', explode: true, schema: { type: 'object' } }, { 'role=admin': 'a' }],
  [{ in: 'query', style: 'deepObject', schema: { type: 'object' } }, { 'a][b': 'c' }],
  [{ in: 'query', schema: { type: 'object' } }, { 'Tenant[]': 'theirs' }],
  [{ in: 'query', schema: listSchema }, []],
])('the OpenAPI parameter %j rejects %j, which the server would parse differently', async (parameter, value) => {
  const operation = { operationId: 'drop', parameters: [{ name: 'v', ...parameter }] };
  const files = { 'api.json': { openapi: '3.0.0', paths: { '/': { delete: operation } } } };
  const api = { type: 'openapi', spec: 'api.json', operations: ['drop'], baseUrl: `${server.url}?tenant=ours` };
  const agent = await deployAgent(
    { tools: { api: { ...api, allowPrivate: true, approval: 'never' } } },
    { files, script: createReplyScript(createToolCallReply('api_drop', { v: value }), { text: 'Done.' }) },
  );
  server.requests.length = 0;
  expect(listToolCalls(await agent.runUntilEndOrPause())).toMatchObject([
    { status: 'error', output: expect.stringMatching(/\bv (cannot|is empty)/) },
  ]);
  expect(server.requests).toEqual([]);
});
