import { deflateSync } from 'node:zlib';
import { describe, expect, test } from '@jest/globals';
import { Masker } from '../../../../lib/core/masking/masker.ts';
import { findUnmaskableName } from '../../../../lib/io/documents/pdf/redacted-columns.ts';
import { readPdf } from '../../../../lib/io/documents/pdf.ts';
import { createCjkPdf, createPdfFromStream, createPdfStream } from '../../../support/document-samples.ts';

const readPdfText = async (bytes) => (await readPdf(bytes)).text.replace('[Page 1]\n', '');
const readPage = (content, options) => readPdfText(createPdfFromStream(createPdfStream(content), options));
const drawText = (x, y, text, size = 10) => `BT /F ${size} Tf ${x} ${y} Td (${text}) Tj ET `;
const drawColumn = (x, texts, top = 700) => texts.map((text, index) => drawText(x, top - 12 * index, text)).join('');

describe('reading order', () => {
  const CELL_OPERATORS = drawText(72, 500, 'Bolts') + drawText(400, 500, '125.00') + drawText(250, 500, '3');
  const LEFT_COLUMN = [
    'The operator must rotate each key',
    'before the end of the quarter, and',
    'then record the result in the log.',
  ];
  const RIGHT_COLUMN = [
    'An auditor reads the log once in',
    'every year, and reports each key',
    'that was not rotated on time.',
  ];
  const EXPECTED_PROSE = ['Policy', ...LEFT_COLUMN, ...RIGHT_COLUMN].join('\n');
  const TITLE_OPERATORS = drawText(72, 730, 'Policy');
  const drawRows = (leftLines, rightLines) =>
    leftLines
      .map((text, index) => drawText(72, 700 - 12 * index, text) + drawText(260, 700 - 12 * index, rightLines[index]))
      .join('');

  test.each([
    ['cells drawn out of order', CELL_OPERATORS, 'Bolts 3 125.00'],
    ['rows drawn from the bottom', drawText(72, 600, 'c') + drawText(72, 650, 'b') + drawText(72, 700, 'a'), 'a\nb\nc'],
    [
      'a table drawn by columns',
      drawColumn(72, ['Hex bolts', 'Wing nuts']) + drawColumn(400, ['125.00', '9.50']) + drawColumn(250, ['3', '40']),
      'Hex bolts 3 125.00\nWing nuts 40 9.50',
    ],
    [
      'a column with an empty cell',
      drawColumn(72, ['Bolts', 'Nuts', 'Pins']) + drawColumn(250, ['3', '', '5']),
      'Bolts 3\nNuts\nPins 5',
    ],
    [
      'two rows whose values follow multi-word columns',
      drawColumn(72, ['Office chairs', 'Bank fee']) +
        drawColumn(200, ['Ann Lee', 'Bob Ray']) +
        drawColumn(300, ['40', '2,500.00']),
      'Office chairs Ann Lee 40\nBank fee Bob Ray 2,500.00',
    ],
    [
      'two widely spaced rows with multi-word cells',
      drawText(72, 700, 'Hex bolts') +
        drawText(72, 676, 'Bank fee') +
        drawText(200, 700, 'Ann Lee') +
        drawText(200, 676, 'Bob Ray'),
      'Hex bolts Ann Lee\nBank fee Bob Ray',
    ],
    [
      'a table with empty cells',
      drawColumn(72, ['Item', 'Rent', 'Salary']) +
        drawColumn(200, ['Debit', '900', '']) +
        drawColumn(300, ['Credit', '', '2500']),
      '| Item | Debit | Credit |\n| Rent | 900 |  |\n| Salary |  | 2500 |',
    ],
    [
      'sparse columns with multi-word cells',
      drawColumn(72, ['Line item', 'Hex bolts', 'Wing nuts', 'Split pins']) +
        drawColumn(200, ['Checked by', '', 'Ann Lee', '']) +
        drawColumn(300, ['Open issue', 'paid late', '', 'on hold']),
      '| Line item | Checked by | Open issue |\n| Hex bolts |  | paid late |\n| Wing nuts | Ann Lee |  |\n| Split pins |  | on hold |',
    ],
    [
      'sparse columns drawn from the right',
      drawColumn(300, ['Credit', '', '', '25']) +
        drawColumn(200, ['Debit', '9', '', '']) +
        drawColumn(72, ['Item', 'Rent', 'Bank fee', 'Pay']),
      '| Item | Debit | Credit |\n| Rent | 9 |  |\nBank fee\n| Pay |  | 25 |',
    ],
    [
      'a sparse column between paragraphs',
      drawColumn(72, ['These are the payments that were made in the month of May.', 'Rent', 'Fee', 'Pay']) +
        drawColumn(200, ['', '7', '', '9']) +
        drawColumn(72, ['No other payment was made from this account in that month.'], 640),
      'These are the payments that were made in the month of May.\nRent 7\nFee\nPay 9\nNo other payment was made from this account in that month.',
    ],
    [
      'empty cells below a row with a three-line wrapped cell',
      ['Day', 'Text', 'Debit', 'Credit'].map((name, index) => drawText(72 + 100 * index, 700, name)).join('') +
        drawText(72, 658, '2 May') +
        drawColumn(172, ['Rent for', 'the second', 'floor'], 682) +
        drawText(272, 658, '9.00') +
        drawText(72, 640, '3 May') +
        drawText(172, 640, 'Pay') +
        drawText(372, 640, '25.00') +
        drawText(272, 622, '5.00'),
      '| Day | Text | Debit | Credit |\n2 May\nRent for\nthe second\n|  | floor | 9.00 |  |\n| 3 May | Pay |  | 25.00 |\n|  |  | 5.00 |  |',
    ],
    [
      'a wrapped cell adjacent to a cell with a blank line',
      drawColumn(72, ['Keys leak from', 'the build logs', 'of the pipeline']) +
        drawColumn(200, ['Mask all keys.', '', 'Rotate them.']),
      'Keys leak from\nthe build logs\nof the pipeline\nMask all keys.\nRotate them.',
    ],
    [
      'two addresses side by side',
      drawColumn(72, ['Bill to', 'Acme Ltd', 'Main Street']) + drawColumn(300, ['Ship to', 'Ann Lee', 'High Road']),
      'Bill to\nAcme Ltd\nMain Street\nShip to\nAnn Lee\nHigh Road',
    ],
    [
      'empty cells in rows whose values are not aligned with the headings',
      drawColumn(72, ['Item', 'Rent', 'Salary']) +
        drawText(200, 700, 'Debit') +
        drawText(300, 700, 'Credit') +
        drawText(260, 688, '900') +
        drawText(360, 676, '2500'),
      '| Item | Debit | Credit |\n| Rent | 900 |  |\n| Salary |  | 2500 |',
    ],
    [
      'empty cells on a page without the header',
      drawColumn(72, ['Rent', 'Salary']) +
        drawColumn(200, ['900', '']) +
        drawColumn(300, ['', '2500']) +
        drawColumn(400, ['100', '2600']),
      '| Rent | 900 |  | 100 |\n| Salary |  | 2500 | 2600 |',
    ],
    [
      'a matrix with an empty top-left cell',
      drawText(200, 700, 'Read') +
        drawText(300, 700, 'Write') +
        drawText(400, 700, 'Admin') +
        drawText(72, 688, 'ops') +
        drawText(300, 688, 'X'),
      '|  | Read | Write | Admin |\n| ops |  | X |  |',
    ],
    [
      'values drawn after their template',
      drawColumn(72, ['Net amount:', 'Tax amount:', 'Thank you']) +
        drawText(250, 688, '2.00') +
        drawText(250, 700, '10.00'),
      'Net amount: 10.00\nTax amount: 2.00\nThank you',
    ],
    [
      'wrapped cells',
      drawColumn(72, ['Hex bolts with', 'zinc plating']) +
        drawColumn(200, ['Do not', 'exceed torque']) +
        drawText(400, 700, '3'),
      'Hex bolts with\nzinc plating\nDo not\nexceed torque\n3',
    ],
    [
      'two columns drawn in order',
      TITLE_OPERATORS + drawColumn(72, LEFT_COLUMN) + drawColumn(260, RIGHT_COLUMN),
      EXPECTED_PROSE,
    ],
    [
      'two columns, the right one first',
      TITLE_OPERATORS + drawColumn(260, RIGHT_COLUMN) + drawColumn(72, LEFT_COLUMN),
      EXPECTED_PROSE,
    ],
    ['two columns drawn line by line', TITLE_OPERATORS + drawRows(LEFT_COLUMN, RIGHT_COLUMN), EXPECTED_PROSE],
    [
      'a table of sentences',
      drawRows(
        ['Rotate the keys every year.', 'Review the log every day.'],
        ['The operator does this task.', 'The auditor does this task.'],
      ),
      'Rotate the keys every year. The operator does this task.\nReview the log every day. The auditor does this task.',
    ],
    [
      'a smaller superscript',
      'BT /F 10 Tf 72 700 Td (10) Tj /F 7 Tf 4 Ts (6) Tj /F 10 Tf 0 Ts ( units) Tj ET',
      '10^6 units',
    ],
    ['a full-size superscript', 'BT /F 10 Tf 72 700 Td (10) Tj 4 Ts (-6) Tj ET', '10^-6'],
    ['a subscript', 'BT /F 10 Tf 72 700 Td (H) Tj /F 7 Tf -2 Ts (2) Tj /F 10 Tf 0 Ts (O) Tj ET', 'H₂O'],
    [
      'a superscript drawn last',
      drawText(72, 700, '10') + drawText(72, 650, 'End') + drawText(83.2, 704, '6', 7),
      '10^6\nEnd',
    ],
    ['a superscript after a narrow gap', drawText(72, 700, '10') + drawText(86, 704, '6', 7), '10^6'],
    ['words from OCR on an uneven baseline', drawText(72, 700, '10') + drawText(86, 701.5, 'days', 8), '10 days'],
    [
      'a header and one row drawn by columns',
      drawColumn(72, ['Item', 'Bolts']) + drawColumn(250, ['Qty', '3']),
      'Item Qty\nBolts 3',
    ],
    ['a smaller font in the next cell', drawText(72, 700, '10') + drawText(200, 703, '6', 7), '10 6'],
    ['a word in two fonts', 'BT /F 10 Tf 72 700 Td (5 ) Tj /S 10 Tf (m) Tj /F 10 Tf (g) Tj ET', '5 μg'],
    ['text drawn twice as bold', drawText(72, 700, '125') + drawText(72.3, 700, '125'), '125'],
    ['text that overflows its cell', drawText(72, 700, 'Order 12345') + drawText(110, 700, '99'), 'Order 12345 99'],
    [
      'a rotated watermark',
      `${drawText(72, 700, 'Total due')}q .7 .7 -.7 .7 90 690 cm ${drawText(0, 0, 'PAID')}Q ${drawText(250, 700, '5')}`,
      'Total due 5\nPAID',
    ],
    ['vertical Japanese', 'BT /V 10 Tf 300 700 Td <93FA967B> Tj -15 0 Td <8CEA8E9A> Tj ET', '日本\n語字'],
  ])('readPdf returns the text in reading order for %s', async (_, content, expected) => {
    expect(await readPage(content)).toBe(expected);
  });

  test.each([
    [90, '0 1 -1 0 612 0'],
    [180, '-1 0 0 -1 612 792'],
    [270, '0 -1 1 0 0 792'],
  ])('readPdf returns the text in reading order for a page rotated by %i degrees', async (degrees, matrix) => {
    const content = `${matrix} cm ${drawText(72, 480, 'Nuts')}${CELL_OPERATORS}`;
    expect(await readPage(content, { pageEntries: `/Rotate ${degrees}` })).toBe('Bolts 3 125.00\nNuts');
  });
});

