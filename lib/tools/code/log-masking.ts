// Masks secrets in the log output of a JavaScript tool's process. It is bundled with the wrapper.
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { StringDecoder } from 'node:string_decoder';
import { format } from 'node:util';

/** Output is buffered by line, since a secret may span several writes. A line is flushed early at this length. */
const MAX_BUFFERED_LENGTH = 2 ** 20;

const { writeSync } = fs;
const streams = new Map([1, 2].map((fd) => [fd, { decoder: new StringDecoder(), line: '' }]));
let secretPattern: RegExp | undefined;
let isInstalled = false;

export function maskText(text: string): string {
  return secretPattern ? text.replace(secretPattern, '[secret]') : text;
}

/** Masks matches of the regular expression `source` in all later output to `console` and to descriptors 1 and 2. */
export function maskLog(source: string | undefined): void {
  secretPattern = source ? new RegExp(source, 'g') : undefined;
  if (!secretPattern || isInstalled) return;
  isInstalled = true;
  // On Lambda, `console` does not write to these descriptors.
  for (const level of ['log', 'info', 'warn', 'error', 'debug', 'trace'] as const) {
    const writeToConsole = console[level];
    console[level] = (...values) => writeToConsole(maskText(format(...values)));
  }
  for (const stream of [process.stdout, process.stderr]) {
    stream.write = (data: string | Uint8Array, ...rest: unknown[]): boolean => {
      writeMaskedOutput(stream.fd, data, rest);
      return true;
    };
  }
  // Loggers such as pino write to the descriptor.
  for (const name of ['write', 'writeSync'] as const) {
    const write = fs[name] as (...args: unknown[]) => unknown;
    const writeMaskedData = (fd: number, data: string | Uint8Array, ...rest: unknown[]): unknown =>
      streams.has(fd) ? writeMaskedOutput(fd, sliceBuffer(data, rest), rest) : write(fd, data, ...rest);
    Object.assign(fs, { [name]: Object.defineProperties(writeMaskedData, Object.getOwnPropertyDescriptors(write)) });
  }
  syncBuiltinESMExports();
  process.on('exit', flushLog);
}

/** Writes any buffered partial lines. */
export function flushLog(): void {
  for (const [fd, stream] of streams) if (stream.line) writeMaskedOutput(fd, '\n', []);
}

/** Returns the byte count of `data`, and passes it to the callback among `rest`, if there is one. */
function writeMaskedOutput(fd: number, data: string | Uint8Array, rest: unknown[]): number {
  const stream = streams.get(fd) as { decoder: StringDecoder; line: string };
  const chunk = typeof data === 'string' ? data : stream.decoder.write(data);
  const text = stream.line + chunk;
  const hasLineBreak = chunk.includes('\n');
  const end = text.length > MAX_BUFFERED_LENGTH ? text.length : hasLineBreak ? text.lastIndexOf('\n') + 1 : 0;
  stream.line = text.slice(end);
  writeAllBytes(fd, Buffer.from(maskText(text.slice(0, end))));
  const byteCount = Buffer.byteLength(data);
  const callback = rest.at(-1);
  if (typeof callback === 'function') queueMicrotask(() => callback(null, byteCount, data));
  return byteCount;
}

function writeAllBytes(fd: number, bytes: Buffer): void {
  for (let offset = 0; offset < bytes.length;) {
    try {
      offset += writeSync(fd, bytes, offset);
    } catch (error) {
      // EAGAIN means that the pipe is full. The write is retried until the reader drains it.
      if ((error as NodeJS.ErrnoException).code !== 'EAGAIN') throw error;
    }
  }
}

function sliceBuffer(data: string | Uint8Array, [offset, length]: unknown[]): string | Uint8Array {
  if (typeof data === 'string' || typeof offset !== 'number') return data;
  return data.subarray(offset, typeof length === 'number' ? offset + length : undefined);
}
