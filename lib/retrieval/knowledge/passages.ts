import { basename } from 'node:path/posix';
import { splitIntoChunks } from '../search/split.ts';
import type { Passage } from './datasource.ts';

/** About 500 tokens, which the smallest embedding models accept without truncation. */
const MAX_PASSAGE_CHARS = 2000;
const MAX_LABEL_CHARS = 200;
/** Also matches code blocks, so that `#` comments inside them are not parsed as headings. */
const HEADING_PATTERN = /^```[\s\S]*?^```|^#{1,6} +(.+)/gm;
const FRONT_MATTER_PATTERN = /^---\n[\s\S]*?\n---\n/;

export interface DocumentPassage extends Pick<Passage, 'section' | 'text'> {
  /** The whitespace between the previous passage and this one. Omitted if it has only line breaks. */
  separator?: string;
}

export interface SplitDocument {
  title: string;
  passages: DocumentPassage[];
}

/** Splits `text` into passages. The title is the document's own title or, if it has none, its file name. */
export function splitDocument(
  name: string,
  { text, title: metadataTitle }: { text: string; title?: string },
): SplitDocument {
  const frontMatter = FRONT_MATTER_PATTERN.exec(text)?.[0] ?? '';
  const titleMatch =
    /^title: *["']?(.*[^"'\s])/m.exec(frontMatter) ?? /^\s*# +(.+)/.exec(text.slice(frontMatter.length));
  const title = toLabel(metadataTitle?.trim() || titleMatch?.[1] || basename(name));

  const headings = /\.[ct]sv$/i.test(name) ? text.matchAll(/^(.+)/g) : text.matchAll(HEADING_PATTERN);
  let nextHeading = headings.next();
  let currentHeading: string | undefined;
  let previousEnd = 0;
  const passages = splitIntoChunks(text, MAX_PASSAGE_CHARS).map(({ start, text: chunk }) => {
    for (; !nextHeading.done && nextHeading.value.index < start; nextHeading = headings.next())
      currentHeading = nextHeading.value[1] ?? currentHeading;
    const section = currentHeading && !/^#{1,6} /.test(chunk) ? toLabel(currentHeading) : title;
    const separator = text.slice(previousEnd, start);
    previousEnd = start + chunk.length;
    const hasSeparator = start > 0 && !/^[\r\n]+$/.test(separator);
    return { ...(section !== title && { section }), ...(hasSeparator && { separator }), text: chunk };
  });
  return { title, passages };
}

function toLabel(text: string): string {
  return text.trim().slice(0, MAX_LABEL_CHARS).toWellFormed();
}

/** Includes `title` and `section`, because a passage from the middle of a document often omits its topic. */
export function buildPassageSearchText({ title, section, text }: Passage): string {
  return [title, section, text].filter(Boolean).join('\n');
}
