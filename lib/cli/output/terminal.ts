import { styleText } from 'node:util';
import { stringifyJson } from '../../core/util/json.ts';
import { escapeControlCharacters } from '../../core/util/visible-json.ts';

type TextStyle = Parameters<typeof styleText>[0];

/** Formats `value` as text or JSON on one line of at most `maxChars` characters. */
export function formatPreview(value: unknown, maxChars = 100): string {
  const text = typeof value === 'string' ? value : stringifyJson(value);
  const line = text
    .slice(0, maxChars * 4)
    .trim()
    .replace(/\s+/g, ' ');
  return line.length > maxChars || text.length > maxChars * 4 ? `${line.slice(0, maxChars - 1)}…` : line;
}

/** Prints one line of plain and `[style, text]` segments. */
export type Printer = (...segments: (string | [TextStyle, string])[]) => void;

function createPrinter(stream: NodeJS.WriteStream): Printer {
  return (...segments) => {
    const hasColors = stream.isTTY && stream.hasColors();
    const text = segments.map((segment) => {
      if (typeof segment === 'string') return escapeControlCharacters(segment);
      return hasColors
        ? styleText(segment[0], escapeControlCharacters(segment[1]), { validateStream: false })
        : escapeControlCharacters(segment[1]);
    });
    stream.write(`${text.join('')}\n`);
  };
}

/** Prints results. */
export const printStdout = createPrinter(process.stdout);
/** Prints progress, prompts and errors. */
export const printStderr = createPrinter(process.stderr);

export function printJson(value: unknown): void {
  printStdout(stringifyJson(value, 2));
}
