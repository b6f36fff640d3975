// In bundles, scripts/embedded-cmaps.mjs replaces this module with one that contains the files.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';

/** Returns one of Adobe's predefined character maps, such as `UniJIS-UCS2-H.bcmap`. Throws if it does not exist. */
export function readCMap(filename: string): Buffer {
  return readFileSync(createRequire(import.meta.url).resolve(`pdfjs-dist/cmaps/${filename}`));
}
