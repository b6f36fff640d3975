import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { callTool } from '../../support/agent.ts';
import { getCorpusPath } from '../../support/corpus.ts';
import { createResponseHandler } from '../../support/network-tools.ts';
import { startHttpServer } from '../../support/server.ts';

const servePage = (file, status = 200) =>
  startHttpServer(
    createResponseHandler(status, { 'content-type': 'text/html' }, readFileSync(getCorpusPath('web', file))),
  );
const searchWeb = ({ url }) =>
  callTool({ type: 'web_search', baseUrl: url, allowPrivate: true, maxResults: 20 }, { query: 'anything' });

test.each(['duckduckgo-html-results.html', 'duckduckgo-html-results-with-ad.html'])(
  '%s returns its ten results, with direct links',
  async (file) => {
    const result = {
      title: expect.stringMatching(/\w/),
      url: expect.stringMatching(/^https?:\/\/(?!duckduckgo)/),
      snippet: expect.stringMatching(/^[^<]+$/),
    };
    expect((await searchWeb(await servePage(file))).output).toEqual({ results: Array(10).fill(result) });
  },
);

test.each([200, 202])('the challenge page with status %i is an error', async (status) => {
  const call = await searchWeb(await servePage('duckduckgo-html-challenge.html', status));
  expect(call).toMatchObject({ status: 'error', output: expect.stringContaining('challenge') });
});

test.each([
  [
    'article-autogen-blog.html',
    /^Does Model and Inference Parameter Matter/,
    /gpt-3\.5-turbo/,
    /Recent posts|Copyright/,
  ],
  ['article-v8-blog.html', /V8/, /WebAssembly/, /Edit this page|Except as otherwise noted/],
])('%s is read without its boilerplate', async (file, title, content, boilerplate) => {
  const { url } = await servePage(file);
  const { output } = await callTool({ type: 'web_fetch', allowPrivate: true }, { url }, { input: { url } });
  expect(readFileSync(getCorpusPath('web', file), 'utf8')).toMatch(boilerplate);
  expect(output).toMatchObject({ title: expect.stringMatching(title), text: expect.stringMatching(content) });
  expect(output.text).not.toMatch(boilerplate);
});
