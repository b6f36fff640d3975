import { type Json, type JsonSchema, mapBigints } from '../util/json.ts';

export interface DoubleEncoding {
  schema: JsonSchema;
  value: Json;
  /** Maps each substituted double to the `bigint` that it represents. */
  integers: Map<number, bigint>;
}

/**
 * Replaces each `bigint` with a nearby double, preserving order, so that `enum`, `const`, `uniqueItems` and bounds are
 * validated exactly. Ajv supports only doubles, and plain rounding would make adjacent ids equal.
 */
export function toDistinctDoubles(schema: JsonSchema, value: Json): DoubleEncoding {
  const integers = new Set<bigint>();
  mapBigints([schema, value], (integer) => integers.add(integer));
  const doubles = new Map<bigint, number>();
  let minimum = -Number.MAX_VALUE;
  for (const integer of [...integers].sort((left, right) => (left < right ? -1 : 1))) {
    const double = Math.max(Number(integer), minimum);
    doubles.set(integer, double);
    minimum = double + Math.abs(double) * Number.EPSILON;
  }
  const replaceBigints = (data: Json): Json => mapBigints(data, (integer) => doubles.get(integer));
  return {
    schema: replaceBigints(schema) as JsonSchema,
    value: replaceBigints(value),
    integers: new Map([...doubles].map(([integer, double]) => [double, integer])),
  };
}

/** Replaces each substituted double in `message` with the digits of its integer. */
export function restoreIntegers(message: string, integers: DoubleEncoding['integers']): string {
  return message.replace(/-?\d[\d.]*(e\+\d+)?/g, (text) => String(integers.get(Number(text)) ?? text));
}
