import { decodeEscapes } from './escapes.ts';

/** Masking a shorter value would corrupt results, and such a value can be brute-forced anyway. */
export const MIN_VALUE_LENGTH = 4;
/** A shorter string also occurs by chance, in base64 and in identifiers. */
export const MIN_DISTINCTIVE_LENGTH = 8;
const MAX_WORD_LENGTH = 15;

/** Lists the encodings in which `value` may occur, except the escapes that {@link decodeEscapes} removes. */
export function listEncodedVariants(value: string): string[] {
  const bytes = Buffer.from(value);
  const hex = bytes.toString('hex');
  const base64Variants = [
    bytes.toString('base64').replace(/=+$/, ''),
    ...[0, 1, 2].flatMap((offset) => encodeAlignedText(bytes, offset)),
  ];
  const isDistinctive = value.length >= MIN_DISTINCTIVE_LENGTH;
  return [
    // A value that contains escape sequences is decoded along with the surrounding text.
    ...Array.from(decodeEscapes(value), ({ text }) => text),
    value.replaceAll(' ', '+'),
    // UTF-8 that was read as Latin-1, as in an HTTP header or a binary file.
    bytes.toString('latin1'),
    ...base64Variants.flatMap((encodedText) => [encodedText, encodedText.replaceAll('+', '-').replaceAll('/', '_')]),
    ...(isDistinctive ? [hex, hex.toUpperCase(), value.toLowerCase(), value.toUpperCase()] : []),
    // Logs print a private key line by line.
    ...value.split(/\r?\n/).filter((line) => /^[\w+/=-]{32,}$/.test(line)),
  ].filter((variant) => variant.length >= MIN_VALUE_LENGTH);
}

/** Returns the base64 characters that depend only on `bytes`, when `offset` other bytes precede it. */
function encodeAlignedText(bytes: Buffer, offset: number): string[] {
  const encodedText = Buffer.concat([Buffer.alloc(offset), bytes]).toString('base64');
  const stablePart = encodedText.slice(Math.ceil((offset * 4) / 3), Math.floor(((offset + bytes.length) * 4) / 3));
  return stablePart.length >= MIN_DISTINCTIVE_LENGTH ? [stablePart] : [];
}

/**
 * Returns a character class that must not be adjacent to `value`, which would then be part of another word or number.
 * It is valid in JavaScript and in Python. Returns undefined if `value` is distinctive enough to be masked anywhere.
 */
export function findBoundaryClass(value: string): string | undefined {
  if (value.length < MIN_DISTINCTIVE_LENGTH) return String.raw`[\w\u00c0-\u024f]`;
  if (value.length > MAX_WORD_LENGTH) return undefined;
  if (/^\d+$/.test(value)) return String.raw`\d`;
  return /^\p{L}\p{Ll}*$/u.test(value) ? String.raw`[A-Za-z\u00c0-\u024f]` : undefined;
}
