// Most writers draw text in reading order, which is the only reliable evidence of what belongs to a column or to a
// wrapped cell. So drawing order is preserved, except where positions contradict it.
import {
  addFragment,
  formatLine,
  getGap,
  groupIntoLines,
  groupItemsByDirection,
  hasSameBaseline,
  isRightToLeft,
  sortFragments,
  type TextFragment,
  type TextItem,
  type TextLine,
} from './lines.ts';
import { formatLines, isOverlapping, mergeSpans } from './tables.ts';

/** A page with more flows is sorted by position alone, which avoids quadratic running time. */
const MAX_FLOW_COUNT = 1000;
/** Limits flow count times fragment count, since each flow may be compared with all earlier fragments. */
const MAX_MERGE_STEPS = 5_000_000;
const MAX_WRAPPED_CELL_LINES = 8;
const MAX_COLUMN_COUNT = 4;
/** These limits bound the running time of `mergeTableColumns`. */
const MAX_TABLE_COLUMN_COUNT = 50;
const MAX_TABLE_FRAGMENTS = 5000;
const MIN_PROSE_WORDS = 4;
// Distances are fractions of the font size.
const MAX_LINE_SPACING = 1.5;
const MIN_GUTTER_WIDTH = 0.8;
const MAX_BASELINE_ERROR = 0.15;
const MIN_LINE_SPACING = 0.9;
/** Larger than the line spacing of an address or a wrapped cell. */
const PADDED_ROW_SPACING = 1.75;

/** The x coordinates of the space between two columns. */
interface Gutter {
  start: number;
  end: number;
}

/** Returns the text of a page in reading order. */
export function formatPage(items: TextItem[]): string {
  return groupItemsByDirection(items).map(orderLines).flatMap(formatLines).join('\n');
}

function orderLines(fragments: TextFragment[]): TextLine[] {
  const flows = splitIntoFlows(groupIntoLines(fragments));
  if (flows.length > Math.min(MAX_FLOW_COUNT, MAX_MERGE_STEPS / fragments.length))
    return mergeLinesByBaseline(flows.flat());
  const orderedLines: TextLine[] = [];
  let pendingLines: TextLine[] = [];
  for (const flow of fragments.length > MAX_TABLE_FRAGMENTS ? flows : mergeTableColumns(flows)) {
    const [completedLines, remainingLines] = combineFlows(pendingLines, flow);
    for (const line of completedLines) orderedLines.push(line);
    pendingLines = remainingLines;
  }
  return separateColumns(orderedLines.concat(pendingLines));
}

/** A flow is a sequence of lines that were drawn from top to bottom. */
function splitIntoFlows(lines: TextLine[]): TextLine[][] {
  const flows: TextLine[][] = [];
  for (const line of lines) {
    const flow = flows.at(-1);
    if (flow && line.baseline > (flow.at(-1)?.baseline ?? 0)) flow.push(line);
    else flows.push([line]);
  }
  return flows;
}

/** Merges the flows of each table that was drawn column by column. Pairwise comparison would miss sparse columns. */
function mergeTableColumns(flows: TextLine[][]): TextLine[][] {
  const mergedFlows: TextLine[][] = [];
  for (let start = 0; start < flows.length;) {
    const columns = findAdjacentColumns(flows.slice(start, start + MAX_TABLE_COLUMN_COUNT));
    // The last flow can continue with the first column of another table, so it is read again.
    const nextIndex = start + Math.max(1, columns.length - 1);
    if (isTable(columns)) flows[nextIndex] = mergeLinesByBaseline(flows.slice(start, nextIndex + 1).flat());
    else mergedFlows.push(...flows.slice(start, nextIndex));
    start = nextIndex;
  }
  return mergedFlows;
}

