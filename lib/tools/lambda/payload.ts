import { isObject, type Json, stringifyJson, toText } from '../../core/util/json.ts';
import { ToolError } from '../tool-runner.ts';

/** The maximum size of the request, and of the response, of a synchronous invocation. */
export const MAX_PAYLOAD_BYTES = 6 * 1024 * 1024;

const LOAD_ERROR_TYPE_PATTERN =
  /^Runtime\.(ImportModuleError|UserCodeSyntaxError|HandlerNotFound|MalformedHandlerName|InvalidEntrypoint)$/;
/** Lambda platform error types: a timeout, out of memory, a process exit, or a result that could not be delivered. */
const PLATFORM_ERROR_TYPE_PATTERN = /^(Runtime|Sandbox|Function|Extension|Lambda)\./;

/** Converts the error `document` of a failed invocation to the error to throw. */
export function toFunctionError(document: Json): Error {
  const { errorType, errorMessage = document }: Record<string, Json> = isObject(document) ? document : {};
  if (typeof errorType !== 'string') return new Error(`The function returned no result. ${toText(errorMessage)}`);

  const text = `${errorType}: ${toText(errorMessage)}`;
  if (LOAD_ERROR_TYPE_PATTERN.test(errorType)) return new ToolError(`The function failed to load. ${text}`);
  return PLATFORM_ERROR_TYPE_PATTERN.test(errorType)
    ? new Error(`The function returned no result. ${text}`)
    : toHandlerError(text);
}

/**
 * Converts a handler's exception, formatted as `<name>: <message>`, to an error. The handler may have written before it
 * threw, unless the exception is named `ToolError`, in any package or namespace.
 */
export function toHandlerError(text: string): Error {
  return /^([\w.$:]+[.$:])?ToolError(: |$)/.test(text) ? new ToolError(text) : new Error(text);
}

export function encodeEvent(event: Json): Buffer {
  const bytes = Buffer.from(stringifyJson(event));
  if (bytes.length > MAX_PAYLOAD_BYTES) {
    throw new ToolError(`The function was not called: its input is ${bytes.length} bytes, and the limit is 6 MB.`);
  }
  return bytes;
}
