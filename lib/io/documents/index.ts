import { detectFileKind } from './detect-kind.ts';
import {
  checkTextLength,
  DocumentReadError,
  type ExtractedDocument,
  type SourceFile,
  wrapReadErrors,
} from './document.ts';
import { type DocumentKind, isDocumentKind } from './kinds.ts';
import { readTextDocument } from './text.ts';

export { DocumentReadError };

/** Throws {@link DocumentReadError}, also for a file that has no text. */
export async function extractText(file: SourceFile): Promise<{ text: string; title?: string }> {
  const kind = await detectFileKind(file);
  if (!isDocumentKind(kind)) throw new DocumentReadError(file.name, `it is ${kind}, which has no text to extract.`);
  const document = await readDocument(file, kind);
  if (!document.text) throw createNoTextError(file, document);
  return { text: document.text, title: document.title };
}

export function readDocument(file: SourceFile, kind: DocumentKind): Promise<ExtractedDocument> {
  return wrapReadErrors(file, async () => {
    const document = await readDocumentByKind(file, kind);
    checkTextLength(document.text.length);
    return document;
  });
}

export function createNoTextError({ name }: SourceFile, { pages }: ExtractedDocument): DocumentReadError {
  return new DocumentReadError(name, pages ? 'it is a scan, with no text. Run OCR on it.' : 'it has no text.');
}

async function readDocumentByKind(file: SourceFile, kind: DocumentKind): Promise<ExtractedDocument> {
  switch (kind) {
    case 'pdf':
      return (await import('./pdf.ts')).readPdf(file.bytes);
    case 'docx':
      return (await import('./office/docx.ts')).readDocx(file.bytes);
    case 'pptx':
      return (await import('./office/pptx.ts')).readPptx(file.bytes);
    case 'xlsx':
      return (await import('./office/xlsx.ts')).readXlsx(file.bytes);
    default:
      return readTextDocument(file, kind);
  }
}
