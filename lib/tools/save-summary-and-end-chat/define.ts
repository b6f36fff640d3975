import { Type } from 'typebox';
import type { ToolType } from '../tool-type.ts';

export const saveSummaryAndEndChatType: ToolType = {
  schema: Type.Object({}),
  hasSmallResults: true,
  isInternal: true,
  compile: (_definition, { name }) => [
    {
      name,
      description: 'Ends the chat for good. Call it once the job is done or the user wants to stop.',
      parameters: {
        type: 'object',
        required: ['summary'],
        properties: { summary: { type: 'string', minLength: 1, description: 'What was asked, decided and done' } },
      },
      runner: 'save_summary_and_end_chat',
      config: {},
      effect: 'read',
      ends: true,
      needs: [],
    },
  ],
};
