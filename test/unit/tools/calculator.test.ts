import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { calculateExpression } from '../../../lib/tools/calculator/calculate.ts';

test.each([
  ['0.1+0.2', 0.3],
  ['1/3*3', 1],
  ['1/3*3 - 1', 0],
  ['floor(1/3*3)', 1],
  ['2/3', 0.6666666666666666],
  ['-2^2', -4],
  ['(-2)^2', 4],
  ['2^-2', 0.25],
  ['2^-1^2', 0.5],
  ['2**3^2', 512],
  ['2*-3^2', -18],
  ['6 × 7 ÷ 2 − 1', 20],
  ['-7 % 3', 2],
  ['5.5 % 2', 1.5],
  ['2^64', '18446744073709551616'],
  ['9007199254740993 + 0', '9007199254740993'],
  ['12345678901234567890 + 0.5', '12345678901234567890.5'],
  ['10^20 / 3', '33333333333333333333.333333333333333'],
  ['factorial(25)', '15511210043330985984000000'],
  ['pow(2,100)', '1267650600228229401496703205376'],
  ['exp(100)', '2.68811714181613544841262555158e+43'],
  ['1e-400', '1e-400'],
  ['sqrt(2)^2', 2],
  ['Math.sqrt(2)', Math.SQRT2],
  ['8^(1/3)', 2],
  ['floor(log(1000, 10))', 3],
  ['ln(e)', 1],
  ['ln(1 + 1e-60)', 1e-60],
  ['sin(π)', 0],
  ['cos(PI/3)', 0.5],
  ['round(1.005, 2)', 1.01],
  ['round(1250, -2)', 1300],
  ['avg(1, 2, 6) + max(100, 200)', 203],
])('%s is %p', (expression, result) => {
  expect(calculateExpression(expression)).toBe(result);
});

test.each([
  ['1/0', 'Division by zero'],
  ['5 % (2-2)', 'Division by zero'],
  ['0^-1', 'Division by zero'],
  ['tan(pi/2)', 'Division by zero'],
  ['9^9^9^9', 'too large'],
  ['2^1e300', 'too large'],
  ['exp(1e900)', 'too large'],
  ['factorial(1e9)', 'too large'],
  ['1e999999999', 'too large'],
  ['0.5^1e9', 'too small'],
  ['1e-99999999999999999', 'too small'],
  ['sin(1e500)', 'at most 1e9'],
  ['sqrt(-1)', 'not a real number'],
  ['ln(0)', 'above 0'],
  ['1,234 + 1', '"1,234" is ambiguous'],
  ['max(1,234, 5)', '"1,234" is ambiguous'],
  ['max(1 000, 5)', '"1 000" is ambiguous'],
  ['200 * 15% + 3', 'remainder'],
  ['1,5 * 2', 'one arithmetic expression'],
  ['', 'one arithmetic expression'],
  ['process.exit(1)', 'one arithmetic expression'],
  ['constructor(1)', 'no function "constructor"'],
  ['1 << 2', 'no operator "<<"'],
  ['sqrt(1, 2)', 'at most 1'],
  ['(1 + 2', 'cannot be parsed'],
  ['('.repeat(2000), 'cannot be parsed'],
  ['1+'.repeat(2000), 'longer than'],
])('rejects invalid expression %#', (expression, message) => {
  expect(() => calculateExpression(expression)).toThrow(message);
});

test('matches BigInt for sums, products and powers of integers', () => {
  const integerArbitrary = fc.bigInt({ min: -(10n ** 40n), max: 10n ** 40n });
  fc.assert(
    fc.property(
      integerArbitrary,
      integerArbitrary,
      integerArbitrary,
      fc.bigInt({ min: 0n, max: 9n }),
      (a, b, base, exponent) => {
        expect(BigInt(calculateExpression(`${a} - ${b} * (${base})^${exponent}`))).toBe(a - b * base ** exponent);
      },
    ),
    { seed: 1, numRuns: 300 },
  );
});

test('x / divisor * divisor equals x', () => {
  fc.assert(
    fc.property(fc.integer(), fc.integer({ min: 1 }), (cents, divisor) => {
      expect(calculateExpression(`${cents / 100} / ${divisor} * ${divisor}`)).toBe(cents / 100);
    }),
    { seed: 2 },
  );
});
