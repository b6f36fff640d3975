import { findQueryError } from '../../core/templates/query.ts';
import { listReadPaths } from '../../core/templates/read-paths.ts';
import { type ExpressionNode, listExpressionNodes, parseExpression } from '../../core/templates/syntax.ts';

/**
 * Returns the ids of the steps that are read by any object with an `expression`, at any depth of `expressionSource`.
 */
export function getReferencedStepIds(expressionSource: unknown): Set<string> | 'all' {
  const trees = collectExpressions(expressionSource).map(parseExpression);
  if (trees.some((tree) => listReadPaths(tree).some((path) => path.length === 0))) return 'all';
  const nodes = trees.flatMap(listExpressionNodes);
  const ids = nodes.flatMap((node) =>
    node.type === 'Subexpression' && isStepsField(node.left) ? getFieldNames(node.right) : [],
  );
  // Any use of `steps` other than `steps.<id>` may read all steps.
  return ids.length < nodes.filter(isStepsField).length ? 'all' : new Set(ids);
}

export function hasStepReferences(expressionSource: unknown): boolean {
  const stepIds = getReferencedStepIds(expressionSource);
  return stepIds === 'all' || stepIds.size > 0;
}

export function collectExpressions(value: unknown): string[] {
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([key, item]) =>
    // A literal in the definition may also have a key named `expression`.
    key === 'expression' && typeof item === 'string' && !findQueryError(item) ? [item] : collectExpressions(item),
  );
}

function isStepsField(node: ExpressionNode): boolean {
  return node.type === 'Field' && node.name === 'steps';
}

function getFieldNames(node: ExpressionNode): string[] {
  return node.type === 'Field' ? [node.name] : [];
}
