import { expect, test } from '@jest/globals';
import { strFromU8, strToU8, unzipSync, zipSync } from 'fflate';
import { parseSheets } from '../../../../lib/io/documents/csv.ts';
import { readDocument } from '../../../../lib/io/documents/index.ts';
import { buildTableData } from '../../../../lib/io/documents/table-data.ts';
import { createXlsx } from '../../../support/document-samples.ts';

async function readWorkbook(bytes) {
  const { text, readSheets } = await readDocument({ name: 'a.xlsx', bytes }, 'xlsx');
  const { data, notes } = buildTableData(await readSheets());
  return { text, rows: data, notes: notes.join('\n') };
}

function createMergedWorkbook(rows, ranges) {
  const parts = unzipSync(createXlsx({ S: rows }));
  const mergeCellsXml = ranges.map((range) => `<mergeCell ref="${range}"/>`).join('');
  return zipSync({
    ...parts,
    'xl/S.xml': strToU8(`${strFromU8(parts['xl/S.xml'])}<mergeCells>${mergeCellsXml}</mergeCells>`),
  });
}

test.each([
  ['0', '0.4', 0.4, '0.4'],
  ['#,##0.00', '1500', 1500, '"1,500.00"'],
  ['0%', '0.1234', 0.1234, '12.34%'],
  ['"$"#,##0;[Red]"$"#,##0', '-1234.5', -1234.5, '"-$1,234.5"'],
  ['#,##0,"k"', '12345', 12345, '12345'],
  ['# ?/?', '1.5', 1.5, '1.5'],
  [0, '0.30000000000000004', 0.3, '0.3'],
  [0, '7615917337495251231', 7615917337495251231n, '7615917337495251231'],
  ['00000', '501', '00501', '00501'],
  ['000\\-00\\-0000', '78051120', '078-05-1120', '078-05-1120'],
  ['[&lt;=9999999]###\\-####;\\(###\\)\\ ###\\-####', '4155550100', '(415) 555-0100', '(415) 555-0100'],
  ['mm/dd/yy', '45323', '2024-02-01', '2024-02-01'],
])(
  'with number format %s, the cell %s has the expected row value, and its text is not rounded',
  async (format, content, value, expectedText) => {
    const cells = [
      ['key', 'value'],
      ['a', `<c s="1"><v>${content}</v></c>`],
    ];
    const { text, rows } = await readWorkbook(createXlsx({ S: cells }, { formats: [format] }));
    expect(rows).toEqual([{ key: 'a', value }]);
    expect(text).toBe(`[Sheet S]\nkey,value\na,${expectedText}`);
    expect(buildTableData(parseSheets(text)).data).toEqual(rows);
  },
);

test('numeric strings, booleans and error values are converted to the type of their column', async () => {
  const { rows } = await readWorkbook(
    createXlsx({
      S: [
        ['amount', 'zip', 'paid'],
        ['1,200.50', '00501', '<c t="b"><v>1</v></c>'],
        [3, 10001, '<c t="b"><v>0</v></c>'],
        ['<c t="e"><v>#N/A</v></c>', '', ''],
      ],
    }),
  );
  expect(rows).toEqual([
    { amount: 1200.5, zip: '00501', paid: true },
    { amount: 3, zip: '10001', paid: false },
    { amount: null, zip: '', paid: null },
  ]);
});

test('a merged cell fills its range, in the text and in the rows', async () => {
  const cells = 'team,host ops,h1 ,h2 ,h3 dev,h4'.split(' ').map((line) => line.split(','));
  const { text, rows } = await readWorkbook(createMergedWorkbook(cells, ['A2:A4']));
  expect(text).toBe('[Sheet S]\nteam,host\nops,h1\nops,h2\nops,h3\ndev,h4');
  expect(rows.map(({ team }) => team)).toEqual(['ops', 'ops', 'ops', 'dev']);
});

test('a merged title is not the header, merged groups prefix column names, and a merged number is reported', async () => {
  const cells = [
    ['Sales'],
    ['region', 'Q1', '', 'Q2'],
    ['', 'in', 'out', 'in', 'out'],
    ['a', 1, 2, 3, 4],
    ['b', 5, 6, 7],
  ];
  const ranges = ['A1:XFD1', 'A2:A3', 'B2:C2', 'D2:E2', 'E4:E1048576'];
  const { rows, notes } = await readWorkbook(createMergedWorkbook(cells, ranges));
  expect(rows[1]).toEqual({ region: 'b', 'Q1 in': 5, 'Q1 out': 6, 'Q2 in': 7, 'Q2 out': 4 });
  expect(notes).toMatch(/^Sales\nA merged number, as in E4:E1048576/);
});

test('overlapping merged ranges are rejected', async () => {
  const workbook = createMergedWorkbook(Array(100).fill([1, 2]), Array(100).fill('A1:B100'));
  await expect(readWorkbook(workbook)).rejects.toThrow('its merged ranges overlap');
});

test('a sparse sheet is rejected at the cell limit', async () => {
  const workbook = createXlsx({ S: [...Array(1000).fill([1]), Array(16_000).fill(1)] });
  await expect(readWorkbook(workbook)).rejects.toThrow('more than 15 million cells');
});

test.each([
  ['<calcPr fullCalcOnLoad="1"/>', '=2*3'],
  ['<calcPr calcId="191029"/>', 0],
])('with %s, a formula whose saved value is 0 is %j', async (settings, value) => {
  const cells = [
    ['key', 'value'],
    ['a', '<c><f>2*3</f><v>0</v></c>'],
  ];
  expect((await readWorkbook(createXlsx({ S: cells }, { settings }))).rows).toEqual([{ key: 'a', value }]);
});
