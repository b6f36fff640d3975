import type pg from 'pg';
import { type Json, stringifyJson, toText } from '../../core/util/json.ts';
import { ToolError } from '../tool-runner.ts';
import type { SqlSession } from './session.ts';

/**
 * Selects the array types among $1, and whether their elements are JSON. A domain has the category and the output
 * function of its base type, but only the base type has `typelem`.
 */
const ARRAY_TYPES_QUERY = `
  SELECT own.oid, element.typoutput::text IN ('json_out', 'jsonb_out') FROM pg_catalog.pg_type own
  LEFT JOIN pg_catalog.pg_type base ON base.oid = own.typbasetype
  LEFT JOIN pg_catalog.pg_type element ON element.oid = coalesce(base.typelem, own.typelem)
  WHERE own.oid = ANY($1) AND own.typcategory = 'A'`;

/** Matches `IN ($1)`, which compares with a single value. */
const IN_PARAMETER_PATTERN = /\bIN\s*\(\s*\$(\d+)\s*(::[\w\s]+)?\)/gi;

/**
 * Converts `values` to pg parameters for the statement `text`. A list is a PostgreSQL array where the server expects
 * one, as in `= ANY(:ids)`, and JSON elsewhere. Only a statement with a list needs the two extra round trips.
 */
export async function bindParameters(session: SqlSession, text: string, values: Json[]): Promise<unknown[]> {
  if (!values.some(Array.isArray)) return values.map(toScalar);
  // The server would accept the list's JSON as one string, so that NOT IN would match every row.
  if (
    text
      .matchAll(IN_PARAMETER_PATTERN)
      .some(([, parameterNumber]) => Array.isArray(values[Number(parameterNumber) - 1]))
  ) {
    throw new ToolError(
      'The query was not run: IN (:name) cannot take a list. Write = ANY(:name) for IN, and <> ALL(:name) for NOT IN.',
    );
  }
  const types = await describeParameters(session, text);
  const { rows } = await session.query<[string, string]>({
    text: ARRAY_TYPES_QUERY,
    values: [types],
    rowMode: 'array',
  });
  const hasJsonElementsByType = new Map(rows.map(([type, hasJsonElements]) => [Number(type), hasJsonElements === 't']));
  return values.map((value, index) => {
    const hasJsonElements = hasJsonElementsByType.get(types[index] as number);
    if (!Array.isArray(value) || hasJsonElements === undefined) return toScalar(value);
    return hasJsonElements ? value.map((item) => (item === null ? null : stringifyJson(item))) : toArray(value);
  });
}

function toScalar(value: Json): string | null {
  return value === null ? null : toText(value);
}

function toArray(items: Json[]): unknown[] {
  return items.map((item) => (Array.isArray(item) ? toArray(item) : toScalar(item)));
}

/** Returns the type OID that the server infers for each parameter. The statement is not executed. */
function describeParameters(session: SqlSession, text: string): Promise<number[]> {
  const { promise, resolve, reject } = Promise.withResolvers<number[]>();
  let types: number[] = [];
  session.query({
    submit(connection: pg.Connection): void {
      connection.once('parameterDescription', ({ dataTypeIDs }) => {
        types = dataTypeIDs;
      });
      connection.parse({ name: '', text, types: [] }, false);
      connection.describe({ type: 'S' }, false);
      connection.sync();
    },
    handleRowDescription(): void {},
    handleError: reject,
    handleReadyForQuery: () => resolve(types),
  });
  return promise;
}
