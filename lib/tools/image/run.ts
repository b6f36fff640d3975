import { setTimeout as sleep } from 'node:timers/promises';
import { NO_USAGE } from '../../core/messages/usage.ts';
import { resolveApiKey } from '../../models/create-model.ts';
import { toModelError } from '../../models/errors.ts';
import { toToolError } from '../llm/model-failure.ts';
import { ToolError, ToolNotStartedError, type ToolRunner } from '../tool-runner.ts';
import type { ImageConfig, ImageShape } from './generator.ts';

export const runner: ToolRunner<ImageConfig> = {
  async run({ model, price }, args, context) {
    if (context.scriptedUrl) throw new ToolError('The scripted model does not generate images.');
    const apiKey = await resolveApiKey(model, context);
    const { generateImage } = await (model.provider === 'bedrock' ? import('./stability.ts') : import('./openai.ts'));

    const shape = (args.shape ?? 'square') as ImageShape;
    const request = { model, prompt: String(args.prompt), shape, apiKey, signal: context.signal };
    const {
      base64,
      filterReason,
      inputTokens = 0,
      outputTokens = 0,
    } = await generateImage(request).catch(async (thrownValue: unknown) => {
      const error = toModelError(thrownValue, model, apiKey);
      const toolError = toToolError(error);
      // Sleep for `retryAfterMs` here, since the state machine's retries ignore Retry-After.
      if (toolError instanceof ToolNotStartedError && error.retryAfterMs) {
        await sleep(error.retryAfterMs, undefined, { signal: context.signal });
      }
      throw toolError;
    });
    // A blocked image may still be billed, so it counts toward the cost limit.
    context.recordUsage({ ...NO_USAGE, inputTokens, outputTokens, modelCalls: 1, costUsd: price });

    if (filterReason) throw new ToolError(`${model.id} generated no image (${filterReason}). Try a different prompt.`);
    if (!base64) throw new ToolError(`${model.id} returned no image.`);
    return context.saveFile({
      name: `${context.callId}.png`,
      mediaType: 'image/png',
      bytes: Buffer.from(base64, 'base64'),
    });
  },
};
