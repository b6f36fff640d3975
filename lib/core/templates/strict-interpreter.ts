import { isObject, type Json } from '../util/json.ts';
import { hasScalar, isBlank } from './compare.ts';
import { Interpreter, toLiteral } from './interpreter.ts';
import type { ExpressionNode } from './syntax.ts';
import { isInconclusiveMatch } from './target-rule.ts';

type NodeOf<Type> = Extract<ExpressionNode, { type: Type }>;
type ProjectionNode = NodeOf<'FilterProjection'> | { type: string; left: ExpressionNode; right: ExpressionNode };

/**
 * A result that depends on a missing value. It propagates as NULL does in SQL. In a list, it represents any number of
 * items, such as those for which a filter is undecided.
 */
const UNKNOWN = '\0unknown';

/** Replaces an empty list whose emptiness proves nothing. Only `length()` and a comparison read it as empty. */
export const UNKNOWN_LIST: Json[] = [UNKNOWN];

const SEARCH_FUNCTIONS = ['contains', 'contains_all', 'starts_with', 'ends_with'];

/**
 * Evaluates JMESPath in three-valued logic, so that a condition is true only if it is true without a missing value.
 * Null counts as missing, since a tool omits a null argument from a query or a header.
 */
export class StrictInterpreter extends Interpreter {
  protected override computeNode(node: ExpressionNode, data: Json): Json {
    if (data === UNKNOWN) return UNKNOWN;
    switch (node.type) {
      case 'NotExpression':
        return negateTruth(toTruth(this.visitJson(node.child, data)));
      case 'AndExpression':
      case 'OrExpression': {
        const shortCircuitTruth = node.type === 'OrExpression';
        const left = this.visitJson(node.left, data);
        if (toTruth(left) === shortCircuitTruth) return left;
        const right = this.visitJson(node.right, data);
        return toTruth(left) === UNKNOWN && toTruth(right) !== shortCircuitTruth ? UNKNOWN : right;
      }
      case 'Ternary': {
        const truth = toTruth(this.visitJson(node.condition, data));
        return truth === UNKNOWN ? UNKNOWN : this.visitJson(truth ? node.trueExpr : node.falseExpr, data);
      }
      case 'Index':
        return super.computeNode(node, data) ?? (Array.isArray(data) && data.includes(UNKNOWN) ? UNKNOWN : null);
      case 'Flatten': {
        const list = this.visitJson(node.child, data);
        return list === UNKNOWN ? UNKNOWN : super.computeNode({ ...node, child: toLiteral(list) }, data);
      }
      case 'Projection':
      case 'ValueProjection':
      case 'FilterProjection':
        return this.projectItems(node, data);
      case 'Comparator':
        return this.compareOperands(node, data);
      case 'Function':
        return this.applyFunction(node, data);
      default:
        return super.computeNode(node, data);
    }
  }

  private projectItems(node: ProjectionNode, data: Json): Json {
    const subject = this.visitJson(node.left, data);
    const condition = 'condition' in node ? node.condition : undefined;
    const items = node.type === 'ValueProjection' ? isObject(subject) && Object.values(subject) : subject;
    if (!Array.isArray(items)) {
      if (subject === UNKNOWN || condition) return UNKNOWN;
      const isTextSlice = typeof subject === 'string' && node.left.type === 'IndexExpression';
      return isTextSlice ? this.visitJson(node.right, subject) : null;
    }
    // JMESPath omits an item without the projected field, so `contains_all(ids, args.items[].id)` would not check it.
    const missingValue = this.options.isTargetRule ? UNKNOWN : null;
    const projectItem = (item: Json): Json => {
      const truth = condition ? toTruth(this.visitJson(condition, item)) : true;
      return truth === false ? null : (this.visitJson(node.right, truth === true ? item : UNKNOWN) ?? missingValue);
    };
    return items.map(projectItem).filter((value) => value !== null);
  }

