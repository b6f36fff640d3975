import { InvokeModelCommand } from '@aws-sdk/client-bedrock-runtime';
import { parseJson, stringifyJson } from '../../core/util/json.ts';
import { getBedrockClient } from '../../models/adapters/bedrock-client.ts';
import type { GeneratedImage, ImageRequest, ImageShape } from './generator.ts';

const ASPECT_RATIOS: Record<ImageShape, string> = { square: '1:1', landscape: '3:2', portrait: '2:3' };

interface StabilityResponse {
  images?: string[];
  finish_reasons?: (string | null)[];
}

export async function generateImage({ model, prompt, shape, signal }: ImageRequest): Promise<GeneratedImage> {
  const command = new InvokeModelCommand({
    modelId: model.name,
    contentType: 'application/json',
    accept: 'application/json',
    body: stringifyJson({ prompt, aspect_ratio: ASPECT_RATIOS[shape], output_format: 'png' }),
  });
  const { body } = await getBedrockClient(model).send(command, { abortSignal: signal });
  const response: StabilityResponse = parseJson(body.transformToString());
  return { base64: response.images?.[0], filterReason: response.finish_reasons?.[0] ?? undefined };
}
