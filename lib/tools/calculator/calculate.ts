import type { Decimal } from 'decimal.js';
import type jsep from 'jsep';
import { ToolError } from '../tool-runner.ts';
import {
  CONSTANTS,
  createRangeError,
  ExactDecimal,
  FUNCTIONS,
  isApproximateDecimal,
  MAX_DIGITS,
  type MathOperation,
  OPERATORS,
} from './operations.ts';
import { parseArithmetic } from './parse.ts';

/** The number of significant digits that are reliable in a result that depends on an approximation. */
const ACCURATE_DIGIT_COUNT = 30;

interface Operand {
  number: Decimal;
  isApproximate: boolean;
}

/** Returns a number if a double represents the result with enough precision, and otherwise a string of its digits. */
export function calculateExpression(expression: string): number | string {
  const { number, isApproximate } = evaluateNode(parseArithmetic(expression));
  const result = number.toSignificantDigits(isApproximate ? ACCURATE_DIGIT_COUNT : MAX_DIGITS);
  if (result.isZero()) return 0;

  const isNonTerminating = isApproximate || (!result.isInteger() && result.precision() > MAX_DIGITS - 20);
  const doubleValue = result.toNumber();
  const isRepresentable = result.eq(doubleValue) || (isNonTerminating && result.e < 9 && result.e > -300);
  if (isRepresentable && Math.abs(doubleValue) <= Number.MAX_SAFE_INTEGER) return doubleValue;

  const roundedResult = isNonTerminating ? result.toSignificantDigits(Math.max(result.e, 0) + 16) : result;
  return isApproximate || roundedResult.e < 0 ? roundedResult.toString() : roundedResult.toFixed();
}

function evaluateNode(expression: jsep.Expression): Operand {
  const node = expression as jsep.CoreExpression;
  if (node.type === 'Literal' && typeof node.value === 'number') return parseLiteral(node.raw);
  if (node.type === 'Identifier') return toCheckedOperand(getNamedEntry(CONSTANTS, node.name, 'constant'));
  if (node.type === 'UnaryExpression' && '(+-'.includes(node.operator)) {
    const value = evaluateNode(node.argument);
    return node.operator === '-' ? { ...value, number: value.number.neg() } : value;
  }
  if (node.type === 'BinaryExpression') {
    const left = node.left as jsep.CoreExpression;
    if (node.operator === '^' && left.type === 'UnaryExpression' && left.operator !== '(') {
      return evaluateNode({ ...left, argument: { ...node, left: left.argument } });
    }
    return applyOperation(getNamedEntry(OPERATORS, node.operator, 'operator'), [node.left, node.right]);
  }
  if (node.type === 'CallExpression' && node.callee.type === 'Identifier') {
    const name = String(node.callee.name);
    const operation = getNamedEntry(FUNCTIONS, name, 'function');
    const [minArgumentCount, maxArgumentCount] = operation.arity;
    const argumentCount = node.arguments.length;
    if (argumentCount < minArgumentCount)
      throw new ToolError(`${name} takes at least ${minArgumentCount} argument(s).`);
    if (argumentCount > maxArgumentCount) throw new ToolError(`${name} takes at most ${maxArgumentCount} argument(s).`);
    return applyOperation(operation, node.arguments);
  }
  throw new ToolError(
    'Specify one arithmetic expression, such as 2 * (3.5 + 4): * to multiply, . for decimals, no units.',
  );
}

function parseLiteral(digits: string): Operand {
  const number = new ExactDecimal(digits);
  if (number.isZero() && /^[0.]*[1-9]/.test(digits)) throw createRangeError('small');
  return toCheckedOperand(number);
}

function applyOperation(operation: MathOperation, operands: jsep.Expression[]): Operand {
  const values = operands.map(evaluateNode);
  return toCheckedOperand(operation.computeResult(...values.map(({ number }) => number)), values);
}

function toCheckedOperand(number: Decimal, sources: Operand[] = []): Operand {
  if (number.isNaN()) throw new ToolError('The result is not a real number.');
  if (!number.isFinite() || number.e >= MAX_DIGITS) throw createRangeError('large');
  if (number.e < -MAX_DIGITS) throw createRangeError('small');
  return {
    number: new ExactDecimal(number),
    isApproximate: isApproximateDecimal(number) || sources.some((source) => source.isApproximate),
  };
}

function getNamedEntry<T>(table: Record<string, T>, name: string, kind: string): T {
  const entry = Object.hasOwn(table, name) ? table[name] : undefined;
  if (!entry) throw new ToolError(`There is no ${kind} "${name}". Use one of: ${Object.keys(table).join(' ')}`);
  return entry;
}
