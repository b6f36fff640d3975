import type { ModelConfig } from '../core/manifest/model.ts';

export type ModelName = Pick<ModelConfig, 'provider' | 'name'>;

const BEDROCK_ARN_PATTERN =
  /^arn:aws[\w-]*:(?:bedrock|sagemaker):(?<region>[\w-]*):\d*:(?<kind>[\w-]+)\/(?<id>[\w.:/-]+)$/;

/** The prefix that distinguishes an inference profile id from a Bedrock model id. */
export const PROFILE_PREFIX_PATTERN = /^(global|us-gov|us|eu|apac|au|ca|in|jp)\./;

export function parseArn(name: string): Partial<Record<'region' | 'kind' | 'id', string>> | undefined {
  return BEDROCK_ARN_PATTERN.exec(name)?.groups;
}

/** Returns the model's name in the provider's catalogue, or '' for an ARN without one, such as a custom model's. */
export function getCatalogName(name: string): string {
  const arn = parseArn(name);
  if (!arn) return name;
  return arn.kind === 'foundation-model' || arn.kind === 'inference-profile' ? (arn.id ?? '') : '';
}
