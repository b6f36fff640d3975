const MAX_DATE_CHARS = 50;
/** As in POSIX, a two-digit year of 69 or more is in the 1900s. */
const CENTURY_PIVOT = 69;
const MONTH_NAMES = 'january february march april may june july august september october november december'.split(' ');

const TIME_PATTERN = /(?:,? |T)(\d\d?):(\d\d)(:\d\d(?:\.\d+)?)? ?([ap]m)? ?(Z|UTC|[+-]\d\d:?\d\d)?$/i;
const YEAR_FIRST_PATTERN = /^(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)日?$/;
/** German bank exports write `02.01.24`. */
export const SHORT_DOTTED_DATE_PATTERN = /^(\d\d)\.(\d\d)\.(\d\d)$/;
/** A two-digit year is accepted only with slashes. With dashes or unpadded dots, the text is a code or a version. */
const YEAR_LAST_PATTERN = /^(\d\d?)(?:\/(\d\d?)\/(\d{4}|\d\d)|([-.]) ?(\d\d?)\4 ?(\d{4}))$/;
const DAY_THEN_NAME_PATTERN =
  /^(?<day>\d\d?)(?:st|nd|rd|th|\.)?[- /](?<name>[a-z]{3,9})\.?,?[- /](?<year>\d{4}|\d\d)$/i;
const NAME_THEN_DAY_PATTERN = /^(?<name>[a-z]{3,9})\.? (?<day>\d\d?)(?:st|nd|rd|th)?,? (?<year>\d{4})$/i;

/** The ISO 8601 date for each order of day and month in which the text is valid. */
export interface DateInterpretations {
  dayFirst?: string;
  monthFirst?: string;
  hasShortYear?: boolean;
}

export function parseDate(text: string): DateInterpretations | undefined {
  if (text.length < 6 || text.length > MAX_DATE_CHARS) return undefined;
  if (/^\d{4}-\d\d-\d\d(?:$|[T ]\d\d:[\d:.+Z-]+$)/.test(text)) return { dayFirst: text, monthFirst: text };
  const timeMatch = TIME_PATTERN.exec(text);
  const time = timeMatch ? formatTime(timeMatch) : '';
  const date = text.slice(0, timeMatch?.index);
  let hasShortYear = false;
  const formatDateTime = (year = '', month = '', day = ''): string | undefined => {
    hasShortYear = year.length === 2;
    return formatDate(year, month, day)?.concat(time);
  };

  const yearLastMatch = YEAR_LAST_PATTERN.exec(date);
  const shortDottedMatch = SHORT_DOTTED_DATE_PATTERN.exec(date);
  const yearFirstMatch = YEAR_FIRST_PATTERN.exec(date);
  const namedMonthGroups = (DAY_THEN_NAME_PATTERN.exec(date) ?? NAME_THEN_DAY_PATTERN.exec(date))?.groups;
  let [dayFirst, monthFirst]: (string | undefined)[] = [];
  if (yearLastMatch) {
    const [firstField, secondField, year] = [
      yearLastMatch[1],
      yearLastMatch[2] ?? yearLastMatch[5],
      yearLastMatch[3] ?? yearLastMatch[6],
    ];
    dayFirst = formatDateTime(year, secondField, firstField);
    // No locale puts the month first between dots.
    monthFirst = yearLastMatch[4] === '.' ? undefined : formatDateTime(year, firstField, secondField);
  } else if (shortDottedMatch) {
    dayFirst = formatDateTime(shortDottedMatch[3], shortDottedMatch[2], shortDottedMatch[1]);
  } else if (yearFirstMatch) {
    dayFirst = monthFirst = formatDateTime(yearFirstMatch[1], yearFirstMatch[2], yearFirstMatch[3]);
  } else if (namedMonthGroups) {
    const month = MONTH_NAMES.findIndex((name) => name.startsWith(String(namedMonthGroups.name).toLowerCase())) + 1;
    dayFirst = monthFirst = formatDateTime(namedMonthGroups.year, String(month), namedMonthGroups.day);
  }
  return dayFirst || monthFirst ? { dayFirst, monthFirst, hasShortYear } : undefined;
}

function formatDate(year: string, month: string, day: string): string | undefined {
  const fullYear = year.length === 4 ? year : `${Number(year) < CENTURY_PIVOT ? 20 : 19}${year}`;
  const date = new Date(Date.UTC(Number(fullYear), Number(month) - 1, Number(day)));
  return date.getUTCMonth() === Number(month) - 1
    ? `${fullYear}-${month.padStart(2, '0')}-${day.padStart(2, '0')}`
    : undefined;
}

function formatTime([, hour, minute, seconds = '', meridiem, zone = '']: RegExpExecArray): string {
  const hours = meridiem ? (Number(hour) % 12) + (/p/i.test(meridiem) ? 12 : 0) : Number(hour);
  return ` ${String(hours).padStart(2, '0')}:${minute}${seconds}${zone.replace(/utc/i, 'Z')}`;
}
