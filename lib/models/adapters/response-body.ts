import { parseJson } from '../../core/util/json.ts';
import { limitBytes } from '../../core/util/limit-bytes.ts';
import { HtmlResponseError, ReplyTooLargeError } from '../errors.ts';

type ByteStream = AsyncIterable<Uint8Array>;

/** A stream has about 300 bytes per token, so this limit allows the longest reply of any model. */
const MAX_REPLY_MB = 64;
const OPENING_BRACE = 0x7b;
const OPENING_ANGLE_BRACKET = 0x3c;
/** Whitespace, and the bytes of a byte order mark. */
const IGNORED_BYTES = [0x09, 0x0a, 0x0d, 0x20, 0xef, 0xbb, 0xbf];

/** Yields `body`, refreshes `idleTimer` at each chunk, and throws `ReplyTooLargeError` above `MAX_REPLY_MB`. */
export async function* monitorBody(body: ByteStream, idleTimer?: NodeJS.Timeout): AsyncGenerator<Uint8Array> {
  const createError = (): Error => new ReplyTooLargeError(`it exceeds the limit of ${MAX_REPLY_MB} MB`);
  for await (const chunk of limitBytes(body, MAX_REPLY_MB * 2 ** 20, createError)) {
    idleTimer?.refresh();
    yield chunk;
  }
}

/**
 * Returns whether `body` is one JSON object, and all its `chunks`. Throws if it is HTML. The first byte determines the
 * format, since servers ignore `stream` and send the wrong content type for both streams and JSON.
 */
export async function peekBody(body: ByteStream): Promise<{ isJson: boolean; chunks: ByteStream }> {
  const iterator = body[Symbol.asyncIterator]();
  const peekedChunks: Uint8Array[] = [];
  let firstByte: number | undefined;
  while (firstByte === undefined) {
    const iteratorResult = await iterator.next();
    if (iteratorResult.done) break;
    peekedChunks.push(iteratorResult.value);
    firstByte = iteratorResult.value.find((byte) => !IGNORED_BYTES.includes(byte));
  }
  if (firstByte === OPENING_ANGLE_BRACKET) throw new HtmlResponseError();
  async function* readChunks(): AsyncGenerator<Uint8Array> {
    yield* peekedChunks;
    yield* { [Symbol.asyncIterator]: () => iterator };
  }
  return { isJson: firstByte === OPENING_BRACE, chunks: readChunks() };
}

/** The SDKs read a body with `JSON.parse`, which rounds a 64-bit integer in a call's arguments. */
export async function readJson<Value>(body: ByteStream): Promise<Value> {
  return parseJson<Value>(new TextDecoder().decode(Buffer.concat(await Array.fromAsync(body))));
}
