import { createHash } from 'node:crypto';
import { brotliCompressSync, constants, deflateSync } from 'node:zlib';
import { expect, test } from '@jest/globals';
import { createPdfFromStream, createPdfStream } from '../../support/document-samples.ts';
import { sampleCases } from '../../support/sample.ts';
import { runAgentWithMemoryLimit } from './memory-limit.ts';

const EXPANDED_BYTES = 400 * 2 ** 20;
const spaces = Buffer.alloc(EXPANDED_BYTES, ' ');
const deflatedSpaces = deflateSync(spaces, { level: 1 });
const brotliSpaces = brotliCompressSync(spaces, { params: { [constants.BROTLI_PARAM_QUALITY]: 1 } });
/** Each pair of bytes decodes to 128 spaces. */
const runLengthSpaces = Buffer.alloc(EXPANDED_BYTES / 64, Buffer.from([129, 32]));

function encodeAscii85(data) {
  const paddedData = Buffer.concat([data, Buffer.alloc(3)]);
  let text = '';
  for (let offset = 0; offset < data.length; offset += 4) {
    const digits = [4, 3, 2, 1, 0].map(
      (power) => 33 + (Math.floor(paddedData.readUInt32BE(offset) / 85 ** power) % 85),
    );
    text += String.fromCharCode(...digits);
  }
  return `${text}~>`;
}

/** Each code decodes to one more space than the previous one until the table is full. The last code then repeats. */
function createLzwSpaces() {
  let bits = '';
  const writeCode = (code, width) => (bits += code.toString(2).padStart(width, '0'));
  writeCode(32, 9);
  for (let code = 258; code < 4095; code++) writeCode(code, Math.min(12, (code + 1).toString(2).length));
  for (let count = 0; count < EXPANDED_BYTES / 3800; count++) writeCode(4094, 12);
  return Buffer.from(bits.match(/.{8}/g).map((byte) => Number.parseInt(byte, 2)));
}

function encryptRc4(key, data) {
  const state = Array.from({ length: 256 }, (_, index) => index);
  const swapEntries = (firstIndex, secondIndex) =>
    ([state[firstIndex], state[secondIndex]] = [state[secondIndex], state[firstIndex]]);
  for (let i = 0, j = 0; i < 256; i++) {
    j = (j + state[i] + key[i % key.length]) % 256;
    swapEntries(i, j);
  }
  let [i, j] = [0, 0];
  return data.map((byte) => {
    i = (i + 1) % 256;
    j = (j + state[i]) % 256;
    swapEntries(i, j);
    return byte ^ state[(state[i] + state[j]) % 256];
  });
}

/** Revision 2 of the standard security handler, with an empty user password. */
function createEncryptedPdf() {
  const computeMd5 = (hex) => createHash('md5').update(hex, 'hex').digest();
  const padding = '28bf4e5e4e758a4164004e56fffa01082e2e00b6d0683e802f0ca9fe6453697a';
  const key = computeMd5(`${padding}${padding}fcffffff00`).subarray(0, 5);
  const userEntry = encryptRc4(key, Buffer.from(padding, 'hex')).toString('hex');
  const streamKey = computeMd5(`${key.toString('hex')}0300000000`).subarray(0, 10);
  return createPdfFromStream(createPdfStream(encryptRc4(streamKey, deflatedSpaces), '/Filter /FlateDecode'), {
    trailer: `/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <${padding}> /U <${userEntry}> >> /ID [<00> <00>]`,
  });
}

/** The cross-reference stream puts the catalog in an object stream. */
function createObjectStreamPdf() {
  const body = `%PDF-1.5\n2 0 obj\n${createPdfStream(deflatedSpaces, '/Type /ObjStm /N 1 /First 4 /Filter /FlateDecode')}\nendobj\n`;
  const entries = Buffer.from([0, 0, 0, 2, 2, 0, 1, 9, 0]);
  const references = createPdfStream(entries, '/Type /XRef /Size 3 /W [1 1 1] /Root 1 0 R');
  return Buffer.from(`${body}3 0 obj\n${references}\nendobj\nstartxref\n${body.length}\n%%EOF`, 'latin1');
}

const createFilteredPdf = (data, filter, options) =>
  createPdfFromStream(createPdfStream(data, `/Filter ${filter}`), options);

async function runWithPdfAttachment(bytes) {
  const options = { replies: [{ text: 'Done.' }], files: { 'a.pdf': bytes }, args: ['--attach', 'a.pdf'] };
  const { stdout, stderr } = await runAgentWithMemoryLimit({ model: 'ollama/llama3.2' }, options);
  return stdout + stderr;
}

