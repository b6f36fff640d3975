import { stemmer } from 'stemmer';

/** Scripts that have no spaces between words, or that concatenate words. */
const UNSPACED_SCRIPT_PATTERN =
  /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}ー\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}]+/gu;
/** Matches a word, or words joined as in ids, addresses, paths and ARNs. */
const COMPOUND_PATTERN = /[\p{L}\p{N}\p{M}]+(?:(?:[-_.@/]|:[:/]{0,2})[\p{L}\p{N}\p{M}]+)*/gu;
const IPV4_PATTERN = /^\d{1,3}(\.\d{1,3}){3}$/;
const SEPARATOR_PATTERNS = [/[:/@]+/, /[-_.]/, /(?<=\p{Ll}{2})(?=\p{Lu})/u];
const STOP_WORDS = new Set(
  `a an and are as at be been but by did do does for from had has have how i if in into is it its me my no not of on or
  our s such t that the their then there these they this to was we were what when where which who why will with you your`.split(
    /\s+/,
  ),
);

const MAX_CACHED_COMPOUNDS = 50_000;
/** Stemming dominates the running time, and most words recur. */
const termCache = new Map<string, string[]>();

/** Returns the search terms of `text`, ignoring case, accents and English suffixes. */
export function extractTerms(text: string): string[] {
  const terms: string[] = [];
  const spacedText = text
    .normalize('NFKD')
    .replace(/[\u0300-\u036f]|\u00ad/g, '')
    .normalize('NFC')
    .replace(UNSPACED_SCRIPT_PATTERN, (sequence) => {
      const characters = [...sequence];
      characters.forEach((character, index) => {
        terms.push(character);
        if (index > 0) terms.push(characters[index - 1] + character);
      });
      return ' ';
    });
  for (const compound of spacedText.match(COMPOUND_PATTERN) ?? []) {
    let compoundTerms = termCache.get(compound);
    if (!compoundTerms) {
      if (termCache.size >= MAX_CACHED_COMPOUNDS) termCache.clear();
      compoundTerms = expandCompound(compound);
      termCache.set(compound, compoundTerms);
    }
    for (const term of compoundTerms) terms.push(term);
  }
  return terms;
}

/**
 * Returns `compound` and its parts, so that an ARN matches in full, by its resource id, and by that id's words.
 * An IPv4 address is a single term, so that 10.0.0.1 does not match 10.0.0.15.
 */
function expandCompound(compound: string): string[] {
  const word = compound.toLowerCase().replaceAll('ß', 'ss');
  const separator = IPV4_PATTERN.test(word) ? undefined : SEPARATOR_PATTERNS.find((pattern) => pattern.test(compound));
  const parts = separator ? compound.split(separator).flatMap(expandCompound) : [];
  return STOP_WORDS.has(word) ? parts : [/^[a-z]{3,40}$/.test(word) ? stemmer(word) : word, ...parts];
}
