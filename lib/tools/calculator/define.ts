import { Type } from 'typebox';
import type { ToolType } from '../tool-type.ts';

export const calculatorType: ToolType = {
  schema: Type.Object({}),
  hasSmallResults: true,
  compile: (_definition, { name }) => [
    {
      name,
      description: 'Exact arithmetic: + - * / % ^, pi, e, sqrt, round(x, places), ln, log10, sin, min, max, sum etc.',
      parameters: { type: 'object', properties: { expression: { type: 'string' } }, required: ['expression'] },
      runner: 'calculator',
      config: {},
      effect: 'read',
      needs: [],
    },
  ],
};
