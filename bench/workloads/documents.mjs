import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { constants, createDeflate } from 'node:zlib';
import { PDFDocument, PDFName } from 'pdf-lib';

/** Creates a one-page PDF whose content stream has two filters, and expands to `expandedMb` MB of spaces. */
export async function createPdfBomb(expandedMb) {
  const chunks = Array(expandedMb).fill(Buffer.alloc(2 ** 20, ' '));
  const deflatedBytes = await buffer(Readable.from(chunks).pipe(createDeflate({ strategy: constants.Z_RLE })));
  const pdf = await PDFDocument.create();
  const stream = pdf.context.stream(`${deflatedBytes.toString('hex')}>`, { Filter: ['ASCIIHexDecode', 'FlateDecode'] });
  pdf.addPage().node.set(PDFName.of('Contents'), pdf.context.register(stream));
  return pdf.save();
}

/** Creates a CSV file with `rowCount` rows of about 20 bytes each. */
export function createCsv(rowCount) {
  const rows = Array.from({ length: rowCount }, (_, index) => `${index},host-${index % 97},${index % 9000}\n`);
  return Buffer.from(`id,host,amount\n${rows.join('')}`);
}
