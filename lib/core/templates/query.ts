import type { JSONValue } from '@jmespath-community/jmespath';
import type { Json } from '../util/json.ts';
import { type EvaluationOptions, findCallError, Interpreter } from './interpreter.ts';
import { type ExpressionNode, listExpressionNodes, parseExpression } from './syntax.ts';

const MAX_QUOTED_EXPRESSION_CHARS = 200;

export function evaluateTree(
  tree: ExpressionNode,
  data: Json,
  options: EvaluationOptions = {},
  { prototype }: { prototype: Interpreter } = Interpreter,
): Json {
  return (Interpreter.create(options, prototype).search(tree, data as JSONValue) ?? null) as Json;
}

/** Evaluates the JMESPath `expression` on `data`. Returns null if nothing matches. */
export function evaluateQuery(expression: string, data: Json): Json {
  try {
    return evaluateTree(parseExpression(expression), data);
  } catch (cause) {
    // Truncated so that a long expression does not displace the cause from a truncated message.
    const truncatedExpression =
      expression.length > MAX_QUOTED_EXPRESSION_CHARS
        ? `${expression.slice(0, MAX_QUOTED_EXPRESSION_CHARS)}…`
        : expression;
    throw new Error(`The JMESPath expression ${truncatedExpression} failed: ${(cause as Error).message}`, { cause });
  }
}

/** Returns a phrase that describes a syntax or static error in `expression`, if it has one. */
export function findQueryError(expression: string): string | undefined {
  if (!expression.trim()) return 'the expression is empty';
  try {
    return listExpressionNodes(parseExpression(expression)).map(findCallError).find(Boolean);
  } catch (error) {
    return (error as Error).message.replace(/^Syntax error: /, '').replace(/\.$/, '');
  }
}
