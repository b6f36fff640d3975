import { formatLabelledText, formatScript, formatStrikethrough, type ScriptPosition } from '../markup/notation.ts';

export interface TextRunFormat {
  /** Set for text that is not ordinary content. */
  label?: 'hidden' | 'placeholder' | undefined;
  hasStrikethrough?: boolean | undefined;
  script?: ScriptPosition | undefined;
  font?: string | undefined;
  /** The font of characters in the private use area, if it differs from `font`. */
  symbolFont?: string | undefined;
}

export interface TextSpan {
  text: string;
  format: TextRunFormat;
  /** An equation or a field's value, which must not join an adjacent word or number. */
  isStandalone?: boolean;
}

const WORD_CHARACTER_PATTERN = /[\p{L}\p{N}]/u;

/** Writers split text into runs at arbitrary points, so adjacent spans of one format are marked together. */
export function formatSpans(spans: TextSpan[]): string {
  const separatedSpans = spans.map((span, index) => {
    const previousSpan = spans[index - 1];
    const needsSpace =
      (span.isStandalone || previousSpan?.isStandalone) &&
      WORD_CHARACTER_PATTERN.test(previousSpan?.text.at(-1) ?? '') &&
      WORD_CHARACTER_PATTERN.test(span.text.charAt(0));
    return needsSpace ? { ...span, text: ` ${span.text}` } : span;
  });
  const joinText = (group: TextSpan[]): string => group.map(({ text }) => text).join('');
  const markScripts = (group: TextSpan[]): string => markGroups(group, 'script', joinText, formatScript);
  const markStrikethrough = (group: TextSpan[]): string =>
    markGroups(group, 'hasStrikethrough', markScripts, formatStrikethrough);
  return markGroups(separatedSpans, 'label', markStrikethrough, formatLabelledText);
}

/** Renders each sequence of `spans` with one value of `key`, and applies `markText` if that value is set. */
function markGroups<Key extends keyof TextRunFormat>(
  spans: TextSpan[],
  key: Key,
  renderGroup: (group: TextSpan[]) => string,
  markText: (text: string, value: NonNullable<TextRunFormat[Key]>) => string,
): string {
  let text = '';
  let start = 0;
  for (const [index, { format }] of spans.entries()) {
    const value = format[key];
    const nextSpan = spans[index + 1];
    if (nextSpan && (nextSpan.format[key] || undefined) === (value || undefined)) continue;
    const groupText = renderGroup(spans.slice(start, index + 1));
    text += value ? markText(groupText, value) : groupText;
    start = index + 1;
  }
  return text;
}
