import { strToU8, zipSync } from 'fflate';

const createRelationshipsXml = (targets) =>
  `<Relationships>${Object.entries(targets)
    .map(([id, [type, target]]) => {
      const mode = type === 'hyperlink' ? 'External' : 'Internal';
      return `<Relationship Id="${id}" Type="http://example.test/${type}" Target="${target}" TargetMode="${mode}"/>`;
    })
    .join('')}</Relationships>`;

function createOfficePackage(mainPart, parts) {
  const allParts = { '_rels/.rels': createRelationshipsXml({ r1: ['officeDocument', mainPart] }), ...parts };
  const entries = Object.entries(allParts).map(([name, part]) => [
    name,
    typeof part === 'string' ? strToU8(part) : part,
  ]);
  return Buffer.from(zipSync(Object.fromEntries(entries), { level: 1 }));
}

export const createParagraphXml = (text, prefix = 'w') =>
  `<${prefix}:p><${prefix}:t>${text}</${prefix}:t></${prefix}:p>`;

/** The target of the relationship `link`, which every part from `createParts` has. */
export const LINK_URL = 'https://example.test/a';

/** `relatedParts` maps a type of part, such as `header`, to its XML. */
function createParts(directory, name, xml, relatedParts) {
  const types = Object.keys(relatedParts);
  const targets = Object.fromEntries(types.map((type) => [type, [type, `${type}.xml`]]));
  return {
    [`${directory}/${name}`]: xml,
    [`${directory}/_rels/${name}.rels`]: createRelationshipsXml({ ...targets, link: ['hyperlink', LINK_URL] }),
    ...Object.fromEntries(types.map((type) => [`${directory}/${type}.xml`, relatedParts[type]])),
  };
}

export const createDocx = (body, relatedParts = {}) =>
  createOfficePackage('word/document.xml', createParts('word', 'document.xml', body, relatedParts));

export const createSingleSlidePptx = (slide, relatedParts = {}) =>
  createOfficePackage('ppt/presentation.xml', {
    'ppt/presentation.xml': '<p:sldId r:id="a"/>',
    'ppt/_rels/presentation.xml.rels': createRelationshipsXml({ a: ['slide', 'slide.xml'] }),
    ...createParts('ppt', 'slide.xml', slide, relatedParts),
  });

/** Creates two slides whose file numbers are the reverse of their presentation order. */
export const createPptx = () =>
  createOfficePackage('ppt/presentation.xml', {
    'ppt/presentation.xml': '<p:sldIdLst><p:sldId id="1" r:id="b"/><p:sldId id="2" r:id="a"/></p:sldIdLst>',
    'ppt/_rels/presentation.xml.rels': createRelationshipsXml({
      a: ['slide', 'slide1.xml'],
      b: ['slide', '/ppt/slide2.xml'],
    }),
    'ppt/slide1.xml': createParagraphXml('Closing', 'a'),
    'ppt/slide2.xml': createParagraphXml('Opening', 'a'),
    'ppt/_rels/slide2.xml.rels': createRelationshipsXml({ n: ['notesSlide', 'notes.xml'] }),
    'ppt/notes.xml': createParagraphXml('Speak slowly', 'a'),
  });

/** A cell is text, a number, or raw XML. Style n uses the nth of `formats`: a format code or a built-in format ID. */
export function createXlsx(sheets, { formats = [], strings = [], settings = '' } = {}) {
  const createCellXml = (value) => {
    if (typeof value === 'number') return `<c><v>${value}</v></c>`;
    return value.startsWith('<c') ? value : `<c t="inlineStr"><is><t>${value}</t></is></c>`;
  };
  const sheetNames = Object.keys(sheets);
  const numberFormatElements = formats.map((code, index) => `<numFmt numFmtId="${200 + index}" formatCode='${code}'/>`);
  const styles = formats.map((code, index) => `<xf numFmtId="${typeof code === 'number' ? code : 200 + index}"/>`);
  return createOfficePackage('xl/workbook.xml', {
    'xl/workbook.xml': settings + sheetNames.map((name) => `<sheet name="${name}" r:id="${name}"/>`).join(''),
    'xl/_rels/workbook.xml.rels': createRelationshipsXml({
      styles: ['styles', 'styles.xml'],
      strings: ['sharedStrings', 'strings.xml'],
      ...Object.fromEntries(sheetNames.map((name) => [name, ['worksheet', `${name}.xml`]])),
    }),
    'xl/styles.xml': `<numFmts>${numberFormatElements.join('')}</numFmts><cellXfs><xf/>${styles.join('')}</cellXfs>`,
    'xl/strings.xml': strings.map((text) => `<si><t>${text}</t></si>`).join(''),
    ...Object.fromEntries(
      sheetNames.map((name) => [
        `xl/${name}.xml`,
        sheets[name].map((row) => `<row>${row.map(createCellXml).join('')}</row>`).join(''),
      ]),
    ),
  });
}

