import type { TextEdit } from './edits.ts';
import { findBoundaryClass, MIN_VALUE_LENGTH } from './encoded-variants.ts';
import { decodeEscapes } from './escapes.ts';
import { MASKS, type Mask } from './masks.ts';

const FILTER_BITS = 16;
const boundaryPatterns = new Map<string, RegExp>();

/** Finds any number of literal strings in one pass over a text, and over each decoded form of it. */
export class ValueMatcher {
  readonly #masks: ReadonlyMap<string, Mask>;
  /** Marks the hash of each string's first characters, which excludes most indexes of a text. */
  readonly #prefixFilter = new Uint8Array(2 ** FILTER_BITS);
  readonly #lengthsByPrefix = new Map<number, Set<number>>();
  /** Hashes of each string's first and last characters, which avoid a full comparison for most non-matches. */
  readonly #edgeHashes = new Set<number>();

  /** `masks` maps each string to its replacement. */
  constructor(masks: ReadonlyMap<string, Mask>) {
    this.#masks = masks;
    for (const value of masks.keys()) {
      const prefixHash = hashWindow(value, 0);
      this.#prefixFilter[toFilterIndex(prefixHash)] = 1;
      this.#lengthsByPrefix.getOrInsertComputed(prefixHash, () => new Set()).add(value.length);
      this.#edgeHashes.add(hashEdges(value, 0, value.length));
    }
  }

  findEdits(source: string): TextEdit[] {
    const edits: TextEdit[] = [];
    if (this.#masks.size === 0 || source.length < MIN_VALUE_LENGTH) return edits;
    for (const { text, toSourceIndex } of decodeEscapes(source)) {
      for (let start = 0; start + MIN_VALUE_LENGTH <= text.length; start++) {
        const prefixHash = hashWindow(text, start);
        if (this.#prefixFilter[toFilterIndex(prefixHash)] === 0) continue;
        const value = this.#findLongestValue(text, start, prefixHash);
        if (!value) continue;
        const replacement = this.#masks.get(value) as Mask;
        edits.push({ start: toSourceIndex(start), end: toSourceIndex(start + value.length), replacement });
        // Another value may begin in the last characters of this one.
        start += Math.max(0, value.length - 2 * MIN_VALUE_LENGTH);
      }
    }
    return edits;
  }

  #findLongestValue(text: string, start: number, prefixHash: number): string | undefined {
    let longestValue: string | undefined;
    for (const length of this.#lengthsByPrefix.get(prefixHash) ?? []) {
      if (length <= (longestValue?.length ?? 0) || start + length > text.length) continue;
      if (!this.#edgeHashes.has(hashEdges(text, start, length))) continue;
      const value = text.slice(start, start + length);
      if (this.#masks.has(value) && isWholeToken(value, text[start - 1] ?? '', text[start + length] ?? ''))
        longestValue = value;
    }
    return longestValue;
  }
}

function isWholeToken(value: string, precedingCharacter: string, followingCharacter: string): boolean {
  // A password may be the word "secret", and masking must be idempotent.
  if (MASKS.includes(`${precedingCharacter}${value}${followingCharacter}` as Mask)) return false;
  const boundaryClass = findBoundaryClass(value);
  if (!boundaryClass) return true;
  return !boundaryPatterns
    .getOrInsertComputed(boundaryClass, (source) => new RegExp(source))
    .test(precedingCharacter + followingCharacter);
}

function hashWindow(text: string, start: number): number {
  const highBits = (text.charCodeAt(start) << 21) ^ (text.charCodeAt(start + 1) << 14);
  return (highBits ^ (text.charCodeAt(start + 2) << 7) ^ text.charCodeAt(start + 3)) & 0x3fffffff;
}

function hashEdges(text: string, start: number, length: number): number {
  const suffixHash = hashWindow(text, start + length - MIN_VALUE_LENGTH);
  return (Math.imul(hashWindow(text, start) + length, 0x01000193) ^ suffixHash) & 0x3fffffff;
}

function toFilterIndex(hash: number): number {
  return Math.imul(hash, 0x9e3779b1) >>> (32 - FILTER_BITS);
}
