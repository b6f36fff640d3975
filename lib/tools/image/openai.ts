import OpenAI from 'openai';
import { CLIENT_OPTIONS } from '../../models/adapters/http.ts';
import type { GeneratedImage, ImageRequest, ImageShape } from './generator.ts';

const SIZE_BY_SHAPE: Record<ImageShape, string> = {
  square: '1024x1024',
  landscape: '1536x1024',
  portrait: '1024x1536',
};

export async function generateImage({ model, prompt, shape, apiKey, signal }: ImageRequest): Promise<GeneratedImage> {
  const { images } = new OpenAI({ ...CLIENT_OPTIONS, baseURL: model.baseUrl, apiKey });
  try {
    const request = { model: model.name, prompt, size: SIZE_BY_SHAPE[shape], output_format: 'png' } as const;
    const { data, usage } = await images.generate(request, { signal });
    return { base64: data?.[0]?.b64_json, inputTokens: usage?.input_tokens, outputTokens: usage?.output_tokens };
  } catch (error) {
    if (error instanceof OpenAI.APIError && error.code === 'moderation_blocked')
      return { filterReason: 'content filter' };
    throw error;
  }
}
