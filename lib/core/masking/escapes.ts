import { isUtf8 } from 'node:buffer';
import { decodeHTMLStrict } from 'entities';

/** Allows JSON within JSON within a URL. */
const MAX_ESCAPE_DEPTH = 3;
const MAX_SEGMENT_COUNT = 4096;

const ESCAPE_PATTERN = new RegExp(
  [
    String.raw`\\(?:u[\da-f]{4}|u\{[\da-f]{1,5}\}|x[\da-f]{2}|[bfnrt\\/"'])`,
    // One UTF-8 sequence, or else one byte.
    String.raw`%[c-f][\da-f](?:%[89ab][\da-f]){1,3}|%[\da-f]{2}`,
    String.raw`&#?\w{1,32};`,
    // A line break in base64, as in MIME and PEM.
    String.raw`\r?\n(?<=[a-z\d+/]{60}\r?\n)`,
  ].join('|'),
  'gi',
);
const CONTROL_CHARACTERS: Record<string, string> = { b: '\b', f: '\f', n: '\n', r: '\r', t: '\t' };

export interface DecodedText {
  text: string;
  /** Converts an index in `text` to the corresponding index in the original source. */
  toSourceIndex(index: number): number;
}

/** Yields `source`, and then `source` with each further level of JSON, percent and HTML escapes decoded. */
export function* decodeEscapes(source: string): Generator<DecodedText> {
  let level: DecodedText | undefined = { text: source, toSourceIndex: (index) => index };
  for (let depth = 0; level; depth++) {
    yield level;
    level = depth < MAX_ESCAPE_DEPTH ? decodeLevel(level) : undefined;
  }
}

/** Decodes one level of escapes. Returns undefined if `encodedLevel` has none. */
function decodeLevel(encodedLevel: DecodedText): DecodedText | undefined {
  // Fast path: most strings are short and have no escape.
  if (!/[\\%&\n]/.test(encodedLevel.text)) return undefined;
  // For each escape, its end index in the decoded text, and the cumulative count of removed characters.
  const [escapeEndIndexes, shifts] = [
    new Int32Array(encodedLevel.text.length),
    new Int32Array(encodedLevel.text.length),
  ];
  const cache = new Map<string, string>();
  const segments: string[] = [];
  let [text, escapeCount, shift, copiedEndIndex] = ['', 0, 0, 0];
  for (const { 0: sequence, index } of encodedLevel.text.matchAll(ESCAPE_PATTERN)) {
    const decodedSequence = cache.getOrInsertComputed(sequence, decodeEscape);
    if (decodedSequence === sequence) continue;
    segments.push(encodedLevel.text.slice(copiedEndIndex, index), decodedSequence);
    // Millions of small strings would take far more memory than their text.
    if (segments.length >= MAX_SEGMENT_COUNT) text += segments.splice(0).join('');
    copiedEndIndex = index + sequence.length;
    shift += sequence.length - decodedSequence.length;
    escapeEndIndexes[escapeCount] = copiedEndIndex - shift;
    shifts[escapeCount++] = shift;
  }
  if (escapeCount === 0) return undefined;
  text += segments.join('') + encodedLevel.text.slice(copiedEndIndex);
  const toSourceIndex = (index: number): number =>
    encodedLevel.toSourceIndex(
      index + (shifts[countValuesAtMost(escapeEndIndexes.subarray(0, escapeCount), index) - 1] ?? 0),
    );
  return { text, toSourceIndex };
}

function decodeEscape(sequence: string): string {
  if (sequence.startsWith('&')) return decodeHTMLStrict(sequence);
  if (sequence.startsWith('%')) {
    const bytes = Buffer.from(sequence.replaceAll('%', ''), 'hex');
    return bytes.toString(isUtf8(bytes) ? 'utf8' : 'latin1');
  }
  if (!sequence.startsWith('\\')) return '';
  const escapeBody = sequence.slice(1);
  if (escapeBody.length === 1) return CONTROL_CHARACTERS[escapeBody] ?? escapeBody;
  return String.fromCodePoint(Number.parseInt(escapeBody.replace(/^.\{?/, ''), 16));
}

function countValuesAtMost(sortedValues: Int32Array, limit: number): number {
  let [lowIndex, highIndex] = [0, sortedValues.length];
  while (lowIndex < highIndex) {
    const middleIndex = (lowIndex + highIndex) >>> 1;
    if ((sortedValues[middleIndex] as number) <= limit) lowIndex = middleIndex + 1;
    else highIndex = middleIndex;
  }
  return lowIndex;
}
