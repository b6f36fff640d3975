// The JMESPath library supports only doubles. This module replaces its arithmetic and its numeric functions.
import { type Json, parseInteger, toText } from '../util/json.ts';
import { areEqual, toNumeric } from './compare.ts';

type Numeric = number | bigint;

/** Returns undefined to delegate the call to the library, which also reports any type error. */
type Override = (...args: Json[]) => Json | undefined;

const INTEGER_OPERATORS: Record<string, (left: bigint, right: bigint) => bigint | undefined> = {
  Plus: (left, right) => left + right,
  Minus: (left, right) => left - right,
  Star: (left, right) => left * right,
  Multiply: (left, right) => left * right,
  Modulo: (left, right) => (right ? left % right : undefined),
  Divide: (left, right) => (right && left % right === 0n ? left / right : undefined),
  Div: (left, right) => (right ? left / right - BigInt(left % right !== 0n && left < 0n !== right < 0n) : undefined),
};

/** Repeated squaring would otherwise build an integer of any size. */
const MAX_INTEGER = BigInt(Number.MAX_VALUE);

/** Returns the exact result of `operator`, if both operands and the result are integers. */
export function computeInteger(operator: string, left: Json, right: Json): Numeric | undefined {
  if (!isExactInteger(left) || !isExactInteger(right)) return undefined;
  const result = INTEGER_OPERATORS[operator]?.(BigInt(left as Numeric), BigInt(right as Numeric));
  return result === undefined || result > MAX_INTEGER || result < -MAX_INTEGER ? undefined : parseInteger(`${result}`);
}

export function toDouble(value: Json): Json {
  return typeof value === 'bigint' ? Number(value) : value;
}

export const FUNCTION_OVERRIDES: Record<string, Override> = {
  abs: (value: Json) => (typeof value === 'bigint' ? (value < 0 ? -value : value) : undefined),
  ceil: keepBigint,
  floor: keepBigint,
  sum: sumItems,
  avg: (items: Json) => {
    const total = sumItems(items);
    const count = (items as Json[]).length;
    return total === undefined ? undefined : (computeInteger('Divide', total, count) ?? Number(total) / count);
  },
  contains: (items: Json, value: Json) =>
    Array.isArray(items) ? items.some((item) => areEqual(item, value)) : undefined,
  to_number: (value: Json) => toNumeric(value) ?? null,
  to_string: toText,
  to_array: (value: Json) => (Array.isArray(value) ? value : [value]),
  not_null: (...values: Json[]) => values.find((value) => value !== null) ?? null,
  type: (value: Json) => (typeof value === 'bigint' ? 'number' : undefined),
};

function isExactInteger(value: Json): boolean {
  return typeof value === 'bigint' || Number.isSafeInteger(value);
}

function keepBigint(value: Json): Json | undefined {
  return typeof value === 'bigint' ? value : undefined;
}

function sumItems(items: Json): Numeric | undefined {
  if (!Array.isArray(items) || items.length === 0) return undefined;
  const numerics = items.map(toNumeric).filter((numeric) => numeric !== undefined);
  if (numerics.length < items.length) return undefined;
  if (numerics.every(isExactInteger)) {
    return parseInteger(`${numerics.reduce((total: bigint, item) => total + BigInt(item), 0n)}`);
  }
  const total = numerics.reduce((sum: number, item) => sum + Number(item), 0);
  return Number.isFinite(total) ? total : undefined;
}
