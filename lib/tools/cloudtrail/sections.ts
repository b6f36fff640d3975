import { truncateText } from '../../core/util/text.ts';

export interface Section {
  title: string;
  /** The most important first. */
  items: string[];
  separator: '\n' | ', ';
  /** The section's share of the characters, relative to the other sections. */
  weight: number;
}

/** Joins `sections` within `maxChars`. A section that needs less than its share leaves the rest to the others. */
export function formatSections(sections: Section[], maxChars: number): string {
  const visibleSections = sections.filter(({ items }) => items.length > 0);
  const computeCharsPerWeight = (section: Section): number => formatSection(section, Infinity).length / section.weight;
  const texts = new Map<Section, string>();
  let remainingChars = maxChars;
  let remainingWeight = visibleSections.reduce((sum, { weight }) => sum + weight, 0);
  for (const section of visibleSections.toSorted((a, b) => computeCharsPerWeight(a) - computeCharsPerWeight(b))) {
    const text = formatSection(section, (remainingChars * section.weight) / remainingWeight);
    texts.set(section, text);
    remainingChars -= text.length;
    remainingWeight -= section.weight;
  }
  return truncateText(visibleSections.map((section) => texts.get(section)).join(''), Math.max(0, maxChars));
}

function formatSection({ title, items, separator }: Section, maxChars: number): string {
  let text = `\n${title}:`;
  for (const [index, item] of items.entries()) {
    const itemSeparator = index === 0 && separator === ', ' ? ' ' : separator;
    const formatOmission = (omittedCount: number): string =>
      omittedCount > 0 ? `${itemSeparator}… ${omittedCount} more not shown` : '';
    const longerText = text + itemSeparator + item;
    if (longerText.length + formatOmission(items.length - index - 1).length >= maxChars)
      return text + formatOmission(items.length - index);
    text = longerText;
  }
  return text;
}
