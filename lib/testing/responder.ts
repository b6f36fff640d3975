import { setTimeout } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import type { TemplateScope } from '../core/manifest/template.ts';
import type { JsonObject } from '../core/util/json.ts';
import { buildAnswer } from './answer.ts';
import { findFileViolation } from './attachments.ts';
import { computePrefixes, findInvalidSignature } from './prefixes.ts';
import { PromptCache } from './prompt-cache.ts';
import { createJsonWireResponse, type WireProtocol, type WireResponse } from './protocols/protocol.ts';
import { toRecordedRequest } from './recorded-request.ts';
import { compileReplies } from './replies.ts';
import { findMissingMessages, findUnknownForcedTool, findUnpairedCall } from './request-validation.ts';
import type { RecordedRequest, Script, ScriptedReply } from './script.ts';

/** The template scope and the calling tool that are bound to one URL. */
export interface CallerContext {
  id: string;
  scope: TemplateScope;
  tool?: string;
}

interface WireRequest {
  protocol: WireProtocol;
  caller: CallerContext;
  path: string;
  body: JsonObject;
  headers: RecordedRequest['headers'];
  /** Aborts when the client disconnects. */
  signal: AbortSignal;
}

/** Creates the protocol-independent handler, which validates a request, selects its reply and counts its tokens. */
export function createResponder(
  script: Script,
  onRequest: (request: RecordedRequest) => void,
): (request: WireRequest) => Promise<WireResponse> {
  const selectReply = typeof script === 'function' ? script : compileReplies(script, throwDiagnostic);
  const cache = new PromptCache();
  const failureCounts = new LRUCache<string, number>({ max: 10_000 });

  function shouldFailAgain({ times: maxFailureCount = Infinity }: ScriptedReply, key: string): boolean {
    const failureCount = (failureCounts.get(key) ?? 0) + 1;
    failureCounts.set(key, failureCount);
    return failureCount <= maxFailureCount;
  }

  return async ({ protocol, caller, path, body, headers, signal }) => {
    const conversation = protocol.parseRequest(body, path);
    const request = toRecordedRequest(conversation, { protocol: protocol.name, tool: caller.tool, body, headers });
    onRequest(request);
    const prefixes = computePrefixes(conversation);
    const violation =
      findMissingMessages(conversation) ??
      protocol.findViolation(conversation, body, headers) ??
      findUnpairedCall(conversation) ??
      findUnknownForcedTool(conversation) ??
      findInvalidSignature(prefixes) ??
      (await findFileViolation(conversation));
    if (violation) return protocol.buildRejection(violation);

    const reply = await selectReply(request, caller.scope);
    if (reply.delayMs) await setTimeout(reply.delayMs, undefined, { signal });
    const error = reply.error === 'no_capacity' && conversation.serviceTier !== 'flex' ? undefined : reply.error;
    if (error && shouldFailAgain(reply, `${caller.id} ${request.step}`)) return protocol.buildErrorResponse(error);
    const usage = cache.computeInputUsage(conversation.model, prefixes, protocol.caching);
    const answer = buildAnswer(reply, conversation, prefixes.fullPrompt, usage);
    return conversation.stream
      ? protocol.buildStreamResponse(answer, body)
      : createJsonWireResponse(200, protocol.buildResponseBody(answer));
  };
}

function throwDiagnostic(path: (string | number)[], message: string, suggestion: string): never {
  throw new Error(`The script's ${path.join('.')} is invalid. ${message} ${suggestion}`);
}