/** Returns the parts of the leading `flows` that are side by side, without the text above and below them. */
function findAdjacentColumns([firstFlow = [], ...flows]: TextLine[][]): TextLine[][] {
  let columns = [firstFlow];
  let top = Number.POSITIVE_INFINITY;
  for (const flow of flows) {
    const [{ baseline, fontSize }] = flow as [TextLine];
    top = Math.min(top, baseline - MAX_BASELINE_ERROR * fontSize);
    const earlierColumns = [firstFlow.filter((line) => line.baseline >= top), ...columns.slice(1)];
    const spans = mergeSpans(earlierColumns.flat().flatMap(({ fragments }) => fragments));
    const end = flow.findIndex(({ fragments }) =>
      fragments.some((fragment) => spans.some((span) => isOverlapping(span, fragment))),
    );
    if (end === 0) break;
    columns = [...earlierColumns, end < 0 ? flow : flow.slice(0, end)];
    if (end > 0) break;
  }
  return columns;
}

/** Whether `columns` share their baselines, and differ from blocks of text and from the wrapped cells of one row. */
function isTable(columns: TextLine[][]): boolean {
  if (columns.length < 2) return false;
  const lines = columns.flat().sort((a, b) => a.baseline - b.baseline);
  const rowIndexes = new Map<TextLine | undefined, number>();
  const spacings: number[] = [];
  for (const [index, line] of lines.entries()) {
    const spacing = (line.baseline - (lines[index - 1] ?? line).baseline) / line.fontSize;
    if (spacing >= MIN_LINE_SPACING) spacings.push(spacing);
    else if (spacing > MAX_BASELINE_ERROR) return false;
    rowIndexes.set(line, spacings.length);
  }
  if (columns.some(isProse)) return false;
  const texts = columns.map((column) => column.map(formatLine));
  if (texts.some((column) => column.length > 1 && isTableColumn(column))) return true;
  const hasEmptyCell = (column: TextLine[]): boolean =>
    column.length <= (rowIndexes.get(column.at(-1)) ?? 0) - (rowIndexes.get(column[0]) ?? 0);
  const isPadded = spacings.length > 0 && spacings.every((spacing) => spacing >= PADDED_ROW_SPACING);
  if (!isPadded && columns.some((column, index) => !hasEmptyCell(column) && isWrappedText(texts[index] as string[])))
    return false;
  const isShortText = (text: string): boolean =>
    countWords(text) < MIN_PROSE_WORDS && /^[\p{L}\p{N}\p{Sc}]/u.test(text);
  const hasShortCells = texts.some((column) => 2 * column.filter(isShortText).length > column.length);
  return hasShortCells && (isPadded || columns.some(hasEmptyCell));
}

/** Whether the lines are one sentence wrapped in a narrow cell. The adjacent cell may contain a blank line. */
function isWrappedText([firstLine = '', ...remainingLines]: string[]): boolean {
  const isContinued = remainingLines.length > 0 && remainingLines.every((text) => /^\p{Ll}/u.test(text));
  return isContinued && remainingLines.length < MAX_WRAPPED_CELL_LINES && /^\p{Lu}.* /u.test(firstLine);
}

/** Returns the lines whose order is final, and the pending lines to which a later flow can still add cells. */
function combineFlows(earlierFlow: TextLine[], laterFlow: TextLine[]): [TextLine[], TextLine[]] {
  const [earlierOverlap, laterOverlap] = [getOverlap(earlierFlow, laterFlow), getOverlap(laterFlow, earlierFlow)];
  if (laterOverlap.length === 0 || formsRows(earlierOverlap, laterOverlap, earlierFlow)) {
    return [[], mergeLinesByBaseline([...earlierFlow, ...laterFlow])];
  }
  const [firstOverlappingLine] = earlierOverlap;
  const earlierFragments = earlierOverlap.flatMap(({ fragments }) => fragments);
  const leftEdge = earlierFragments.reduce((edge, { left }) => Math.min(edge, left), Number.POSITIVE_INFINITY);
  const isOnLeft = ({ fragments }: TextLine): boolean => fragments.every(({ right }) => right <= leftEdge);
  if (!firstOverlappingLine || !laterOverlap.every(isOnLeft) || isRightToLeft(earlierFragments))
    return [earlierFlow, laterFlow];
  // The right column was drawn first.
  const index = earlierFlow.indexOf(firstOverlappingLine);
  const end = laterFlow.findLastIndex(isOnLeft) + 1;
  return [
    [...earlierFlow.slice(0, index), ...laterFlow.slice(0, end), ...earlierFlow.slice(index)],
    laterFlow.slice(end),
  ];
}

