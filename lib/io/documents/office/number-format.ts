import type { GridCell } from './sheet-grid.ts';

export type NumberReader = (value: number) => GridCell;
type NumberFormatter = (value: number) => string;

const SECONDS_PER_DAY = 86_400;
const MAX_FORMAT_CODE_CHARS = 255;
/** The number of days from each of Excel's epochs to the Unix epoch. */
const EPOCH_1900_OFFSET_DAYS = 25_569;
const EPOCH_1904_OFFSET_DAYS = 24_107;

/** The formats that a workbook references only by ID. The order of date fields is irrelevant: the output is ISO. */
const BUILT_IN_FORMATS: [ids: number[], code: string][] = [
  [[1], '0'],
  [[2], '0.00'],
  [[3, 5, 6, 37, 38, 41, 42], '#,##0'],
  [[4, 7, 8, 39, 40, 43, 44], '#,##0.00'],
  [[9], '0%'],
  [[10], '0.00%'],
  [[14, 15, 16, 17, 27, 28, 29, 30, 31, 36, 50, 51, 54, 57, 58], 'yyyy-mm-dd'],
  [[18, 20, 32], 'h:mm'],
  [[19, 21, 33, 45, 47], 'h:mm:ss'],
  [[22], 'yyyy-mm-dd h:mm'],
  [[46], '[h]:mm:ss'],
];

/** Matches quoted or escaped text, spacing, and colours, conditions or currencies in brackets. */
const LITERAL_PATTERN = /"([^"]*)"|\\(.)|[_*].|\[\$([^\]-]*)[^\]]*\]|\[(?![hms]+\])[^\]]*\]/gi;

/** Rounds to 15 significant digits as Excel does, which hides floating-point error. */
const toExcelPrecision = (value: number): number => (Number.isInteger(value) ? value : Number(value.toPrecision(15)));
const formatGeneral: NumberFormatter = (value) => String(toExcelPrecision(value));

/**
 * Returns a reader that converts a date to ISO 8601 text (01/02 is ambiguous), a zero-padded code to its text, and any
 * other number to a numeric value.
 */
export function createNumberReader(id: number, customCode: string | undefined, uses1904Epoch: boolean): NumberReader {
  const code = (customCode ?? BUILT_IN_FORMATS.find(([ids]) => ids.includes(id))?.[1] ?? '').slice(
    0,
    MAX_FORMAT_CODE_CHARS,
  );
  const sections = code.match(/(?:"[^"]*"|\\.|[^;])+/g) ?? [''];
  // A conditional format selects among patterns for a phone number or postal code.
  // The section with the most digit placeholders can format every value.
  const isConditional = /\[[<>=]/.test(code);
  const section =
    (isConditional
      ? sections.toSorted((a, b) => countDigitPlaceholders(b) - countDigitPlaceholders(a))[0]
      : sections[0]) ?? '';
  const sectionTokens = section.replace(LITERAL_PATTERN, '').toLowerCase();
  if (/general|e[+-]|\?\s?\//.test(sectionTokens)) return toExcelPrecision;
  if (/[ymdhs]/.test(sectionTokens)) return createDateFormatter(sectionTokens, uses1904Epoch);
  const formatNumber = isConditional ? undefined : createNumberFormatter(section, sectionTokens);
  if (/^00+$/.test(sectionTokens.trim()) && formatNumber) return formatNumber;
  if (formatNumber) return (value) => ({ value: toExcelPrecision(value), format: formatNumber });
  return createPatternReader(section, sectionTokens) ?? toExcelPrecision;
}

function countDigitPlaceholders(section: string): number {
  return section.replace(LITERAL_PATTERN, '').replace(/[^0#]/g, '').length;
}

/** Handles a format such as `000-00-0000`. Returns undefined if it scales a quantity or groups thousands. */
function createPatternReader(section: string, sectionTokens: string): NumberReader | undefined {
  const pattern = toLiteralText(section);
  if (/[.,?]/.test(sectionTokens) || !/[0#][-./)]|^0\W*[0#]/.test(pattern)) return undefined;
  const [width, minWidth] = [countDigitPlaceholders(section), pattern.replace(/^[^0]*|[^0#]/g, '').length];
  return (value) => {
    const digits = String(value).padStart(minWidth, '0');
    if (!/^\d+$/.test(digits) || digits.length > width) return toExcelPrecision(value);
    if (digits.length < width) return digits;
    let index = 0;
    return pattern.replace(/[0#]/g, (placeholder) => digits[index++] ?? placeholder).trim();
  };
}

function toLiteralText(code: string): string {
  return code.replace(
    LITERAL_PATTERN,
    (_, quotedText, escapedCharacter, currency) => quotedText ?? escapedCharacter ?? currency ?? '',
  );
}

function createDateFormatter(code: string, uses1904Epoch: boolean): NumberFormatter {
  const hasTime = /[hs]/.test(code);
  const hasDate = /[yd]/.test(code) || !hasTime;
  const isElapsedTime = /\[[hms]/.test(code);
  const endIndex = code.includes('s') ? 19 : 16;
  return (value) => {
    // Excel incorrectly treats 1900 as a leap year.
    const epochOffsetDays = uses1904Epoch ? EPOCH_1904_OFFSET_DAYS : EPOCH_1900_OFFSET_DAYS - (value < 60 ? 1 : 0);
    const seconds = Math.round(value * SECONDS_PER_DAY);
    const date = new Date((seconds - epochOffsetDays * SECONDS_PER_DAY) * 1000);
    if (value < 0 || !(date.getUTCFullYear() <= 9999)) return formatGeneral(value);
    const isoText = date.toISOString().replace('T', ' ');
    if (isElapsedTime) return Math.floor(seconds / 3600) + isoText.slice(13, endIndex);
    return isoText.slice(hasDate ? 0 : 11, hasTime ? endIndex : 10);
  };
}

/** Returns undefined if `section` splits or scales its digits: the raw number is safer than an approximate format. */
function createNumberFormatter(section: string, sectionTokens: string): NumberFormatter | undefined {
  const maskedSection = section.replace(LITERAL_PATTERN, (literal) => ' '.repeat(literal.length));
  const [digitsMatch, ...otherDigitGroups] = maskedSection.matchAll(/[#0?.,]+/g);
  if (!digitsMatch || otherDigitGroups.length > 0 || digitsMatch[0].endsWith(',')) return undefined;
  const prefix = toLiteralText(section.slice(0, digitsMatch.index)).trimStart();
  const suffix = toLiteralText(section.slice(digitsMatch.index + digitsMatch[0].length)).trimEnd();
  const [integerPattern = '', fractionPattern = ''] = digitsMatch[0].split('.');
  const countZeros = (text: string): number => Math.min(20, text.split('0').length - 1);
  const scale = sectionTokens.includes('%') ? 100 : 1;
  let numberFormat: Intl.NumberFormat | undefined;
  return (value) => {
    // The formatter is created lazily, because a workbook can contain thousands of unused styles.
    numberFormat ??= new Intl.NumberFormat('en-US', {
      useGrouping: integerPattern.includes(','),
      minimumIntegerDigits: countZeros(integerPattern) || 1,
      minimumFractionDigits: countZeros(fractionPattern),
      // Fractions are never rounded: displaying 0.4 as 0 would make the model compute an incorrect sum.
      maximumFractionDigits: 100,
    });
    return `${value < 0 ? '-' : ''}${prefix}${numberFormat.format(toExcelPrecision(Math.abs(value) * scale))}${suffix}`;
  };
}