  private compareOperands(node: NodeOf<'Comparator'>, data: Json): Json {
    const leftValues = this.listPossibleValues(node.left, data);
    const rightValues = this.listPossibleValues(node.right, data);
    const values = [...leftValues, ...rightValues];
    if (hasUnknown(values) || (values.includes(null) && ![node.left, node.right].some(isPresenceLiteral)))
      return UNKNOWN;
    const compare = (left: Json, right: Json): Json => this.compareJson(node.name, left, right) ?? UNKNOWN;
    const operands = [leftValues[0], rightValues[0]] as [Json, Json];
    const result = compare(...operands);
    const isDecided = leftValues.every((left) => rightValues.every((right) => compare(left, right) === result));
    return isDecided ? this.discardInconclusiveResult(node, operands, result) : UNKNOWN;
  }

  /** The length of a list with undecided items has bounds, which may still decide a comparison such as `> 0`. */
  private listPossibleValues(node: ExpressionNode, data: Json): Json[] {
    const listNode = node.type === 'Function' && node.name === 'length' ? node.children[0] : undefined;
    const value = this.visitJson(listNode ?? node, data);
    const operand = value === UNKNOWN_LIST ? [] : value;
    if (!listNode) return [operand];
    if (!Array.isArray(operand)) return [this.visitJson(node, data)];
    const knownCount = operand.filter((item) => item !== UNKNOWN).length;
    return knownCount === operand.length ? [knownCount] : [knownCount, knownCount + 1, Number.MAX_SAFE_INTEGER];
  }

  private applyFunction(node: NodeOf<'Function'>, data: Json): Json {
    const { name, children } = node;
    const args = this.evaluateArguments(node, data);
    const [subject = null, searchValue = null] = args;
    if (name === 'not_null') return args.find((arg) => arg !== null && arg !== UNKNOWN) ?? null;
    if (name === 'map' && children[0]?.type === 'ExpressionReference' && Array.isArray(searchValue)) {
      const { child: expression } = children[0];
      return searchValue.map((item) => this.visitJson(expression, item));
    }
    if (name === 'to_array' && Array.isArray(subject)) return subject;
    if (name === 'type') return subject === UNKNOWN ? UNKNOWN : this.callFunction(node, args);

    // A list's undecided items matter only if the search finds nothing.
    const isListSearch = name.startsWith('contains') && Array.isArray(subject);
    const hasNull = args.some((arg, index) => arg === null && children[index]?.type !== 'Literal');
    if (hasNull || hasUnknown(isListSearch ? searchValue : args)) return UNKNOWN;
    const result = this.callFunction(node, args);
    if (!SEARCH_FUNCTIONS.includes(name)) return result;
    // Every string contains, starts with and ends with the empty string.
    if ((searchValue === '' && !isListSearch) || (result === false && hasUnknown(subject))) return UNKNOWN;
    return this.discardInconclusiveResult(node, args, result);
  }

  private discardInconclusiveResult(node: ExpressionNode, operands: Json[], result: Json): Json {
    return this.options.isTargetRule && isInconclusiveMatch(node, operands, result) ? UNKNOWN : result;
  }
}

/** Converts `value` to a boolean as JMESPath does, or to `UNKNOWN`. */
function toTruth(value: Json): boolean | typeof UNKNOWN {
  if (value === UNKNOWN) return UNKNOWN;
  if (Array.isArray(value)) return value.length > 0 && (value.some((item) => item !== UNKNOWN) || UNKNOWN);
  return isObject(value) ? Object.keys(value).length > 0 : value !== false && !isBlank(value);
}

function negateTruth(truth: boolean | typeof UNKNOWN): Json {
  return truth === UNKNOWN ? UNKNOWN : !truth;
}

function hasUnknown(value: Json): boolean {
  return hasScalar(value, (scalar) => scalar === UNKNOWN);
}

/** A comparison with null or a boolean tests whether an optional value is set. */
function isPresenceLiteral(node: ExpressionNode): boolean {
  return node.type === 'Literal' && (node.value === null || typeof node.value === 'boolean');
}
