import type { ToolRunner } from '../tool-runner.ts';
import { calculateExpression } from './calculate.ts';

export const runner: ToolRunner = {
  run: async (_config, args) => calculateExpression(String(args.expression)),
};
