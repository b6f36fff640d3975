import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { paginateItems, paginateText } from '../../../lib/tools/analyse-tool-result/page.ts';
import { callToolsAfterFetch } from '../../support/fetched-result.ts';

const rows = Array.from({ length: 900 }, (_, index) => ({
  n: index,
  action: index % 3 ? 'ALLOW' : 'BLOCK',
  http: { uri: `/${index % 2}` },
}));
const jsonLines = rows.map((row) => JSON.stringify(row)).join('\n');

async function analyseResult(body, ...inputs) {
  const calls = await callToolsAfterFetch(
    body,
    'analyse_tool_result',
    inputs.map((input) => ({ id: 'c1', ...input })),
  );
  for (const { output } of calls) expect(JSON.stringify(output).length).toBeLessThanOrEqual(6000);
  return calls.map(({ output }) => output);
}

test('lists earlier calls', async () => {
  const [{ calls }] = await analyseResult(jsonLines, { id: undefined });
  expect(calls[0]).toEqual({ id: 'c1', tool: 'fetch', input: '{}', status: 'ok', bytes: expect.any(Number) });
});

test.each([
  ['JSON', rows],
  ['JSON Lines', jsonLines],
])('filters, counts and groups %s', async (_format, body) => {
  const [count, groups, pairs, page] = await analyseResult(
    body,
    { query: "length([?action=='BLOCK'])" },
    { countBy: 'action', query: '', search: '', line: 0, limit: 0 },
    { query: '[?n < `3`]', countBy: '[action, http.uri]', limit: 1 },
    { query: '[].n', offset: 10, limit: 2 },
  );
  expect(count).toEqual({ result: 300 });
  expect(groups).toEqual({
    rows: 900,
    distinct: 2,
    counts: [
      ['ALLOW', 600],
      ['BLOCK', 300],
    ],
  });
  expect(pairs).toMatchObject({ rows: 3, distinct: 3, counts: [[['BLOCK', '/0'], 1]] });
  expect(page).toEqual({ total: 900, result: [10, 11], more: 'Repeat with offset 12.' });
});

test('parses JSON Lines inside a field, and reports the skipped lines', async () => {
  const [output] = await analyseResult({ log: `${jsonLines}\n{"n": 9` }, { query: 'log', countBy: 'action' });
  expect(output).toMatchObject({ rows: 900, skipped: expect.stringContaining('line 901') });
});

test('returns the shape of the data when a query fails or matches nothing', async () => {
  const outputs = await analyseResult(
    { rows },
    { query: 'row' },
    { query: '[?' },
    { countBy: 'n' },
    { query: 'rows', countBy: 'uri' },
  );
  for (const output of outputs) expect(JSON.stringify(output)).toContain('{n, action, http: {uri}}');
});

test('counts every match of search, and reads from the offset of a match in a 2 MB line', async () => {
  const text = `first\n${'x'.repeat(1e6)}Needle (a+)${'y'.repeat(1e6)}\n${'needle (A+) needle (a+)\n'.repeat(500)}`;
  const [searchResult, laterPage, readResult, lastLine] = await analyseResult(
    text,
    { search: 'needle (a+)' },
    { search: 'needle (a+)', offset: 1000 },
    { line: 2, offset: 1e6, limit: 12 },
    { line: 502 },
  );
  expect(searchResult).toMatchObject({ total: 1001, matchingLines: 501, more: 'Repeat with offset 20.' });
  expect(searchResult.matches[0]).toEqual({ line: 2, offset: 1e6, text: expect.stringContaining('xNeedle (a+)y') });
  expect(laterPage.matches).toMatchObject([{ line: 502, offset: 12 }]);
  expect(readResult).toMatchObject({ text: 'Needle (a+)y', more: 'Repeat with offset 1000012.' });
  expect(lastLine).toEqual({ characters: 24, text: 'needle (A+) needle (a+)\n' });
});

test('finds text that JSON escapes', async () => {
  const [searchResult] = await analyseResult([{ path: 'D:\\' }, { path: 'C:\\Windows' }], { search: 'C:\\Windows' });
  expect(searchResult).toMatchObject({ total: 1, matches: [{ line: 2 }] });
});

test('returns a hint for reading an item that exceeds the page limit', async () => {
  const [list, item] = await analyseResult([{ text: '"'.repeat(9000) }, 2], { query: '@' }, { query: '@ | [0]' });
  expect(list).toMatchObject({ cut: expect.stringContaining('| [0]'), more: 'Repeat with offset 1.' });
  expect(item).toMatchObject({ characters: 18011, more: expect.any(String) });
});

test('returns a specific error for each invalid argument', async () => {
  const outputs = await analyseResult(
    'a\nb',
    { id: 'c99' },
    { query: 'a' },
    { line: 3 },
    { offset: 4 },
    { offset: -1 },
    { search: 'a'.repeat(201) },
  );
  expect(outputs).toEqual(
    ['c1 (fetch)', 'not JSON', 'the last is 2', '3 characters', 'negative', 'at most 200'].map((part) =>
      expect.stringContaining(part),
    ),
  );
});

test('pagination by offset returns every character and item exactly once', () => {
  const collectPages = (getPage, offset = 0) => {
    const page = getPage({ offset, limit: Infinity });
    expect(JSON.stringify(page).length).toBeLessThanOrEqual(6000);
    return [page, ...(page.more ? collectPages(getPage, Number(/\d+/.exec(page.more))) : [])];
  };
  fc.assert(
    fc.property(fc.string({ unit: fc.constantFrom('😀', 'a', '"', '\u0001'), maxLength: 12 }), (fragment) => {
      const text = fragment.repeat(2000);
      const texts = collectPages((range) => paginateText(text, range)).map((page) => page.text);
      expect(texts.join('')).toBe(text);
      expect(texts.every((part) => part.isWellFormed())).toBe(true);
      const items = Array.from({ length: 2000 }, (_, index) => fragment + index);
      expect(collectPages((range) => paginateItems('items', items, range)).flatMap((page) => page.items)).toEqual(
        items,
      );
    }),
    { seed: 4, numRuns: 30 },
  );
});
