import { type Json, stringifyJson } from '../../../core/util/json.ts';
import { truncateText } from '../../../core/util/text.ts';
import type { Cell, DecimalSeparator } from '../document.ts';
import { isBlank, isMissing, parseBoolean } from './cells.ts';
import { parseDate, SHORT_DOTTED_DATE_PATTERN } from './dates.ts';
import { toHalfWidth } from './half-width.ts';
import { isCode, PLAIN_INTEGER_PATTERN, parseNumber } from './numbers.ts';
import { QUANTITY_NAME_PATTERN, VersionEvidence } from './versions.ts';

const MAX_EXAMPLE_CHARS = 40;
const MAX_UNITS = 5;
/** Matches the name of a column whose numbers are codes, not quantities. */
const CODE_NAME_PATTERN =
  /(?:^|[^a-z])(?:version|firmware|zip|post ?code|postal|plz|(?:tele)?phone|telefon|tel|fax|msisdn|(?:account|acct|card|routing|konto)[ _-]?(?:number|no|nr|nummer))(?:[ _-]?(?:code|number|no|nr))?\W*$/;
/** In a column with a matching name, only plain integers are numbers: `250.00` and `1.10` would lose their zeros. */
const IDENTIFIER_NAME_PATTERN =
  /(?:^|[^a-z])(?:id|code|ref|reference|sku|ver|rev|revision|release|build|section|subsection|clause|chapter|paragraph|requirement|wbs|commit|hash)\W*$/;
/** Matches the name of a birth date column, in which the century of a two-digit year cannot be inferred. */
const BIRTH_DATE_NAME_PATTERN = /birth|geburt|(?:^|[^a-z])(?:dob|born)(?![a-z])/;

/** These names can also denote a count, so the values are codes only if they have 10 to 15 digits. */
const PHONE_NAME_PATTERN = /(?:^|[^a-z])(?:mobile|cell|phone|contact)(?![a-z])/;

export interface ColumnType {
  convertCell(cell: Cell | undefined): Json;
  isNumeric?: boolean;
  /** Caveats about the column, for the model. */
  notes: string[];
}

/** Records which of two conventions, such as day first and month first, the cells of a column follow. */
class ConventionEvidence<Convention extends string> {
  readonly requiredConventions = new Set<Convention>();
  /** The first cell whose value differs between the two conventions. */
  ambiguousCell?: string;
  cellCount = 0;
  readonly #conventions: [Convention, Convention];

  constructor(...conventions: [Convention, Convention]) {
    this.#conventions = conventions;
  }

  addCell(cell: string, interpretations: Partial<Record<Convention, unknown>>): void {
    const [firstConvention, secondConvention] = this.#conventions;
    this.cellCount++;
    if (interpretations[firstConvention] === undefined) this.requiredConventions.add(secondConvention);
    else if (interpretations[secondConvention] === undefined) this.requiredConventions.add(firstConvention);
    else if (interpretations[firstConvention] !== interpretations[secondConvention]) this.ambiguousCell ??= cell;
  }

  /** Returns undefined if the cells require both conventions, or match either and there is no `fallback`. */
  resolveConvention(fallback: Convention | undefined): Convention | undefined {
    return this.requiredConventions.size > 1 ? undefined : ([...this.requiredConventions][0] ?? fallback);
  }
}

/** The conventions of a whole table. They are the fallback for a column whose own cells are ambiguous. */
export interface TableConventions {
  decimalSeparator?: DecimalSeparator;
  dateOrder?: 'dayFirst' | 'monthFirst';
}

export function inferConventions(columns: ColumnProfile[], assumedSeparator?: DecimalSeparator): TableConventions {
  const separators = new Set(
    columns.flatMap((column) => (column.isNumeric ? [...column.numberEvidence.requiredConventions] : [])),
  );
  const orders = new Set(columns.flatMap(({ dateEvidence }) => [...dateEvidence.requiredConventions]));
  return {
    decimalSeparator: separators.size > 1 ? undefined : ([...separators][0] ?? assumedSeparator),
    dateOrder: orders.size === 1 ? [...orders][0] : undefined,
  };
}

