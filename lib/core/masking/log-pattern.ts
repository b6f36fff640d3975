import { findBoundaryClass, listEncodedVariants } from './encoded-variants.ts';

const SHORT_ESCAPES: Record<string, string> = { '\n': 'n', '\r': 'r', '\t': 't' };
const ENTITY_NAMES: Record<string, string> = { '&': 'amp', '<': 'lt', '>': 'gt', '"': 'quot', "'": 'apos' };

/**
 * Builds a regular expression for all encoded variants of `values`, with which a code tool's process masks its log. It
 * is valid in JavaScript, with no flags, and in Python. Returns undefined if there is nothing to mask.
 */
export function buildLogPattern(values: string[]): string | undefined {
  const variants = [...new Set(values.flatMap(listEncodedVariants))].sort((a, b) => b.length - a.length);
  const patterns = variants.map((variant) => {
    const source = Array.from(variant, buildCharacterPattern).join('');
    const boundaryClass = findBoundaryClass(variant);
    return boundaryClass ? `(?<!${boundaryClass})${source}(?!${boundaryClass})` : source;
  });
  return patterns.join('|') || undefined;
}

/** Builds a pattern for `character` and its JSON, Python, URL and HTML escapes. */
function buildCharacterPattern(character: string): string {
  if (/\w/.test(character)) return character;
  const codePoint = character.codePointAt(0) as number;
  const bytes = [...Buffer.from(character)];
  const alternatives = [
    // The character with an optional backslash, as in `\/` and `\"`.
    character === '\\' ? '\\\\\\\\?' : `\\\\?${character.replace(/[\^$.*+?()[\]{}|]/, '\\$&')}`,
    character.replace(/./gs, (unit) => `\\\\u${buildHexPattern(unit.charCodeAt(0), 4)}`),
    bytes.map((byte) => `(?:%|\\\\x)${buildHexPattern(byte, 2)}`).join(''),
    `&#(?:0*${codePoint}|x0*${buildHexPattern(codePoint, 1)});`,
    SHORT_ESCAPES[character] && `\\\\${SHORT_ESCAPES[character]}`,
    ENTITY_NAMES[character] && `&${ENTITY_NAMES[character]};`,
  ];
  return `(?:${alternatives.filter(Boolean).reverse().join('|')})`;
}

function buildHexPattern(value: number, digitCount: number): string {
  const digits = value.toString(16).padStart(digitCount, '0');
  return digits.replace(/[a-f]/g, (digit) => `[${digit}${digit.toUpperCase()}]`);
}
