import type { LambdaClient } from '@aws-sdk/client-lambda';
import { type Json, parseJson } from '../../core/util/json.ts';
import { FunctionNotReadyError, ToolError } from '../tool-runner.ts';
import { NOT_READY_ERRORS, SANDBOX_SETUP_ERROR_PATTERN } from './invoke-errors.ts';
import { encodeEvent, toFunctionError } from './payload.ts';
import { sendCommandOnce } from './send-once.ts';

export interface LambdaTarget {
  /** A name or an ARN. */
  name: string;
  /** @default the caller's region */
  region?: string;
}

const clients = new Map<string | undefined, LambdaClient>();

/** Makes one attempt. Errors follow the contract of `ToolRunner.run`. */
export async function invokeLambda({ name, region }: LambdaTarget, event: Json, signal: AbortSignal): Promise<Json> {
  const sdk = await import('./sdk.ts');
  const client =
    clients.get(region) ??
    new sdk.LambdaClient({ region, maxAttempts: 1, requestHandler: sdk.createUnpooledHandler() });
  clients.set(region, client);

  const { Payload, FunctionError } = await sendCommandOnce(
    new sdk.InvokeCommand({ FunctionName: name, Payload: encodeEvent(event) }),
    (command) => client.send(command, { abortSignal: signal }),
  ).catch(rethrowInvokeError);
  const result = readPayload(Payload?.transformToString() ?? '');
  if (FunctionError) throw toFunctionError(result);
  return result;
}

/** `sendCommandOnce` classifies by HTTP status, which does not indicate that these invocations never started. */
function rethrowInvokeError(error: Error): never {
  const name = (error.cause as Error | undefined)?.name ?? '';
  if (NOT_READY_ERRORS.includes(name)) throw new FunctionNotReadyError(error.message);
  throw SANDBOX_SETUP_ERROR_PATTERN.test(name) ? new ToolError(`The function did not start. ${error.message}`) : error;
}

/** A custom runtime may return an empty payload, or text that is not JSON. */
function readPayload(text: string): Json {
  try {
    return parseJson(text);
  } catch {
    return text || null;
  }
}
