import type { ToolRunner } from '../tool-runner.ts';
import { invokeLambda, type LambdaTarget } from './invoke.ts';

export const runner: ToolRunner<LambdaTarget> = {
  run: (target, args, { signal }) => invokeLambda(target, args, signal),
};
