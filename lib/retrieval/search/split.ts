/** Chunk boundaries in order of preference: before a heading, then after a paragraph, line, sentence or word. */
const BOUNDARY_PATTERNS = [/\n(?=#{1,6} )/g, /\n\s*\n/g, /\n/g, /[.!?]\s|[。！？]/g, /\s/g];

export interface TextChunk {
  /** The offset of the chunk in the source text. */
  start: number;
  text: string;
}

/** Splits `text` at `BOUNDARY_PATTERNS` into chunks of at most `maxChars`. Only whitespace is dropped. */
export function splitIntoChunks(text: string, maxChars: number): TextChunk[] {
  const chunks: TextChunk[] = [];
  for (let start = 0, end = 0; start < text.length; start = end) {
    end = text.length - start <= maxChars ? text.length : findChunkEnd(text, start, maxChars);
    const chunk = text.slice(start, end);
    if (chunk.trim()) chunks.push({ start: end - chunk.trimStart().length, text: chunk.trim() });
  }
  return chunks;
}

/** Leaves at least a third of `maxChars` on each side of the boundary, because a very short chunk has no context. */
function findChunkEnd(text: string, start: number, maxChars: number): number {
  const minChars = Math.ceil(maxChars / 3);
  const [windowStart, windowEnd] = [start + minChars, Math.min(start + maxChars, text.length - minChars)];
  const window = text.slice(windowStart, windowEnd);
  for (const pattern of BOUNDARY_PATTERNS) {
    const lastMatch = [...window.matchAll(pattern)].at(-1);
    if (lastMatch) return windowStart + lastMatch.index + lastMatch[0].length;
  }
  return text.slice(start, windowEnd).isWellFormed() ? windowEnd : windowEnd - 1;
}
