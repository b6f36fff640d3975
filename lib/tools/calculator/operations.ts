import { Decimal } from 'decimal.js';
import { ToolError } from '../tool-runner.ts';

/** The number of significant digits of an exact value, and the limit of its decimal exponent in both directions. */
export const MAX_DIGITS = 1000;

/** The 20 guard digits absorb the rounding error of a division, so that 1/3*3 is 1. */
export const ExactDecimal = Decimal.clone({ precision: MAX_DIGITS + 20, modulo: Decimal.ROUND_FLOOR });

/** Used for logarithms and trigonometry, whose series are slow at full precision. */
const ApproximateDecimal = Decimal.clone({ precision: 50 });
const APPROXIMATE_DIGITS = 40;

export interface MathOperation {
  /** The minimum and maximum argument count. */
  arity: [number, number];
  /** Returns an `ApproximateDecimal` if the result is an approximation. */
  computeResult(...values: Decimal[]): Decimal;
}

export const isApproximateDecimal = (value: Decimal): boolean => value.constructor === ApproximateDecimal;

export const createRangeError = (size: 'large' | 'small'): ToolError =>
  new ToolError(`A number is too ${size}: the calculator supports ${MAX_DIGITS} digits. Try logarithms.`);

const dropGuardDigits = (x: Decimal): Decimal => x.toSignificantDigits(MAX_DIGITS);
const toApproximateDecimal = (x: Decimal): Decimal => new ApproximateDecimal(x);

const defineUnaryOperation = (computeResult: (x: Decimal) => Decimal): MathOperation => ({
  arity: [1, 1],
  computeResult,
});
const defineBinaryOperation = (computeResult: (x: Decimal, y: Decimal) => Decimal): MathOperation => ({
  arity: [2, 2],
  computeResult,
});
const defineVariadicOperation = (computeResult: MathOperation['computeResult']): MathOperation => ({
  arity: [1, Infinity],
  computeResult,
});
const defineApproximateOperation = (
  computeResult: MathOperation['computeResult'],
  arity: MathOperation['arity'] = [1, 1],
): MathOperation => ({
  arity,
  computeResult: (...values) =>
    computeResult(...values.map(toApproximateDecimal)).toSignificantDigits(APPROXIMATE_DIGITS),
});

/** Returns zero if `x` is more than `digitCount` orders of magnitude below `source`, and so is only rounding error. */
const dropRoundingError = (x: Decimal, source: Decimal, digitCount: number): Decimal =>
  x.e < source.e - digitCount ? x.mul(0) : x;

function requireNonZeroDivisor(divisor: Decimal): Decimal {
  if (divisor.isZero()) throw new ToolError('Division by zero.');
  return divisor;
}

function requirePositiveOperand(x: Decimal): Decimal {
  if (x.lte(0)) throw new ToolError('A logarithm needs a number above 0.');
  return x;
}

function computePower(base: Decimal, exponent: Decimal): Decimal {
  if (exponent.lt(0)) requireNonZeroDivisor(base);
  if (exponent.abs().gt(Number.MAX_SAFE_INTEGER)) throw new ToolError('An exponent is too large.');
  const result = exponent.isInteger()
    ? base.pow(exponent)
    : toApproximateDecimal(base).pow(exponent).toSignificantDigits(APPROXIMATE_DIGITS);
  if (result.isZero() && !base.isZero()) throw createRangeError('small');
  return result;
}

function computeSinusoid(kind: 'sin' | 'cos', angle: Decimal): Decimal {
  if (angle.abs().gt(1e9)) throw new ToolError('An angle may be at most 1e9 radians.');
  return dropRoundingError(angle.toSignificantDigits()[kind](), angle, APPROXIMATE_DIGITS);
}

function computeFactorial(operand: Decimal): Decimal {
  if (!operand.isInteger() || operand.lt(0)) throw new ToolError('factorial requires a non-negative integer.');
  if (operand.gt(MAX_DIGITS)) throw createRangeError('large');
  let product = new ExactDecimal(1);
  for (let factor = operand.toNumber(); factor > 1; factor--) product = product.mul(factor);
  return product;
}

