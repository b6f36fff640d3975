import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { build } from 'esbuild';
import { strToU8, zipSync } from 'fflate';
import { parseSheets } from '../../../lib/io/documents/csv.ts';
import { extractText } from '../../../lib/io/documents/index.ts';
import { isDocumentName } from '../../../lib/io/documents/kinds.ts';
import { buildTableData } from '../../../lib/io/documents/table-data.ts';
import { embeddedCMapsPlugin } from '../../../scripts/embedded-cmaps.mjs';
import {
  createCjkPdf,
  createDocx,
  createParagraphXml,
  createPdf,
  createPng,
  createPptx,
  createXlsx,
} from '../../support/document-samples.ts';
import { createTempDirectory } from '../../support/files.ts';

const extractDocument = (name, content, mediaType) => extractText({ name, bytes: Buffer.from(content), mediaType });
const readFileText = async (...file) => (await extractDocument(...file)).text;

describe('extractText', () => {
  test('a PDF has page markers, and reports the pages that have no text', async () => {
    expect(await readFileText('a.pdf', createPdf(['One', '', 'Three']))).toBe(
      '[1 of 3 pages have no text that can be read]\n\n[Page 1]\nOne\n\n[Page 2]\n(No text: this page is blank or a scan.)\n\n[Page 3]\nThree',
    );
  });

  test('a docx includes tables, headers and footnotes, and lists deleted text separately', async () => {
    const body = `<w:p><w:t>Pay &amp; go</w:t><w:del><w:t>never</w:t></w:del><w:footnoteReference w:id="2"/></w:p>
      <w:tbl><w:tr><w:tc>${createParagraphXml('a')}${createParagraphXml('b')}</w:tc><w:tc>${createParagraphXml('c')}</w:tc></w:tr></w:tbl>`;
    const footnotes = `<w:footnote w:type="separator" w:id="0"/><w:footnote w:id="2">${createParagraphXml(' Net')}</w:footnote>`;
    expect(await readFileText('a.docx', createDocx(body, { header: createParagraphXml('Draft'), footnotes }))).toBe(
      'Pay & go[footnote 2]\n| a b | c |\n\n[Headers]\nDraft\n\n[Footnotes]\n[footnote 2] Net\n\n' +
        '[Tracked changes: not yet accepted, but applied in the text above]\nDeleted after "Pay & go": never',
    );
  });

  test('slides are extracted in presentation order, with their notes', async () => {
    expect(await readFileText('a.pptx', createPptx())).toBe(
      '[Slide 1]\nOpening\n[Notes]\nSpeak slowly\n\n[Slide 2]\nClosing',
    );
  });

  test('a workbook includes every sheet, with the values of formulas', async () => {
    const rows = [['<c><f>1+2</f><v>3</v></c>', '<c><f>A1</f></c>', '<c r="XFD1" t="b"><v>1</v></c>']];
    const workbook = createXlsx({ Sums: rows, Names: [['<c t="s"><v>0</v></c>']] }, { strings: ['Doe, J'] });
    expect(await readFileText('a.xlsx', workbook)).toBe('[Sheet Sums]\n3,=A1,TRUE\n\n[Sheet Names]\n"Doe, J"');
  });

  test.each([
    [0, 0.1 + 0.2, '0.3'],
    [14, 45351, '2024-02-29'],
    ['dd/mm/yyyy hh:mm', 45351.75, '2024-02-29 18:00'],
    ['h:mm:ss AM/PM', 0.5, '12:00:00'],
    ['[h]:mm', 1.5, '36:00'],
    [10, 0.1234, '12.34%'],
    ['00000', 501, '00501'],
    ['[$€-407]#,##0.00;[Red]-#,##0.00', -1234.5, '"-€1,234.50"'],
    ['0.0 "days"', 2, '2.0 days'],
    ['0.00E+00', 12345, '12345'],
    ['#,##0,"k"', 12345, '12345'],
  ])('the number format %s formats %s as %s', async (format, value, expectedText) => {
    const workbook = createXlsx({ S: [[`<c s="1"><v>${value}</v></c>`]] }, { formats: [format] });
    expect(await readFileText('a.xlsx', workbook)).toBe(`[Sheet S]\n${expectedText}`);
  });

  test('supports the 1904 date system', async () => {
    const workbook = createXlsx(
      { S: [['<c s="1"><v>1</v></c>']] },
      { formats: [14], settings: '<workbookPr date1904="1"/>' },
    );
    expect(await readFileText('a.xlsx', workbook)).toContain('1904-01-02');
  });

  test('extracts the title of an HTML page, and omits its scripts', async () => {
    const page = '<html><head><title>Rates</title></head><body><script>x()</script><p>Caf&eacute;</p></body></html>';
    expect(await extractDocument('a.html', page)).toEqual({ text: 'Café', title: 'Rates' });
  });

  test('detects the format from the content, not the file name', async () => {
    expect(await readFileText('notes.txt', createDocx(createParagraphXml('Word')))).toBe('Word');
    expect(await readFileText('report.docx', createPdf(['Acrobat']))).toContain('Acrobat');
    expect(await readFileText('export.xls', 'BMI,age\r\n22,40')).toBe('BMI,age\n22,40');
  });

  test('decodes text with the charset of mediaType', async () => {
    expect(await readFileText('a.txt', [0x80, 0x35], 'text/plain; charset=windows-1252')).toBe('€5');
    expect(await readFileText('a.txt', Buffer.from('\ufeffhé', 'utf16le'), 'text/plain; charset=utf-16le')).toBe('hé');
  });

  test('isDocumentName matches only document extensions', () => {
    expect(['a.PDF', 'b.md', 'c.png', 'pdf', 'd.constructor'].filter(isDocumentName)).toEqual(['a.PDF', 'b.md']);
  });
});