test('reads CJK text that needs predefined character maps', async () => {
  expect(await readPdfText(createCjkPdf())).toBe('日本');
});

test.each([
  ['/Link /A << /S /URI /URI (https://example.test/a) >>', '[link: Terms (https://example.test/a)]'],
  ['/StrikeOut /QuadPoints [70 710 110 710 70 698 110 698]', '[struck out: "Terms"]'],
  ['/Text /T (Ann) /Contents (Too low)', '[comment by Ann: Too low]'],
  ['/Widget /FT /Tx /T (f1) /TU (Amount) /V (125)', 'f1 (Amount): 125'],
  ['/Widget /FT /Ch /T (risk) /Opt [[(1) (Low)] [(2) (High)]] /V (2)', 'risk: High'],
  ['/Widget /FT /Btn /T (agree) /V /Yes /AP << /N << /Yes 3 0 R /Off 3 0 R >> >>', 'agree: [x]'],
  ['/Widget /FT /Btn /T (agree) /V /Off /AP << /N << /Yes 3 0 R /Off 3 0 R >> >>', 'agree: [ ]'],
])('reads the annotation %s', async (entries, expected) => {
  const objects = [`<< /Type /Annot /Rect [70 698 110 710] /Subtype ${entries} >>`];
  expect(await readPage(drawText(72, 700, 'Terms'), { objects, pageEntries: '/Annots [4 0 R]' })).toBe(
    `Terms\n${expected}`,
  );
});

