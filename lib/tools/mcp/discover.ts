import { type ConnectContext, type DiscoveredTool, type DiscoveryResult, ToolError } from '../tool-runner.ts';
import type { McpConfig } from './config.ts';
import { type ListedTool, parseListedTool, toMinimalInputSchema, toOutputConstraints } from './definitions.ts';
import { fetchListing } from './listing.ts';

export async function discoverTools(config: McpConfig, context: ConnectContext): Promise<DiscoveryResult> {
  const { era, instructions, items } = await fetchListing(config, context, 'tools');
  const allowedTools = selectAllowedTools(
    items.map((tool) => parseListedTool(tool, era)),
    config,
  );
  const toDiscoveredTool = (tool: ListedTool): DiscoveredTool => ({
    name: `${config.name}_${tool.name}`,
    description: tool.description,
    parameters: { ...tool.inputSchema, type: 'object' },
    effect: config.effect ?? (tool.isReadOnly ? 'read' : 'write'),
    unusedFixed: config.fixed.filter((parameter) => !tool.parameterNames.includes(parameter)),
    config: {
      tool: { name: tool.name, inputSchema: toMinimalInputSchema(tool) },
      outputSchema: toOutputConstraints(tool.outputSchema),
      era,
    },
  });
  return {
    tools: allowedTools.filter(({ skipReason }) => !skipReason).map(toDiscoveredTool),
    skippedTools: allowedTools.flatMap(({ name, skipReason }) =>
      skipReason ? [{ tool: `${config.name}_${name}`, reason: skipReason }] : [],
    ),
    instructions,
  };
}

/** Throws for an unknown name in `allow` or `fixed`, which would silently hide a tool or let the model set a value. */
function selectAllowedTools(
  listedTools: ListedTool[],
  { name, allow: allowedNames, fixed: fixedNames }: McpConfig,
): ListedTool[] {
  const createError = (text: string): ToolError => new ToolError(`The MCP server "${name}" ${text}`);
  if (listedTools.length === 0) throw createError('offers no tools. Check its `url` and `auth`.');
  const toolsByName = Map.groupBy(listedTools, (tool) => tool.name);
  const names = [...toolsByName.keys()];

  const missingNames = allowedNames?.filter((allowedName) => !toolsByName.has(allowedName)) ?? [];
  if (missingNames.length > 0) {
    throw createError(`does not offer ${missingNames.join(', ')}. Under \`allow\`, choose from: ${names.join(', ')}.`);
  }
  const allowedTools = [...toolsByName.values()]
    .map(mergeDuplicates)
    .filter((tool) => allowedNames?.includes(tool.name) ?? true);
  const unusedParameter = fixedNames.find(
    (parameter) => !allowedTools.some((tool) => tool.parameterNames.includes(parameter)),
  );
  if (unusedParameter && allowedTools.some(({ skipReason }) => !skipReason)) {
    throw createError(`has no allowed tool with a parameter "${unusedParameter}". Correct it under \`fixed\`.`);
  }
  // Servers list tools in any order, and prompt caching requires a stable one.
  return allowedTools.sort((a, b) => (a.name < b.name ? -1 : 1));
}

/** The server may run any of `duplicates`, which share a name, so the result is read-only only if all of them are. */
function mergeDuplicates(duplicates: ListedTool[]): ListedTool {
  return { ...(duplicates[0] as ListedTool), isReadOnly: duplicates.every(({ isReadOnly }) => isReadOnly) };
}
