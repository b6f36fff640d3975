import { runInNewContext } from 'node:vm';
import variant from '@jitl/quickjs-singlefile-mjs-release-sync';
import {
  newQuickJSWASMModuleFromVariant,
  newVariant,
  type QuickJSContext,
  type QuickJSHandle,
} from 'quickjs-emscripten-core';
import { containsBigint, type Json, parseJson } from '../../core/util/json.ts';
import { truncateText } from '../../core/util/text.ts';
import { PRELUDE } from './prelude.ts';

// TypeScript declares this global only in its browser library.
declare const WebAssembly: { Memory: new (pages: { initial: number; maximum: number }) => object };

const PAGES_PER_MB = 16;
const INITIAL_MEMORY_MB = 16;
const STACK_BYTES = 256 * 1024;
const MAX_ERROR_CHARS = 2000;
/** QuickJS's flag for a script that may `await`, which yields a promise of `{ value }`. */
const ASYNC_SCRIPT_FLAG = 1 << 7;

export interface SandboxLimits {
  cpuMs: number;
  memoryMb: number;
}

/** The only host functions that the code can call. The code can catch their errors. */
export interface SandboxHost {
  getInput(): Json;
  log(line: string): void;
  readResult(id: string): Json;
  saveFile(name: string, text: string): void;
}

export type SandboxOutcome = { json: string } | { error: string };

/**
 * Each call has its own WebAssembly instance, which is discarded afterwards, so no handle needs to be freed. V8
 * enforces the limits, since QuickJS checks no deadline inside built-ins such as `Array.indexOf`.
 */
export async function runCodeInSandbox(
  code: string,
  { cpuMs, memoryMb }: SandboxLimits,
  host: SandboxHost,
): Promise<SandboxOutcome> {
  const wasmMemory = new WebAssembly.Memory({
    initial: INITIAL_MEMORY_MB * PAGES_PER_MB,
    maximum: memoryMb * PAGES_PER_MB,
  });
  const quickJs = await newQuickJSWASMModuleFromVariant(newVariant(variant, { wasmMemory }));
  const vm = quickJs.newRuntime({ maxStackSizeBytes: STACK_BYTES }).newContext();
  try {
    return runInNewContext('run()', { run: () => evaluateCode(vm, code, host) }, { timeout: Math.ceil(cpuMs) });
  } catch (error) {
    const { code: errorCode, name, message } = error as NodeJS.ErrnoException;
    if (errorCode === 'ERR_SCRIPT_EXECUTION_TIMEOUT') return { error: `The code was stopped after ${cpuMs} ms.` };
    if (name === 'RangeError' && message.includes('call stack')) return { error: 'stack overflow' };
    return { error: `The sandbox failed, most likely out of memory (${memoryMb} MB): ${message}` };
  }
}

function evaluateCode(vm: QuickJSContext, code: string, host: SandboxHost): SandboxOutcome {
  const tag = crypto.randomUUID();
  const tagBigint = (_key: string, value: unknown): unknown => (typeof value === 'bigint' ? tag + value : value);
  const hostFunction = vm.newFunction('host', (name, args) => {
    const [firstArgument = '', secondArgument = ''] = (parseJson(vm.getString(args)) as Json[]).map(String);
    const value = host[vm.getString(name) as keyof SandboxHost](firstArgument, secondArgument) ?? null;
    return vm.newString(JSON.stringify(value, containsBigint(value) ? tagBigint : undefined));
  });
  const prelude = vm.unwrapResult(vm.evalCode(PRELUDE, 'prelude.js'));
  const serializers = vm.unwrapResult(vm.callFunction(prelude, vm.undefined, hostFunction, vm.newString(tag)));
  const toErrorOutcome = (error: QuickJSHandle): SandboxOutcome => {
    const message = vm.unwrapResult(vm.callMethod(serializers, 'toMessage', [error]));
    return { error: truncateText(vm.getString(message), MAX_ERROR_CHARS) };
  };

  // Only a syntax error is thrown synchronously. Code with a top-level `return` is retried as a function body.
  let evaluation = vm.evalCode(code, 'code.js', ASYNC_SCRIPT_FLAG);
  if (evaluation.error && /\breturn\b/.test(code)) {
    evaluation = vm.evalCode(`await (async () => {${code}\n})()`, 'code.js', ASYNC_SCRIPT_FLAG);
  }
  if (evaluation.error) return toErrorOutcome(evaluation.error);

  vm.runtime.executePendingJobs();
  const script = vm.getPromiseState(evaluation.value);
  const state = script.type === 'fulfilled' ? vm.getPromiseState(vm.getProp(script.value, 'value')) : script;
  if (state.type === 'pending') return { error: 'The code waits for a promise that never settles.' };
  if (state.type === 'rejected') return toErrorOutcome(state.error);
  const json = vm.callMethod(serializers, 'toJson', [state.value]);
  return json.error ? toErrorOutcome(json.error) : { json: vm.getString(json.value) };
}
