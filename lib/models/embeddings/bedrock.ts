import { InvokeModelCommand } from '@aws-sdk/client-bedrock-runtime';
import { parseJson, stringifyJson } from '../../core/util/json.ts';
import { getBedrockClient } from '../adapters/bedrock-client.ts';
import type { EmbedRequest, EmbedResponse } from './protocol.ts';

export async function embedWithTitan(request: EmbedRequest): Promise<EmbedResponse> {
  const { texts, dimensions } = request;
  type ResponseBody = { embedding?: number[]; inputTextTokenCount?: number };
  const { responseBody } = await invokeModel<ResponseBody>(request, { inputText: texts[0], dimensions });
  return { vectors: [responseBody.embedding], tokenCount: responseBody.inputTextTokenCount };
}

export async function embedWithCohere(request: EmbedRequest): Promise<EmbedResponse> {
  const { texts, purpose, dimensions } = request;
  const { responseBody, tokenCount } = await invokeModel<{ embeddings?: number[][] | { float: number[][] } }>(request, {
    texts,
    input_type: `search_${purpose}`,
    // Version 3 has fixed dimensions, and a 512-token window that a passage can exceed.
    ...(dimensions ? { output_dimension: dimensions } : { truncate: 'END' }),
  });
  return {
    vectors: Array.isArray(responseBody.embeddings) ? responseBody.embeddings : responseBody.embeddings?.float,
    tokenCount,
  };
}

async function invokeModel<ResponseBody>(
  { model, signal }: EmbedRequest,
  body: object,
): Promise<{ responseBody: ResponseBody; tokenCount?: number }> {
  const jsonMediaType = 'application/json';
  const command = new InvokeModelCommand({
    modelId: model.name,
    contentType: jsonMediaType,
    accept: jsonMediaType,
    body: stringifyJson(body),
  });
  let tokenCount: number | undefined;
  // The token count is in a response header that the SDK does not expose.
  command.middlewareStack.add(
    (next) => async (args) => {
      const result = await next(args);
      const { headers } = result.response as { headers: Record<string, string> };
      tokenCount = Number(headers['x-amzn-bedrock-input-token-count']) || undefined;
      return result;
    },
    { step: 'build' },
  );
  const response = await getBedrockClient(model).send(command, { abortSignal: signal });
  return { responseBody: parseJson(response.body.transformToString()), tokenCount };
}