/** Returns the lines of `flow` that vertically overlap `otherFlow`. */
function getOverlap(flow: TextLine[], otherFlow: TextLine[]): TextLine[] {
  const [top, bottom] = [otherFlow[0], otherFlow.at(-1)];
  if (!top || !bottom) return [];
  return flow.filter(
    (line) =>
      (line.baseline > top.baseline && line.baseline < bottom.baseline) ||
      hasSameBaseline(line, top) ||
      hasSameBaseline(line, bottom),
  );
}

/** Whether the overlapping parts of two flows are cells of the same rows, and not blocks of text side by side. */
function formsRows(earlierOverlap: TextLine[], laterOverlap: TextLine[], earlierFlow: TextLine[]): boolean {
  const [firstLaterLine] = laterOverlap;
  if (laterOverlap.length === 1 && firstLaterLine && endsWithWrappedCell(earlierFlow, firstLaterLine)) return false;
  const pairs = pairLinesByBaseline(earlierOverlap, laterOverlap);
  if (pairs.length === 0) return earlierOverlap.length === 0;
  if (2 * pairs.length <= Math.min(earlierOverlap.length, laterOverlap.length)) return false;
  if (pairs.length === 1) return laterOverlap.length === 1;
  const columnTexts = [pairs.map(([line]) => formatLine(line)), pairs.map(([, line]) => formatLine(line))];
  return columnTexts.some(isTableColumn);
}

function isTableColumn(texts: string[]): boolean {
  // Two lines of single words are more often a wrapped column heading than two rows.
  if (texts.length === 2 && !/[\d:]/.test(texts.join(''))) return false;
  return 2 * texts.filter(isCellText).length > texts.length;
}

/** Whether `flow` ends with a few closely spaced lines, and `adjacentLine` is aligned with any but the last. */
function endsWithWrappedCell(flow: TextLine[], adjacentLine: TextLine): boolean {
  const start = flow.findLastIndex(
    (line) => line.baseline < adjacentLine.baseline || hasSameBaseline(line, adjacentLine),
  );
  const trailingLines = flow.slice(Math.max(0, start));
  const isContinuation = (line: TextLine, index: number): boolean =>
    line.baseline - (trailingLines[index - 1] ?? line).baseline <= MAX_LINE_SPACING * line.fontSize;
  const isLabel = trailingLines[0] && formatLine(trailingLines[0]).endsWith(':');
  return (
    trailingLines.length > 1 &&
    trailingLines.length <= MAX_WRAPPED_CELL_LINES &&
    trailingLines.every(isContinuation) &&
    !isLabel
  );
}

function pairLinesByBaseline(firstLines: TextLine[], secondLines: TextLine[]): [TextLine, TextLine][] {
  const pairs: [TextLine, TextLine][] = [];
  let index = 0;
  for (const line of firstLines) {
    let candidateLine = secondLines[index];
    while (candidateLine && candidateLine.baseline < line.baseline && !hasSameBaseline(line, candidateLine))
      candidateLine = secondLines[++index];
    if (candidateLine && hasSameBaseline(line, candidateLine)) pairs.push([line, candidateLine]);
  }
  return pairs;
}

/** Whether `text` is a label, a single word or mostly digits. */
function isCellText(text: string): boolean {
  const digitCount = text.replace(/\D/g, '').length;
  return text.endsWith(':') || countWords(text) < 2 || digitCount > text.replace(/\P{L}/gu, '').length;
}

/** Counts two characters as a word in scripts that use no spaces. */
function countWords(text: string): number {
  return (
    text.match(/[\p{sc=Han}\p{sc=Hira}\p{sc=Kana}\p{sc=Thai}]{2}|[^\s\p{sc=Han}\p{sc=Hira}\p{sc=Kana}\p{sc=Thai}]+/gu)
      ?.length ?? 0
  );
}

