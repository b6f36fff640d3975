import { getDocumentProxy } from 'unpdf';
import { type ExtractedDocument, UnsupportedContentError } from './document.ts';
import { TextBudget } from './markup/text-budget.ts';
import { formatAnnotations } from './pdf/annotations.ts';
import { type ExpansionBudget, MAX_PAGE_UNITS } from './pdf/expansion-budget.ts';
import type { TextItem } from './pdf/lines.ts';
import { formatPage } from './pdf/reading-order.ts';
import { limitExpansion } from './pdf/stream-limit.ts';

type PdfDocument = Awaited<ReturnType<typeof getDocumentProxy>>;
type PdfPage = Awaited<ReturnType<PdfDocument['getPage']>>;

const MAX_PAGES = 5000;
/** Nested forms can draw a small stream any number of times. */
const MAX_PAGE_ITEMS = 200_000;
const PLACEHOLDER_TITLE_PATTERN = /^(\(anonymous\)|untitled)$/i;

/** PDF.js requests files through this class. Without its character map, the text of a CJK font is skipped. */
class BinaryDataFactory {
  async fetch({ kind, filename }: { kind: string; filename: string }): Promise<Uint8Array> {
    if (kind !== 'cMapUrl') throw new Error(`${filename} is not bundled.`);
    return new Uint8Array((await import('./pdf/cmaps.ts')).readCMap(filename));
  }
}

export function readPdf(bytes: Uint8Array): Promise<ExtractedDocument> {
  return limitExpansion(async (expansionBudget) => {
    const pdf = await openPdf(bytes);
    try {
      const pages = await readPages(pdf, expansionBudget);
      const textlessCount = pages.filter((page) => !page).length;
      const labelledPages = pages.map(
        (page, index) => `[Page ${index + 1}]\n${page || '(No text: this page is blank or a scan.)'}`,
      );
      const warning =
        textlessCount > 0 ? [`[${textlessCount} of ${pages.length} pages have no text that can be read]`] : [];
      const { info } = await pdf.getMetadata();
      return {
        text: textlessCount < pages.length ? [...warning, ...labelledPages].join('\n\n') : '',
        title: (info as { Title?: string }).Title?.replace(PLACEHOLDER_TITLE_PATTERN, '').trim() || undefined,
        pages: { count: pages.length, textlessCount },
      };
    } finally {
      await pdf.loadingTask.destroy();
    }
  });
}

function openPdf(bytes: Uint8Array): Promise<PdfDocument> {
  // PDF.js detaches the buffer, so it receives a copy. `verbosity: 0` suppresses its warnings on stdout.
  const options = { verbosity: 0, useSystemFonts: true, cMapPacked: true, BinaryDataFactory };
  return getDocumentProxy(new Uint8Array(bytes), options).catch((error: Error) => {
    throw error.name === 'PasswordException'
      ? new UnsupportedContentError('it is encrypted. Save it without its password.')
      : error;
  });
}

async function readPages(pdf: PdfDocument, expansionBudget: ExpansionBudget): Promise<string[]> {
  if (pdf.numPages > MAX_PAGES) throw new UnsupportedContentError(`it has more than ${MAX_PAGES} pages. Split it.`);
  const pages: string[] = [];
  const textBudget = new TextBudget();
  for (let pageNumber = 1; pageNumber <= pdf.numPages; pageNumber++) {
    if (expansionBudget.recentUnitCount > MAX_PAGE_UNITS) {
      // Empties PDF.js's caches, which contain the glyphs of every string that was drawn.
      await pdf.cleanup();
      expansionBudget.recentUnitCount = 0;
    }
    expansionBudget.startPage(pageNumber);
    const page = await pdf.getPage(pageNumber);
    const text = formatPage(await readTextItems(page, textBudget));
    const annotations = formatAnnotations(await page.getAnnotations()).map((line) => textBudget.consume(line));
    expansionBudget.assertWithinLimit();
    pages.push([text, ...annotations].join('\n').trim());
  }
  return pages;
}

async function readTextItems(page: PdfPage, textBudget: TextBudget): Promise<TextItem[]> {
  const items: TextItem[] = [];
  const stream = page.streamTextContent();
  try {
    for await (const chunk of stream.values({ preventCancel: true })) {
      for (const item of chunk.items as TextItem[]) if (textBudget.consume(item.str).trim()) items.push(item);
      if (items.length > MAX_PAGE_ITEMS) {
        throw new UnsupportedContentError(
          `page ${page.pageNumber} has more than ${MAX_PAGE_ITEMS} text items. Simplify that page.`,
        );
      }
    }
  } catch (error) {
    // Closing the document waits for this stream, which PDF.js cancels only if the reason is an `AbortException`.
    await stream.cancel(new DOMException('Text extraction was cancelled.', 'AbortException'));
    throw error;
  }
  return items;
}