function roundToDecimalPlaces(x: Decimal, decimalPlaces: Decimal = new ExactDecimal(0)): Decimal {
  if (!decimalPlaces.isInteger() || decimalPlaces.abs().gt(MAX_DIGITS)) {
    throw new ToolError(`round requires an integer number of decimal places, up to ${MAX_DIGITS}.`);
  }
  return dropGuardDigits(x).toNearest(ExactDecimal.pow(10, decimalPlaces.neg()));
}

export const OPERATORS: Record<string, MathOperation> = {
  '+': defineBinaryOperation((x, y) => dropRoundingError(x.add(y), x, MAX_DIGITS)),
  '-': defineBinaryOperation((x, y) => dropRoundingError(x.sub(y), x, MAX_DIGITS)),
  '*': defineBinaryOperation((x, y) => x.mul(y)),
  '/': defineBinaryOperation((x, y) => x.div(requireNonZeroDivisor(y))),
  '%': defineBinaryOperation((x, y) => dropGuardDigits(x).mod(requireNonZeroDivisor(dropGuardDigits(y)))),
  '^': defineBinaryOperation(computePower),
};

export const FUNCTIONS: Record<string, MathOperation> = {
  abs: defineUnaryOperation((x) => x.abs()),
  sign: defineUnaryOperation((x) => new ExactDecimal(ExactDecimal.sign(x))),
  round: { arity: [1, 2], computeResult: roundToDecimalPlaces },
  floor: defineUnaryOperation((x) => dropGuardDigits(x).floor()),
  ceil: defineUnaryOperation((x) => dropGuardDigits(x).ceil()),
  trunc: defineUnaryOperation((x) => dropGuardDigits(x).trunc()),
  min: defineVariadicOperation((...values) => ExactDecimal.min(...values)),
  max: defineVariadicOperation((...values) => ExactDecimal.max(...values)),
  sum: defineVariadicOperation((...values) => ExactDecimal.sum(...values)),
  avg: defineVariadicOperation((...values) => ExactDecimal.sum(...values).div(values.length)),
  factorial: defineUnaryOperation(computeFactorial),
  pow: defineBinaryOperation(computePower),
  sqrt: defineUnaryOperation((x) => x.sqrt()),
  cbrt: defineApproximateOperation((x) => x.cbrt()),
  exp: defineApproximateOperation((x) => computePower(ApproximateDecimal.exp(1), x)),
  ln: defineApproximateOperation((x) => requirePositiveOperand(x).ln()),
  log: defineApproximateOperation(
    (x, base) =>
      base
        ? requirePositiveOperand(x)
            .ln()
            .div(requireNonZeroDivisor(requirePositiveOperand(base).ln()))
        : requirePositiveOperand(x).ln(),
    [1, 2],
  ),
  log2: defineApproximateOperation((x) => requirePositiveOperand(x).log(2)),
  log10: defineApproximateOperation((x) => requirePositiveOperand(x).log(10)),
  sin: defineApproximateOperation((x) => computeSinusoid('sin', x)),
  cos: defineApproximateOperation((x) => computeSinusoid('cos', x)),
  tan: defineApproximateOperation((x) =>
    computeSinusoid('sin', x).div(requireNonZeroDivisor(computeSinusoid('cos', x))),
  ),
  asin: defineApproximateOperation((x) => x.asin()),
  acos: defineApproximateOperation((x) => x.acos()),
  atan: defineApproximateOperation((x) => x.atan()),
  atan2: defineApproximateOperation((y, x) => ApproximateDecimal.atan2(y, x), [2, 2]),
};

export const CONSTANTS: Record<string, Decimal> = { pi: ApproximateDecimal.acos(-1), e: ApproximateDecimal.exp(1) };