test.each(
  sampleCases(
    [
      ['ASCII85 and Flate', () => createFilteredPdf(encodeAscii85(deflatedSpaces), '[/ASCII85Decode /FlateDecode]')],
      ['abbreviated filters', () => createFilteredPdf(`${deflatedSpaces.toString('hex')}>`, '[/AHx /Fl]')],
      ['an indirect filter', () => createFilteredPdf(deflatedSpaces, '4 0 R', { objects: ['/FlateDecode'] })],
      ['Flate and RunLength', () => createFilteredPdf(deflateSync(runLengthSpaces), '[/Fl /RL]')],
      ['Flate as an inner filter', () => createFilteredPdf(deflatedSpaces, '[/Fl /AHx]')],
      ['LZW', () => createFilteredPdf(createLzwSpaces(), '/LZWDecode')],
      ['Brotli', () => createFilteredPdf(brotliSpaces, '/BrotliDecode')],
      ['Brotli as an inner filter', () => createFilteredPdf(brotliSpaces, '[/BrotliDecode /AHx]')],
      ['content labelled as an image', () => createFilteredPdf(deflatedSpaces, '/FlateDecode /Subtype /Image')],
      ['encryption', createEncryptedPdf],
      ['an object stream', createObjectStreamPdf],
      [
        'one stream repeated on a page',
        () => {
          const objects = [createPdfStream(deflateSync(spaces.subarray(0, 2 ** 24)), '/Filter /FlateDecode')];
          return createPdfFromStream(`[${'4 0 R '.repeat(100)}]`, { objects });
        },
      ],
    ],
    4,
  ),
)('rejects a PDF whose decompressed size exceeds 150 MB with %s', async (_, createPdf) => {
  expect(await runWithPdfAttachment(createPdf())).toContain('Cannot read a.pdf: it expands to more than 150 MB');
});

test('rejects a page whose nested forms draw more than 200,000 text items', async () => {
  const createForm = (content) => createPdfStream(content, '/Subtype /Form /BBox [0 0 612 792]');
  const objects = [createForm('BT /F 10 Tf 72 700 Td (a) Tj 0 -20 Td (b) Tj ET '.repeat(1000))];
  for (let level = 0; level < 5; level++) objects.push(createForm(`/X${level} Do `.repeat(20)));
  const resources = `/XObject << ${objects.map((_, level) => `/X${level} ${4 + level} 0 R`).join(' ')} >>`;
  expect(await runWithPdfAttachment(createPdfFromStream(createPdfStream('/X5 Do'), { objects, resources }))).toContain(
    'page 1 has more than 200000',
  );
});

test('rejects a page whose nested forms are drawn billions of times', async () => {
  const createForm = (content) => createPdfStream(content, '/Subtype /Form /BBox [0 0 612 792]');
  const objects = [createForm('BT /F 10 Tf 72 700 Td (a) Tj ET')];
  for (let level = 0; level < 20; level++) objects.push(createForm(`/X${level} Do `.repeat(3)));
  const resources = `/XObject << ${objects.map((_, level) => `/X${level} ${4 + level} 0 R`).join(' ')} >>`;
  expect(await runWithPdfAttachment(createPdfFromStream(createPdfStream('/X20 Do'), { objects, resources }))).toContain(
    'page 1 has more than 2 million',
  );
});

const createRepeatedStream = (prefix, unit, suffix = '') => {
  const content = Buffer.concat([Buffer.from(prefix), Buffer.alloc(unit.length * 8e6, unit), Buffer.from(suffix)]);
  return createPdfStream(deflateSync(content, { level: 1 }), '/Filter /FlateDecode');
};

function createFontPdf(widths, characterMap = 'null') {
  const font = `<< /Type /Font /Subtype /Type0 /BaseFont /A /Encoding /Identity-H /ToUnicode 5 0 R /DescendantFonts
    [<< /Type /Font /Subtype /CIDFontType2 /BaseFont /A /FontDescriptor << /FontName /A /Flags 4 >> /W [${widths}] >>] >>`;
  const options = { pageEntries: '/Resources << /Font << /A 4 0 R >> >>', objects: [font, characterMap] };
  return createPdfFromStream(createPdfStream('BT /A 10 Tf 72 700 Td <0001> Tj ET'), options);
}

