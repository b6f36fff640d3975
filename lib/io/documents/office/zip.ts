import { createExpansionLimitError, inflateDataWithLimit, MAX_EXPANDED_BYTES } from '../inflate.ts';

const END_OF_DIRECTORY_SIGNATURE = Buffer.from('PK\x05\x06');
const DIRECTORY_ENTRY_SIGNATURE = 0x02014b50;
const ZIP64_SENTINEL = 0xffffffff;

interface ZipEntry {
  isDeflated: boolean;
  size: number;
  offset: number;
}

/** Parses the central directory directly, so that zlib can enforce the limit regardless of an entry's declared size. */
export class ZipArchive {
  readonly #bytes: Buffer;
  readonly #entries = new Map<string, ZipEntry>();
  #remainingBytes = MAX_EXPANDED_BYTES;

  constructor({ buffer, byteOffset, length }: Uint8Array) {
    const bytes = Buffer.from(buffer, byteOffset, length);
    this.#bytes = bytes;
    let declaredBytes = 0;
    for (
      let entryOffset = findCentralDirectoryOffset(bytes);
      bytes.readUInt32LE(entryOffset) === DIRECTORY_ENTRY_SIGNATURE;
    ) {
      const nameEnd = entryOffset + 46 + bytes.readUInt16LE(entryOffset + 28);
      const extraField = bytes.subarray(nameEnd, nameEnd + bytes.readUInt16LE(entryOffset + 30));
      const [size = 0, , offset = 0] = resolveZip64Values(
        [24, 20, 42].map((fieldOffset) => bytes.readUInt32LE(entryOffset + fieldOffset)),
        extraField,
      );
      const name = bytes.toString('utf8', entryOffset + 46, nameEnd).replaceAll('\\', '/');
      this.#entries.set(name.toLowerCase(), { isDeflated: bytes.readUInt16LE(entryOffset + 10) !== 0, size, offset });
      declaredBytes += size;
      entryOffset = nameEnd + extraField.length + bytes.readUInt16LE(entryOffset + 32);
    }
    if (declaredBytes > MAX_EXPANDED_BYTES) throw createExpansionLimitError();
  }

  hasEntry(name: string): boolean {
    return this.#entries.has(name.toLowerCase());
  }

  readEntry(name: string): Buffer {
    const entry = this.#entries.get(name.toLowerCase());
    if (!entry) throw new Error(`the archive has no entry ${name}`);
    const { isDeflated, size, offset } = entry;
    const bytes = this.#bytes;
    const data = bytes.subarray(offset + 30 + bytes.readUInt16LE(offset + 26) + bytes.readUInt16LE(offset + 28));
    const content = isDeflated ? inflateDataWithLimit(data, this.#remainingBytes) : data.subarray(0, size);
    this.#remainingBytes -= content.length;
    if (this.#remainingBytes <= 0) throw createExpansionLimitError();
    return content;
  }
}

function findCentralDirectoryOffset(bytes: Buffer): number {
  const end = bytes.lastIndexOf(END_OF_DIRECTORY_SIGNATURE);
  if (end < 0) throw new Error('the archive is truncated');
  const offset = bytes.readUInt32LE(end + 16);
  return offset === ZIP64_SENTINEL
    ? Number(bytes.readBigUInt64LE(Number(bytes.readBigUInt64LE(end - 12)) + 48))
    : offset;
}

/** Streaming writers store sizes and offsets in a Zip64 extra field, even if they are small. */
function resolveZip64Values(values: number[], extraField: Buffer): number[] {
  if (!values.includes(ZIP64_SENTINEL)) return values;
  let fieldOffset = 0;
  while (extraField.readUInt16LE(fieldOffset) !== 1) fieldOffset += 4 + extraField.readUInt16LE(fieldOffset + 2);
  let readCount = 0;
  return values.map((value) =>
    value === ZIP64_SENTINEL ? Number(extraField.readBigUInt64LE(fieldOffset + 4 + 8 * readCount++)) : value,
  );
}
