import { DAY_MS } from '../../../core/util/time.ts';
import {
  findChild,
  findDescendants,
  getChildren,
  getTextContent,
  type MarkupElement,
  toInteger,
} from '../markup/tree.ts';
import { drawingDialect } from './drawing.ts';
import { isTrueValue } from './package.ts';
import { ParagraphReader } from './paragraph.ts';
import type { ProseReader } from './prose.ts';

/** Returns a chart's titles and labels, and a line for each series: `Sales: Q1 = 5 | Q2 = 7`. */
export function readChart({ officePackage, budget }: ProseReader, part: string): string {
  const chart = officePackage.parsePart(part);
  const options = { relationships: officePackage.readRelationships(part), budget, revisions: [], ...drawingDialect };
  const titles = findDescendants(chart, ({ name }) => name === 'rich' || name === 'title').flatMap((title) => [
    ...findDescendants(title, 'p').map((paragraph) => new ParagraphReader(options).readParagraph(paragraph, {})),
    ...findDescendants(title, 'v').map(getTextContent),
  ]);
  const uses1904Epoch = findDescendants(chart, 'date1904').some(({ attributes }) => isTrueValue(attributes.val ?? '1'));
  const epochMs = uses1904Epoch ? Date.UTC(1904, 0, 1) : Date.UTC(1899, 11, 30);
  const lines = findDescendants(chart, 'ser').map((series) => {
    const values = readPoints(findChild(series, 'val') ?? findChild(series, 'yVal'), epochMs);
    const sizes = readPoints(findChild(series, 'bubbleSize'), epochMs);
    const categories = findChild(series, 'cat') ?? findChild(series, 'xVal');
    const [innerLevel = categories, ...outerLevels] = findDescendants(categories, 'lvl');
    const labels = readPoints(innerLevel, epochMs);
    // An outer category is stored only at the first point of its group.
    const groups = outerLevels.slice(0, 8).map((level) => ({ points: readPoints(level, epochMs), label: '' }));
    const indexes = [...new Set([...labels.keys(), ...values.keys()])].sort((a, b) => a - b);
    const points = indexes.map((index) => {
      for (const group of groups) group.label = group.points.get(index) ?? group.label;
      const label = [labels.get(index) ?? index + 1, ...groups.map((group) => group.label)].reverse().join(' ');
      const size = sizes.has(index) ? ` (size ${sizes.get(index)})` : '';
      return budget.consume(`${label} = ${values.get(index) ?? '(no value)'}${size}`);
    });
    const name = findDescendants(findChild(series, 'tx'), 'v').map(getTextContent).join(' ');
    return `${name || 'Series'}: ${points.join(' | ')}`;
  });
  return [...titles, ...lines].filter(Boolean).join('\n');
}

/** The cached values of a data source by point index. A blank point has no entry. */
function readPoints(source: MarkupElement | undefined, epochMs: number): Map<number, string> {
  const formatCode = getTextContent(findChild(getChildren(getChildren(source)[0], 'numCache')[0], 'formatCode'));
  const isDate = /yy|dd|mmm/i.test(formatCode.replace(/"[^"]*"/g, ''));
  return new Map(
    findDescendants(source, 'pt').map((point, pointIndex) => {
      const value = getTextContent(point);
      const date = isDate ? new Date(epochMs + Math.round(Number(value) * DAY_MS)).toJSON() : undefined;
      return [toInteger(point.attributes.idx) ?? pointIndex, date?.replace(/(T00:00:00)?\.\d+Z$/, '') ?? value];
    }),
  );
}