test.each(
  sampleCases(
    [
      ['one text array', () => createPdfFromStream(createRepeatedStream('BT /F 10 Tf [', '(a)1', '] TJ ET'))],
      ['an array of dictionaries', () => createPdfFromStream(createRepeatedStream('[', '<<>>', '] TJ'))],
      [
        'strings that form one text item',
        () => createPdfFromStream(createRepeatedStream('BT /F .00001 Tf 9 9 Td ', '(aaaa)Tj ')),
      ],
      ["a range of a font's widths", () => createFontPdf('0 2000000000 500')],
      [
        'a range in a character map',
        () => createFontPdf('', createPdfStream('1 beginbfrange <000000> <fffffe> <41> endbfrange')),
      ],
      [
        'an array in a character map',
        () => createFontPdf('', createRepeatedStream('1 beginbfrange <00> <ff> [', '<0041>')),
      ],
    ],
    4,
  ),
)('rejects a page with millions of values in %s', async (_, createPdf) => {
  expect(await runWithPdfAttachment(createPdf())).toContain('page 1 has more than 2 million characters and values');
});

function createPdfWithFont(font, object) {
  const options = { pageEntries: '/Resources << /Font << /A 4 0 R >> >>', objects: [font, object] };
  return createPdfFromStream(createPdfStream('BT /A 10 Tf 72 700 Td (aa) Tj ET'), options);
}

const createCompositeFont = (entries) => `<< /Type /Font /Subtype /Type0 /Encoding /Identity-H /DescendantFonts
  [<< /Subtype /CIDFontType2 /BaseFont /A /FontDescriptor << /FontName /A /Flags 4 >> ${entries} >>] >>`;

/** A CFF font whose top dictionary has millions of entries. */
function createLargeFontPdf(entries) {
  const header = '\x01\0\x04\x04\0\x01\x01\x01\x02A\0\x01\x04\0\0\0\x01\x01\0\0\0';
  return createPdfWithFont(
    `<< /Type /Font /Subtype /Type1 /BaseFont /A ${entries} /FontDescriptor << /FontName /A /Flags 4 /FontFile3 5 0 R >> >>`,
    createRepeatedStream(header, '\0\0\0'),
  );
}

/** Replaces the catalog with one that also has `entries`. `object` is object 4. */
const createPdfWithCatalog = (entries, object) =>
  createPdfFromStream(createPdfStream('BT /F 10 Tf 72 700 Td (a) Tj ET'), {
    objects: [object, `<< /Type /Catalog /Pages 2 0 R ${entries} >>`],
    pageEntries: '/Annots [<< /Subtype /Text /Rect [0 0 1 1] >>]',
    trailer: '/Root 5 0 R',
  });

test.each(
  sampleCases(
    [
      [
        'a large font program that defines the encoding',
        () => createLargeFontPdf(''),
        'embeds a font of more than 1 MB',
      ],
      [
        'a font with billions of character codes',
        () => createPdfWithFont(createCompositeFont('/LastChar 2000000000'), 'null'),
        'more than 2 million',
      ],
      [
        'XFA data with millions of elements',
        () =>
          createPdfWithCatalog('/AcroForm << /Fields [] /XFA [(datasets) 4 0 R] >>', createRepeatedStream('', '<a>')),
        'more than 2 million',
      ],
    ],
    4,
  ),
)('rejects %s', async (_, createPdf, reason) => {
  expect(await runWithPdfAttachment(createPdf())).toContain(reason);
});

test.each(
  sampleCases(
    [
      ['font program', () => createLargeFontPdf('/Encoding /WinAnsiEncoding')],
      [
        'glyph map',
        () => createPdfWithFont(createCompositeFont('/CIDToGIDMap 5 0 R'), createRepeatedStream('', 'aaaaa')),
      ],
      [
        'Type 3 glyph',
        () =>
          createPdfWithFont(
            '<< /Type /Font /Subtype /Type3 /FontMatrix [.1 0 0 .1 0 0] /FirstChar 97 /Widths [6] /Encoding << /Differences [97 /a] >> /CharProcs << /a 5 0 R >> >>',
            createRepeatedStream('6 0 d0 ', '0 0 m S '),
          ),
      ],
      [
        'metadata stream',
        () =>
          createPdfWithCatalog(
            '/Metadata 4 0 R',
            createRepeatedStream('<x>', '<a/>').replace('/Filter', '/Type /Metadata /Subtype /XML /Filter'),
          ),
      ],
    ],
    4,
  ),
)('reads a PDF with an oversized %s that text extraction does not require', async (_, createPdf) => {
  expect(await runWithPdfAttachment(createPdf())).toContain('"succeeded"');
});
