import { createInterface, type Interface } from 'node:readline';

let reader: { lines: AsyncIterator<string>; lineReader: Interface } | undefined;

export function isInteractiveTerminal(): boolean {
  return process.stdin.isTTY && process.stderr.isTTY;
}

/** Returns the next line of stdin, or undefined at the end of input or once `signal` aborts. */
export async function readLine(prompt: string, signal?: AbortSignal): Promise<string | undefined> {
  if (!reader) {
    // `terminal: false` leaves line editing to the TTY, so that Ctrl-C still raises SIGINT.
    const lineReader = createInterface({ input: process.stdin, terminal: false });
    reader = { lineReader, lines: lineReader[Symbol.asyncIterator]() };
  }
  if (process.stdin.isTTY) process.stderr.write(prompt);
  const abortPromise = new Promise<undefined>((resolve) => signal?.addEventListener('abort', () => resolve(undefined)));
  return (await Promise.race([reader.lines.next(), abortPromise]))?.value;
}

/** Closes the reader, which would otherwise keep the process alive. */
export function closeStdinReader(): void {
  reader?.lineReader.close();
  reader = undefined;
}
