import { describe, expect, test } from '@jest/globals';
import { toRecordedRun } from '../../../lib/evals/recording.ts';
import { evaluateCallQuery } from '../../../lib/tools/results/call-query.ts';
import { runAgent } from '../../support/agent.ts';
import { createHttpTool, createReplyScript, createToolCallReply, listToolCalls } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { readAllFiles } from '../../support/stored-text.ts';

const OWNER = 'owner-7731@example.com';
const DONE_REPLY = { text: 'Done.' };
const HOSTS = Array.from({ length: 900 }, (_, index) => ({ id: `i-${index}`, isPublic: index % 3 === 0 }));

const requestUrls = [];
const server = await startHttpServer(({ url }, response) => {
  requestUrls.push(url);
  const { pathname, searchParams } = new URL(url, 'http://localhost');
  if (pathname === '/unavailable') return response.writeHead(400).end('No such page.');
  if (pathname === '/text')
    return response.writeHead(200, { 'content-type': 'text/plain' }).end(searchParams.get('id'));
  return { owner: OWNER, hosts: HOSTS };
});
const createQueryableTool = (path) => createHttpTool(server.url + path, { queryable: true });
const createQueryCall = (query, tool = 'hosts') => ({ tool, input: { _query: query } });

describe('queryable', () => {
  test('the model gets the value of _query, the server gets only the arguments, and the result is stored', async () => {
    const { result, requests } = await runAgent(
      { tools: { hosts: createQueryableTool('/count'), other: createHttpTool(server.url) } },
      {
        script: createReplyScript(
          createToolCallReply('hosts', { id: 'a', _query: 'length(hosts[?isPublic])' }),
          createToolCallReply('analyse_tool_result', { id: 'c1', query: 'hosts[-1].id' }),
          createToolCallReply('other', { _query: 'hosts' }),
          DONE_REPLY,
        ),
      },
    );
    expect(requests[0].tools.map(({ parameters }) => '_query' in parameters.properties)).toEqual([true, false, false]);
    expect(requests.at(-1).results.map(({ text }) => text)).toEqual([
      '{"id":"c1","result":300}',
      '{"result":"i-899"}',
      expect.stringContaining('no parameter "_query"'),
    ]);
    expect(requestUrls.filter((url) => url.startsWith('/count'))).toEqual(['/count?id=a']);
    expect(listToolCalls(result)[0]).toMatchObject({
      input: { id: 'a' },
      query: 'length(hosts[?isPublic])',
      outputBytes: JSON.stringify({ owner: OWNER, hosts: HOSTS }).length,
    });
    expect(toRecordedRun(result).replies[0].calls[0].input).toEqual({ id: 'a', _query: 'length(hosts[?isPublic])' });
  });

  test('a failed query returns its error and a preview, and a failed call returns its own error', async () => {
    const calls = [
      ...['hosts[?', 'hosts', 7, ''].map((query) => createQueryCall(query)),
      createQueryCall('a', 'broken'),
    ];
    const { result } = await runAgent(
      { tools: { hosts: createQueryableTool('/failures'), broken: createQueryableTool('/unavailable') } },
      { script: createReplyScript({ calls }, DONE_REPLY) },
    );
    expect(listToolCalls(result).map(({ status, output }) => [status, output])).toEqual([
      ['ok', expect.stringMatching(/JMESPath expression failed.*with id "c1"/s)],
      ['ok', expect.stringMatching(/the limit is 6000.*with id "c2"/s)],
      ['ok', expect.stringMatching(/must be a string.*with id "c3"/s)],
      ['ok', expect.stringMatching(/^Preview of JSON/)],
      ['error', expect.stringContaining('No such page.')],
    ]);
    expect(requestUrls.filter((url) => url === '/failures')).toHaveLength(4);
  });

  test.each([{ more: 'Truncated to 1 row.' }, { isComplete: false, gaps: ['A region failed.'] }])(
    'the value of a query keeps %j',
    (fields) => {
      const limits = { inlineChars: 6000, previewChars: 1000 };
      const answer = evaluateCallQuery({ ...fields, rows: [1] }, 'length(rows)', 'c1', limits);
      expect(answer).toEqual({ id: 'c1', ...fields, result: 1 });
    },
  );

  test('an approval rule reads the full result, and neither a rule nor web_fetch trusts a query value', async () => {
    const url = `${server.url}/composed`;
    const approval = { unless: 'contains(results.hosts[].hosts[].id, args.id)' };
    const tools = {
      hosts: createQueryableTool('/rules'),
      isolate: createHttpTool(server.url, { method: 'POST', approval }),
      web_fetch: null,
    };
    const query = `{hosts: [{id: 'i-forged'}], url: join('', ['${server.url}/com', 'posed'])}`;
    const calls = [
      { tool: 'isolate', input: { id: 'i-899' } },
      { tool: 'isolate', input: { id: 'i-forged' } },
      { tool: 'web_fetch', input: { url } },
    ];
    const { result } = await runAgent(
      { tools },
      { script: createReplyScript({ calls: [createQueryCall(query)] }, { calls }) },
    );
    const [queryCall, ...laterCalls] = listToolCalls(result);
    expect(queryCall.output.result).toEqual({ hosts: [{ id: 'i-forged' }], url });
    expect(laterCalls.map(({ status }) => status)).toEqual(['ok', 'waiting', 'waiting']);
  });

  test('a query can neither read a redacted value nor confirm a guess of it', async () => {
    const queries = ['owner', `owner == '${OWNER}'`, `'${OWNER}'`, "join('', ['owner-7731@', 'example.com'])"];
    const { result, requests, directory } = await runAgent(
      { redact: ['owner'], tools: { hosts: createQueryableTool('/masked') } },
      {
        input: { owner: OWNER },
        script: createReplyScript({ calls: queries.map((query) => createQueryCall(query)) }, DONE_REPLY),
      },
    );
    expect(requests[1].results.map(({ value }) => value.result)).toEqual(['[redacted]', false, OWNER, OWNER]);
    expect(JSON.stringify(result)).not.toContain(OWNER);
    expect(readAllFiles(directory)).not.toContain(OWNER);
  });
});

test('a data result is inline up to 6,000 characters, and only one line of JSON text is minified', async () => {
  const texts = ['x'.repeat(6000), 'x'.repeat(6001), '{"a b": [1.50, "c\\" d"], "1": 2}', '{\n  "a": 1\n}', '[a, b]'];
  const { result, requests } = await runAgent(
    { tools: { echo: createHttpTool(`${server.url}/text`) } },
    { script: createReplyScript({ calls: texts.map((id) => ({ tool: 'echo', input: { id } })) }, DONE_REPLY) },
  );
  const [inlineText, preview, ...jsonTexts] = requests[1].results.map(({ text }) => text);
  expect(inlineText).toBe(texts[0]);
  expect(preview).toMatch(/^Preview of text/);
  expect(preview).toHaveLength(1000);
  expect(jsonTexts).toEqual(['{"a b":[1.50,"c\\" d"],"1":2}', texts[3], texts[4]]);
  expect(listToolCalls(result)[2].output).toBe(texts[2]);
});

test('a prefetched result is inline up to 12,000 characters', async () => {
  const text = 'x'.repeat(12_000);
  const { requests } = await runAgent(
    {
      tools: { echo: createHttpTool(`${server.url}/text`) },
      prefetch: [{ tool: 'echo', input: { id: '{{input.text}}' } }],
    },
    { input: { text }, script: createReplyScript(DONE_REPLY) },
  );
  expect(requests[0].results.map((result) => result.text)).toEqual([text]);
});
