import { Type } from 'typebox';
import type { ToolType } from '../tool-type.ts';
import type { RunsConfig } from './run.ts';

const schema = Type.Object({ maxRuns: Type.Optional(Type.Integer({ minimum: 1, maximum: 1000 })) });

export const runsType: ToolType<typeof schema> = {
  schema,
  hasSmallResults: true,
  compile: ({ maxRuns = 100 }, { name }) => [
    {
      name,
      description: 'Finds your earlier runs whose input or answer has all the keywords, newest first.',
      parameters: { type: 'object', properties: { keywords: { type: 'string' } }, required: ['keywords'] },
      runner: 'runs',
      config: { maxRuns } satisfies RunsConfig,
      effect: 'read',
      needs: [],
    },
  ],
};
