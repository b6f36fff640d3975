/** In a column with a matching name, `1.10` is a version or a section number, even if every cell has two decimals. */
const VERSION_NAME_PATTERN =
  /version|(?:^|[^a-z])(?:installed|kernel|os|sdk|api|tag|no|nr|number|item|pos|article|step|task|rule|python|java|go|rust|node|php|ruby|ubuntu|kubernetes|terraform)\W*$|^[#§]$/;
/** The short terms match only as whole words, because they are substrings of `consumer` and `migration`. */
export const QUANTITY_NAME_PATTERN =
  /amount|price|cost|total|balance|value|score|weight|hours|debit|credit|revenue|sales|spend|paid|margin|percent|average|avg|betrag|preis|montant|prix|%|\p{Sc}|(?<![a-z])(?:sum|fee|tax|rate|ratio)(?:e?s)?(?![a-z])/u;
const VERSION_NUMBER_PATTERN = /^(?:0|[1-9]\d{0,3})\.(\d{1,3})$/;
/** Bounds the memory used per column. */
const MAX_DISTINCT_CELLS = 1000;

/** Infers whether `1.10` in a column is the quantity 1.1, or a version or a section number that follows 1.9. */
export class VersionEvidence {
  readonly #hasVersionName: boolean;
  #isQuantity: boolean;
  /** The cells with a trailing zero, such as `1.10`, which conversion to a number would drop. */
  readonly #paddedCells = new Set<string>();
  readonly #otherCells = new Set<string>();
  readonly #fractionLengths = new Set<number>();

  /** `columnName` must be in lower case. */
  constructor(columnName: string) {
    this.#hasVersionName = VERSION_NAME_PATTERN.test(columnName);
    this.#isQuantity = QUANTITY_NAME_PATTERN.test(columnName);
  }

  /** A cell that could be a version or a quantity. Undefined if the column is known to contain quantities. */
  get ambiguousCell(): string | undefined {
    return this.#isQuantity ? undefined : this.#paddedCells.values().next().value;
  }

  /** `text` must be a number that is not a plain integer. */
  addCell(text: string): void {
    if (this.#isQuantity) return;
    const fraction = VERSION_NUMBER_PATTERN.exec(text)?.[1];
    // A version has no sign, unit or thousands separator, and is never written 2.00.
    this.#isQuantity = fraction === undefined || fraction.startsWith('00');
    if (!fraction) return;
    this.#fractionLengths.add(fraction.length);
    const cells = /^[1-9]\d?0$/.test(fraction) ? this.#paddedCells : this.#otherCells;
    if (cells.size < MAX_DISTINCT_CELLS) cells.add(text);
  }

  /** Returns a cell that indicates that the column contains versions. */
  findVersion(): string | undefined {
    if (this.#isQuantity) return undefined;
    // A program writes quantities with a fixed number of decimals or with no trailing zero, so not both 1.10 and 1.9.
    const hasMixedLengths = this.#fractionLengths.size > 1;
    // Manually entered quantities can mix 1.50 and 2.5.
    const isVersion = (cell: string): boolean =>
      this.#hasVersionName || (hasMixedLengths && (!cell.endsWith('.50') || this.#otherCells.has(cell.slice(0, -1))));
    return this.#paddedCells.values().find(isVersion);
  }
}
