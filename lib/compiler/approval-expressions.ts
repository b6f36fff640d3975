// Validates `approval.unless` and `approval.message`. At runtime, neither throws for a misspelled name.

import { isArgumentSent, listDeclaredArguments, type ToolSignature } from '../core/json-schema/tool-arguments.ts';
import type { CompileContext } from '../core/manifest/compile-context.ts';
import type { TextTemplate } from '../core/manifest/template.ts';
import type { Tool } from '../core/manifest/tool.ts';
import { ENTITY_TYPES } from '../core/manifest/trigger.ts';
import { checkCondition } from '../core/templates/compile.ts';
import { findQueryError } from '../core/templates/query.ts';
import { FILTER_ITEM, listReadPaths } from '../core/templates/read-paths.ts';
import {
  type ExpressionNode,
  getRootIdentifiers,
  listExpressionNodes,
  parseExpression,
} from '../core/templates/syntax.ts';
import { isTargetRule } from '../core/templates/target-rule.ts';
import { suggestName } from '../core/util/suggest.ts';

export interface ApprovalScope {
  /** The root identifiers in scope, besides `args` and `results`. */
  names: string[];
  /** The tools to which the definition expands. */
  tools: (ToolSignature & Pick<Tool, 'discovers'>)[];
  fixedNames: string[];
}

export function compileApprovalMessage(message: string, scope: ApprovalScope, context: CompileContext): TextTemplate {
  const template = context.addRootIdentifier('args').addRootIdentifier('results').compileText(message.trim());
  for (const { expression, written } of template.filter((part) => typeof part !== 'string')) {
    const paths = listReadPaths(parseExpression(expression));
    for (const path of paths) checkFieldName(path, written, scope, context);
    if (paths.some(([root]) => root === 'results'))
      context.reportDiagnostic(
        `${written} reads "results", which is in scope only in "unless".`,
        'Read "args" or "alert", or "steps" in a workflow. For a field of the input, write input.results.',
      );
  }
  return template;
}

export function checkApprovalRule(unless: string, scope: ApprovalScope, context: CompileContext): void {
  const { reportDiagnostic } = context;
  const names = [...scope.names, 'args', 'results'];
  checkCondition(unless, { names, reportDiagnostic });
  if (findQueryError(unless)) return;
  const tree = parseExpression(unless);
  // Release 0.1.0 had no target rules, so the following checks reject no file that it accepted.
  if (!isTargetRule(tree)) return;

  for (const path of new Map(listReadPaths(tree).map((path) => [path.join(), path])).values()) {
    const [root, key, field] = path;
    checkFieldName(path, 'The rule', scope, context);
    if (root === FILTER_ITEM && key) checkFilterField(key, field, unless, [...scope.names, 'args'], context);
    else if (root === 'results' && field)
      reportDiagnostic(
        `results.${key} is a list with one result for each call, so it has no field "${field}".`,
        `Write results.${key}[].${field} for all calls, or results.${key}[-1].${field} for the last.`,
      );
    else if (root && !names.includes(root) && !getRootIdentifiers(tree).includes(root))
      reportDiagnostic(`The rule reads "${root}", which is not in scope.`, suggestName(root, names));
  }
  if (mayReturnList(tree))
    reportDiagnostic(
      'The rule evaluates to a list, and only the value true waives an approval.',
      'Test the list, as in length(results.lookup[?id == $.args.id]) > `0`.',
    );
  if (listExpressionNodes(tree).some(isSerializedTextSearch))
    reportDiagnostic(
      'The rule searches text with contains(), which also matches a part of a value, or a mention in any field.',
      'Search a list of the values, as in contains(results.lookup[].id, args.id).',
    );
}

/** Reports `path` if it reads an argument or an entity type that does not exist. `subject` starts the message. */
function checkFieldName(
  [root, key, field]: string[],
  subject: string,
  { tools, fixedNames }: ApprovalScope,
  { reportDiagnostic }: CompileContext,
): void {
  const isArgument = (name: string): boolean =>
    fixedNames.includes(name) || tools.some((tool) => tool.discovers || isArgumentSent(tool, name));
  // An invalid definition has no tools.
  if (root === 'args' && key && tools.length > 0 && !isArgument(key))
    reportDiagnostic(
      `${subject} reads "${key}", which is not an argument of this tool.`,
      suggestName(key, [...new Set([...tools.flatMap(listDeclaredArguments), ...fixedNames])]),
    );
  if (root === 'alert' && key === 'entities' && field && !ENTITY_TYPES.some((type) => type === field))
    reportDiagnostic(
      `${subject} reads "${field}", which is not an entity type.`,
      suggestName(field, [...ENTITY_TYPES]),
    );
}

/** Reports a root identifier or a literal that JMESPath parses as the field `key` of a filter's item. */
function checkFilterField(
  key: string,
  field: string | undefined,
  unless: string,
  names: string[],
  { reportDiagnostic }: CompileContext,
): void {
  const message = `In a filter, "${key}" is a field of each item.`;
  if (field) {
    if (names.includes(key))
      reportDiagnostic(message, `Write $.${key}.${field}, or @.${key}.${field} for the item's field.`);
  } else if (['true', 'false', 'null'].includes(key))
    reportDiagnostic(message, `Put the literal in backticks, as in \`${key}\`.`);
  else if (new RegExp(`=\\s*"${RegExp.escape(key)}"`).test(unless))
    reportDiagnostic(message, `Put a string in single quotes, as in '${key}', or write @."${key}" for the field.`);
}

function mayReturnList(node: ExpressionNode): boolean {
  if (node.type === 'OrExpression') return mayReturnList(node.left) || mayReturnList(node.right);
  if (node.type === 'AndExpression' || node.type === 'Pipe') return mayReturnList(node.right);
  return node.type.endsWith('Projection');
}

function isSerializedTextSearch(node: ExpressionNode): boolean {
  const [subject, searchValue] = node.type === 'Function' && node.name === 'contains' ? node.children : [];
  return (
    subject?.type === 'Function' && ['to_string', 'join'].includes(subject.name) && searchValue?.type !== 'Literal'
  );
}