/** Creates a PDF with one page for each text in `pages`. An empty string gives a page with no text layer. */
export function createPdf(pages, trailer = '') {
  const objects = [
    '<< /Type /Catalog /Pages 2 0 R >>',
    `<< /Type /Pages /Count ${pages.length} /Kids [${pages.map((_, index) => `${4 + 2 * index} 0 R`).join(' ')}] >>`,
    '<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>',
    ...pages.flatMap((text, index) => {
      const lines = text.split('\n').map((line) => `(${line}) '`);
      const content = text ? `BT /F 10 Tf 12 TL 40 780 Td ${lines.join(' ')} ET` : '0 0 99 99 re f';
      return [
        `<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Resources << /Font << /F 3 0 R >> >> /Contents ${5 + 2 * index} 0 R >>`,
        `<< /Length ${content.length} >>\nstream\n${content}\nendstream`,
      ];
    }),
  ];
  return serializePdf(objects, trailer);
}

export const createPdfStream = (content, entries = '') =>
  `<< /Length ${content.length} ${entries} >>\nstream\n${content.toString('latin1')}\nendstream`;

/**
 * A PDF whose pages are all drawn by `stream`, which is object 3. `objects` are numbered from 4.
 * The fonts are /F (Helvetica), /S (Symbol), and /J and /V (horizontal and vertical Japanese).
 */
export function createPdfFromStream(
  stream,
  { pageEntries = '', resources = '', objects = [], pageCount = 1, trailer = '' } = {},
) {
  const createCjkFont = (
    encoding,
  ) => `<< /Type /Font /Subtype /Type0 /BaseFont /A /Encoding /${encoding} /DescendantFonts
    [<< /Type /Font /Subtype /CIDFontType0 /BaseFont /A /FontDescriptor << /FontName /A /Flags 6 >>
    /CIDSystemInfo << /Registry (Adobe) /Ordering (Japan1) /Supplement 2 >> >>] >>`;
  const fonts = `/F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> /S << /Type /Font /Subtype /Type1 /BaseFont /Symbol >>
    /J ${createCjkFont('90ms-RKSJ-H')} /V ${createCjkFont('90ms-RKSJ-V')}`;
  const pages = Array(pageCount).fill(`<< /Type /Page /Parent 2 0 R /Contents 3 0 R ${pageEntries} >>`);
  const pageReferences = pages.map((_, index) => `${4 + objects.length + index} 0 R`).join(' ');
  const pageTree = `<< /Type /Pages /Count ${pageCount} /Kids [${pageReferences}] /MediaBox [0 0 612 792] /Resources << /Font << ${fonts} >> ${resources} >> >>`;
  return serializePdf(['<< /Type /Catalog /Pages 2 0 R >>', pageTree, stream, ...objects, ...pages], trailer);
}

/** Creates a PDF with "日本" in Shift-JIS, which requires two predefined character maps to decode. */
export const createCjkPdf = () => createPdfFromStream(createPdfStream('BT /J 10 Tf 72 700 Td <93FA967B> Tj ET'));

function serializePdf(objects, trailer) {
  let body = '%PDF-1.4\n';
  let xrefTable = `xref\n0 ${objects.length + 1}\n0000000000 65535 f \n`;
  for (const [index, object] of objects.entries()) {
    xrefTable += `${String(body.length).padStart(10, '0')} 00000 n \n`;
    body += `${index + 1} 0 obj\n${object}\nendobj\n`;
  }
  const trailerText = `trailer\n<< /Size ${objects.length + 1} /Root 1 0 R ${trailer} >>\nstartxref\n${body.length}\n%%EOF`;
  return Buffer.from(body + xrefTable + trailerText, 'latin1');
}

/** Creates a PNG header that is sufficient to detect the type and the dimensions. */
export function createPng({ width = 1, padding = 16 } = {}) {
  const header = Buffer.from(
    '89504e470d0a1a0a0000000d49484452000000010000000108060000001f15c4890000000049444154',
    'hex',
  );
  header.writeUInt32BE(width, 16);
  return Buffer.concat([header, Buffer.alloc(padding)]);
}

export const createWav = () => Buffer.concat([Buffer.from('RIFF\0\0\0\0WAVEfmt '), Buffer.alloc(64)]);
