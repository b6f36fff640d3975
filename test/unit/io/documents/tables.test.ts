import { describe, expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { Masker } from '../../../../lib/core/masking/masker.ts';
import { parseSheets } from '../../../../lib/io/documents/csv.ts';
import { findTables } from '../../../../lib/io/documents/find-tables.ts';
import { buildTableData } from '../../../../lib/io/documents/table-data.ts';

function readCsv(text) {
  const { data, notes } = buildTableData(parseSheets(text));
  return { rows: data, notes: notes.join('\n') };
}

function readColumn(cells, { name = 'value', delimiter = ';' } = {}) {
  const lines = cells.map((cell) => `x${delimiter}"${cell}"`);
  const { rows, notes } = readCsv([`key${delimiter}${name}`, ...lines].join('\n'));
  return { values: rows.map((row) => row[name]), notes };
}

const createLines = (lineCount, createLine) =>
  Array.from({ length: lineCount }, (_, index) => createLine(index)).join('\n');

// biome-ignore-start format: one case on each line
describe('column type inference', () => {
  test.each([
    ['integers', ['0', '-7', '+3', '8999', ''], [0, -7, 3, 8999, null]],
    ['64-bit ids', ['7615917337495251231', '5'], [7615917337495251231n, 5]],
    ['decimal points', ['1.234', '.5', '1.5e3', '2E-2'], [1.234, 0.5, 1500, 0.02]],
    ['decimal commas', ['1,5', '1,234', '1.234,50', '2.000'], [1.5, 1.234, 1234.5, 2000]],
    ['thousands', ['1,500.00', '1,234', '12,34,567'], [1500, 1234, 1234567]],
    ['spaces and apostrophes', ['1 234,5', '1\u202f000', "12'345"], [1234.5, 1000, 12345]],
    ['both separators, each unambiguous', ['1,5', '2.25'], [1.5, 2.25]],
    ['dollars', ['$1,200.50', '-$5', '$-6', '($7.00)', '$(8)', '9'], [1200.5, -5, -6, -7, -8, 9]],
    ['euros', ['1.200,50 €', '-5 €', '€ 6,-'], [1200.5, -5, 6]],
    ['currency codes', ['USD 5.50', '6 USD'], [5.5, 6]],
    ['percentages', ['12.3%', '100 %', '-5%', '0'], [0.123, 1, -0.05, 0]],
    ['negative forms', ['−1', '(2)', '3-', '–4', '-0'], [-1, -2, -3, -4, 0]],
    ['full-width digits', ['１２３４．５', '－７'], [1234.5, -7]],
    ['placeholders', ['1', 'N/A', '-', '#DIV/0!', 'NULL', '2'], [1, null, null, null, null, 2]],
    ['booleans', ['TRUE', 'false', '', 'True'], [true, false, null, true]],
    ['days first', ['31/01/2024', '1/2/2024 6:05 PM'], ['2024-01-31', '2024-02-01 18:05']],
    ['months first', ['01/31/24', '1/2/24 12:00:30 AM'], ['2024-01-31', '2024-01-02 00:00:30']],
    ['dotted dates with short years', ['02.01.24', '31.12.23'], ['2024-01-02', '2023-12-31']],
    ['dotted dates', ['01.02.2024', '3.4.2024'], ['2024-02-01', '2024-04-03']],
    [
      'month names',
      ['5 Jan 2024', 'March 6, 2024', '07-Sep-99', '2024/1/2'],
      ['2024-01-05', '2024-03-06', '1999-09-07', '2024-01-02'],
    ],
  ])('converts a column of %s to typed values', (_, cells, expected) => {
    expect(readColumn(cells).values).toEqual(expected);
  });

  test.each([
    ['value', ['10001', '00501', '20002']],
    ['value', ['+4915112345678', '+14155550100']],
    ['value', ['555-0100', '(415) 555-0100']],
    ['value', ['1.10', '1.2', '2.0.1']],
    ['value', ['192.168.100.200', '10.100.100.100']],
    ['value', ['5', 'NA', 'yes', 'no']],
    ['value', ['2024-01-31T10:00:00Z', '2024-02-01']],
    ['value', ['1E5', '2E3']],
    ['value', ['TOP-1', 'TOP-2']],
    ['value', ['ALL100', 'ALL200']],
    ['value', ['1234e56', '1234567']],
    ['value', ['10.11.12', '10.15.12']],
    ['version', ['10.11.12']],
    ['Section', ['1.10', '1.20']],
    ['ICD code', ['250.00', '401.9']],
    ['Account Number', ['123456789012']],
    ['mobile', ['4155550100', '2125550199']],
    ['appVersion', ['1.10', '1.1']],
    ['Phone number', ['4155550100', '2125550199']],
  ])('in a column named %s, returns %j as strings', (name, cells) => {
    expect(readColumn(cells, { name })).toEqual({ values: cells, notes: '' });
  });

  test.each([
    [['1.234', '5'], '"1.234" can mark decimals or thousands'],
    [['1,5', '2.25', '1,234'], '"1,234" can mark decimals or thousands'],
    [['01/02/2024', '03/04/2024'], '"01/02/2024" can have the day or the month first'],
    [['$5', '€6'], 'mixes the units "$","€"'],
    [['5%', '6'], 'mixes the units'],
  ])('returns the ambiguous cells %j as strings, with a note that states the reason', (cells, expectedNote) => {
    expect(readColumn(cells)).toEqual({ values: cells, notes: expect.stringContaining(expectedNote) });
  });

  test.each([
    ['installed', ['1.10', '1.9'], ['1.10', '1.9']],
    ['openssl', ['1.10', '1.1'], ['1.10', '1.1']],
    ['price', ['1.10', '1.1'], [1.1, 1.1]],
    ['January', ['1.50', '2.5'], [1.5, 2.5]],
    ['January', ['1.10', '2.50'], [1.1, 2.5]],
    ['January', ['1.10', '2.5', '-3.2'], [1.1, 2.5, -3.2]],
    ['January', ['$1.10', '$2.5'], [1.1, 2.5]],
    ['API latency', ['1.10', '2.25'], [1.1, 2.25]],
    ['cost per item', ['1.10', '2.5'], [1.1, 2.5]],
    ['openssl', ['1.9', '1.10', '2'], ['1.9', '1.10', '2']],
    ['outline', ['1', '1.1', '1.10'], ['1', '1.1', '1.10']],
    ['train', ['2024.9', '2024.10'], ['2024.9', '2024.10']],
    ['compiler', ['1.99', '1.100'], ['1.99', '1.100']],
    ['Python', ['3.10', '3.11'], ['3.10', '3.11']],
    ['No.', ['1.10', '1.11'], ['1.10', '1.11']],
    ['migration', ['1.9', '1.10'], ['1.9', '1.10']],
    ['consumer', ['1.1', '1.10'], ['1.1', '1.10']],
    ['tax_rate', ['1.9', '1.10'], [1.9, 1.1]],
    ['Date of birth', ['01/15/55'], ['01/15/55']],
  ])('in a column named %s, parses %j as %j', (name, cells, expected) => {
    expect(readColumn(cells, { name }).values).toEqual(expected);
  });

  test('adds a note with the parsed value if a column could contain versions or quantities', () => {
    expect(readColumn(['1.10', '1.11'], { name: 'x' }).notes).toContain('"1.10" is 1.1. If it contains versions');
    expect(readColumn(['1.10', '1.11'], { name: 'price' }).notes).toBe('');
  });

  test('uses the conventions of the other columns for a column with ambiguous cells', () => {
    const { rows, notes } = readCsv('a;b;from;to\n1.500;2,5;01/02/2024;13/02/2024');
    expect(rows).toEqual([{ a: 1500, b: 2.5, from: '2024-02-01', to: '2024-02-13' }]);
    expect(notes).toContain('"1.500" is 1500');
    expect(readColumn(['1,500', '20'], { delimiter: ',' }).values).toEqual([1500, 20]);
    expect(readColumn(['1.500', '20'], { delimiter: ',' }).values).toEqual([1.5, 20]);
  });

  test('returns a string for a cell that is not an exact number, and adds a note', () => {
    const { values, notes } = readColumn(['1', '2', '3', 'pending', '12345678901234567.89']);
    expect(values).toEqual([1, 2, 3, 'pending', '12345678901234567.89']);
    expect(notes).toContain('2 cell(s) do not, such as "pending"');
  });

  test('uses all cells of a column, including those after the sample', () => {
    expect(readColumn([...Array(500).fill('10001'), '00501']).values[0]).toBe('10001');
  });
});

describe('header detection', () => {
  test.each([
    ['an unnamed last column', 'id,name,\n1,a,x\n2,b,y', { id: 1, name: 'a', column_3: 'x' }],
    ['an unnamed last column of numbers', 'name,city,\na,x,1\nb,y,2', { name: 'a', city: 'x', column_3: 1 }],
    ['an unnamed first column', ',name\n0,a\n1,b', { column_1: 0, name: 'a' }],
    ['too few names', 'id,name\n1,a,x,5\n2,b,y,6', { id: 1, name: 'a', column_3: 'x', column_4: 5 }],
    ['too few names over text', 'name,city\na,x,p\nb,y,q', { name: 'a', city: 'x', column_3: 'p' }],
    ['a two-cell title', 'Sales,Europe\nitem,amount\na,1\nb,2', { item: 'a', amount: 1 }],
    ['a title with a date', 'Generated,2024-01-31\nitem,amount\na,1\nb,2', { item: 'a', amount: 1 }],
    ['a title with a number', 'Account,4711\n\nitem,city,amount\na,x,1\nb,y,2', { item: 'a', city: 'x', amount: 1 }],
    [
      'a two-cell title over text',
      'Staff report,HR\nname,city,team\na,x,p\nb,y,q',
      { name: 'a', city: 'x', team: 'p' },
    ],
    ['one column of decimal commas', 'amount\n1,5\n2,25', { amount: 1.5 }],
    ['one column under a title', 'Prices\namount\n1,5\n2', { amount: 1.5 }],
    ['one column of names', 'name\nDoe, J\nRoe, K', { name: 'Doe, J' }],
    ['years', 'region,2023,2024\na,5,6\nb,7,8', { region: 'a', 2023: 5, 2024: 6 }],
    ['one year', 'region,2023\na,5\nb,7', { region: 'a', 2023: 5 }],
    ['dates', 'host,2024-01-01,2024-01-02\na,5,6\nb,7,8', { host: 'a', '2024-01-01': 5, '2024-01-02': 6 }],
    [
      'two header rows',
      'region,Q1,,Q2,\n,in,out,in,out\na,1,2,3,4\nb,5,6,7,8',
      { region: 'a', 'Q1 in': 1, 'Q1 out': 2, 'Q2 in': 3, 'Q2 out': 4 },
    ],
    ['a first record without a number', 'item,amount\na,pending\nb,2', { item: 'a', amount: 'pending' }],
    ['a first record with a blank', 'item,city,amount\na,x,\nb,y,2', { item: 'a', city: 'x', amount: null }],
    ['a first record with text', 'setting,value\nmode,fast\nretries,3', { setting: 'mode', value: 'fast' }],
    ['a first record with a word', 'rule,port\nweb,dynamic\ndb,5432', { rule: 'web', port: 'dynamic' }],
    ['a first record that matches a unit', 'product,size\nShirt,M\nShoe,42', { product: 'Shirt', size: 'M' }],
    ['a first record that matches a currency code', 'rule,port\nr1,ALL\nr2,22', { rule: 'r1', port: 'ALL' }],
    ['numbers as names', 'host,22,443\na,1,0\nb,0,1', { host: 'a', 22: 1, 443: 0 }],
    [
      'more account details than records',
      'Konto:;DE1\nVon:;01.01.2024\nBis:;31.01.2024\nStand:;5,00\nTag;Text;Betrag\n02.01.24;a;-1,50\n03.01.24;b;2,00',
      { Tag: '2024-01-02', Text: 'a', Betrag: -1.5 },
    ],
    ['a column name that matches a sheet marker', '[Sheet 1],n\na,1\nb,2', { '[Sheet 1]': 'a', n: 1 }],
    ['a two-cell title over unusual names', 'Acme,Berlin\nticket,hours\nT-1,1\nT-2,2', { ticket: 'T-1', hours: 1 }],
    ['a two-cell title over plain keys', 'Acme,Berlin\nSorte,Ernte\nApfel,1\nBirne,2', { Sorte: 'Apfel', Ernte: 1 }],
    ['a two-cell title with a common name', 'Region,North\nshop,units\nA,1\nB,2', { shop: 'A', units: 1 }],
    ['a two-cell title with a year', 'Sales report,2024\nshop,units\nA,1\nB,2', { shop: 'A', units: 1 }],
    ['two two-cell titles', 'Acme,Berlin\nDraft,Internal\nshop,visits\nA,1\nB,2', { shop: 'A', visits: 1 }],
    ['a two-cell title over two columns of text', 'Acme,HR\nname,city\na,x\nb,y', { name: 'a', city: 'x' }],
    ['a two-cell title above a blank line', 'Acme,HR\n\nWer,Ort\na,x\nb,y', { Wer: 'a', Ort: 'x' }],
    ['a labelled title over text', 'Abteilung:,HR\nWer,Ort\na,x\nb,y', { Wer: 'a', Ort: 'x' }],
    ['a blank line below the header', 'Name,City\n\na,x\nb,y', { Name: 'a', City: 'x' }],
    ['records that describe columns', 'Term,Kind\nid,number\nname,text', { Term: 'id', Kind: 'number' }],
    ['a first record in mixed case', 'Pupil,Mark\nAnn,excused\nBob,2', { Pupil: 'Ann', Mark: 'excused' }],
    [
      'a first record of three words',
      'Site,Zone,Lag\nRome,East,Down\nOslo,West,2',
      { Site: 'Rome', Zone: 'East', Lag: 'Down' },
    ],
    ['repeated names', ',a,a\nx,2,3\ny,4,5', { column_1: 'x', a: 2, a_3: 3 }],
    ['Markdown', '| item | amount |\n|---|---:|\n| a | 1 |\n| b | 2 |', { item: 'a', amount: 1 }],
    ['no names', 'a,1\nb,2', { column_1: 'a', column_2: 1 }],
  ])('finds the column names of a table with %s', (_, text, firstRow) => {
    const { rows } = readCsv(text);
    expect(rows).toHaveLength(2);
    expect(rows[0]).toEqual(firstRow);
  });

  test.each([
    ['a,1\nb,2', 'The first row contains values'],
    ['Staff,Berlin\nname,city,team\na,x,p\nb,y,q', 'The header is ambiguous'],
    ['Sales,Europe\nitem,amount\na,1\nb,2', 'The header is ambiguous'],
  ])('adds an ambiguity note for %j', (text, note) => {
    expect(readCsv(text).notes).toContain(note);
  });

  test('adds a note for the header of a second table', () => {
    expect(readCsv('a,b\n1,2\n3,4\n\nc,d\n5,6').notes).toContain('may be the header of another table');
  });

  test('accepts __proto__ as a column name', () => {
    expect(Object.entries(readCsv('__proto__,b\n1,2').rows[0])).toEqual([
      ['__proto__', 1],
      ['b', 2],
    ]);
  });
});

describe('non-record row detection', () => {
  const HEADER = 'item,city,amount';
  const RECORDS = 'a,x,10\nb,y,20\nc,z,40';

  test.each([
    ['units', `,,kg\n${RECORDS}`, '"amount":"kg"'],
    ['units in brackets', `[text],[text],[k€]\n${RECORDS}`, '[k€]'],
    ['unrecognized units', `,,furlongs\n${RECORDS}`, 'furlongs'],
    ['a total', `${RECORDS}\nTotal,,70`, '"item":"Total"'],
    ['a stale total', `${RECORDS}\nGrand total:,,65`, 'Grand total'],
    ['a total in the second column', `${RECORDS}\n,Summe,70`, 'Summe'],
    ['a total with a description', `${RECORDS}\nTOTAL,all cities,70`, 'TOTAL'],
    ['a total without a label', `${RECORDS}\n,,70`, '"amount":"70"'],
    ['a total above the records', `Total,,70\n${RECORDS}`, 'Total'],
    ['a qualified total above the records', `Service total,all,70\n${RECORDS}`, 'Service total'],
    ['the margin of a pivot table', `${RECORDS}\nAll,,70`, 'All'],
    ['the total of an AWS bill', `${RECORDS}\nStatementTotal,,70`, 'StatementTotal'],
    ['a subtotal of one record', 'a,x,10\na Total,,10\nb,y,20\nc,z,40', 'a Total'],
    ['a subtotal in the second column', 'a,x,10\n,Total,10\nb,y,20\nc,z,40', 'Total'],
    ['a stale total, under an optional column', 'a,x,10\nb,,20\nc,z,40\nTotal,,65', 'Total'],
    ['subtotals', 'a,x,10\nb,y,20\nEast total,,30\nc,z,40\nWest total,,40\nTotal,,70', '3 row(s)'],
    ['statistics and a note', `${RECORDS}\nTotal,,70\nAverage,,23.3\nFigures are provisional`, 'provisional'],
    ['a footnote', `${RECORDS}\n\nSource: finance`, 'finance'],
    ['a repeated header', `a,x,10\n${HEADER}\nb,y,20\nc,z,40`, '1 row(s)'],
  ])('excludes %s from the rows, and adds a note', (_, body, note) => {
    const { rows, notes } = readCsv(`${HEADER}\n${body}`);
    expect(rows.map(({ amount }) => amount)).toEqual([10, 20, 40]);
    expect(notes).toContain(note);
  });

  test.each([
    ['company,amount\nShell,5\nBP,7\nTotal,9', 'may be totals'],
    ['rank,company,amount\n1,Shell,5\n2,BP,7\n3,Total Energies,9', ''],
    ['name,age\nAnn,30\nMax,30\nBob,60', ''],
    ['metric,value\ntotal requests,5\ntotal errors,2\ntotal users,1', 'may be totals'],
    ['item,amount\na,1\nb,2\nc', ''],
    ['customer,amount\nShell,100\nTotal,100\nBP,50', 'may be totals'],
    ['customer,note,amount\nShell,late,100\nTotal,,70\nBP,,50', 'may be totals'],
    ['date,payee,amount\n2024-01-02,Shell,40\n2024-01-03,BP,10\n2024-01-04,Total,50', 'may be totals'],
    ['payee,memo,amount\nShell,fuel,40\nBP,fuel,30\nTotal Wine,,55', 'may be totals'],
    [
      'day,account,payee,amount,memo\n2024-01-02,7,Shell,40,x\n2024-01-03,7,Total,40,\n2024-01-04,8,BP,5,y',
      'may be totals',
    ],
    ['name,team,score\nAnn,a,10\nBob,b,20\nMax,,15', 'may be totals'],
    ['issue,owner\nPage 2 is blank,\nGenerated keys expire,\nfix it,ann', ''],
  ])('retains all three records of %j', (text, note) => {
    const { rows, notes } = readCsv(text);
    expect(rows).toHaveLength(3);
    expect(notes).toEqual(note && expect.stringContaining(note));
  });
});
// biome-ignore-end format: one case on each line

test('an outdated final total is excluded from a long table', () => {
  expect(readCsv(`item,amount\n${createLines(100, () => 'a,2')}\nTotal,190`).rows).toHaveLength(100);
});

describe('CSV quote parsing', () => {
  test.each([
    ['is never closed', { 10: '"open' }],
    ['is followed by an inch mark', { 10: '"open', 3000: 'pipe 5"' }],
    ['is followed by an inch mark in the next row', { 10: '"open', 11: 'pipe 5"' }],
    ['is followed by a quoted word', { 10: '"open', 3000: 'a "big" one' }],
    ['is the whole cell', { 10: '"', 20: '"' }],
    ['ends before its cell', { 10: '"Big" deal' }],
  ])('drops no row for a quote that %s', (_, cells) => {
    for (const delimiter of ['\t', ',']) {
      const body = createLines(6000, (index) => [index, cells[index] ?? 'plain', 1].join(delimiter));
      const { rows } = readCsv(`${['id', 'note', 'n'].join(delimiter)}\n${body}`);
      expect(rows).toHaveLength(6000);
      expect(rows[10]).toEqual({ id: 10, note: cells[10], n: 1 });
    }
  });

  test.each([
    ['"1 Main St\nSpringfield, IL"', '1 Main St\nSpringfield, IL'],
    ['"say ""hi"", then go"', 'say "hi", then go'],
    ['"say \\"hi\\", then go"', 'say "hi", then go'],
    ['"Doe, J" (retired)', '"Doe, J" (retired)'],
    ['="00501"', '00501'],
  ])('parses the cell %j as %j', (csvCell, expected) => {
    expect(readCsv(`id,note\n1,a\n2,${csvCell}\n3,b`).rows.map(({ note }) => note)).toEqual(['a', expected, 'b']);
  });

  test.each([
    ['id,comment\n1,"line one\n2,line two"\n3,ok', 'line one\n2,line two'],
    ['id,name,address\n1,Ann,"1 Main St\n10115, Berlin, Germany"\n2,Bob,x', '1 Main St\n10115, Berlin, Germany'],
    ['name,address\nUnit 1,"1 Main St\nSuite 4, Leeds"\nUnit 2,x', '1 Main St\nSuite 4, Leeds'],
    [`id,staff\n1,"Team\n${'Doe, J\n'.repeat(12)}Roe, K"\n2,x`, `Team\n${'Doe, J\n'.repeat(12)}Roe, K`],
  ])('parses a quoted multi-line cell that contains delimiters in %j', (text, expected) => {
    const { rows } = readCsv(text);
    expect(rows).toHaveLength(2);
    expect(Object.values(rows[0]).at(-1)).toBe(expected);
  });

  test('drops no row for an unbalanced quote in a single-column file', () => {
    const body = createLines(100, (index) => ({ 3: '"open', 80: 'pipe 5"' })[index] ?? 'plain');
    expect(readCsv(`note\n${body}`).rows).toHaveLength(100);
  });

  test('follows RFC 4180 for a conforming file', async () => {
    const cell = fc.string({ unit: fc.constantFrom('a', 'b', ' ', '"', ',', '\n'), maxLength: 8 });
    const records = fc.array(fc.tuple(cell, cell), { minLength: 1 });
    const quoteCell = (text) => `"x${text.replaceAll('"', '""')}x"`;
    await fc.assert(
      fc.property(records, (rows) => {
        const lines = rows.map((row, index) => [index, ...row.map(quoteCell)].join(','));
        const [sheet] = parseSheets(['sep=,', 'id,a,b', ...lines].join('\n'));
        const expected = rows.map((row, index) => [String(index), ...row.map((text) => `x${text}x`)]);
        expect([...sheet.rows].slice(1)).toEqual(expected);
      }),
      { seed: 1, numRuns: 3000 },
    );
  });

  test('maskText masks every row after an unbalanced quote', () => {
    const text = 'note,ssn\n"open,111-11-1111\nplain,222-22-2222\npipe 5",333-33-3333\n';
    expect(new Masker(['ssn']).maskText(text)).not.toMatch(/\d{3}/);
  });
});

describe('maskText with a redacted column', () => {
  test.each([
    ['a name with punctuation', "name,SSN,Time (hh:mm),Owner's team,user:Name,age>=18\nAnn,111,a,b,c,d"],
    ['a long name', `name,ssn,${'long question '.repeat(8)}\nAnn,111,x`],
    ['a name with a line break', 'id,"two\nlines",ssn\na,b,111'],
    ['a title and a short row', 'Staff\nname,ssn,note\nAnn,111\nBob,222,x'],
    ['a title and a section heading', 'Staff\nname,ssn\nAnn,111\n\nSales\nBob,222'],
    ['a sheet whose last cell is blank', '[Sheet A]\nname,ssn,note\nAnn,111\nBob,222,x'],
    ['a sheet of one column', '[Sheet A]\nssn\n111'],
    ['carriage returns', 'name,ssn\rAnn,111\r'],
    ['the column name as a value', 'name,kind,ssn\nAnn,SSN,111\nBob,x,222'],
    ['a second table', 'name,ssn\nAnn,111\nssn,name\n222,Bob'],
    ['an escaped pipe and a caption', 'Staff\n| name | ssn |\n| a\\|b | 111 |\n| Sales\n| c | 222 |'],
  ])('masks the column in a table with %s', (_, text) => {
    expect(new Masker(['ssn']).maskText(text)).not.toMatch(/\d{3}/);
  });

  test.each([
    'Staff\nname,ssn\nAnn,111\n\nThanks, Bob',
    '[Sheet A]\nname,ssn\nAnn,111\n\n[Sheet B]\nname,city\nBob,Rome',
    'Staff\n| name | ssn |\n| Ann | 111 |\n\n| name | city |\n| Bob | Rome |',
  ])('masks nothing after the end of the table in %j', (text) => {
    expect(new Masker(['ssn']).maskText(text)).toBe(text.replace('111', '[redacted]'));
  });
});

describe('findTables', () => {
  test.each([
    ['a log', createLines(50, (index) => `2024-01-31 10:00:00,${100 + index} INFO started`)],
    ['prose', 'Dear Ann, thank you for the long letter that you sent.\nI am well, and so is Bob.\nYours, Eve'],
    ['code', 'let a = 1;\nlet b = 2;\nlet c = 3;'],
    ['a list', 'apples\npears\nplums'],
  ])('returns undefined for %s', (_, text) => {
    expect(findTables(text, false)).toBeUndefined();
  });
});

test.each([
  ['2 million rows', `n\n${'1\n'.repeat(2_000_001)}`],
  ['15 million cells', `a,b\n${'1,2\n'.repeat(1000)}${','.repeat(16_000)}3`],
  ['16384 columns', `a${',a'.repeat(20_000)}`],
])('a table of more than %s is rejected', (limit, text) => {
  expect(() => readCsv(text)).toThrow(limit);
});
