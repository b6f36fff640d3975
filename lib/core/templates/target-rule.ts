import { isNumeric, type Json } from '../util/json.ts';
import { areEqual, hasScalar, isBlank, toNumeric } from './compare.ts';
import { listReadPaths } from './read-paths.ts';
import { type ExpressionNode, listChildNodes, listExpressionNodes, toValuePath } from './syntax.ts';

/** Whether the `unless` rule `tree` matches a call's arguments against targets that a tool or the alert named. */
export function isTargetRule(tree: ExpressionNode): boolean {
  return (
    listReadPaths(tree).some(([root, key]) => root === 'results' || (root === 'alert' && key === 'entities')) ||
    listExpressionNodes(tree).some((node) => node.type === 'Function' && node.name === 'contains_all')
  );
}

/** Whether `result`, of the comparison or search `node` in a target rule, does not identify or exclude a target. */
export function isInconclusiveMatch(node: ExpressionNode, [left = null, right = null]: Json[], result: Json): boolean {
  const [leftNode, rightNode] = listChildNodes(node) as [ExpressionNode, ExpressionNode];
  const isContainsCall = node.type === 'Function' && node.name.startsWith('contains');
  const matchedValues = isContainsCall && Array.isArray(left) ? [right] : [left, right];
  if (hasScalar(matchedValues, isAmbiguousNumber) && hasScalar([left, right], isNumeric)) return true;
  if (rightNode.type === 'Literal' || (node.type === 'Comparator' && leftNode.type === 'Literal')) return false;
  // An API may treat an empty argument as "all", and an empty list does not show that a target is absent.
  if (hasScalar(matchedValues, isBlank) || areEqual(left, []) || areEqual(right, [])) return true;
  if (!isContainsCall) return false;
  // `i-1` is a substring of `i-12`, so only an argument's own text may be searched.
  if (typeof left === 'string') return toValuePath(leftNode)?.[0] !== 'args';
  // A list of ids does not contain `[id]`, even if it contains `id`.
  return result === false && typeof right === 'object';
}

/** The string '1e3' equals the number 1000, but an API that parses it as an integer reads 1. */
function isAmbiguousNumber(value: Json): boolean {
  return (
    typeof value === 'string' &&
    toNumeric(value) !== undefined &&
    Number.parseInt(value, 10) !== Math.trunc(Number(value))
  );
}
