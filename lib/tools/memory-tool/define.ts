import { Type } from 'typebox';
import type { LongTermMemory } from '../../core/manifest/memory.ts';
import { checkEmbeddingsPrice } from '../../models/embeddings/define.ts';
import type { ToolType } from '../tool-type.ts';

const schema = Type.Object({ config: Type.Unsafe<LongTermMemory>({}) });

export const memoryToolType: ToolType<typeof schema> = {
  schema,
  isInternal: true,
  hasSmallResults: true,
  compile({ config }, context) {
    if (context.hasCostLimit) checkEmbeddingsPrice(config.embeddings, context);
    return [
      {
        name: context.name,
        description:
          "Your long-term memory. Recalls notes and earlier runs' requests, answers and actions; saves a note; or forgets.",
        parameters: {
          type: 'object',
          required: ['action'],
          properties: {
            action: { type: 'string', enum: ['recall', 'save', 'forget'] },
            text: { type: 'string', description: 'What to look for (blank for the latest), or the note to save' },
            id: { type: 'string', description: 'The memory to forget' },
          },
        },
        runner: 'memory_tool',
        config,
        identity: { ...config, embeddings: config.embeddings?.tag, needs: undefined },
        // The tool changes nothing outside the agent, and every action is idempotent.
        effect: 'read',
        needs: config.needs,
      },
    ];
  },
};
