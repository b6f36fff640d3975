import type { ExtractedDocument } from '../document.ts';
import { findChild, type MarkupElement } from '../markup/tree.ts';
import { readChart } from './chart.ts';
import { drawingDialect } from './drawing.ts';
import { getAttributeValue, OfficePackage } from './package.ts';
import { formatSection, type MarkupDialect, ProseReader } from './prose.ts';
import { WordNumbering } from './word-numbering.ts';
import { WordStyles } from './word-styles.ts';

export function readDocx(bytes: Uint8Array): ExtractedDocument {
  const officePackage = new OfficePackage(bytes);
  const reader = new ProseReader(officePackage);
  const dialect = createWordDialect(officePackage);
  const readWordPart = (part: string): string => reader.readPart(part, dialect);
  const readSection = (label: string, type: string, readRelatedPart = readWordPart): string[] =>
    formatSection(label, reader.readRelatedParts(officePackage.mainPart, type, readRelatedPart));
  const sections = [
    readWordPart(officePackage.mainPart),
    ...readSection('Diagrams', 'diagramData', (part) => reader.readPart(part, drawingDialect)),
    ...readSection('Charts', 'chart', (part) => readChart(reader, part)),
    ...readSection('Headers', 'header'),
    ...readSection('Footers', 'footer'),
    ...readSection('Footnotes', 'footnotes'),
    ...readSection('Endnotes', 'endnotes'),
    ...readSection('Comments', 'comments'),
    ...formatSection('Tracked changes: not yet accepted, but applied in the text above', reader.revisions),
  ];
  return { text: sections.join('\n\n').trim(), title: officePackage.readTitle() };
}

function createWordDialect(officePackage: OfficePackage): MarkupDialect {
  const parseRelatedPart = (type: string): MarkupElement | undefined => {
    const [part] = officePackage.listRelatedParts(officePackage.mainPart, type);
    return part ? officePackage.parsePart(part) : undefined;
  };
  const styles = new WordStyles(parseRelatedPart('styles'));
  const numbering = new WordNumbering(parseRelatedPart('numbering'), styles);
  return {
    getParagraphFormat: (paragraph) => styles.getParagraphProperties(paragraph),
    getRunFormat: (run) => styles.getRunFormat(run),
    generateMarker(paragraph) {
      // A `listId` of 0 removes the numbering that is inherited from a style.
      const { headingLevel, listId = '0', listLevel } = styles.getParagraphProperties(paragraph);
      const styleId = getAttributeValue(findChild(paragraph, 'pPr', 'pStyle'));
      const marker = listId === '0' ? '' : numbering.generateMarker(listId, listLevel, styleId);
      return headingLevel ? `${'#'.repeat(headingLevel)} ${marker.trimStart()}` : marker;
    },
  };
}
