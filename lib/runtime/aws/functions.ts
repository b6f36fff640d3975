import { computeHash } from '../../core/util/hash.ts';
import { invokeLambda } from '../../tools/lambda/invoke.ts';
import type { FunctionInvoker } from '../../tools/tool-runner.ts';

const MAX_NAME_LENGTH = 64;
const HASH_LENGTH = 10;

/** The hash distinguishes truncated ids, and (`prefix`, `id`) pairs such as (`a-b`, `c`) and (`a`, `b-c`). */
export function buildFunctionName(prefix: string, id: string): string {
  const stem = `${prefix}-${id}`.slice(0, MAX_NAME_LENGTH - HASH_LENGTH - 1);
  return `${stem}-${computeHash(`${prefix}/${id}`).slice(0, HASH_LENGTH)}`;
}

export function createLambdaFunctions(prefix: string): FunctionInvoker {
  return {
    invoke: (target, payload, signal) => invokeLambda({ name: buildFunctionName(prefix, target.id) }, payload, signal),
  };
}
