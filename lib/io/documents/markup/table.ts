import type { TextBudget } from './text-budget.ts';

/** The maximum `colspan` in the HTML standard. */
const MAX_COLUMN_SPAN = 1000;

export interface MarkupCell {
  text: string;
  columnSpan?: number | undefined;
  /** HTML omits the cells that a row span covers. */
  rowSpan?: number | undefined;
  /** Office keeps each covered cell, and marks the direction of the cell that covers it. */
  mergedWith?: 'above' | 'left' | undefined;
}

/** Formats the rows of one table in order. A merged cell's text is repeated in every position that it covers. */
export class TableFormatter {
  readonly #budget: TextBudget;
  #previousRow: { text: string; remainingRowCount: number }[] = [];

  constructor(budget: TextBudget) {
    this.#budget = budget;
  }

  /** Returns `| a | b`, with no closing delimiter. */
  formatRow(cells: MarkupCell[]): string {
    const previousRow = this.#previousRow;
    const row: typeof previousRow = [];
    const addPosition = (text: string, remainingRowCount: number): void => {
      this.#budget.consume(`| ${text} `);
      row.push({ text, remainingRowCount });
    };
    const continueRowSpans = (): void => {
      for (let cell = previousRow[row.length]; cell && cell.remainingRowCount > 0; cell = previousRow[row.length]) {
        addPosition(cell.text, cell.remainingRowCount - 1);
      }
    };
    for (const { text, columnSpan = 1, rowSpan = 1, mergedWith } of cells) {
      continueRowSpans();
      const originCell = mergedWith && (mergedWith === 'above' ? previousRow[row.length] : row.at(-1));
      const end = row.length + Math.max(1, Math.min(columnSpan, MAX_COLUMN_SPAN));
      while (row.length < end) addPosition(originCell?.text || text, rowSpan - 1);
    }
    const lastSpannedIndex = previousRow.findLastIndex(({ remainingRowCount }) => remainingRowCount > 0);
    for (continueRowSpans(); row.length < lastSpannedIndex; continueRowSpans()) addPosition('', 0);
    this.#previousRow = row;
    // A row with a single spanning cell is a caption, which belongs to no column.
    const isCaption = cells.length === 1 && lastSpannedIndex < 0;
    return (isCaption ? row.slice(0, 1) : row).map(({ text }) => `| ${text}`).join(' ');
  }
}

/** Joins `text` into one line and escapes the delimiter. A cell that contains a table keeps its line breaks. */
export function formatCellText(text: string): string {
  const trimmedText = text.trim();
  if (/^\| /m.test(trimmedText) && trimmedText.includes('\n')) return `\n${trimmedText}\n`;
  return trimmedText.replace(/\s+/g, ' ').replaceAll('|', '\\|');
}
