import { UnsupportedContentError } from '../document.ts';
import { createExpansionLimitError, MAX_EXPANDED_BYTES } from '../inflate.ts';

/** A stream that every page draws, such as a letterhead, is decoded for each page but is in memory only once. */
const REPEATED_STREAM_WEIGHT = 0.1;
/** Nested forms are read again each time that they are drawn, even if they contain no text and use no filter. */
const MAX_OBJECT_READS = 200_000;
const MAX_OBJECT_READS_PER_PAGE = 200;
/** In units of about 50 bytes: one character of a string, one name, or one element of an array or a dictionary. */
export const MAX_PAGE_UNITS = 2_000_000;
/** The limit for objects outside content streams, which PDF.js caches until the document is closed. */
const MAX_CACHED_UNITS = 4_000_000;
const CONTAINER_UNITS = 5;
const MAX_OPERATOR_CHARS = 3;
const TEXT_BYTE_UNITS = 0.1;
/** The bytes `<` and `=`, which indicate an XML element and an attribute. */
const XML_NODE_BYTES = [0x3c, 0x3d];

/** A filter's output stream. `objId` identifies the object that it decodes. */
export interface DecodedStream {
  dict?: { objId?: string };
}

/** Counts the bytes that all filters produce, and the objects that are parsed, while one document is read. */
export class ExpansionBudget {
  /** The units parsed since this was last reset. PDF.js's caches of glyphs and names grow with them. */
  recentUnitCount = 0;
  #pageNumber = 0;
  #pageUnitCount = 0;
  #cachedUnitCount = 0;
  #remainingBytes = MAX_EXPANDED_BYTES;
  #objectReadCount = 0;
  #limitError?: UnsupportedContentError;
  readonly #decoders = new WeakMap<DecodedStream, { length: number; weight: number }>();
  readonly #lastPageByObject = new Map<string, number>();

  get isExceeded(): boolean {
    return this.#limitError !== undefined || this.#remainingBytes < 0;
  }

  startPage(pageNumber: number): void {
    this.#pageNumber = pageNumber;
    this.#pageUnitCount = 0;
  }

  /** Records an object that a parser returned. Throws if a limit is exceeded. */
  recordObject(object: unknown, isElement: boolean, isCached: boolean): void {
    const unitCount = countUnits(object, isElement);
    // A cached string is never drawn, so it uses one byte per character.
    if (isCached) this.#cachedUnitCount += Math.min(unitCount, CONTAINER_UNITS);
    if (this.#cachedUnitCount > MAX_CACHED_UNITS)
      this.rejectDocument('its objects have more than 4 million values. Split it.');
    this.recordUnits(unitCount);
  }

  /** Records a stream that PDF.js converts to a string and may parse as XML. Throws if a limit is exceeded. */
  recordTextStream(bytes: Uint8Array): void {
    this.recordUnits(bytes.length * TEXT_BYTE_UNITS);
    this.recordUnits(bytes.reduce((sum, byte) => sum + (XML_NODE_BYTES.includes(byte) ? CONTAINER_UNITS : 0), 0));
  }

  /** Throws if the current page exceeds `MAX_PAGE_UNITS`. */
  recordUnits(unitCount: number): void {
    this.recentUnitCount += unitCount;
    this.#pageUnitCount += unitCount;
    if (this.#pageUnitCount > MAX_PAGE_UNITS) {
      this.rejectDocument(
        `page ${this.#pageNumber || 1} has more than 2 million characters and values. Simplify that page.`,
      );
    }
  }

  /** Returns the maximum output length of `decoder` that the remaining budget allows. */
  getMaxLength(decoder: DecodedStream): number {
    this.assertWithinLimit();
    return (this.#decoders.get(decoder)?.length ?? 0) + Math.floor(this.#remainingBytes);
  }

  /** Records that the output of `decoder` has reached `length`. Throws if the budget is exceeded. */
  recordLength(decoder: DecodedStream, length: number): void {
    const usage = this.#decoders.get(decoder) ?? { length: 0, weight: this.#assignWeight(decoder) };
    const addedBytes = Math.max(0, length - usage.length);
    this.#remainingBytes -= addedBytes > this.#remainingBytes ? addedBytes : addedBytes * usage.weight;
    usage.length += addedBytes;
    this.#decoders.set(decoder, usage);
    this.assertWithinLimit();
  }

  /** Throws if the object read count or any other limit is exceeded. */
  recordObjectRead(): void {
    if (++this.#objectReadCount > MAX_OBJECT_READS + MAX_OBJECT_READS_PER_PAGE * this.#pageNumber) {
      this.rejectDocument(`it draws more than ${MAX_OBJECT_READS} objects. Simplify or split it.`);
    }
    this.assertWithinLimit();
  }

  /** Throws `UnsupportedContentError` now and from every later check, since PDF.js may catch it. */
  rejectDocument(reason: string): never {
    this.#limitError ??= new UnsupportedContentError(reason);
    throw this.#limitError;
  }

  assertWithinLimit(): void {
    if (this.#limitError) throw this.#limitError;
    if (this.#remainingBytes < 0) throw createExpansionLimitError();
  }

  #assignWeight({ dict }: DecodedStream): number {
    if (!dict?.objId) return 1;
    const lastPage = this.#lastPageByObject.get(dict.objId) ?? this.#pageNumber;
    this.#lastPageByObject.set(dict.objId, this.#pageNumber);
    return lastPage < this.#pageNumber ? REPEATED_STREAM_WEIGHT : 1;
  }
}

/** The numbers and operators of a drawing count as 0, since PDF.js does not retain them. */
function countUnits(object: unknown, isElement: boolean): number {
  if (typeof object === 'string') return object.length + 1;
  if (typeof object !== 'object' || object === null) return Number(isElement);
  if ('cmd' in object) return Number(isElement || String(object.cmd).length > MAX_OPERATOR_CHARS);
  return 'name' in object || 'num' in object ? 1 : CONTAINER_UNITS;
}
