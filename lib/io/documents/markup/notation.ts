// The plain-text notation for semantic formatting. All document formats share it.

export type ScriptPosition = 'superscript' | 'subscript';

const SUBSCRIPT_DIGITS = '₀₁₂₃₄₅₆₇₈₉';
/** Ordinal suffixes and marks that need no superscript notation. */
const BASELINE_EQUIVALENT_PATTERN = /^(st|nd|rd|th|[®™©°*†‡′″]+|\[[^\]]*\])$/;
const SIMPLE_EXPONENT_PATTERN = /^([-+−]?\d+|\p{L})$/u;
const SIMPLE_OPERAND_PATTERN = /^(\d+([.,]\d+)?|\p{L}|\([^()]*\))?$/u;

/** Applies `transformText` to `text` without its surrounding whitespace, which is kept. Blank text is unchanged. */
export function transformTrimmedText(text: string, transformText: (trimmedText: string) => string): string {
  const trimmedText = text.trim();
  if (!trimmedText) return text;
  const start = text.length - text.trimStart().length;
  return text.slice(0, start) + transformText(trimmedText) + text.slice(start + trimmedText.length);
}

export function formatScript(text: string, script: ScriptPosition): string {
  return transformTrimmedText(text, (trimmedText) => {
    if (script === 'subscript') {
      return /^\d+$/.test(trimmedText)
        ? trimmedText.replace(/\d/g, (digit) => SUBSCRIPT_DIGITS.charAt(Number(digit)))
        : `_(${trimmedText})`;
    }
    if (BASELINE_EQUIVALENT_PATTERN.test(trimmedText)) return trimmedText;
    return SIMPLE_EXPONENT_PATTERN.test(trimmedText) ? `^${trimmedText}` : `^(${trimmedText})`;
  });
}

export function formatStrikethrough(text: string): string {
  return transformTrimmedText(text, (trimmedText) => `~~${trimmedText}~~`);
}

/** Returns `text` with its `label`, for example `[hidden: draft]`. */
export function formatLabelledText(text: string, label: string): string {
  return transformTrimmedText(text, (trimmedText) => `[${label}: ${trimmedText}]`);
}

export function formatCheckbox(isChecked: boolean): string {
  return isChecked ? '[x]' : '[ ]';
}

/** Parenthesizes `expression` unless it is one number, one letter or already in parentheses. */
export function formatOperand(expression: string): string {
  const trimmedText = expression.trim();
  return SIMPLE_OPERAND_PATTERN.test(trimmedText) ? trimmedText : `(${trimmedText})`;
}

/** The surrounding spaces keep the mixed number 1½ from becoming 11/2. */
export function formatFraction(numerator: string, denominator: string): string {
  return ` ${formatOperand(numerator)}/${formatOperand(denominator)} `;
}

export function formatRoot(radicand: string, degree = ''): string {
  return degree.trim() ? ` root(${degree.trim()}, ${radicand.trim()})` : `√(${radicand.trim()})`;
}

export function formatScripts(base: string, subscript: string, superscript: string): string {
  const operand = /[-+−/^ ]/.test(base.trim()) ? formatOperand(base) : base.trim();
  return `${operand}${formatScript(subscript.trim(), 'subscript')}${formatScript(superscript.trim(), 'superscript')} `;
}

export function formatMatrix(rows: string[][]): string {
  return `[${rows.map((cells) => cells.map((cell) => cell.trim()).join(', ')).join('; ')}]`;
}

/** Removes the redundant spaces that the formatting functions above add to `equation`. */
export function normalizeEquation(equation: string): string {
  return equation
    .replace(/\s+/g, ' ')
    .replace(/ (?=[-+−=),\]])|(?<=[-+−=([]) /g, '')
    .trim();
}
