import type { CompileContext } from '../core/manifest/compile-context.ts';
import type { Tool } from '../core/manifest/tool.ts';
import { findQueryError } from '../core/templates/query.ts';
import { FILTER_ITEM, listReadPaths, listResultNames } from '../core/templates/read-paths.ts';
import { type ExpressionNode, listExpressionNodes, parseExpression, toValuePath } from '../core/templates/syntax.ts';
import { suggestName } from '../core/util/suggest.ts';
import type { AwsConfig } from '../tools/aws/run.ts';
import { findAction } from '../tools/aws/sdk-action.ts';
import type { SqlConfig } from '../tools/sql/run.ts';
import { findToolByName, listToolNames } from './tool-names.ts';

/** The runners that call a system which the author chose. Every other runner can return a value that a model chose. */
const TRUSTED_RUNNERS = ['aws', 'cloudtrail', 'code', 'http', 'lambda', 'mcp', 'sql'];
const TRUSTED_TOOL_SUGGESTION =
  'Read the results of an aws, cloudtrail, code, http, lambda, mcp or openapi tool, or of a sql tool with a "query".';

/** The tools of each definition, by its key under `tools` or its step id. An agent step has the value `agent`. */
export type ResultSources = Map<string, Tool[] | 'agent'>;

/**
 * Validates how the `approval.unless` of one definition, which expands to `tools`, reads `results`. Adds each name that
 * it reads to the `resultNames` of the matching `sources`. `context` is that of the definition.
 */
export function linkRuleResults(tools: Tool[], sources: ResultSources, context: CompileContext): void {
  const unless = tools[0]?.approval.unless;
  if (unless === undefined || findQueryError(unless)) return;
  const ruleContext = context.getChild('approval', 'unless');
  const { reportDiagnostic } = ruleContext;
  const tree = parseExpression(unless);
  const knownNames = [
    ...new Set([...sources].flatMap(([key, source]) => [key, ...(source === 'agent' ? [] : listToolNames(source))])),
  ];
  const mentionsResults = listExpressionNodes(tree).some((node) => node.type === 'Field' && node.name === 'results');
  const paths = listReadPaths(tree);
  if (paths.some((path) => path.join() === 'results' || (path.length === 0 && mentionsResults)))
    reportDiagnostic(
      'The rule reads "results" as a whole, so the tools that it trusts cannot be checked.',
      'Name each tool, as in results.lookup.',
    );
  for (const [root, key, name = ''] of paths)
    if (root === FILTER_ITEM && key === 'results' && knownNames.includes(name))
      reportDiagnostic(
        'In a filter, "results" is a field of each item.',
        `Write $.results.${name}, or @.results.${name} for the item's field.`,
      );

  for (const name of listResultNames(tree)) {
    const source = findSource(name, sources);
    const untrustedTool = source !== 'agent' && source?.find((tool) => !isTrustedTool(tool));
    if (!source)
      reportDiagnostic(
        `The rule reads the results of "${name}", which is not a tool that can run before this one.`,
        suggestName(name, knownNames),
      );
    else if (source === 'agent' || untrustedTool)
      reportDiagnostic(
        `The rule reads the results of "${name}", ${describeSource(untrustedTool)}. A model can make it return any value.`,
        TRUSTED_TOOL_SUGGESTION,
      );
    else if (tools.length === 1 && source[0] === tools[0] && !source[0]?.discovers)
      reportDiagnostic(
        `The rule of "${name}" reads that tool's own results, which omit its concurrent calls and its unknown writes.`,
        'Read the results of a tool that looks up the target. To limit the number of calls, set "limits.maxToolCalls".',
      );
    else {
      for (const tool of source) tool.resultNames = [...new Set([...(tool.resultNames ?? []), name])];
      const configs = source.flatMap(({ runner, config }) => (runner === 'aws' ? [config as AwsConfig] : []));
      checkAwsResponseFields(tree, name, configs, ruleContext);
    }
  }
}

/** Reports each `results.<name>[].<field>` whose field is not at the top level of any action's response. */
function checkAwsResponseFields(
  tree: ExpressionNode,
  name: string,
  configs: AwsConfig[],
  context: CompileContext,
): void {
  const actions = configs.flatMap(
    ({ action, select }) => (select === undefined && findAction(action, { ...context, reportDiagnostic() {} })) || [],
  );
  if (actions.length === 0 || actions.length < configs.length) return;
  const fieldNames = [...new Set(actions.flatMap(({ output }) => [...output.members.keys()])), 'more'];
  const selectSuggestion =
    configs.length === 1
      ? `give "${name}" a "select" for its items, such as Reservations[].Instances[]`
      : 'give its action a "select", as in { action: ec2:DescribeInstances, select: "Reservations[].Instances[]" }';
  for (const node of listExpressionNodes(tree)) {
    if (node.type !== 'Projection' || node.right.type !== 'Field') continue;
    const path = toValuePath(node.left.type === 'Flatten' ? node.left.child : node.left);
    if (path?.join() === `results,${name}` && !fieldNames.includes(node.right.name))
      context.reportDiagnostic(
        `The response of ${actions.map((action) => action.name).join(' or ')} has no field "${node.right.name}". It has: ${fieldNames.join(', ')}.`,
        `Write the field's full path, or ${selectSuggestion}.`,
      );
  }
}

/** Resolves the key of a definition to all of its tools, and the name of a tool to that tool. */
function findSource(name: string, sources: ResultSources): Tool[] | 'agent' | undefined {
  if (sources.has(name)) return sources.get(name);
  const tools = [...sources.values()].filter((source) => source !== 'agent').flat();
  const tool = findToolByName(name, tools);
  return tool && [tool];
}

function isTrustedTool({ runner, config }: Tool): boolean {
  return TRUSTED_RUNNERS.includes(runner) && (runner !== 'sql' || (config as SqlConfig).query !== undefined);
}

function describeSource(tool: Tool | false | undefined): string {
  if (!tool) return 'an agent step';
  return tool.runner === 'sql' ? 'a sql tool with no "query"' : `a tool of type ${tool.runner}`;
}
