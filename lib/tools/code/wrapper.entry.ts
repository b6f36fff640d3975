// The Lambda handler of a JavaScript tool. It calls the author's bundle, `tool.mjs` in the same directory.
import { createRequire } from 'node:module';
import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { inspect } from 'node:util';
import { parseJson, toRawJson } from '../../core/util/json.ts';
import { type ExactEvent, readExactEvent } from '../lambda/exact-event.ts';
import { flushLog, maskLog, maskText } from './log-masking.ts';
import type { CodeEvent, CodeResponse } from './protocol.ts';

type Handler = (args: CodeEvent['args'], context: CodeEvent['context']) => unknown;

/** Slightly below Lambda's response limit, which also counts the envelope around the result. */
const MAX_RESULT_BYTES = 6_000_000;
const MAX_ERROR_LENGTH = 10_000;

const toolUrl = new URL('./tool.mjs', import.meta.url);
const toolPath = fileURLToPath(toolUrl);
// Bundled CommonJS modules expect these globals.
Object.assign(globalThis, { require: createRequire(toolPath), __filename: toolPath, __dirname: dirname(toolPath) });

// Lambda would report an uncaught exception as a handler error, although the handler may have completed its write.
process.prependListener('uncaughtException', (error) => {
  console.error(error);
  process.exit(1);
});

export async function handler(rawEvent: ExactEvent<CodeEvent>): Promise<CodeResponse> {
  const event = readExactEvent(rawEvent);
  using _serializer = rawEvent.exactJson ? serializeBigints() : undefined;
  Object.assign(process.env, event.env);
  maskLog(event.logPattern);
  return await invokeTool(event).finally(flushLog);
}

/** Allows the tool's code to pass a `bigint` argument to `JSON.stringify`, which would otherwise throw. */
function serializeBigints(): Disposable | undefined {
  if ('toJSON' in BigInt.prototype) return undefined;
  Object.assign(BigInt.prototype, {
    toJSON(this: bigint): unknown {
      return JSON.rawJSON(String(this));
    },
  });
  return { [Symbol.dispose]: () => void Reflect.deleteProperty(BigInt.prototype, 'toJSON') };
}

async function invokeTool(event: CodeEvent): Promise<CodeResponse> {
  let toolHandler: Handler;
  try {
    toolHandler = await loadHandler();
  } catch (error) {
    return { error: `The code failed to load. ${reportError(error)}` };
  }
  try {
    return buildResponse(await toolHandler(event.args, event.context));
  } catch (error) {
    return { error: reportError(error) };
  }
}

async function loadHandler(): Promise<Handler> {
  const tool = await import(toolUrl.href);
  const exportedHandler = tool.handler ?? tool.default?.handler;
  if (typeof exportedHandler !== 'function') throw new TypeError('Its `handler` export is not a function.');
  return exportedHandler;
}

function reportError(error: unknown): string {
  console.error(error);
  const text = error instanceof Error || typeof error === 'string' ? String(error) : inspect(error);
  return maskText(text).slice(0, MAX_ERROR_LENGTH) || 'The code threw an empty error.';
}

function buildResponse(result: unknown): CodeResponse {
  // `Buffer.toJSON` runs before the replacer and creates an array of every byte, which can exhaust the heap.
  const { toJSON } = Buffer.prototype;
  Buffer.prototype.toJSON = undefined;
  try {
    const json = JSON.stringify(result ?? null, toJson);
    const byteCount = Buffer.byteLength(json);
    if (byteCount > MAX_RESULT_BYTES) return { undelivered: `it is ${byteCount} bytes, and the limit is 6 MB.` };
    return { result: toRawJson(parseJson(json)) };
  } catch (error) {
    return { undelivered: `it is not JSON. ${reportError(error)}` };
  } finally {
    Buffer.prototype.toJSON = toJSON;
  }
}

function toJson(key: string, value: unknown): unknown {
  if (value instanceof Uint8Array) return Buffer.from(value).toString('base64');
  if (value instanceof ArrayBuffer) return Buffer.from(value).toString('base64');
  if (value instanceof Map) return Object.fromEntries(value);
  if (value instanceof Set) return [...value];
  if (value instanceof Error) return String(value);
  if (typeof value === 'bigint') return JSON.rawJSON(String(value));
  if (typeof value === 'function' || typeof value === 'symbol' || value instanceof Promise) {
    throw new TypeError(`${key ? `"${key}"` : 'The result'} is ${inspect(value, { depth: 0 })}.`);
  }
  return value;
}
