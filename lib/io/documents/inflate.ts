import { inflateRawSync } from 'node:zlib';
import { UnsupportedContentError } from './document.ts';

/** The limit on the total decompressed size of all parts of one file. */
export const MAX_EXPANDED_BYTES = 150 * 1024 * 1024;

/** Throws once the output exceeds `maxOutputLength`, regardless of the size that the archive declares. */
export function inflateDataWithLimit(data: Buffer, maxOutputLength: number): Buffer {
  try {
    return inflateRawSync(data, { maxOutputLength });
  } catch (error) {
    throw (error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE' ? createExpansionLimitError() : error;
  }
}

export function createExpansionLimitError(): UnsupportedContentError {
  return new UnsupportedContentError(`it expands to more than ${MAX_EXPANDED_BYTES / 1024 / 1024} MB. Split it.`);
}
