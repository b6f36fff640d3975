import { isUtf8 } from 'node:buffer';

/** Returns undefined for a binary file, whose offsets a replacement of a different length would corrupt. */
export function detectTextEncoding(bytes: Buffer): 'utf8' | 'utf16le' | 'latin1' | undefined {
  if (bytes[0] === 0xff && bytes[1] === 0xfe && bytes.length % 2 === 0) return 'utf16le';
  // biome-ignore lint/suspicious/noControlCharactersInRegex: control characters identify a binary file
  if (/^%PDF-|[\0-\x06\x0e-\x19]/.test(bytes.toString('latin1'))) return undefined;
  return isUtf8(bytes) ? 'utf8' : 'latin1';
}
