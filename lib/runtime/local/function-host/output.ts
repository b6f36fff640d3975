import { createInterface } from 'node:readline';
import { PassThrough, type Readable } from 'node:stream';

const MAX_LOG_BYTES = 1024 * 1024;

/**
 * Logs `stream` line by line. Output past `MAX_LOG_BYTES` is discarded, but still drained so that the writer does
 * not block.
 */
export function logLines(stream: Readable, logLine: (line: string) => void): void {
  const loggedOutput = new PassThrough();
  createInterface({ input: loggedOutput, crlfDelay: Number.POSITIVE_INFINITY }).on('line', logLine);

  let remainingBytes = MAX_LOG_BYTES;
  stream.on('data', (chunk: Buffer) => {
    if (remainingBytes < 0) return;
    loggedOutput.write(chunk.subarray(0, remainingBytes));
    remainingBytes -= chunk.length;
    if (remainingBytes < 0) loggedOutput.write('\nOutput beyond the limit of 1 MB is not logged.\n');
  });
  stream.on('close', () => loggedOutput.end());
}