/** Infers one type for a column from all of its cells. */
export class ColumnProfile {
  readonly numberEvidence = new ConventionEvidence<DecimalSeparator>('.', ',');
  readonly dateEvidence = new ConventionEvidence('dayFirst', 'monthFirst');
  isEmpty = true;
  readonly #label: string;
  readonly #units = new Set<string>();
  /** The name in lower case, with camel case split. */
  readonly #normalizedName: string;
  readonly #mayContainPhoneNumbers: boolean;
  readonly #hasIdentifiers: boolean;
  readonly #versionEvidence: VersionEvidence;
  #shortYearCell?: string;
  #hasCodes: boolean;
  #valueCount = 0;
  #booleanCount = 0;
  #placeholderCount = 0;
  #firstText?: string;

  constructor(name: string) {
    this.#label = `Column ${quoteText(name)}`;
    this.#normalizedName = name.replace(/([a-z])([A-Z])/g, '$1 $2').toLowerCase();
    this.#hasCodes = CODE_NAME_PATTERN.test(this.#normalizedName);
    this.#versionEvidence = new VersionEvidence(this.#normalizedName);
    this.#mayContainPhoneNumbers = PHONE_NAME_PATTERN.test(this.#normalizedName);
    this.#hasIdentifiers =
      IDENTIFIER_NAME_PATTERN.test(this.#normalizedName) && !QUANTITY_NAME_PATTERN.test(this.#normalizedName);
  }

  get isNumeric(): boolean {
    return !this.#hasCodes && this.numberEvidence.cellCount * 2 > this.#valueCount;
  }

  /** If `isSummaryLabel`, `cell` is the label of a total and does not affect the column's type. */
  addCell(cell: Cell | undefined, isSummaryLabel: boolean): void {
    if (isBlank(cell)) return;
    this.isEmpty = false;
    if (isSummaryLabel) return;
    this.#hasCodes ||= this.#mayContainPhoneNumbers && /^(?:\d ?){10,15}$/.test(String(cell));
    if (typeof cell === 'string' && PLAIN_INTEGER_PATTERN.test(cell)) {
      // Fast path: most cells of a large file are plain integers, which need none of the other patterns.
      this.#valueCount++;
      this.numberEvidence.cellCount++;
      if (cell !== '0') this.#units.add('');
      return;
    }
    if (isMissing(cell)) return void this.#placeholderCount++;
    this.#valueCount++;
    if (typeof cell === 'boolean') this.#booleanCount++;
    else if (typeof cell !== 'string') this.numberEvidence.cellCount++;
    else if (!this.#addValueText(toHalfWidth(cell))) this.#firstText ??= cell;
  }

  inferType({ decimalSeparator, dateOrder }: TableConventions): ColumnType {
    const version = this.isNumeric && this.#versionEvidence.findVersion();
    if (version) {
      const reason = `${quoteText(version)} seems to be a version or a section number`;
      return createTextType(`${this.#label} is text, since ${reason}. If it is a quantity, use to_number.`);
    }
    if (this.isNumeric) return this.#inferNumberType(decimalSeparator);
    if (this.dateEvidence.cellCount * 2 > this.#valueCount) return this.#inferDateType(dateOrder);
    if (this.#booleanCount > 0 && this.#booleanCount === this.#valueCount) return createParsedType(parseBoolean, []);
    return createTextType();
  }

  #addValueText(text: string): boolean {
    if (parseBoolean(text) !== undefined) this.#booleanCount++;
    if (!/\d/.test(text)) return false;
    this.#hasCodes ||= isCode(text);
    const number = parseNumber(text);
    if (number) {
      this.#hasCodes ||= this.#hasIdentifiers && !/^-?\d+(?:\.0)?$/.test(text);
      this.numberEvidence.addCell(text, number);
      this.#versionEvidence.addCell(text);
      if (this.#units.size < MAX_UNITS && (number.unit || number['.'] !== 0)) this.#units.add(number.unit);
      return true;
    }
    const date = parseDate(text);
    if (date) this.dateEvidence.addCell(text, date);
    if (date?.hasShortYear) this.#shortYearCell ??= text;
    return date !== undefined;
  }

  #inferNumberType(fallback: DecimalSeparator | undefined): ColumnType {
    const { ambiguousCell, requiredConventions, cellCount } = this.numberEvidence;
    const units = [...this.#units].filter(Boolean);
    if (units.length > 1 || (units[0] === '%' && this.#units.has(''))) {
      return createTextType(`${this.#label} is text, since it mixes the units ${[...this.#units].map(quoteText)}.`);
    }
    const separator = this.numberEvidence.resolveConvention(fallback);
    if (ambiguousCell && !separator) {
      const reason = `the separator in ${quoteText(ambiguousCell)} can mark decimals or thousands`;
      return createTextType(`${this.#label} is text, since ${reason}. Resolve the ambiguity before computing with it.`);
    }
    const parseCell = (text: string): Json | undefined => {
      if (PLAIN_INTEGER_PATTERN.test(text)) return Number(text);
      const interpretations = parseNumber(text);
      return interpretations && (interpretations[separator ?? '.'] ?? interpretations['.'] ?? interpretations[',']);
    };
    const notes = this.#describeExceptions(cellCount, 'numbers');
    const { ambiguousCell: version } = this.#versionEvidence;
    if (version) {
      const interpretationNote = `${this.#label} is read as quantities, so ${quoteText(version)} is ${parseCell(version)}`;
      notes.push(`${interpretationNote}. If it contains versions, they have lost their trailing zeros.`);
    }
    if (units[0] === '%') notes.push(`${this.#label} contains percentages as fractions: 12% is 0.12.`);
    else if (units[0]) notes.push(`${this.#label} is in ${units[0]}.`);
    if (ambiguousCell && requiredConventions.size === 0 && Number(ambiguousCell) !== parseCell(ambiguousCell)) {
      notes.push(
        `${this.#label} is read so that ${quoteText(ambiguousCell)} is ${parseCell(ambiguousCell)}, like the file.`,
      );
    }
    return { ...createParsedType(parseCell, notes), isNumeric: true };
  }

  #inferDateType(fallback: TableConventions['dateOrder']): ColumnType {
    const { ambiguousCell, cellCount } = this.dateEvidence;
    const order = this.dateEvidence.resolveConvention(fallback);
    const shortYearCell = this.#shortYearCell;
    const mayBeCode =
      cellCount < this.#valueCount || this.#hasIdentifiers || CODE_NAME_PATTERN.test(this.#normalizedName);
    if (shortYearCell && SHORT_DOTTED_DATE_PATTERN.test(shortYearCell) && mayBeCode) return createTextType();
    if (shortYearCell && BIRTH_DATE_NAME_PATTERN.test(this.#normalizedName)) {
      return createTextType(`${this.#label} is text as written, since ${quoteText(shortYearCell)} has no century.`);
    }
    if (ambiguousCell && !order) {
      const reason = `${quoteText(ambiguousCell)} can have the day or the month first`;
      return createTextType(`${this.#label} is text as written, since ${reason}. It does not sort by date.`);
    }
    const parseCell = (text: string): Json | undefined => {
      const interpretations = parseDate(text);
      return (
        interpretations &&
        (interpretations[order ?? 'dayFirst'] ?? interpretations.dayFirst ?? interpretations.monthFirst)
      );
    };
    const notes = this.#describeExceptions(cellCount, 'dates');
    if (shortYearCell)
      notes.push(`${this.#label} is read so that ${quoteText(shortYearCell)} is ${parseCell(shortYearCell)}.`);
    return createParsedType(parseCell, notes);
  }

  #describeExceptions(typedCount: number, typeName: string): string[] {
    const notes: string[] = [];
    const example = this.#firstText ? `, such as ${quoteText(this.#firstText)}` : '';
    const otherCount = this.#valueCount - typedCount;
    if (otherCount > 0) notes.push(`${this.#label} contains ${typeName}, but ${otherCount} cell(s) do not${example}.`);
    if (this.#placeholderCount > 0) {
      notes.push(`${this.#label} has null for ${this.#placeholderCount} cell(s) with a placeholder or an error value.`);
    }
    return notes;
  }
}

/** A cell for which `parseCell` returns undefined keeps its text. */
function createParsedType(parseCell: (text: string) => Json | undefined, notes: string[]): ColumnType {
  return {
    notes,
    convertCell: (cell) =>
      typeof cell === 'string' ? (parseCell(toHalfWidth(cell)) ?? (isMissing(cell) ? null : cell)) : (cell ?? null),
  };
}

function createTextType(...notes: string[]): ColumnType {
  return { notes, convertCell: (cell) => String(cell ?? '') };
}

function quoteText(text: string): string {
  return stringifyJson(truncateText(text, MAX_EXAMPLE_CHARS));
}
