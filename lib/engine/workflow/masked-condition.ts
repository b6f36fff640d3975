import type { TemplateScope } from '../../core/manifest/template.ts';
import { MASKS, type Mask } from '../../core/masking/masks.ts';
import { evaluateTree } from '../../core/templates/query.ts';
import { type ExpressionNode, listExpressionNodes, parseExpression, toValuePath } from '../../core/templates/syntax.ts';
import type { Json } from '../../core/util/json.ts';

/** A comparison with one of these tests only whether a value is present, for which a mask has the same result. */
const PRESENCE_LITERALS: Json[] = [null, '', ...MASKS];
const PRESENCE_FUNCTIONS = ['not_null', 'type'];

/** Whether `expression` passes a mask to a comparison or a function, whose result is then meaningless. */
export function hasMaskedOperand(expression: string, scope: TemplateScope): boolean {
  return listExpressionNodes(parseExpression(expression))
    .flatMap(listOperands)
    .some((operand) => toValuePath(operand) && MASKS.includes(evaluateTree(operand, scope) as Mask));
}

function listOperands(node: ExpressionNode): ExpressionNode[] {
  if (node.type === 'Function') return PRESENCE_FUNCTIONS.includes(node.name) ? [] : node.children;
  if (node.type !== 'Comparator') return [];
  const operands = [node.left, node.right];
  return operands.some((operand) => operand.type === 'Literal' && PRESENCE_LITERALS.includes(operand.value as Json))
    ? []
    : operands;
}
