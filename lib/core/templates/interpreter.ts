import { type JSONObject, type JSONValue, TreeInterpreter, TYPE_ANY, TYPE_ARRAY } from '@jmespath-community/jmespath';
import { getChildValue } from '../util/child-value.ts';
import { type Json, stringifyBigints } from '../util/json.ts';
import { areEqual, compareValues, containsAll, toNumeric } from './compare.ts';
import { EvaluationBudget } from './evaluation-budget.ts';
import { computeInteger, FUNCTION_OVERRIDES, toDouble } from './numbers.ts';
import { ORDER_FUNCTIONS } from './order.ts';
import type { ExpressionNode } from './syntax.ts';

type LibraryInterpreter = typeof TreeInterpreter;
type FunctionNode = Extract<ExpressionNode, { type: 'Function' }>;

export interface EvaluationOptions {
  /**
   * Makes it an error to order a value that is not a number or a numeric string, except to sort a list of only strings.
   */
  ordersNumbersOnly?: boolean;
  /** Whether the expression is a target rule, in which a function of a missing value is missing, and not an error. */
  isTargetRule?: boolean;
}

/** Matches the node types whose result can be larger than their input. */
const ALLOCATING_NODE_TYPE_PATTERN = /^(MultiSelect|Function$)|Projection$/;

/** Computes the output length of each string function, so that it can be charged before the string is allocated. */
const OUTPUT_LENGTH_FUNCTIONS: Record<string, (...args: never[]) => number> = {
  join: (separator: string, items: string[]) => items.reduce((sum, item) => sum + item.length + separator.length, 0),
  pad_left: (_text: string, width: number) => width,
  pad_right: (_text: string, width: number) => width,
  replace: (text: string, searchText: string, replacement: string, count?: number) =>
    // With a count, the library copies the text that many times.
    count ? count * (text.length + replacement.length + 1) : (text.split(searchText).length - 1) * replacement.length,
};

const ORDER_TESTS: Record<string, (order: number) => boolean> = {
  LT: (order) => order < 0,
  LTE: (order) => order <= 0,
  GT: (order) => order > 0,
  GTE: (order) => order >= 0,
};

/** The members of the library's runtime that its type declarations omit. */
interface RuntimeInternals {
  getTypeName(value: Json): unknown;
  validateArgs(name: string, args: Json[], signature: unknown): void;
}

/**
 * All evaluations share this function table, which takes much longer to build than most expressions take to evaluate.
 */
const baseInterpreter = new (TreeInterpreter.constructor as new () => LibraryInterpreter)();
baseInterpreter.runtime.register('contains_all', ([items, values]) => containsAll(items as Json[], values as Json), [
  { types: [TYPE_ARRAY] },
  { types: [TYPE_ANY] },
]);
const functionTable = baseInterpreter.runtime._functionTable;
const runtime = baseInterpreter.runtime as unknown as RuntimeInternals;
const getTypeName = runtime.getTypeName.bind(runtime);
// Makes the library's type checks treat a `bigint` as a number.
runtime.getTypeName = (value) => getTypeName(toDouble(value));

/**
 * Evaluates one expression within one {@link EvaluationBudget}. The library's interpreter has no such limits, and no
 * `bigint` support. No member is a `#` field, since instances are created without the constructor.
 */
export class Interpreter extends (TreeInterpreter.constructor as new () => LibraryInterpreter) {
  declare private readonly budget: EvaluationBudget;
  declare protected readonly options: EvaluationOptions;

  static create(
    options: EvaluationOptions,
    prototype: Interpreter,
    budget = new EvaluationBudget(),
    base: object = baseInterpreter,
  ): Interpreter {
    return Object.assign(Object.create(prototype), base, { options, budget });
  }

  override visit(...[node, value]: Parameters<LibraryInterpreter['visit']>): ReturnType<LibraryInterpreter['visit']> {
    this.budget.countStep();
    const result = this.computeNode(node, value as Json);
    if (ALLOCATING_NODE_TYPE_PATTERN.test(node.type)) this.budget.chargeValue(result);
    return result as JSONValue;
  }

  override withScope(scope: JSONObject): LibraryInterpreter {
    return Interpreter.create(this.options, Object.getPrototypeOf(this), this.budget, super.withScope(scope));
  }

  protected visitJson(node: ExpressionNode, data: Json): Json {
    return this.visit(node, data as JSONValue) as Json;
  }

