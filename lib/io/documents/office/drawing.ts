import { formatListNumber, getIndentWidth } from '../markup/list-number.ts';
import { findChild, getChildren, getTextContent, type MarkupElement, toInteger } from '../markup/tree.ts';
import type { MarkupDialect } from './prose.ts';
import type { TextRunFormat } from './spans.ts';

const MAX_LEVEL = 8;
const NUMBER_STYLES = new Map(Object.entries({ alphaLc: 'a', alphaUc: 'A', romanLc: 'i', romanUc: 'I' }));

/** The numbered sequence in progress at each level of a text body. */
const sequencesByBody = new WeakMap<MarkupElement, ({ scheme: string; start: number; count: number } | undefined)[]>();

/** DrawingML: the markup of text in slides, charts and diagrams. */
export const drawingDialect: MarkupDialect = { getParagraphFormat: () => ({}), getRunFormat, generateMarker };

function getRunFormat(run: MarkupElement): TextRunFormat {
  const properties = findChild(run, 'rPr');
  const { baseline, strike = 'noStrike' } = properties?.attributes ?? {};
  const offset = toInteger(baseline) ?? 0;
  return {
    script: offset > 0 ? 'superscript' : offset < 0 ? 'subscript' : undefined,
    hasStrikethrough: strike !== 'noStrike',
    font: findChild(properties, 'latin')?.attributes.typeface,
    symbolFont: findChild(properties, 'sym')?.attributes.typeface,
  };
}

function generateMarker(paragraph: MarkupElement, body: MarkupElement = paragraph): string {
  if (!getTextContent(paragraph).trim()) return '';
  const properties = findChild(paragraph, 'pPr');
  const level = Math.max(0, Math.min(toInteger(properties?.attributes.lvl) ?? 0, MAX_LEVEL));
  const indent = ' '.repeat(getIndentWidth(level));
  // The list style precedes the paragraphs, so only the first two children are searched.
  const listStyle = findChild({ ...body, children: body.children.slice(0, 2) }, 'lstStyle', `lvl${level + 1}pPr`);
  const bullet = findBullet(properties) ?? findBullet(listStyle);
  const sequences = sequencesByBody.get(body) ?? [];
  sequencesByBody.set(body, sequences);
  // A paragraph ends the sequences of deeper levels, and that of its own level unless it continues it.
  const [previousSequence] = sequences.splice(level);
  if (bullet?.name !== 'buAutoNum') return bullet?.name === 'buChar' ? `${indent}- ` : indent;

  const { type: scheme = 'arabicPeriod', startAt } = bullet.attributes;
  const start = toInteger(startAt) ?? 1;
  const count =
    previousSequence?.scheme === scheme && previousSequence.start === start ? previousSequence.count + 1 : 0;
  sequences[level] = { scheme, start, count };
  const number = formatListNumber(start + count, NUMBER_STYLES.get(scheme.slice(0, 7)), { repeatsLetters: true });
  if (scheme.endsWith('ParenBoth')) return `${indent}(${number}) `;
  return `${indent}${number}${scheme.endsWith('ParenR') ? ')' : '.'} `;
}

function findBullet(properties: MarkupElement | undefined): MarkupElement | undefined {
  return getChildren(properties).find(({ name }) => /^bu(AutoNum|Char|Blip|None)$/.test(name));
}
