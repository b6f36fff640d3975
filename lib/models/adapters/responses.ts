import OpenAI from 'openai';
import type { Response, ResponseOutputItem } from 'openai/resources/responses/responses';
import type { AssistantPart } from '../../core/messages/messages.ts';
import { type Json, toText } from '../../core/util/json.ts';
import {
  type Completion,
  createRefusal,
  type ModelConnection,
  parseArguments,
  type RequestPlan,
  sortByIndex,
} from '../adapter.ts';
import { createIncompleteReplyError } from '../errors.ts';
import { CLIENT_OPTIONS } from './http.ts';
import { readResponse } from './read-events.ts';
import { buildResponsesRequest } from './responses-request.ts';

const UNFINISHED_STATUSES: Response['status'][] = ['failed', 'cancelled', 'queued', 'in_progress'];

export async function createCompletion(
  plan: RequestPlan,
  { signal, onDelta, apiKey, scriptedUrl }: ModelConnection,
): Promise<Completion> {
  const baseURL = scriptedUrl ? `${scriptedUrl}/v1` : plan.config.baseUrl;
  const { responses } = new OpenAI({ ...CLIENT_OPTIONS, baseURL, apiKey });
  const request = buildResponsesRequest(plan);
  const body = onDelta ? { ...request, stream: true } : request;
  const httpResponse = await responses.create(body, { signal }).asResponse();
  const { reply, events } = await readResponse<Response, OpenAI.Responses.ResponseStreamEvent>(httpResponse);
  const response = events ? await assembleStream(events, onDelta) : reply;
  if (response.error) throw new OpenAI.APIError(undefined, response.error, undefined, undefined);
  if (!response.output || UNFINISHED_STATUSES.includes(response.status)) throw createIncompleteReplyError();

  const { usage, prompt_cache_options: cacheOptions } = response;
  const cacheWriteTokens = usage?.input_tokens_details?.cache_write_tokens ?? 0;
  const refusal = findRefusal(response);
  return {
    parts: response.output.flatMap(toAssistantParts),
    stop: refusal ? 'refused' : isTruncated(response, plan.config) ? 'truncated' : 'done',
    refusal,
    tokens: {
      inputTokens: usage?.input_tokens ?? 0,
      outputTokens: usage?.output_tokens ?? 0,
      cacheReadTokens: usage?.input_tokens_details?.cached_tokens ?? 0,
      cacheWriteTokens,
    },
    longCacheWriteTokens: cacheOptions?.ttl && (cacheOptions.ttl === '12h' ? cacheWriteTokens : 0),
    serviceTier: response.service_tier,
  };
}

function toAssistantParts(item: ResponseOutputItem): AssistantPart[] {
  if (item.type === 'function_call') {
    const input = parseArguments(toText(item.arguments ?? ''));
    return [{ type: 'call', id: item.call_id ?? '', name: item.name, input, replay: { id: item.id } as Json }];
  }
  if (item.type === 'message') {
    const text = item.content.map((part) => (part.type === 'refusal' ? part.refusal : part.text)).join('');
    return [{ type: 'text', text, replay: { id: item.id, phase: item.phase } as Json }];
  }
  // Requests set `store: false`, so a reasoning item that has only an id cannot be replayed.
  if (item.type !== 'reasoning' || !(item.encrypted_content || item.content?.length)) return [];
  const { status: _outputOnly, ...replay } = item;
  return [{ type: 'reasoning', replay: replay as unknown as Json }];
}

function isTruncated(
  { status, output, usage }: Response,
  { maxOutputTokens, contextWindow }: RequestPlan['config'],
): boolean {
  if (status === 'incomplete' || output.some((item) => item.type === 'function_call' && item.status === 'incomplete')) {
    return true;
  }
  // llama.cpp reports the status `completed` for a reply that was truncated at a token limit.
  return usage?.output_tokens === maxOutputTokens || usage?.total_tokens === contextWindow;
}

function findRefusal({ incomplete_details, output }: Response): Completion['refusal'] {
  if (incomplete_details?.reason === 'content_filter') return createRefusal(incomplete_details.reason);
  const part = output
    .flatMap((item) => (item.type === 'message' ? item.content : []))
    .find((content) => content.type === 'refusal');
  return part && createRefusal(part.refusal);
}

async function assembleStream(
  events: AsyncIterable<OpenAI.Responses.ResponseStreamEvent & { error?: object }>,
  onDelta: ModelConnection['onDelta'],
): Promise<Response> {
  const finishedItems = new Map<number, ResponseOutputItem>();
  let response: Response | undefined;
  let text = '';
  for await (const event of events) {
    if (event.error) throw new OpenAI.APIError(undefined, event.error, undefined, undefined);
    switch (event.type) {
      case 'response.output_text.delta':
      case 'response.refusal.delta':
        text += event.delta;
        onDelta?.(event.delta);
        break;
      case 'response.output_item.done':
        finishedItems.set(event.output_index ?? finishedItems.size, event.item);
        break;
      case 'response.completed':
      case 'response.incomplete':
      case 'response.failed':
        response = event.response;
        break;
      case 'error':
        throw new OpenAI.APIError(undefined, event, undefined, undefined);
    }
    // A server may leave the connection open after its last event.
    if (response) break;
  }
  if (!response) throw createIncompleteReplyError();
  // Items finish in any order, and one that was truncated at the output limit may have no `done` event.
  const items = new Map([...(response.output ?? []).entries(), ...finishedItems]);
  // Some gateways send the text only as deltas.
  if (text && !items.values().some(({ type }) => type === 'message')) {
    items.set(Infinity, { type: 'message', content: [{ type: 'output_text', text }] } as ResponseOutputItem);
  }
  return { ...response, output: sortByIndex(items) };
}
