import type { ModelConfig } from '../../core/manifest/model.ts';

export const IMAGE_SHAPES = ['square', 'landscape', 'portrait'] as const;
export type ImageShape = (typeof IMAGE_SHAPES)[number];

export interface ImageConfig {
  model: ModelConfig;
  /** The price per image, in US dollars. */
  price: number | null;
}

export interface ImageRequest {
  model: ModelConfig;
  prompt: string;
  shape: ImageShape;
  apiKey?: string;
  signal: AbortSignal;
}

export interface GeneratedImage {
  /** The image, as PNG. */
  base64?: string;
  /** The reason that the service blocked the image. */
  filterReason?: string;
  inputTokens?: number;
  outputTokens?: number;
}
