import { distance } from 'fastest-levenshtein';

/** Returns the same string for `maxSteps`, `max_steps` and `Max-Steps`. */
export function normalizeSpelling(name: string): string {
  return name.toLowerCase().replace(/[-_\s]/g, '');
}

/** Returns the Levenshtein distance between the normalized `input` and `name`. A transposition counts as one edit. */
export function computeEditDistance(input: string, name: string): number {
  const sortLetters = (text: string): string => [...normalizeSpelling(text)].sort().join('');
  const editCount = distance(normalizeSpelling(input), normalizeSpelling(name));
  return editCount === 2 && sortLetters(input) === sortLetters(name) ? 1 : editCount;
}

/** Returns the element of `names` with the smallest edit distance from `input`, or undefined if `names` is empty. */
export function findNearestName(input: string, names: string[]): string | undefined {
  const distances = names.map((name) => computeEditDistance(input, name));
  return names[distances.indexOf(Math.min(...distances))];
}

/** Returns the element of `names` that is nearest to `input`, if its edit distance is at most `maxDistance`. */
export function findSimilarName(
  input: string,
  names: string[],
  maxDistance = input.length > 6 ? 2 : 1,
): string | undefined {
  const name = findNearestName(input, names);
  return name !== undefined && computeEditDistance(input, name) <= maxDistance ? name : undefined;
}

/** Returns the suggestion for a diagnostic about `input`, which is not one of `names`. */
export function suggestName(input: string, names: string[]): string {
  const similarName = findSimilarName(input, names);
  if (similarName) return `Did you mean "${similarName}"?`;
  return names.length > 0 ? `Use one of: ${names.join(', ')}.` : 'Remove it.';
}