describe('resource limits', () => {
  const createPaddedPdf = (megabytes, pageCount) => {
    // The padding is a PDF comment, which PDF.js skips quickly.
    const content = Buffer.concat([
      Buffer.from(`${drawText(72, 700, 'Text')}%`),
      Buffer.alloc(megabytes * 2 ** 20, ' '),
    ]);
    return createPdfFromStream(createPdfStream(deflateSync(content, { level: 1 }), '/Filter /FlateDecode'), {
      pageCount,
    });
  };

  test('concurrent documents have separate expansion budgets', async () => {
    const results = await Promise.allSettled([readPdfText(createPaddedPdf(151)), readPdfText(createCjkPdf())]);
    expect(results).toMatchObject([{ reason: { message: expect.stringContaining('150 MB') } }, { value: '日本' }]);
  });

  test('a 10 MB stream shared by 16 pages does not exceed the 150 MB expansion limit', async () => {
    expect((await readPdf(createPaddedPdf(10, 16))).pages).toEqual({ count: 16, textlessCount: 0 });
  });

  test('reads the available part of a truncated stream', async () => {
    expect(
      await readPdfText(
        createPdfFromStream(
          createPdfStream(deflateSync(drawText(72, 700, 'Text')).subarray(0, -4), '/Filter /FlateDecode'),
        ),
      ),
    ).toBe('Text');
  });
});

