import { isNumeric, isObject, type Json, parseJson, stringifyJson } from '../util/json.ts';
import { truncateText } from '../util/text.ts';

const JSON_NUMBER_PATTERN = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;
const MAX_OPERAND_CHARS = 40;

/**
 * Returns `value` if it is a number, or parses it if it is a numeric string. Many APIs send amounts and ids as
 * strings.
 */
export function toNumeric(value: Json): number | bigint | undefined {
  if (isNumeric(value)) return value;
  if (typeof value !== 'string' || !JSON_NUMBER_PATTERN.test(value)) return undefined;
  const parsedNumber = parseJson<number | bigint>(value);
  return typeof parsedNumber === 'bigint' || Number.isFinite(parsedNumber) ? parsedNumber : undefined;
}

export function isBlank(value: Json): boolean {
  return value === null || value === '';
}

/** Whether a scalar in `value`, at any depth, satisfies `predicate`. */
export function hasScalar(value: Json, predicate: (scalar: Json) => boolean): boolean {
  if (typeof value !== 'object' || value === null) return predicate(value);
  return (Array.isArray(value) ? value : Object.values(value)).some((child) => hasScalar(child, predicate));
}

/** Deep equality, in which a number equals its numeric string. Two strings are equal only if they are identical. */
export function areEqual(left: Json, right: Json): boolean {
  if (left === right) return true;
  if (isNumeric(left) || isNumeric(right)) return compareNumerics(left, right) === 0;
  if (Array.isArray(left) && Array.isArray(right)) {
    return left.length === right.length && left.every((item, index) => areEqual(item, right[index] as Json));
  }
  if (!isObject(left) || !isObject(right)) return false;
  const keys = Object.keys(left);
  return (
    keys.length === Object.keys(right).length &&
    keys.every((key) => Object.hasOwn(right, key) && areEqual(left[key] as Json, right[key] as Json))
  );
}

/** Whether `items` has each of `values`, which is a list or one value. False for an empty list, which may mean "all". */
export function containsAll(items: Json[], values: Json): boolean {
  const itemSet = new Set(items);
  const valueList = Array.isArray(values) ? values : [values];
  return (
    valueList.length > 0 &&
    valueList.every((value) => itemSet.has(value) || items.some((item) => areEqual(item, value)))
  );
}

/**
 * Returns a negative number if `left` is less than `right`, and undefined if either is null or empty. Throws if they
 * are not comparable, where plain JMESPath returns null, so that both `a > b` and `a <= b` would be false.
 */
export function compareValues(left: Json, right: Json): number | undefined {
  if (isBlank(left) || isBlank(right)) return undefined;
  const order = compareNumerics(left, right);
  if (order !== undefined) return order;
  if (typeof left === 'string' && typeof right === 'string' && haveAlphabeticalOrder(left, right))
    return comparePrimitives(left, right);
  throw new Error(
    `it cannot order ${describeOperand(left)} and ${describeOperand(right)}. ` +
      'Use to_number() on a value that may not be a number, which returns null for it',
  );
}

/** `<` is exact between a `number` and a `bigint`, unlike `-` and `===`. */
export function comparePrimitives<Key extends number | bigint | string>(left: Key, right: Key): number {
  return Number(left > right) - Number(left < right);
}

/**
 * False if either string is numeric, since '1,500' would be less than '200'. Dates and zero-padded codes are exempt.
 */
function haveAlphabeticalOrder(left: string, right: string): boolean {
  const texts = [left, right];
  return (
    !texts.some((text) => JSON_NUMBER_PATTERN.test(text)) ||
    texts.every((text) => /^\d{4}(-\d\d|$)/.test(text)) ||
    (left.length === right.length && /^\d+$/.test(left + right))
  );
}

function compareNumerics(left: Json, right: Json): number | undefined {
  const [leftNumber, rightNumber] = [toNumeric(left), toNumeric(right)];
  return leftNumber === undefined || rightNumber === undefined ? undefined : comparePrimitives(leftNumber, rightNumber);
}

function describeOperand(value: Json): string {
  if (typeof value === 'object') return Array.isArray(value) ? 'a list' : 'an object';
  return `the ${isNumeric(value) ? 'number' : typeof value} ${truncateText(stringifyJson(value), MAX_OPERAND_CHARS)}`;
}