function mergeLinesByBaseline(lines: TextLine[]): TextLine[] {
  const mergedLines: TextLine[] = [];
  for (const line of lines.sort((a, b) => a.baseline - b.baseline)) {
    const previousLine = mergedLines.at(-1);
    if (previousLine && hasSameBaseline(previousLine, line))
      for (const fragment of line.fragments) addFragment(previousLine, fragment);
    else mergedLines.push(line);
  }
  return mergedLines;
}

/** Splits prose that was drawn line by line across up to `columnCount` columns. */
function separateColumns(lines: TextLine[], columnCount = MAX_COLUMN_COUNT): TextLine[] {
  if (columnCount < 2) return lines;
  return groupLinesByGutter(lines).flatMap(({ gutter, rows }) => {
    if (!gutter) return rows;
    const selectColumn = (isLeft: boolean): TextLine[] =>
      rows.flatMap(({ fragments }) => groupIntoLines(fragments.filter(({ left }) => left < gutter.start === isLeft)));
    const [left, right] = [selectColumn(true), selectColumn(false)];
    if (!isProse(left) || !isProse(right)) return rows;
    const columns = [left, separateColumns(right, columnCount - 1)];
    return (isRightToLeft(left.flatMap(({ fragments }) => fragments)) ? columns.reverse() : columns).flat();
  });
}

/** Groups consecutive lines that share a gutter. */
function groupLinesByGutter(lines: TextLine[]): { gutter: Gutter | undefined; rows: TextLine[] }[] {
  const groups: ReturnType<typeof groupLinesByGutter> = [];
  for (const line of lines) {
    const group = groups.at(-1);
    const isBelowPreviousLine = line.baseline > (group?.rows.at(-1)?.baseline ?? 0);
    const gutter = group?.gutter && isBelowPreviousLine ? narrowGutter(group.gutter, line) : undefined;
    if (group && gutter) {
      group.gutter = gutter;
      group.rows.push(line);
    } else groups.push({ gutter: findGutter(line), rows: [line] });
  }
  return groups;
}

/** Returns the first gap in `line` that is at least `MIN_GUTTER_WIDTH` wide. */
function findGutter(line: TextLine): Gutter | undefined {
  const fragments = sortFragments(line);
  for (const [index, nextFragment] of fragments.entries()) {
    const previousFragment = fragments[index - 1];
    if (previousFragment && getGap(previousFragment, nextFragment) >= MIN_GUTTER_WIDTH)
      return { start: previousFragment.right, end: nextFragment.left };
  }
  return undefined;
}

/** Returns the part of `gutter` that the line does not cover, or undefined if the line crosses it. */
function narrowGutter(gutter: Gutter, { fragments, fontSize }: TextLine): Gutter | undefined {
  let { start, end } = gutter;
  for (const { left, right } of fragments) {
    if (left + right < gutter.start + gutter.end) start = Math.max(start, right);
    else end = Math.min(end, left);
  }
  return end - start >= MIN_GUTTER_WIDTH * fontSize ? { start, end } : undefined;
}

/** Whether sentences continue across the lines of `column`, which distinguishes prose from table rows. */
function isProse(column: TextLine[]): boolean {
  const texts = column.map(formatLine);
  const longLineCount = texts.filter((text) => countWords(text) >= MIN_PROSE_WORDS).length;
  const continuationCount = texts.slice(1).filter((text) => /^[\p{Ll}\p{Lo}]/u.test(text)).length;
  const hasSentence = texts.some((text) => /\p{L}[.!?,](\s|$)|[。、，]/u.test(text)) || /^\p{Lu}/u.test(texts[0] ?? '');
  return (
    texts.length > 1 &&
    hasSentence &&
    3 * longLineCount >= 2 * texts.length &&
    2 * continuationCount >= texts.length - 1
  );
}
