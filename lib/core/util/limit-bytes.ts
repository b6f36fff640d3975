type Chunks = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

/** Passes `chunks` through, and throws the error from `createError` as soon as they exceed `maxBytes`. */
export async function* limitBytes(
  chunks: Chunks,
  maxBytes: number,
  createError: () => Error,
): AsyncGenerator<Uint8Array> {
  let byteCount = 0;
  for await (const chunk of chunks) {
    byteCount += chunk.length;
    if (byteCount > maxBytes) throw createError();
    yield chunk;
  }
}

/** Concatenates `chunks`. Throws the error from `createError` if they exceed `maxBytes`. */
export async function readLimitedBytes(chunks: Chunks, maxBytes: number, createError: () => Error): Promise<Buffer> {
  return Buffer.concat(await Array.fromAsync(limitBytes(chunks, maxBytes, createError)));
}
