import type { Tool } from '../core/manifest/tool.ts';
import type { McpConfig } from '../tools/mcp/config.ts';
import { toUniqueToolName } from '../tools/names.ts';

/** Finds the tool that a model calls as `name`, or the MCP server that may list it. */
export function findToolByName(name: string, tools: Tool[]): Tool | undefined {
  // Without `allow`, a server's tools are known only when a run starts.
  const [server] = tools
    .filter((tool) => tool.discovers && !(tool.config as McpConfig).allow && name.startsWith(`${tool.name}_`))
    .sort((left, right) => right.name.length - left.name.length);
  return tools.find((candidate) => listToolNames([candidate]).includes(name)) ?? server;
}

/** Lists the names that are known at compile time. */
export function listToolNames(tools: Tool[]): string[] {
  return tools.flatMap(({ name, discovers, config }) =>
    discovers
      ? ((config as McpConfig).allow ?? []).map((allowedName) => toUniqueToolName(`${name}_${allowedName}`, new Set()))
      : [name],
  );
}