test('rejects a string of more than 2 million characters', async () => {
  await expect(readPage(drawText(72, 700, 'a'.repeat(2_100_000)))).rejects.toThrow('a string of more than 2 million');
});

test.each([
  ['array nesting depth', '['.repeat(600), 'more than 500 deep'],
  ['unused operands', '1 1 1 1 m '.repeat(6000), 'unused operands'],
  ['saved graphics states', 'q '.repeat(11_000), 'saved graphics states'],
])('rejects a page that exceeds the limit on %s', async (_, content, message) => {
  await expect(readPage(content)).rejects.toThrow(message);
});

test('reads every page of a file whose pages together exceed the limit for one page', async () => {
  const content = `/Span << /A (${'a'.repeat(900_000)}) >> BDC ${drawText(72, 700, 'Text')} EMC`;
  const { text } = await readPdf(createPdfFromStream(createPdfStream(content), { pageCount: 5 }));
  expect(text.match(/^Text$/gm)).toHaveLength(5);
});

describe('fonts', () => {
  const LARGE_PROGRAM = createPdfStream(deflateSync(Buffer.alloc(2 ** 21)), '/Filter /FlateDecode');
  const FONT_DESCRIPTOR = '/FontDescriptor << /FontName /Arial /Flags 4 /FontFile2 5 0 R >>';
  const readPageWithFont = (content, ...objects) =>
    readPage(`BT /A 1 Tf 72 700 Td ${content} ET`, { pageEntries: '/Resources << /Font << /A 4 0 R >> >>', objects });

  test('a large composite font is read through its character map', async () => {
    const font = `<< /Type /Font /Subtype /Type0 /Encoding /Identity-H /ToUnicode 6 0 R
      /DescendantFonts [<< /Subtype /CIDFontType2 /BaseFont /Arial ${FONT_DESCRIPTOR} >>] >>`;
    const characterMap = createPdfStream('2 beginbfchar <0001> <00660069> <0002> <0078> endbfchar');
    expect(await readPageWithFont('<00010002> Tj', font, LARGE_PROGRAM, characterMap)).toBe('fix');
  });

  test('a large simple font is read through its encoding', async () => {
    const font = `<< /Type /Font /Subtype /TrueType /BaseFont /Arial /Encoding /WinAnsiEncoding ${FONT_DESCRIPTOR} >>`;
    expect(await readPageWithFont('<35B567> Tj', font, LARGE_PROGRAM)).toBe('5μg');
  });

  test('the font size of Type 3 text is derived from its glyph metrics', async () => {
    const font = `<< /Type /Font /Subtype /Type3 /FontBBox [0 0 0 0] /FontMatrix [1 0 0 1 0 0] /FirstChar 97 /LastChar 97
      /Widths [6] /Encoding << /Differences [97 /a] >> /CharProcs << /a 5 0 R >> >>`;
    const glyph = createPdfStream('6 0 0 0 6 10 d1 0 0 6 10 re f');
    expect(await readPageWithFont('(a) Tj 6 4 Td (a) Tj', font, glyph)).toBe('a^a');
  });
});

describe('findUnmaskableName', () => {
  const names = ['ssn', 'Card Number', 'email'];
  const findName = (text) => findUnmaskableName(text, new Masker(names).maskText(text), names);

  test.each([
    ['Name SSN Date of birth\nAnn 111 1990', 'ssn'],
    ['| Name | SSN | Note |\n| Ann | 111 |  |\n\n[Page 2]\nBob 222', 'ssn'],
    ['Plan A\nSSN\n111', 'ssn'],
    ['SSN:\n111', 'ssn'],
    ['SSN: Name:\n111 Ann', 'ssn'],
    ['SSN: 111\nName SSN\nBob 222', 'ssn'],
    ['Name\nCard\nNumber\nAnn', 'Card Number'],
    ['Holder Card Expiry\nname Number date\nAnn 4111 2030', 'Card Number'],
  ])('for %j, returns the column name %j', (text, expected) => {
    expect(findName(text)).toBe(expected);
  });

  test.each([
    'Name: Ann\nSSN: 111',
    'Name: Ann SSN: 111',
    'Never share your SSN.',
    'We will send email to you once a month.',
    'Write to ann@email.test or email@example.test',
    'Name Classname\nAnn 7b',
  ])('returns undefined for %j', (text) => {
    expect(findName(text)).toBeUndefined();
  });
});
