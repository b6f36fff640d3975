import type { FuncKeywordDefinition } from 'ajv';

/** The fraction digits of a double in exponential form that are free of binary rounding error. */
const EXACT_FRACTION_DIGITS = 14;

/**
 * Replaces Ajv's `multipleOf`, which divides doubles: it rejects 19.99 as a multiple of 0.01, and
 * treats every integer above 2^53 as even. The validator's `this` maps a substituted double to its `bigint`.
 */
export const MULTIPLE_OF_KEYWORD: FuncKeywordDefinition = {
  keyword: 'multipleOf',
  type: 'number',
  errors: false,
  error: { message: ({ schema }) => `must be multiple of ${schema}` },
  validate(this: Map<number, bigint>, divisor: number, value: number): boolean {
    const [divisorDigits, divisorExponent] = toDecimal(this.get(divisor) ?? divisor);
    const [valueDigits, valueExponent] = toDecimal(this.get(value) ?? value);
    const scale = 10n ** BigInt(Math.abs(valueExponent - divisorExponent));
    return (
      (valueExponent > divisorExponent
        ? (valueDigits * scale) % divisorDigits
        : valueDigits % (divisorDigits * scale)) === 0n
    );
  },
};

/** Decomposes `value` into `digits` times 10 to the power of `exponent`. */
function toDecimal(value: number | bigint): [digits: bigint, exponent: number] {
  if (typeof value === 'bigint' || Number.isSafeInteger(value)) return [BigInt(value), 0];
  const [mantissa = '', exponent] = value.toExponential(EXACT_FRACTION_DIGITS).split('e');
  return [BigInt(mantissa.replace('.', '')), Number(exponent) - EXACT_FRACTION_DIGITS];
}
