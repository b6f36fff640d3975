import type { ToolSpec } from '../core/manifest/tool.ts';
import type { AssistantPart, Message } from '../core/messages/messages.ts';
import { isObject, type Json, type JsonObject } from '../core/util/json.ts';

/** Claude rejects the request if any parameter name does not match this pattern, such as `$filter` or `ids[]`. */
const PARAMETER_NAME_PATTERN = /^[\w.-]{1,64}$/;

type NameMap = Map<string, string>;

/** Aliases exist only in requests and responses: the run log, approvals and tools use the original names. */
export interface AliasedRequest {
  tools: ToolSpec[];
  messages: Message[];
  restoreNames(parts: AssistantPart[]): AssistantPart[];
}

export function aliasParameters(tools: ToolSpec[], messages: Message[]): AliasedRequest {
  const aliasesByTool = new Map(tools.map((tool) => [tool.name, createAliases(tool)]));
  const originalNamesByTool = new Map(
    [...aliasesByTool].map(([tool, aliases]) => [tool, new Map([...aliases].map(([name, alias]) => [alias, name]))]),
  );
  return {
    tools: tools.map((tool) => applyAliases(tool, aliasesByTool.get(tool.name))),
    messages: messages.map((message) =>
      message.role === 'assistant' ? { ...message, parts: renameArguments(message.parts, aliasesByTool) } : message,
    ),
    restoreNames: (parts) => renameArguments(parts, originalNamesByTool),
  };
}

function createAliases({ parameters: { properties } }: ToolSpec): NameMap {
  const names = Object.keys(isObject(properties) ? properties : {});
  const usedNames = new Set(names);
  const aliases: NameMap = new Map();
  for (const name of names.filter((candidate) => !PARAMETER_NAME_PATTERN.test(candidate))) {
    const baseName = name.replace(/[^\w.-]+/g, '_').slice(0, 58) || '_';
    let alias = baseName;
    for (let suffix = 2; usedNames.has(alias); suffix++) alias = `${baseName}_${suffix}`;
    usedNames.add(alias);
    aliases.set(name, alias);
  }
  return aliases;
}

function applyAliases(tool: ToolSpec, aliases: NameMap | undefined): ToolSpec {
  if (!aliases?.size) return tool;
  const { properties, required } = tool.parameters;
  const entries = Object.entries(properties as JsonObject).map(([name, schema]) => {
    const alias = aliases.get(name);
    if (!alias || !isObject(schema)) return [alias ?? name, schema];
    // Descriptions and errors refer to the original name, and an alias may contain none of its characters.
    return [alias, { ...schema, description: `Stands for ${name}. ${schema.description ?? ''}`.trim() }];
  });
  const parameters: JsonObject = { ...tool.parameters, properties: Object.fromEntries(entries) };
  if (Array.isArray(required)) parameters.required = required.map((name) => aliases.get(String(name)) ?? name);
  return { ...tool, parameters };
}

function renameArguments(parts: AssistantPart[], renamesByTool: Map<string, NameMap>): AssistantPart[] {
  return parts.map((part) =>
    part.type === 'call' ? { ...part, input: renameKeys(part.input, renamesByTool.get(part.name)) } : part,
  );
}

function renameKeys(input: Json, renames: NameMap | undefined): Json {
  if (!renames?.size || !isObject(input)) return input;
  return Object.fromEntries(Object.entries(input).map(([name, value]) => [renames.get(name) ?? name, value]));
}
