import { createHash, timingSafeEqual } from 'node:crypto';
import { stringify } from 'safe-stable-stringify';

/** Returns the first 128 bits of the SHA-256 of `content`, in hex. */
export function computeHash(content: string | Uint8Array): string {
  return createHash('sha256').update(content).digest('hex').slice(0, 32);
}

/** Hashes `value` independently of the order of its keys. */
export function computeFingerprint(value: unknown): string {
  return computeHash(stringify(value) ?? '');
}

/** Compares digests, so that the time taken reveals neither the content nor the length of `expected`. */
export function isEqualInConstantTime(actual: string, expected: string): boolean {
  const computeDigest = (text: string): Buffer => createHash('sha256').update(text).digest();
  return timingSafeEqual(computeDigest(actual), computeDigest(expected));
}
