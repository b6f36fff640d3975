import type { ToolEffect } from '../../core/manifest/tool.ts';
import type { JsonSchema } from '../../core/util/json.ts';
import type { McpServer, ToolSignature } from './session.ts';

export interface McpConfig extends McpServer {
  allow?: string[];
  /** The names under `fixed`. Each applies only to the tools that have a parameter of that name. */
  fixed: string[];
  /** The author's `effect`, which overrides the server's hints. */
  effect?: ToolEffect;
  /** Set by discovery: the server's name for the tool, and its minimal input schema. */
  tool?: ToolSignature;
  /** Set by discovery, if the tool declares one. */
  outputSchema?: JsonSchema;
}
