import OpenAI from 'openai';
import { createCompatibleClient } from '../adapters/chat.ts';
import { CLIENT_OPTIONS } from '../adapters/http.ts';
import type { EmbedRequest, EmbedResponse } from './protocol.ts';

export async function embedWithOpenAi({
  model,
  texts,
  dimensions,
  apiKey,
  signal,
}: EmbedRequest): Promise<EmbedResponse> {
  const client =
    model.provider === 'openai'
      ? new OpenAI({ ...CLIENT_OPTIONS, baseURL: model.baseUrl, apiKey })
      : createCompatibleClient(model.baseUrl, apiKey);
  // The SDK's default encoding is base64, which some servers do not support.
  const request = { model: model.name, input: texts, dimensions, encoding_format: 'float' } as const;
  const { data, usage } = await client.embeddings.create(request, { signal });
  const vectors = data?.toSorted((a, b) => (a.index ?? 0) - (b.index ?? 0)).map(({ embedding }) => embedding);
  return { vectors, tokenCount: usage?.prompt_tokens };
}
