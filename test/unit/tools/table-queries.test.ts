import { describe, expect, test } from '@jest/globals';
import { runner } from '../../../lib/tools/analyse-tool-result/run.ts';
import { buildPreview } from '../../../lib/tools/preview.ts';
import { callToolsAfterFetch } from '../../support/fetched-result.ts';

const lines = Array.from(
  { length: 9000 },
  (_, index) => `${index},${index % 3 ? 'open' : 'closed'},"1,5",${index < 2 ? 'TRUE' : 'FALSE'}`,
);
const ORDERS_CSV = ['Amount,Order Status,Unit-Price (EUR),Paid', ...lines, 'Total,,,'].join('\r\n');
const WORKBOOK = '[Sheet Q1 Sales]\nitem,Amount\na,1\nb,2\n\n[Sheet Costs]\nitem,amount\na,5';
const STATUS_COUNTS = [
  ['open', 6000],
  ['closed', 3000],
];

function analyseResult(output, args) {
  return runner.run(
    {},
    { id: 'c1', ...args },
    { listEarlierCalls: () => [{ id: 'c1', readOutput: async () => output }] },
  );
}

describe('a query on a table', () => {
  test.each([
    ['length([?Amount > `8990`])', 9],
    ['max([].Amount)', 8999],
    ['max([].amount)', 8999],
    ["length([?Order Status == 'closed'])", 3000],
    ["length([?order_status == 'closed'])", 3000],
    ["length([?'Order Status' == 'closed'])", 3000],
    ['length([?"order status" == \'Order Status\'])', 0],
    ['sum([].Unit-Price (EUR))', 13_500],
    ["length([?Paid == 'TRUE'])", 2],
    ["length([?Amount == '4711'])", 1],
    ["length([?'8990' < Amount])", 9],
    ["length([?Unit-Price (EUR) == '1,5'])", 9000],
    ['[].{n: amount} | [-1].n', 8999],
    ['length(group_by(@, &Order Status).closed)', 3000],
  ])('%s returns %s', async (query, expected) => {
    expect((await analyseResult(ORDERS_CSV, { query })).result).toBe(expected);
  });

  test.each(['Order Status', '"Order Status"', "'Order Status'", '`Order Status`', 'orderStatus'])(
    'counts by %s',
    async (countBy) => {
      expect(await analyseResult(ORDERS_CSV, { countBy })).toMatchObject({ rows: 9000, counts: STATUS_COUNTS });
    },
  );

  test('counts by two columns, and lists one', async () => {
    expect(await analyseResult(ORDERS_CSV, { countBy: '[Order Status, paid]' })).toMatchObject({ distinct: 4 });
    expect(await analyseResult(ORDERS_CSV, { query: 'amount', limit: 2 })).toMatchObject({ result: [0, 1] });
  });

  test.each([{ query: 'length([?price > `1`])' }, { query: '[?Paid == "yes"]' }, { countBy: 'price' }])(
    '%j throws an error that lists the columns',
    async (args) => {
      await expect(analyseResult(ORDERS_CSV, args)).rejects.toThrow(
        'The columns are "Amount", "Order Status", "Unit-Price',
      );
    },
  );

  test('converts a literal in the format of the file, and rejects an ambiguous literal', async () => {
    const table = 'zip;day;amount\n00501;31.01.2024;1.500,00\n10001;01.02.2024;2,50';
    expect((await analyseResult(table, { query: '[?zip == `10001`].amount' })).result).toEqual([2.5]);
    expect((await analyseResult(table, { query: "[?day >= '01.02.2024'].zip" })).result).toEqual(['10001']);
    await expect(analyseResult(table, { query: "[?amount == '1.500']" })).rejects.toThrow('is ambiguous');
    await expect(analyseResult(table, { query: "[?day == '01/02/2024']" })).rejects.toThrow('is ambiguous');
  });

  test('resolves each column name in the selected sheet', async () => {
    expect((await analyseResult(WORKBOOK, { query: 'sum(Q1 Sales[].amount)' })).result).toBe(3);
    expect((await analyseResult(WORKBOOK, { query: 'sum(costs[].Amount)' })).result).toBe(5);
  });

  test('reports the skipped rows, within the result size limit', async () => {
    const queryOutput = await analyseResult(ORDERS_CSV, { query: '@' });
    expect(queryOutput.notes).toContain('{"Amount":"Total"}');
    expect(JSON.stringify(queryOutput).length).toBeLessThanOrEqual(6000);
  });

  test('queries a table in the text field of a result that has nextPage', async () => {
    const page = { text: ORDERS_CSV, nextPage: 'https://example.test/2' };
    expect((await analyseResult(page, { query: 'max([].amount)' })).result).toBe(8999);
    expect((await analyseResult(page, { countBy: 'Order Status' })).counts).toEqual(STATUS_COUNTS);
    expect((await analyseResult(page, { query: 'nextPage' })).result).toBe(page.nextPage);
  });
});

test('nested records can be counted by a name with a space', async () => {
  const records = [{ tags: [], 'Order Status': 'open' }, { 'Order Status': 'open' }];
  expect((await analyseResult(records, { countBy: 'Order Status' })).counts).toEqual([['open', 2]]);
});

test('accepts a field that is absent from some records', async () => {
  expect((await analyseResult([{ a: 1 }, { a: 2, error: 'x' }], { query: 'length([?error])' })).result).toBe(1);
});

test.each([
  ['CSV', 'id,n\n1234567890123456789,1\n1234567890123456790,1'],
  ['JSON Lines', '{"id":1234567890123456789}\n{"id":1234567890123456790}'],
  ['JSON', [{ id: 1234567890123456789n }, { id: 1234567890123456790n }]],
])('countBy and buildPreview preserve 64-bit ids in %s', async (_, output) => {
  expect((await analyseResult(output, { countBy: 'id' })).counts).toEqual([
    [1234567890123456789n, 1],
    [1234567890123456790n, 1],
  ]);
  expect(buildPreview(output, { id: 'c1', maxChars: 600 })).toContain('{"id":1234567890123456789');
});

test('CSV from a tool is previewed and queried as rows, and searched as raw text', async () => {
  expect(buildPreview(ORDERS_CSV, { id: 'c1', maxChars: 600 })).toMatch(/CSV, 9000 rows.*"Total".*\{"Amount":0,/s);
  const [maximumCall, searchCall] = await callToolsAfterFetch(ORDERS_CSV, 'analyse_tool_result', [
    { id: 'c1', query: 'max([].amount)' },
    { id: 'c1', search: '8999,open' },
  ]);
  expect(maximumCall.output.result).toBe(8999);
  expect(searchCall.output.matches).toMatchObject([{ line: 9001 }]);
});

test('the error for an unknown column states that the header is ambiguous', async () => {
  const text = 'Region,North\nShop,Visitors\nRome,1\nOslo,2';
  await expect(analyseResult(text, { query: 'sum([].Visitors)' })).rejects.toThrow('The header is ambiguous');
});
