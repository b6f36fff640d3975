import { parseJson, stringifyJson } from '../../core/util/json.ts';
import { extractKeywords, type Keywords } from '../search/keywords.ts';
import type { SearchableEntry } from '../search/rank.ts';
import { toBufferView, type Vector } from '../search/vectors.ts';
import type { Passage } from './datasource.ts';
import { buildPassageSearchText, type DocumentPassage } from './passages.ts';

/**
 * The deployed index: one binary file that is searched in place in memory, without parsing.
 * Each passage is three 32-bit lengths, then its keywords, vector and JSON, padded to a multiple of four bytes.
 */
export const PACK_FILE = 'passages.bin';
/** Increment this when the binary layout or the output of `extractTerms` changes. */
export const PACK_VERSION = 1;

const HEADER_BYTES = 12;

export interface PackedPassage extends SearchableEntry {
  json: Uint8Array;
}

const computePadding = (byteCount: number): number => -byteCount & 3;

export function packPassages(entries: { passage: Passage; vector?: Uint8Array }[]): Buffer {
  return Buffer.concat(
    entries.flatMap(({ passage, vector = new Uint8Array() }) => {
      const keywords = extractKeywords(buildPassageSearchText(passage));
      const json = Buffer.from(stringifyJson(passage));
      const sizes = Uint32Array.of(keywords.length, vector.length, json.length);
      return [
        toBufferView(sizes),
        toBufferView(keywords),
        vector,
        json,
        Buffer.alloc(computePadding(vector.length + json.length)),
      ];
    }),
  );
}

export function unpackPassages(file: Buffer): PackedPassage[] {
  const { buffer, byteOffset } = file;
  const passages: PackedPassage[] = [];
  for (let offset = 0; offset < file.length;) {
    const keywords: Keywords = new Uint32Array(buffer, byteOffset + offset + HEADER_BYTES, file.readUInt32LE(offset));
    const vector: Vector = new Int8Array(
      buffer,
      keywords.byteOffset + keywords.byteLength,
      file.readUInt32LE(offset + 4),
    );
    const json = new Uint8Array(buffer, vector.byteOffset + vector.length, file.readUInt32LE(offset + 8));
    passages.push({ keywords, vector, json });
    const end = json.byteOffset + json.length - byteOffset;
    offset = end + computePadding(end);
  }
  return passages;
}

export function decodePassage({ json }: PackedPassage): Passage & DocumentPassage {
  return parseJson(toBufferView(json).toString());
}
