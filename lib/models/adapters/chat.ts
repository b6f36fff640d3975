import OpenAI from 'openai';
import type { Completion, ModelConnection, RequestPlan } from '../adapter.ts';
import { type ChatChunk, convertRejectedCall, readChunks } from './chat-reply.ts';
import { buildChatRequest } from './chat-request.ts';
import { CLIENT_OPTIONS, fetchWithoutTimeout } from './http.ts';
import { readResponse } from './read-events.ts';

export function createCompatibleClient(baseURL: string | undefined, apiKey?: string): OpenAI {
  const headers = { 'content-type': 'application/json', ...(apiKey && { authorization: `Bearer ${apiKey}` }) };
  return new OpenAI({
    ...CLIENT_OPTIONS,
    baseURL,
    apiKey: 'unused',
    // Replaces the SDK's headers, which contain values from OPENAI_* variables that must not reach other servers.
    fetch: (url, init) => fetchWithoutTimeout(url, { ...init, headers }),
  });
}

export async function createCompletion(plan: RequestPlan, connection: ModelConnection): Promise<Completion> {
  const { signal, onDelta, apiKey, scriptedUrl } = connection;
  const { completions } = createCompatibleClient(scriptedUrl ? `${scriptedUrl}/v1` : plan.config.baseUrl, apiKey).chat;
  const request = buildChatRequest(plan);
  try {
    const body = onDelta ? { ...request, stream: true, stream_options: { include_usage: true } } : request;
    const response = await completions.create(body, { signal }).asResponse();
    const { reply, events } = await readResponse<ChatChunk, ChatChunk>(response);
    const completion = await (events ? readChunks(events, connection) : readChunks([reply], {}));
    return { ...completion, serviceTier: response.headers.get('x-gemini-service-tier') ?? completion.serviceTier };
  } catch (error) {
    if (error instanceof OpenAI.APIError && error.code === 'tool_use_failed') return convertRejectedCall(error.error);
    throw error;
  }
}
