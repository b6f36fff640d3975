import { isIPv4 } from 'node:net';
import { parseInteger } from '../../../core/util/json.ts';
import type { DecimalSeparator } from '../document.ts';

const MAX_NUMBER_CHARS = 50;
/** A double has 15 significant digits, so a longer amount would lose its fraction. */
const MAX_EXACT_DIGITS = 15;
const MAX_EXACT_INTEGER_DIGITS = 13;

const CURRENCY_CODES = Intl.supportedValuesOf('currency').join('|');
const UNIT_PATTERN = `%|[A-Z]{0,2}\\p{Sc}|${CURRENCY_CODES}|kr\\.?|zł|Kč|Ft|Fr\\.|Rs\\.?|元|円`;
const SIGN_PATTERN = '[-+−–]';
const NUMBER_PATTERN = new RegExp(
  `^(?<open>\\()?(?<sign>${SIGN_PATTERN})?\\s?(?<prefix>${UNIT_PATTERN})?\\s?(?<innerSign>${SIGN_PATTERN}|\\()?` +
    `(?<digits>[.,]?\\d(?:[\\d.,'’\\s]*\\d)?)(?<exponent>[eE][-+]?\\d+)?(?:[.,]-)?` +
    `(?<innerClose>\\))?\\s?(?<suffix>${UNIT_PATTERN})?(?<close>\\)|-)?$`,
  'u',
);
/** Matches groups of three digits (or of two, in the Indian system) and the fraction, by decimal separator. */
const DIGIT_PATTERNS = {
  '.': /^(\d*|[1-9]\d{0,2}([,'’\s])(?:\d{3}\2)*\d{3}|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.(\d+))?$/,
  ',': /^(\d*|[1-9]\d{0,2}([.'’\s])(?:\d{3}\2)*\d{3})(?:,(\d+))?$/,
};
export const PLAIN_INTEGER_PATTERN = /^(?:0|-?[1-9]\d{0,14})$/;
/** Matches a leading zero, an international phone number, or a short hash that resembles scientific notation. */
const CODE_PATTERN = /^(?:0\d[\d ]*|\+\d[\d ]{7,}|\d{2,}e\d+|\de\d{3,})$/;
/** Programs write 1E+05 or 1e5, so 1E5 is a part number. TOP-12 is a ticket, although TOP is a currency. */
const PART_NUMBER_PATTERN = /^(?:\d+E\d+|[A-Z]{3}-\d+|(?!USD|EUR|GBP|JPY|CHF|CNY|INR)[A-Z]{3}\d+)$/;

/** The numeric value of a string for each decimal separator with which it is valid. */
export type NumberInterpretations = { [separator in DecimalSeparator]?: number | bigint } & {
  /** A currency or `%`. Empty if there is none. */
  unit: string;
};

export function parseNumber(text: string): NumberInterpretations | undefined {
  if (PLAIN_INTEGER_PATTERN.test(text)) return { '.': Number(text), ',': Number(text), unit: '' };
  if (/^-?(?:0|[1-9]\d{0,11})\.\d\d?$/.test(text)) return { '.': Number(text), unit: '' };
  const groups = text.length <= MAX_NUMBER_CHARS && /\d/.test(text) ? NUMBER_PATTERN.exec(text)?.groups : undefined;
  if (!groups || isIPv4(text) || PART_NUMBER_PATTERN.test(text)) return undefined;
  const {
    open: openingParenthesis,
    sign,
    prefix,
    innerSign,
    digits = '',
    exponent = 'e0',
    innerClose: innerClosingParenthesis,
    suffix,
    close: closingSign,
  } = groups;
  const signs = `${openingParenthesis ?? ''}${sign ?? ''}${innerSign ?? ''}${innerClosingParenthesis ?? ''}${closingSign ?? ''}`;
  if (!/^(?:[-+−–]|\(\))?$/.test(signs) || (prefix && suffix && text.match(/\p{Sc}|%/gu)?.length !== 1))
    return undefined;
  const unit = (prefix ?? '') + (suffix ?? '');
  const signPrefix = signs === '' || signs === '+' ? '' : '-';
  const power = Number(exponent.slice(1)) - (unit === '%' ? 2 : 0);
  const interpretations = {
    '.': parseDigits(signPrefix, digits, '.', power),
    ',': parseDigits(signPrefix, digits, ',', power),
    unit,
  };
  return (interpretations['.'] ?? interpretations[',']) === undefined ? undefined : interpretations;
}

export function isNumberText(text: string): boolean {
  return parseNumber(text) !== undefined;
}

/** Whether `text` is a numeric identifier that conversion to a number would alter. */
export function isCode(text: string): boolean {
  return CODE_PATTERN.test(text) || (/^v?\d+\.\d+\.\d+$/.test(text) && !isNumberText(text));
}

function parseDigits(signPrefix: string, digits: string, separator: DecimalSeparator, power: number) {
  const match = DIGIT_PATTERNS[separator].exec(digits);
  if (!match) return undefined;
  const integerDigits = (match[1] as string).replace(/\D/g, '') || '0';
  const fractionDigits = (match[3] ?? '').replace(/0+$/, '');
  if (!fractionDigits && power === 0) return parseInteger(signPrefix + integerDigits) || 0;
  if (
    integerDigits.length > MAX_EXACT_INTEGER_DIGITS &&
    integerDigits.length + fractionDigits.length > MAX_EXACT_DIGITS
  )
    return undefined;
  // Scaling through the exponent avoids floating-point error: 12.3 / 100 is 0.12300000000000001.
  const value = Number(`${signPrefix}${integerDigits}.${fractionDigits}e${power}`);
  return Number.isFinite(value) ? value : undefined;
}
