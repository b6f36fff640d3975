import { formatListNumber, getIndentWidth } from '../markup/list-number.ts';
import { decodeSymbols } from '../markup/symbol-fonts.ts';
import { findChild, findDescendants, getChildren, type MarkupElement, toInteger } from '../markup/tree.ts';
import { getAttributeValue, getToggle } from './package.ts';
import type { WordStyles } from './word-styles.ts';

const LEVEL_COUNT = 9;
const MAX_TEMPLATE_CHARS = 255;
const NUMBER_STYLES = new Map(Object.entries({ lowerLetter: 'a', upperLetter: 'A', lowerRoman: 'i', upperRoman: 'I' }));

interface NumberingLevel {
  start: number;
  numberFormat: string;
  /** The marker, in which `%1` is the number of the first level. */
  template: string;
  /** The counter restarts after an item whose level index is less than `restartIndex`. */
  restartIndex: number;
  /** Legal numbering writes every level in decimal. */
  isLegal: boolean;
  styleId: string | undefined;
}

interface NumberingList {
  levels: (NumberingLevel | undefined)[];
  /** The last number of each level. Lists with the same abstract definition share these counters. */
  counters: (number | undefined)[];
  /** Levels that restart at their first item in this list. */
  pendingRestarts: Set<number>;
}

/** Computes Word's automatic list markers, which the file does not store. */
export class WordNumbering {
  readonly #lists = new Map<string | undefined, NumberingList>();

  constructor(numberingPart: MarkupElement | undefined, styles: WordStyles) {
    const definitions = new Map(
      findDescendants(numberingPart, 'abstractNum').map((definition) => {
        const levels: NumberingList['levels'] = [];
        for (const level of getChildren(definition, 'lvl')) levels[getLevelIndex(level)] = parseLevel(level);
        const linkedListId = styles.getStyle(getAttributeValue(findChild(definition, 'numStyleLink'))).listId;
        return [getAttributeValue(definition, 'abstractNumId'), { levels, counters: [], linkedListId }];
      }),
    );
    const instances = new Map(
      findDescendants(numberingPart, 'num').map((numElement) => [getAttributeValue(numElement, 'numId'), numElement]),
    );
    const definitionsByList = new Map(
      [...instances].map(([id, numElement]) => [
        id,
        definitions.get(getAttributeValue(findChild(numElement, 'abstractNumId'))),
      ]),
    );
    for (const [listId, instance] of instances) {
      const directDefinition = definitionsByList.get(listId);
      const definition = directDefinition?.linkedListId
        ? definitionsByList.get(directDefinition.linkedListId)
        : directDefinition;
      const levels = [...(definition?.levels ?? [])];
      const pendingRestarts = new Set<number>();
      for (const override of getChildren(instance, 'lvlOverride')) {
        const index = getLevelIndex(override);
        const replacement = findChild(override, 'lvl');
        const level = replacement ? parseLevel(replacement) : levels[index];
        const start = toInteger(getAttributeValue(findChild(override, 'startOverride')));
        levels[index] = level && { ...level, start: start ?? level.start };
        if (start !== undefined) pendingRestarts.add(index);
      }
      this.#lists.set(listId, { levels, counters: definition?.counters ?? [], pendingRestarts });
    }
  }

  /** Returns the indented marker of the next item, such as `  2.1 `, and advances the counters of its list. */
  generateMarker(listId: string, listLevel: number | undefined, styleId: string | undefined): string {
    const list = this.#lists.get(listId);
    const styleIndex = styleId ? list?.levels.findIndex((level) => level?.styleId === styleId) : undefined;
    const index = Math.max(0, listLevel ?? styleIndex ?? 0);
    const indent = ' '.repeat(getIndentWidth(index));
    const level = list?.levels[index];
    if (!list || !level) return `${indent}- `;

    const { levels, counters } = list;
    const previousNumber = list.pendingRestarts.delete(index) ? undefined : counters[index];
    counters[index] = previousNumber === undefined ? level.start : previousNumber + 1;
    for (const [otherIndex, otherLevel] of levels.entries()) {
      if (otherIndex < index) counters[otherIndex] ??= otherLevel?.start;
      if (otherIndex > index && index < (otherLevel?.restartIndex ?? otherIndex)) counters[otherIndex] = undefined;
    }
    if (level.numberFormat === 'bullet')
      return `${indent}${/^[☐☑☒✓✔✗✘]$/.test(level.template) ? level.template : '-'} `;
    const marker = level.template.replace(/%([1-9])/g, (_, digit: string) => {
      const { numberFormat = 'decimal', start = 1 } = levels[Number(digit) - 1] ?? {};
      return formatNumber(counters[Number(digit) - 1] ?? start, level.isLegal ? 'decimal' : numberFormat);
    });
    return marker && `${indent}${marker} `;
  }
}

function getLevelIndex(element: MarkupElement): number {
  return Math.max(0, Math.min(toInteger(getAttributeValue(element, 'ilvl')) ?? 0, LEVEL_COUNT - 1));
}

function parseLevel(level: MarkupElement): NumberingLevel {
  const getProperty = (name: string): string | undefined => getAttributeValue(findChild(level, name));
  const numberFormat = getProperty('numFmt') ?? 'decimal';
  const template = (getProperty('lvlText') ?? '').slice(0, MAX_TEMPLATE_CHARS);
  const font = getAttributeValue(findChild(level, 'rPr', 'rFonts'), 'ascii');
  return {
    start: toInteger(getProperty('start')) ?? 0,
    numberFormat,
    template: numberFormat === 'bullet' ? decodeSymbols(template, font) : template,
    restartIndex: toInteger(getProperty('lvlRestart')) ?? LEVEL_COUNT,
    isLegal: getToggle(findChild(level, 'isLgl')) ?? false,
    styleId: getProperty('pStyle'),
  };
}

function formatNumber(number: number, numberFormat: string): string {
  if (numberFormat === 'none') return '';
  if (numberFormat === 'decimalZero') return String(number).padStart(2, '0');
  return formatListNumber(number, NUMBER_STYLES.get(numberFormat), { repeatsLetters: true });
}
