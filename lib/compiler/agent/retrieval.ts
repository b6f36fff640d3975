import type { CompileContext } from '../../core/manifest/compile-context.ts';
import type { EmbeddingConfig, LongTermMemory } from '../../core/manifest/memory.ts';
import { compileEmbeddings } from '../../models/embeddings/define.ts';
import { compileKnowledge } from '../../retrieval/knowledge/define.ts';
import { compileLongTermMemory } from '../../retrieval/memory/define.ts';
import { readProjectDefaults } from '../project.ts';
import type { ToolDefinitionGroup } from '../tools.ts';
import type { AgentDefinition } from './schema.ts';

/** Compiles an agent's long-term memory and knowledge, and the definitions of the tools that read them. */
export function compileRetrieval(
  { memory, knowledge }: Partial<AgentDefinition>,
  context: CompileContext,
): { longTerm?: LongTermMemory; embeddings?: EmbeddingConfig; impliedTools: ToolDefinitionGroup[] } {
  const defaults = readProjectDefaults(context.directory);
  const [memoryContext, knowledgeContext] = [context.getChild('memory', 'longTerm'), context.getChild('knowledge')];
  const compiledMemory = memory?.longTerm ? compileLongTermMemory(memory.longTerm, memoryContext, defaults) : undefined;
  return {
    longTerm: compiledMemory?.longTerm,
    embeddings: compiledMemory ? compiledMemory.longTerm.embeddings : compileEmbeddings(undefined, context, defaults),
    impliedTools: [
      { tools: compiledMemory?.tools ?? {}, context: memoryContext },
      { tools: compileKnowledge(knowledge ?? {}, knowledgeContext, defaults).tools, context: knowledgeContext },
    ],
  };
}
