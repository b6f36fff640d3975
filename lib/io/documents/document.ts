import { StepagentError } from '../../core/util/errors.ts';

/** Limits the text that a small file can expand to, for example when a sheet repeats one long shared string. */
export const MAX_TEXT_CHARS = 50_000_000;
/** Within `MAX_ROWS` and `MAX_CELLS`, the rows of a file fit in a Lambda function with 1,024 MB of memory. */
const MAX_ROWS = 2_000_000;
const MAX_CELLS = 15_000_000;

export interface SourceFile {
  name: string;
  bytes: Uint8Array;
  mediaType?: string;
}

/** CSV cells are always strings. A blank cell is the empty string. */
export type Cell = string | number | bigint | boolean;
export type Row = Cell[];
export type DecimalSeparator = '.' | ',';

export interface Sheet {
  name: string;
  /** Can be iterated more than once. */
  rows: Iterable<Row>;
  /** The decimal separator that the file format implies. It is the fallback for ambiguous numbers. */
  decimalSeparator?: DecimalSeparator;
  /** Caveats about the cells, for the model. */
  notes?: string[];
}

export interface ExtractedDocument {
  /** Empty if the file has no text. */
  text: string;
  title?: string;
  pages?: { count: number; textlessCount: number };
  /** Returns the content of `text` as sheets, which are computed on demand. */
  readSheets?(): Promise<Sheet[]>;
}

export class DocumentReadError extends StepagentError {
  override readonly name = 'DocumentReadError';
  readonly code = 'unreadable_document';
  readonly fileName: string;

  constructor(fileName: string, reason: string, options?: ErrorOptions) {
    super(`Cannot read ${fileName}: ${reason}`, options);
    this.fileName = fileName;
  }
}

/** Thrown by a format's reader, which has no access to the file name. `wrapReadErrors` adds it. */
export class UnsupportedContentError extends StepagentError {
  override readonly name = 'UnsupportedContentError';
  readonly code = 'unsupported_content';
}

export function checkTextLength(charCount: number): void {
  if (charCount > MAX_TEXT_CHARS)
    throw new UnsupportedContentError('it contains more than 50 million characters. Split it.');
}

/** The totals over all sheets of a file. */
export interface TableSize {
  rowCount: number;
  cellCount: number;
}

export function checkTableSize({ rowCount, cellCount }: TableSize): void {
  if (rowCount > MAX_ROWS) throw new UnsupportedContentError('it has more than 2 million rows. Split it.');
  if (cellCount > MAX_CELLS) throw new UnsupportedContentError('it has more than 15 million cells. Split it.');
}

/** Runs `readContent`, and rethrows any error as a `DocumentReadError` that includes the file's `name`. */
export async function wrapReadErrors<T>({ name }: Pick<SourceFile, 'name'>, readContent: () => Promise<T>): Promise<T> {
  try {
    return await readContent();
  } catch (error) {
    const { message } = error as Error;
    throw new DocumentReadError(
      name,
      error instanceof UnsupportedContentError ? message : `it is corrupt (${message}). Save or send it again.`,
    );
  }
}
