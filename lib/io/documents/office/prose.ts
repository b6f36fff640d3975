import { formatLabelledText } from '../markup/notation.ts';
import { formatCellText, type MarkupCell, TableFormatter } from '../markup/table.ts';
import { TextBudget } from '../markup/text-budget.ts';
import { findChild, findDescendants, getTextContent, type MarkupElement, toInteger } from '../markup/tree.ts';
import { getAttributeValue, isTrueValue, type OfficePackage } from './package.ts';
import { formatImage, type ParagraphOptions, ParagraphReader } from './paragraph.ts';
import type { TextRunFormat } from './spans.ts';
import { showsPlaceholder } from './word-fields.ts';

/** The operations that differ between WordprocessingML and DrawingML (slides, charts and diagrams). */
export interface MarkupDialect {
  /** The format that the runs of `paragraph` inherit. */
  getParagraphFormat(paragraph: MarkupElement): TextRunFormat;
  getRunFormat(run: MarkupElement): TextRunFormat;
  /** Returns the heading or list marker of `paragraph`. Called once for each paragraph, in order. */
  generateMarker(paragraph: MarkupElement, parent: MarkupElement | undefined): string;
}

/** Reads the paragraphs and tables of a package's parts. Only one paragraph or table row is held as a tree. */
export class ProseReader {
  readonly officePackage: OfficePackage;
  readonly budget = new TextBudget();
  /** A description of each tracked change in the parts that were read. */
  readonly revisions: string[] = [];

  constructor(officePackage: OfficePackage) {
    this.officePackage = officePackage;
  }

  readPart(part: string, dialect: MarkupDialect): string {
    const { officePackage, budget, revisions } = this;
    const options = {
      relationships: officePackage.readRelationships(part),
      budget,
      revisions,
      getRunFormat: dialect.getRunFormat,
    };
    const tables = new WeakMap<MarkupElement, TableFormatter>();
    const root = officePackage.parsePart(part, (element, ancestors) => {
      switch (element.name) {
        case 'p':
          return formatParagraph(element, ancestors, dialect, options);
        case 'tr': {
          if (findChild(element, 'trPr', 'del')) return '';
          const table = ancestors.findLast(({ name }) => name === 'tbl') ?? element;
          const formatter = tables.get(table) ?? new TableFormatter(budget);
          tables.set(table, formatter);
          return `${formatter.formatRow(getCells(element))} |\n`;
        }
        default:
          return formatContainer(element, options);
      }
    });
    return getTextContent(root)
      .replace(/\n{3,}/g, '\n\n')
      .trim();
  }

  /** Calls `readRelatedPart` for each part of `type` that `part` references. Returns the distinct non-empty results. */
  readRelatedParts(part: string, type: string, readRelatedPart: (relatedPart: string) => string): string[] {
    return [...new Set(this.officePackage.listRelatedParts(part, type).map(readRelatedPart))].filter(Boolean);
  }
}

/** Returns an array with one labelled section, or an empty array if `texts` is empty. */
export function formatSection(label: string, texts: string[]): string[] {
  return texts.length > 0 ? [`[${label}]\n${texts.join('\n')}`] : [];
}

function formatParagraph(
  paragraph: MarkupElement,
  ancestors: readonly MarkupElement[],
  dialect: MarkupDialect,
  options: ParagraphOptions,
): string {
  const format = dialect.getParagraphFormat(paragraph);
  if (ancestors.some(showsPlaceholder)) format.label = 'placeholder';
  const text = new ParagraphReader(options).readParagraph(paragraph, format);
  const isRemoved = ['del', 'moveFrom'].some((name) => findChild(paragraph, 'pPr', 'rPr', name));
  if (isRemoved && !text) return '';
  return `${options.budget.consume(dialect.generateMarker(paragraph, ancestors.at(-1)))}${text}\n`;
}

/** Returns the text of an element that contains paragraphs, or undefined to leave it in the tree. */
function formatContainer(element: MarkupElement, { relationships, budget }: ParagraphOptions): string | undefined {
  const { name } = element;
  switch (name) {
    case 'tbl':
      return `${getTextContent(element)}\n`;
    case 'footnote':
    case 'endnote':
      // A note whose type is not `normal` is the separator line above the notes.
      if ((getAttributeValue(element, 'type') ?? 'normal') !== 'normal') return '';
      return `[${name} ${getAttributeValue(element, 'id')}] ${getTextContent(element).trimStart()}`;
    case 'comment': {
      const author = getAttributeValue(element, 'author');
      return `[comment ${getAttributeValue(element, 'id')}] ${author ? `${author}: ` : ''}${getTextContent(element)}`;
    }
    case 'cm':
      return `${getTextContent(element).trim()}\n`;
    case 'sld':
      return isTrueValue(element.attributes.show ?? '1')
        ? undefined
        : `(This slide is hidden.)\n${getTextContent(element)}`;
    case 'altChunk':
      return '[embedded document, not read]\n';
    case 'sp':
    case 'pic':
    case 'grpSp':
    case 'graphicFrame': {
      const shape = findChild(element, `nv${name.charAt(0).toUpperCase()}${name.slice(1)}Pr`);
      const properties = findChild(shape, 'cNvPr');
      if (!properties) return undefined;
      if (findChild(shape, 'nvPr', 'ph')?.attributes.type === 'sldNum') return '';
      const link = findChild(properties, 'hlinkClick');
      const url = link && relationships.get(getAttributeValue(link, 'id'))?.target;
      const content = getTextContent(element).trimEnd() || formatImage(properties, '');
      const text = url ? `${content} (${budget.consume(url)})` : content;
      return text && `${isTrueValue(properties.attributes.hidden) ? formatLabelledText(text, 'hidden') : text}\n`;
    }
    default:
      return undefined;
  }
}

function getCells(row: MarkupElement): MarkupCell[] {
  const cells = findDescendants(row, 'tc').map(
    (cell): MarkupCell => ({
      text: formatCellText(getTextContent(cell)),
      columnSpan: toInteger(getAttributeValue(findChild(cell, 'tcPr', 'gridSpan'))),
      mergedWith: isMerged(cell, 'vMerge') ? 'above' : isMerged(cell, 'hMerge') ? 'left' : undefined,
    }),
  );
  const skippedColumnCount = toInteger(getAttributeValue(findChild(row, 'trPr', 'gridBefore')));
  return skippedColumnCount ? [{ text: '', columnSpan: skippedColumnCount }, ...cells] : cells;
}

/** Word marks a covered cell with a property, and PowerPoint with an attribute. */
function isMerged(cell: MarkupElement, name: 'vMerge' | 'hMerge'): boolean {
  const property = findChild(cell, 'tcPr', name);
  return property ? getAttributeValue(property) !== 'restart' : isTrueValue(cell.attributes[name]);
}