  protected computeNode(node: ExpressionNode, data: Json): Json {
    switch (node.type) {
      case 'Field':
        return getChildValue(data, node.name) ?? null;
      case 'Comparator':
        return this.compareJson(node.name, this.visitJson(node.left, data), this.visitJson(node.right, data));
      case 'Arithmetic': {
        const [left, right] = [this.visitJson(node.left, data), this.visitJson(node.right, data)];
        return (
          computeInteger(node.operator, left, right) ??
          (super.visit({ ...node, left: toLiteral(toDouble(left)), right: toLiteral(toDouble(right)) }, null) as Json)
        );
      }
      case 'Unary': {
        const operand = this.visitJson(node.operand, data);
        if (typeof operand === 'bigint') return node.operator === 'Minus' ? -operand : operand;
        return super.visit({ ...node, operand: toLiteral(operand) }, null) as Json;
      }
      case 'Function':
        return this.callFunction(node, this.evaluateArguments(node, data));
      default:
        return super.visit(node, data as JSONValue) as Json;
    }
  }

  protected compareJson(operator: string, left: Json, right: Json): boolean | null {
    const testOrder = ORDER_TESTS[operator];
    if (!testOrder) return areEqual(left, right) === (operator === 'EQ');
    if (this.options.ordersNumbersOnly) assertNumerics([left, right].filter((operand) => operand !== null));
    const order = compareValues(left, right);
    return order === undefined ? null : testOrder(order);
  }

  /** An expression reference, which the function itself evaluates, has the placeholder `true`. */
  protected evaluateArguments({ children }: FunctionNode, data: Json): Json[] {
    return children.map((child) => child.type === 'ExpressionReference' || this.visitJson(child, data));
  }

  protected callFunction(node: FunctionNode, args: Json[]): Json {
    const result = findCallError(node) ? undefined : this.callOverride(node, args);
    if (result !== undefined) return result;
    // An error would fail the whole rule for one item without a field, or for one operand of `||`.
    if (this.options.isTargetRule && node.name !== 'type' && args.includes(null)) return null;
    // The remaining functions take strings, so a `bigint` id is passed as its digits.
    const stringifiedArgs = args.map((arg) =>
      typeof arg === 'bigint' || node.name === 'join' ? stringifyBigints(arg) : arg,
    );
    const computeLength = functionTable[node.name] && OUTPUT_LENGTH_FUNCTIONS[node.name];
    if (computeLength) {
      runtime.validateArgs(node.name, stringifiedArgs, functionTable[node.name]?._signature);
      this.budget.reserveCharacters(computeLength(...(stringifiedArgs as never[])));
    }
    const children = node.children.map((child, index) =>
      child.type === 'ExpressionReference' ? child : toLiteral(stringifiedArgs[index] as Json),
    );
    return super.visit({ ...node, children }, null) as Json;
  }

  /** Evaluates an overridden function. Returns undefined to delegate the call to the library. */
  private callOverride({ name, children }: FunctionNode, args: Json[]): Json | undefined {
    const orderItems = ORDER_FUNCTIONS.get(name);
    if (!orderItems) return FUNCTION_OVERRIDES[name]?.(...args);
    const [items] = args;
    const [, keyReference] = children;
    if (!Array.isArray(items) || (keyReference && keyReference.type !== 'ExpressionReference')) return undefined;
    const keys = keyReference ? items.map((item) => this.visitJson(keyReference.child, item)) : items;
    if (this.options.ordersNumbersOnly && (!name.startsWith('sort') || keys.some(isNumberLike))) assertNumerics(keys);
    return orderItems(items, keys);
  }
}

/** Returns a phrase that describes a static error in the function call `node`, if it has one. */
export function findCallError(node: ExpressionNode): string | undefined {
  if (node.type !== 'Function') return undefined;
  const parameters = functionTable[node.name]?._signature;
  if (!parameters) return `there is no function ${node.name}()`;
  const argumentCount = node.children.length;
  if (argumentCount < parameters.filter(({ optional }) => !optional).length)
    return `${node.name}() needs more arguments`;
  if (argumentCount > parameters.length && !parameters.at(-1)?.variadic) return `${node.name}() has too many arguments`;
  return undefined;
}

function isNumberLike(value: Json): boolean {
  return toNumeric(value) !== undefined;
}

function assertNumerics(values: Json[]): void {
  if (!values.every(isNumberLike)) throw new Error('an operand of a comparison or sort is not numeric');
}

export function toLiteral(value: Json): ExpressionNode {
  return { type: 'Literal', value: value as JSONValue };
}
