import { findColumnEdits } from '../../core/masking/delimited-tables.ts';
import { applyEdits } from '../../core/masking/edits.ts';
import { MIN_DISTINCTIVE_LENGTH } from '../../core/masking/encoded-variants.ts';
import { Masker } from '../../core/masking/masker.ts';
import { unquoteCell } from '../../core/util/csv-row.ts';
import { describeUnmaskableName, findUnmaskableName } from '../../io/documents/pdf/redacted-columns.ts';
import type { DocumentPassage } from './passages.ts';

/** Returns the masked text of the passage at `index`. */
export type PassageMasker = (index: number) => string;

/**
 * Masks the columns named in `names`. `passages` must be all passages of one document.
 * Masking the tool result is insufficient, because only the first passage of a table contains its header.
 */
export function createPassageMasker(fileName: string, passages: DocumentPassage[], names: string[]): PassageMasker {
  if (names.length === 0) return (index) => (passages[index] as DocumentPassage).text;
  let document = '';
  const startOffsets = passages.map(({ separator, text }, index) => {
    document += (separator ?? (index > 0 ? '\n' : '')) + text;
    return document.length - text.length;
  });
  const unmaskableName =
    /\.pdf$/i.test(fileName) && findUnmaskableName(document, new Masker(names).maskText(document), names);
  if (unmaskableName) return () => `[Withheld: ${describeUnmaskableName(unmaskableName)}.]`;

  const documentEdits = findColumnEdits(document, new Set(names.map((name) => name.toLowerCase())), () => {});
  return (index) => {
    const { text } = passages[index] as DocumentPassage;
    const offset = startOffsets[index] as number;
    const edits = documentEdits
      .filter(({ start, end }) => end > offset && start < offset + text.length)
      .map((edit) => ({ ...edit, start: Math.max(0, edit.start - offset), end: edit.end - offset }));
    // A cell's value may recur in another column.
    const namedValues = edits
      .map(({ start, end }) => unquoteCell(text.slice(start, end)))
      .filter((value) => value.length >= MIN_DISTINCTIVE_LENGTH);
    return new Masker(false, { named: namedValues, logged: [] }).maskValues(applyEdits(text, edits));
  };
}
