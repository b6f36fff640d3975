import { Type } from 'typebox';
import type { EmbeddingConfig } from '../../core/manifest/memory.ts';
import type { Tool } from '../../core/manifest/tool.ts';
import type { JsonObject } from '../../core/util/json.ts';
import type { ToolType } from '../tool-type.ts';
import type { AnalyserConfig } from './run.ts';

export const analyseToolResultType: ToolType = {
  schema: Type.Object({}),
  hasSmallResults: true,
  compile: (_definition, { name }) => [
    {
      name,
      description: 'Reads an earlier result. With no id, lists them.',
      parameters: {
        type: 'object',
        properties: {
          id: { type: 'string' },
          query: { type: 'string', description: "JMESPath, applied first: [?a=='x'].b" },
          countBy: { type: 'string', description: 'Counts rows by this path' },
          search: { type: 'string', description: 'Plain text to find' },
          line: { type: 'integer' },
          offset: { type: 'integer' },
          limit: { type: 'integer' },
        },
      },
      runner: 'analyse_tool_result',
      config: {},
      effect: 'read',
      needs: [],
    },
  ],
};

/** Adds the `about` parameter, for semantic search, to the `analyse_tool_result` tool in `tools`. */
export function addSemanticSearch(tools: Tool[], embeddings: EmbeddingConfig | undefined): Tool[] {
  const semanticQuerySchema = { type: 'string', description: 'Finds passages by meaning' };
  return tools.map((tool) => {
    if (!embeddings || tool.runner !== 'analyse_tool_result') return tool;
    return {
      ...tool,
      parameters: {
        ...tool.parameters,
        properties: { ...(tool.parameters.properties as JsonObject), about: semanticQuerySchema },
      },
      config: { embeddings } satisfies AnalyserConfig,
      needs: [...tool.needs, ...embeddings.model.needs],
    };
  });
}
