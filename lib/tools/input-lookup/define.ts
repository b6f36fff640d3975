import { Type } from 'typebox';
import type { ToolType } from '../tool-type.ts';

export const inputLookupType: ToolType = {
  schema: Type.Object({}),
  compile: (_definition, { name }) => [
    {
      name,
      description: "The value at a path in this run's input, such as detail.items[0].id. JMESPath filters work.",
      parameters: { type: 'object', properties: { path: { type: 'string' } }, required: ['path'] },
      runner: 'input_lookup',
      config: {},
      effect: 'read',
      needs: [],
    },
  ],
};
