import { setTimeout as delay } from 'node:timers/promises';
import { mapValues, toObject } from '../../core/json-schema/keywords.ts';
import { isObject, type Json, type JsonObject, toText } from '../../core/util/json.ts';
import { ToolError } from '../tool-runner.ts';
import { wasRejected } from './errors.ts';
import { normalizeFields } from './fields.ts';
import type { McpSession, ToolSignature } from './session.ts';

const MAX_ROUND_COUNT = 10;
const FIRST_ROUND_DELAY_MS = 25;
const MAX_ROUND_DELAY_MS = 2000;

export interface CompletedCall {
  result: JsonObject;
  /** The server's elicitation prompts during the call. Each was answered with `cancel`. */
  cancelledPrompts: string[];
}

/**
 * Calls `tool`, and sends continuations while the server responds with `input_required`. A failed request is never
 * resent. Throws {@link ToolError} only if the first request was rejected, since the server may act in any round.
 */
export async function completeCall(
  session: McpSession,
  tool: ToolSignature,
  args: JsonObject,
  signal: AbortSignal,
): Promise<CompletedCall> {
  const cancelledPrompts: string[] = [];
  let continuation: JsonObject = {};
  for (let round = 0; round < MAX_ROUND_COUNT; round++) {
    if (round > 0) await delay(Math.min(FIRST_ROUND_DELAY_MS * 2 ** round, MAX_ROUND_DELAY_MS), undefined, { signal });
    const response = await session.callTool(tool, { arguments: args, ...continuation }).catch((cause: unknown) => {
      const reason = session.describeError(cause);
      if (round === 0 && wasRejected(cause)) throw new ToolError(`The MCP call failed: ${reason}`, { cause });
      throw new Error(`The MCP server was called but returned no result: ${reason}`, { cause });
    });
    const result = isObject(response) ? normalizeFields(response) : { content: response };
    const resultType = result.resultType || 'complete';
    if (isComplete(resultType, session)) return { result, cancelledPrompts };
    // A server of an older revision would treat the continuation as a new call.
    if (resultType !== 'input_required' || session.era !== 'modern') {
      throw new Error(`The MCP server responded with the unsupported \`resultType\` "${toText(resultType)}".`);
    }
    continuation = buildContinuation(result);
    cancelledPrompts.push(...Object.values(toObject(result.inputRequests)).map(getPrompt));
  }
  throw new Error(`The MCP server had not completed the call after ${MAX_ROUND_COUNT} rounds.`);
}

/** The older revisions do not define `resultType`, so there it may be a custom field of the server. */
function isComplete(resultType: Json, { era }: McpSession): boolean {
  return era === 'modern' ? resultType === 'complete' : resultType !== 'input_required' && resultType !== 'task';
}

function buildContinuation({ requestState, inputRequests }: JsonObject): JsonObject {
  const inputResponses = mapValues(toObject(inputRequests), (request) => {
    const { method = null } = toObject(request);
    if (method === 'elicitation/create') return { action: 'cancel' };
    throw new Error(`The MCP server requires a response to ${toText(method)}, which is not supported.`);
  });
  const continuation = {
    ...(typeof requestState === 'string' && { requestState }),
    ...(Object.keys(inputResponses).length > 0 && { inputResponses }),
  };
  if (Object.keys(continuation).length > 0) return continuation;
  throw new Error(
    'The MCP server responded with `input_required`, but with neither `requestState` nor `inputRequests`.',
  );
}

function getPrompt(request: Json): string {
  return toText(toObject(toObject(request).params).message ?? '');
}
