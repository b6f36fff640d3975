/** Returns the larger dimension of a PNG or JPEG, in pixels. Returns 0 for other formats or a truncated header. */
export function readMaxImageDimension({ buffer, byteOffset, length }: Uint8Array): number {
  const bytes = Buffer.from(buffer, byteOffset, length);
  if (length >= 24 && bytes.toString('latin1', 1, 4) === 'PNG') {
    return Math.max(bytes.readUInt32BE(16), bytes.readUInt32BE(20));
  }
  for (let offset = 2; offset + 9 <= length && bytes[offset] === 0xff; offset += 2 + bytes.readUInt16BE(offset + 2)) {
    const isStartOfFrame = [0xc0, 0xc1, 0xc2].includes(bytes.readUInt8(offset + 1));
    if (isStartOfFrame) return Math.max(bytes.readUInt16BE(offset + 5), bytes.readUInt16BE(offset + 7));
  }
  return 0;
}