describe('rejected files', () => {
  const encryptionTrailer = `/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <${'ab'.repeat(32)}> /U <${'cd'.repeat(32)}> >> /ID [<00> <00>]`;

  test.each([
    ['scan.pdf', createPdf(['']), 'it is a scan'],
    ['locked.pdf', createPdf(['Secret'], encryptionTrailer), 'it is encrypted'],
    ['truncated.pdf', createPdf(['Text']).subarray(0, 60), 'it is corrupt'],
    ['truncated.docx', createDocx(createParagraphXml('Text')).subarray(0, 200), 'it is corrupt'],
    ['old.doc', Buffer.from(`d0cf11e0a1b11ae1${'00'.repeat(600)}`, 'hex'), 'it is a legacy Office file'],
    ['all.zip', zipSync({ 'a.txt': strToU8('a') }), 'it is a zip archive'],
    ['latin.txt', Buffer.from('café', 'latin1'), 'it is not UTF-8 text'],
    ['wide.txt', Buffer.from('text', 'utf16le'), 'it has NUL characters'],
    ['empty.txt', '', 'it is empty'],
    ['blank.txt', ' \n', 'it has no text'],
    ['photo.png', createPng(), 'it is png'],
    ['error.png', 'Not found', 'its content is not png'],
    ['deep.html', '<div>'.repeat(5000), 'it nests more than'],
  ])('%s is rejected with its name and the reason', async (name, content, expectedReason) => {
    await expect(extractDocument(name, content)).rejects.toThrow(`Cannot read ${name}: ${expectedReason}`);
  });

  test('an archive whose decompressed size exceeds 150 MB is rejected regardless of its declared size', async () => {
    const zipBomb = createDocx(new Uint8Array(151 * 1024 * 1024));
    await expect(extractDocument('a.docx', zipBomb)).rejects.toThrow('expands to more than 150 MB');
    zipBomb.writeUInt32LE(10, zipBomb.lastIndexOf('word/document.xml') - 46 + 24);
    await expect(extractDocument('a.docx', zipBomb)).rejects.toThrow('expands to more than 150 MB');
  }, 60_000);

  test('a sheet whose repeated shared string exceeds 50 million characters is rejected', async () => {
    const workbook = createXlsx({ S: [Array(2000).fill('<c t="s"><v>0</v></c>')] }, { strings: ['x'.repeat(30_000)] });
    await expect(extractDocument('a.xlsx', workbook)).rejects.toThrow('more than 50 million characters');
  });
});

describe('buildTableData', () => {
  const rows = [
    { zip: '00501', price: 1.5 },
    { zip: '10001', price: 2.5 },
  ];

  test.each([
    ['commas', 'zip,price\n00501,"1,5"\n10001,"2,5"\n'],
    ['spaces after commas', 'zip, price\n00501, "1,5"\n10001, "2,5"'],
    ['semicolons', 'zip;price\n00501;1,5\n10001;2,5'],
    ['tabs', 'zip\tprice\n00501\t1,5\n10001\t2,5'],
    ['a Markdown fence', '```csv\nzip;price\n00501;1,5\n10001;2,5\n```\n'],
    ['a separator line', 'sep=;\nzip;price\n00501;1,5\n10001;2,5'],
    ['a title and empty rows', 'Prices;\n;\nzip;price\n00501;1,5\n\n10001;2,5\n;'],
    ['empty columns', 'zip;price;;\n00501;1,5;;\n10001;2,5;;'],
  ])('parses rows from CSV with %s', (_, text) => {
    expect(buildTableData(parseSheets(text)).data).toEqual(rows);
  });

  test('generates a name for a blank or duplicate column name', () => {
    expect(buildTableData(parseSheets(',a,a\n1,2,3')).data).toEqual([{ column_1: 1, a: 2, a_3: 3 }]);
  });
});

test('a bundle reads every format in a Node process without loaders', async () => {
  const files = {
    'a.pdf': createPdf(['Acrobat']),
    'cjk.pdf': createCjkPdf(),
    'a.docx': createDocx(createParagraphXml('Word')),
    'a.pptx': createPptx(),
  };
  const directory = createTempDirectory({ ...files, 'a.xlsx': createXlsx({ S: [['Excel']] }), 'a.html': '<p>Web</p>' });
  const contents = `import { readFileSync } from 'node:fs';
    import { extractText } from './lib/io/documents/index.ts';
    for (const name of process.argv.slice(2)) console.log((await extractText({ name, bytes: readFileSync(name) })).text);`;
  await build({
    stdin: { contents, resolveDir: process.cwd() },
    bundle: true,
    splitting: true,
    minify: true,
    keepNames: true,
    platform: 'node',
    format: 'esm',
    plugins: [embeddedCMapsPlugin],
    mainFields: ['module', 'main'],
    banner: { js: "import { createRequire as __r } from 'node:module'; const require = __r(import.meta.url);" },
    outdir: join(directory, 'out'),
    outExtension: { '.js': '.mjs' },
  });
  const args = ['out/stdin.mjs', ...Object.keys(files), 'a.xlsx', 'a.html'];
  const stdout = execFileSync(process.execPath, args, { cwd: directory, env: process.env, encoding: 'utf8' });
  expect(stdout).toMatch(/^\[Page 1\]\nAcrobat.*日本.*Word.*Opening.*Excel.*Web/s);
}, 60_000);
