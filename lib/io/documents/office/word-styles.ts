import { findChild, findDescendants, type MarkupElement, toInteger } from '../markup/tree.ts';
import { getAttributeValue, getToggle } from './package.ts';
import type { TextRunFormat } from './spans.ts';

/** This limit also terminates a cycle of `basedOn` references. */
const MAX_INHERITANCE_DEPTH = 20;
/** The minimum offset of a superscript or subscript, in half-points. Smaller offsets only adjust alignment. */
const MIN_SCRIPT_OFFSET = 6;

export interface WordProperties extends TextRunFormat {
  headingLevel?: number;
  listId?: string;
  listLevel?: number;
}

/** Resolves the properties of paragraphs and runs through a document's named styles. */
export class WordStyles {
  readonly #styles = new Map<string | undefined, { properties: WordProperties; parentId: string | undefined }>();

  constructor(stylesPart: MarkupElement | undefined) {
    for (const style of findDescendants(stylesPart, 'style')) {
      // Ids are localized, but the names of built-in styles are not.
      const properties = {
        ...parseHeadingName(getAttributeValue(findChild(style, 'name'))),
        ...parseListProperties(findChild(style, 'pPr')),
        ...parseRunProperties(findChild(style, 'rPr')),
      };
      this.#styles.set(getAttributeValue(style, 'styleId'), {
        properties,
        parentId: getAttributeValue(findChild(style, 'basedOn')),
      });
    }
  }

  getStyle(styleId: string | undefined, depth = 0): WordProperties {
    if (styleId === undefined || depth > MAX_INHERITANCE_DEPTH) return {};
    const style = this.#styles.get(styleId);
    return style ? { ...this.getStyle(style.parentId, depth + 1), ...style.properties } : parseHeadingName(styleId);
  }

  getParagraphProperties(paragraph: MarkupElement): WordProperties {
    const properties = findChild(paragraph, 'pPr');
    return { ...this.getStyle(getAttributeValue(findChild(properties, 'pStyle'))), ...parseListProperties(properties) };
  }

  getRunFormat(run: MarkupElement): TextRunFormat {
    const properties = findChild(run, 'rPr');
    return { ...this.getStyle(getAttributeValue(findChild(properties, 'rStyle'))), ...parseRunProperties(properties) };
  }
}

function parseHeadingName(name = ''): WordProperties {
  const headingLevel = toInteger(/^heading ?([1-6])$/i.exec(name)?.[1]);
  return headingLevel ? { headingLevel } : {};
}

function parseListProperties(properties: MarkupElement | undefined): WordProperties {
  const listId = getAttributeValue(findChild(properties, 'numPr', 'numId'));
  const listLevel = toInteger(getAttributeValue(findChild(properties, 'numPr', 'ilvl')));
  return { ...(listId !== undefined && { listId }), ...(listLevel !== undefined && { listLevel }) };
}

/** Sets a key only for a property that is present, so that the result overrides only those inherited values. */
function parseRunProperties(properties: MarkupElement | undefined): TextRunFormat {
  const format: TextRunFormat = {};
  if (!properties) return format;
  const isHidden = getToggle(findChild(properties, 'vanish'));
  if (isHidden !== undefined) format.label = isHidden ? 'hidden' : undefined;
  const strikethroughFlags = ['strike', 'dstrike'].flatMap((name) => getToggle(findChild(properties, name)) ?? []);
  if (strikethroughFlags.length > 0) format.hasStrikethrough = strikethroughFlags.includes(true);
  const offset = toInteger(getAttributeValue(findChild(properties, 'position'))) ?? 0;
  const alignment = getAttributeValue(findChild(properties, 'vertAlign'));
  if (alignment) format.script = alignment === 'superscript' || alignment === 'subscript' ? alignment : undefined;
  if (Math.abs(offset) >= MIN_SCRIPT_OFFSET) format.script ??= offset > 0 ? 'superscript' : 'subscript';
  const fonts = findChild(properties, 'rFonts');
  const font =
    getAttributeValue(fonts, 'asciiTheme') ?? getAttributeValue(fonts, 'ascii') ?? getAttributeValue(fonts, 'hAnsi');
  if (font) format.font = font;
  return format;
}
