import { stringifyJson } from './json.ts';

/**
 * Characters that are invisible, resemble a space or reorder adjacent text: all but letters, marks, numbers,
 * punctuation, symbols and the ASCII space, and those among them that are ignorable or blank.
 */
const INVISIBLE_CHARACTER_PATTERN =
  /[^\p{L}\p{M}\p{N}\p{P}\p{S} \n]|[\p{Default_Ignorable_Code_Point}\u2800\ufffc\u{13441}\u{13442}\u{1d159}]|\u{16fe4}/gu;
const CONTROL_CHARACTER_PATTERN = /[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu;

/**
 * Serializes `value` for display, escaping each invisible character of a key or a value. The result parses to `value`.
 */
export function toVisibleJson(value: unknown, indent = 0): string {
  return stringifyJson(value, indent).replace(INVISIBLE_CHARACTER_PATTERN, escapeCharacter);
}

/** Escapes the characters of prose that control a terminal or reorder text. Line feeds and tabs are kept. */
export function escapeControlCharacters(text: string): string {
  return text.replaceAll('\r\n', '\n').replace(CONTROL_CHARACTER_PATTERN, escapeCharacter);
}

function escapeCharacter(character: string): string {
  return character.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
