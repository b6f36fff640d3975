/** The source text of a reference. `source` is undefined if the reference is never closed. */
export interface RawReference {
  rawText: string;
  source?: string;
}

/** Matches text in straight quotes, backticks, or the curly quotes that word processors substitute. */
export const QUOTED_TEXT_PATTERN = String.raw`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\x60(?:[^\x60\\]|\\.)*\x60|[“„][^“”„]*[”“]|‘[^‘’]*’`;

const WORD_PATTERN = String.raw`[\p{L}\p{M}\p{N}_]+(?:-[\p{L}\p{M}\p{N}_]+)*`;
/** Matches `$$name`, but not `$$5`, `$$HOME`, `$$i` or `file$$name`, which are prices or Make and shell syntax. */
const BARE_REFERENCE_PATTERN = String.raw`(?<![\w$])\$\$(?![A-Z_\d]+\b)[A-Za-z]\w+(?:\.@?${WORD_PATTERN}|\[\d+\])*(?![\w$])`;
const REFERENCE_START_PATTERN = new RegExp(String.raw`\{\{(?!\{)|${BARE_REFERENCE_PATTERN}`, 'gu');
const BRACE_OR_QUOTED_TEXT_PATTERN = new RegExp(`${QUOTED_TEXT_PATTERN}|[{}]`, 'gu');
const MAX_REFERENCE_LENGTH = 2000;

/** Splits `text` into literal segments and references. */
export function scanReferences(text: string): (string | RawReference)[] {
  const parts: (string | RawReference)[] = [];
  let scannedEndIndex = 0;
  for (const { 0: startToken, index } of text.matchAll(REFERENCE_START_PATTERN)) {
    if (index < scannedEndIndex) continue;
    const reference =
      startToken === '{{'
        ? readBraces(text.slice(index, index + MAX_REFERENCE_LENGTH))
        : { rawText: startToken, source: startToken.slice(1) };
    parts.push(text.slice(scannedEndIndex, index), reference);
    scannedEndIndex = index + reference.rawText.length;
  }
  return [...parts, text.slice(scannedEndIndex)].filter((part) => part !== '');
}

function readBraces(text: string): RawReference {
  let depth = 0;
  for (const { 0: token, index } of text.matchAll(BRACE_OR_QUOTED_TEXT_PATTERN)) {
    if (token === '{') depth++;
    if (token !== '}') continue;
    if (depth === 2 && text[index + 1] === '}')
      return { rawText: text.slice(0, index + 2), source: text.slice(2, index) };
    if (--depth < 2) break;
  }
  return { rawText: text.match(/^\{\{[^\n{]{0,40}/)?.[0].trimEnd() ?? '{{' };
}
