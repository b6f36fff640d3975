import { MIMEType } from 'node:util';
import { type ExtractedDocument, type SourceFile, UnsupportedContentError } from './document.ts';
import type { DocumentKind } from './kinds.ts';

export async function readTextDocument(file: SourceFile, kind: DocumentKind): Promise<ExtractedDocument> {
  const text = decodeText(file).replace(/\r\n?/g, '\n');
  if (text.includes('\0'))
    throw new UnsupportedContentError('it has NUL characters, so it is binary or UTF-16. Save it as UTF-8 text.');
  if (!text.trim()) return { text: '' };
  if (kind === 'html') return (await import('./html.ts')).readHtml(text);
  if (kind === 'csv' || kind === 'tsv')
    return { text, readSheets: async () => (await import('./csv.ts')).parseSheets(text) };
  return { text, title: kind === 'md' ? /^\s*# (.+)/.exec(text)?.[1]?.trim() : undefined };
}

function decodeText({ bytes, mediaType }: SourceFile): string {
  const charset = new MIMEType(mediaType || 'text/plain').params.get('charset') ?? 'UTF-8';
  try {
    return new TextDecoder(charset, { fatal: true }).decode(bytes);
  } catch {
    throw new UnsupportedContentError(
      `it is not ${charset} text. Save it as UTF-8, or specify its charset in its media type: text/plain; charset=<name>.`,
    );
  }
}
