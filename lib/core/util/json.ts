/** A `bigint` is an integer outside the safe range of a double, such as a 64-bit id. Any other is a `number`. */
export type Json = null | boolean | number | bigint | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

/** A JSON Schema of any draft from 04 to 2020-12. */
export type JsonSchema = JsonObject;

const LONG_NUMBER = /(?<![\w".])\d{16}|\.\d{15,20}[eE]/;
/** The magnitude from which JavaScript formats a double with an exponent. */
const MIN_EXPONENTIAL = 1e21;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function isNumeric(value: unknown): value is number | bigint {
  return typeof value === 'number' || typeof value === 'bigint';
}

export function containsBigint(value: unknown): boolean {
  return typeof value === 'object' && value !== null
    ? Object.values(value).some(containsBigint)
    : typeof value === 'bigint';
}

/** Returns a string unchanged, and any other value as compact JSON. */
export function toText(value: Json): string {
  return typeof value === 'string' ? value : stringifyJson(value);
}

/** `JSON.parse`, except that an integer that a double would round becomes a `bigint`. Throws `SyntaxError`. */
export function parseJson<Value = Json>(text: string): Value {
  // A reviver makes parsing several times slower, and few texts have a number that long.
  return LONG_NUMBER.test(text) ? JSON.parse(text, reviveInteger) : JSON.parse(text);
}

/** Parses `text`, or returns undefined if it is not JSON. */
export function tryParseJson(text: string): Json | undefined {
  try {
    return parseJson(text);
  } catch {
    return undefined;
  }
}

/** `JSON.stringify`, except that a `bigint` is written as a number with all its digits. */
export function stringifyJson(value: unknown, indent?: number): string {
  try {
    return JSON.stringify(value, undefined, indent);
  } catch {
    // A replacer is slow too, so it is used only once a `bigint` has thrown. Any other cause throws again.
    return JSON.stringify(value, replaceBigint, indent);
  }
}

/** Converts `value` for a library that calls `JSON.stringify` itself, which throws on a `bigint`. */
export function toRawJson<Value>(value: Value): Value {
  return mapBigints(value, (integer) => JSON.rawJSON(String(integer)));
}

/** Returns `value` with each `bigint` replaced by its digits. */
export function stringifyBigints<Value>(value: Value): Value {
  return mapBigints(value, String);
}

/** Returns `value` with each `bigint` replaced. A list or an object that contains none is not copied. */
export function mapBigints<Value>(value: Value, replace: (integer: bigint) => unknown): Value {
  if (typeof value === 'bigint') return replace(value) as Value;
  if (typeof value !== 'object' || value === null) return value;
  const items = Object.values(value);
  const replaced = items.map((item) => mapBigints(item, replace));
  if (replaced.every((item, index) => Object.is(item, items[index]))) return value;
  return (
    Array.isArray(value) ? replaced : Object.fromEntries(Object.keys(value).map((key, index) => [key, replaced[index]]))
  ) as Value;
}

/** Parses `digits` as a `number` if that is exact, and otherwise as a `bigint`. */
export function parseInteger(digits: string): number | bigint {
  return isUnsafeInteger(digits) ? BigInt(digits) : Number(digits);
}

interface ParseContext {
  source: string;
}

function reviveInteger(_key: string, value: unknown, context?: ParseContext): unknown {
  if (typeof value !== 'number' || !context || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
  const { source } = context;
  // An integer beyond a double's 308 digits stays a string, since converting a million digits takes seconds.
  if (isUnsafeInteger(source)) return Number.isFinite(value) ? BigInt(source) : source;
  if (Math.abs(value) >= MIN_EXPONENTIAL) return value;
  // An integer written with `.0` or an exponent would be serialized as other digits.
  const [, integerPart = '', fraction = '', exponent = '0'] = /^(-?\d+)(?:\.(\d+))?(?:e(.+))?$/i.exec(source) ?? [];
  const shift = Number(exponent);
  const isInteger = shift >= 0 && !/[1-9]/.test(fraction.slice(shift));
  return isInteger ? BigInt(integerPart + fraction.slice(0, shift).padEnd(shift, '0')) : value;
}

function replaceBigint(_key: string, value: unknown): unknown {
  return typeof value === 'bigint' ? JSON.rawJSON(String(value)) : value;
}

/** Parses JSON, and keeps as a string each number whose source text satisfies `shouldKeep`. */
export function parseKeepingNumbers(text: string, shouldKeep: (source: string) => boolean): Json {
  return JSON.parse(text, (key, value, context?: ParseContext) =>
    typeof value === 'number' && context && shouldKeep(context.source)
      ? context.source
      : reviveInteger(key, value, context),
  );
}

function isUnsafeInteger(source: string): boolean {
  return /^-?\d+$/.test(source) && !Number.isSafeInteger(Number(source));
}
