import type { CompileContext } from '../core/manifest/compile-context.ts';
import { findQueryError } from '../core/templates/query.ts';
import { listExpressionNodes, parseExpression } from '../core/templates/syntax.ts';

const LITERAL_SUGGESTION =
  "Put a string in single quotes, such as 'done', and other literals in backticks, such as `0` or `true`.";

/** Reports a `successIf` that is not JMESPath, or that reads a field where its author meant a literal. */
export function checkSuccessCondition(expression: string, { reportDiagnostic }: CompileContext): void {
  const syntaxError = findQueryError(expression);
  if (syntaxError) {
    reportDiagnostic(`successIf is not valid JMESPath: ${syntaxError}.`, `Remove any {{ }}. ${LITERAL_SUGGESTION}`);
    return;
  }
  for (const node of listExpressionNodes(parseExpression(expression))) {
    if (node.type !== 'Comparator' || node.right.type !== 'Field') continue;
    const { name } = node.right;
    if (['true', 'false', 'null'].includes(name) || expression.includes(`"${name}"`)) {
      reportDiagnostic(
        `successIf compares with the result's field "${name}", and not with that value.`,
        LITERAL_SUGGESTION,
      );
    }
  }
}
