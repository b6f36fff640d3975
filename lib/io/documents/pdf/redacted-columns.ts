import { REDACTED } from '../../../core/masking/masks.ts';
import { stringifyJson } from '../../../core/util/json.ts';

/** A name that directly follows a determiner is part of a sentence. */
const DETERMINER_PATTERN = /(?:^| )(?:[Tt]he|an?|[Yy]our|my|his|her|their|our|its|this|any|by|via) $/;
/** A header row rarely contains more than one function word. `of` is excluded because of `Date of birth`. */
const FUNCTION_WORD_PATTERN =
  /\b(?:the|an?|your?|we|it|is|are|was|were|be|has|have|must|will|may|can|not|and|or|to|for|with|that|if|us)\b/g;
const MASKED_VALUE_PATTERN = new RegExp(`^["']? *(?:=>|[:=>]) *["']?${RegExp.escape(REDACTED)}`);
/** Matches the rest of a header row whose headings all end in a colon, which the masker parses as a field value. */
const COLON_HEADINGS_PATTERN = /^ *:.*:(?: \|)?$/;
const CONTEXT_CHARS = 200;

/** The text on each side of a name, within its line. */
interface NameOccurrence {
  precedingText: string;
  followingText: string;
}

/**
 * Returns one of `names` that may label a column or a form field in `text`, the text of a PDF. Its values
 * cannot be masked reliably: cells wrap, and a table continues on pages without its header.
 */
export function findUnmaskableName(text: string, maskedText: string, names: string[]): string | undefined {
  return names.find(
    (name) =>
      findOccurrences(text, name).some(({ followingText }) => COLON_HEADINGS_PATTERN.test(followingText)) ||
      findOccurrences(maskedText, name).some(
        (occurrence) => !MASKED_VALUE_PATTERN.test(occurrence.followingText) && !isInSentence(occurrence),
      ),
  );
}

/** Returns the reason to reject a PDF for which `findUnmaskableName` returned `name`. */
export function describeUnmaskableName(name: string): string {
  return `\`redact\` lists ${stringifyJson(name)}, which may name a column or a form field in this PDF, where its values cannot be masked reliably`;
}

function isInSentence({ precedingText, followingText }: NameOccurrence): boolean {
  return (
    DETERMINER_PATTERN.test(precedingText) ||
    (`${precedingText} ${followingText}`.match(FUNCTION_WORD_PATTERN)?.length ?? 0) > 1
  );
}

function findOccurrences(text: string, name: string): IteratorObject<NameOccurrence> {
  const words = name.trim().split(/\s+/).map(RegExp.escape);
  // A wrapped heading can be interleaved with the words of other headings.
  const gapPattern = `.{0,${CONTEXT_CHARS}}`;
  const wrappedPatterns = words
    .slice(1)
    .map((word, index) => `|${words[index]}(?= ${gapPattern}\\n${gapPattern}${word}|\\n${gapPattern}${word})`);
  const letterPattern = String.raw`[\p{sc=Latin}\d_@]`;
  const pattern = new RegExp(
    `(?<!${letterPattern})(?:${words.join('\\s+')}${wrappedPatterns.join('')})(?!${letterPattern})`,
    'giu',
  );
  return text.matchAll(pattern).map(({ index, 0: { length } }) => ({
    precedingText:
      text
        .slice(Math.max(0, index - CONTEXT_CHARS), index)
        .split('\n')
        .at(-1) ?? '',
    followingText: text.slice(index + length, index + length + CONTEXT_CHARS).split('\n')[0] ?? '',
  }));
}
