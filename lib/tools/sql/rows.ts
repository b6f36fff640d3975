import { once } from 'node:events';
import pg from 'pg';
import Cursor from 'pg-cursor';
import { type JsonObject, stringifyJson } from '../../core/util/json.ts';
import { MAX_RESULT_BYTES } from '../tool-runner.ts';
import { type SqlSession, TEXT_TYPE_PARSERS } from './session.ts';
import { decodeColumnValue } from './values.ts';

export interface SqlStatement<Value = unknown> {
  text: string;
  values: Value[];
}

type Row = (string | null)[];

/** The remaining 256 KB are reserved for the names of PostgreSQL's maximum number of columns. */
const MAX_ROWS_BYTES = MAX_RESULT_BYTES - 256 * 1024;

/** Collects the first rows of a result, up to `maxRows` and `MAX_ROWS_BYTES`. */
class RowCollector {
  readonly #rows: Row[] = [];
  readonly #maxRows: number;
  #byteCount = 0;
  #isTruncated = false;

  constructor(maxRows: number) {
    this.#maxRows = maxRows;
  }

  get isOverSizeLimit(): boolean {
    return this.#byteCount > MAX_ROWS_BYTES;
  }

  addRow(row: Row): void {
    this.#isTruncated ||= this.#rows.length === this.#maxRows;
    if (this.#isTruncated) return;
    this.#byteCount += Buffer.byteLength(stringifyJson(row)) + 1;
    this.#isTruncated = this.isOverSizeLimit;
    if (!this.#isTruncated) this.#rows.push(row);
  }

  /** Rows are arrays, so that each column name appears once and two columns may have the same name. */
  toTable(fields: pg.FieldDef[]): JsonObject {
    const limit = this.isOverSizeLimit ? `${MAX_RESULT_BYTES / 2 ** 20} MB` : 'the row limit';
    return {
      ...(this.#isTruncated && { more: `Truncated to ${this.#rows.length} rows: the result exceeds ${limit}.` }),
      columns: fields.map((field) => field.name),
      rows: this.#rows.map((row) =>
        row.map((text, columnIndex) => decodeColumnValue(text, fields[columnIndex]?.dataTypeID)),
      ),
    };
  }
}

/** Fetches at most `maxRows + 1` rows. The extra row shows whether the result is truncated. */
export function readRows(session: SqlSession, { text, values }: SqlStatement, maxRows: number): Promise<JsonObject> {
  const rows = new RowCollector(maxRows);
  const cursor = session.query(new Cursor<Row>(text, values, { rowMode: 'array', types: TEXT_TYPE_PARSERS }));
  return new Promise<pg.QueryResult>((resolve, reject) => {
    cursor.on('row', (row: Row, result: pg.QueryResult) => {
      rows.addRow(row);
      if (rows.isOverSizeLimit) resolve(result);
    });
    cursor.read(maxRows + 1, (error, _, result) => (error ? reject(error) : resolve(result)));
  }).then(async ({ fields }) => {
    if (rows.isOverSizeLimit) await session.interrupt();
    else await cursor.close();
    return rows.toTable(fields);
  });
}

/** Runs `statement` to completion, and returns at most `maxRows` of its rows. */
export async function writeRows(session: SqlSession, statement: SqlStatement, maxRows: number): Promise<JsonObject> {
  const rows = new RowCollector(maxRows);
  const config = { ...statement, rowMode: 'array', queryMode: 'extended' };
  const query = session.query(new pg.Query<Row>(config)).on('row', (row) => rows.addRow(row));
  const [{ command, rowCount, fields }] = (await once(query, 'end')) as [pg.QueryResult];
  return { command, ...(rowCount !== null && { rowCount }), ...(fields.length > 0 && rows.toTable(fields)) };
}
