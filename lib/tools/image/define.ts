import { Type } from 'typebox';
import type { CompileContext } from '../../core/manifest/compile-context.ts';
import type { ModelConfig } from '../../core/manifest/model.ts';
import { compileModel, modelSchema } from '../../models/define.ts';
import type { ToolType } from '../tool-type.ts';
import { IMAGE_SHAPES, type ImageConfig } from './generator.ts';

const { id, baseUrl, apiKey } = modelSchema.anyOf[1].properties;

const schema = Type.Object({
  model: Type.Union([Type.String(), Type.Object({ id, baseUrl, apiKey }, { additionalProperties: false })]),
  price: Type.Optional(Type.Number({ minimum: 0, description: 'US dollars per image.' })),
});

const SUPPORTED_MODEL_PATTERN = /^bedrock\/.*stability\.(stable-image-(core|ultra)|sd3)|^openai\/(chat)?gpt-image/;
const RETIRED_MODEL_PATTERN = /nova-canvas|titan-image-generator|dall-e/;
const MODEL_SUGGESTION = 'Use bedrock/stability.stable-image-core-v1:1 or openai/gpt-image-2.6-flare.';

export const imageType: ToolType<typeof schema> = {
  schema,
  defaultTimeoutMs: 180_000,
  hasSmallResults: true,
  compile({ model: modelDefinition, price = null }, context) {
    const model = compileModel(modelDefinition, context.getChild('model'));
    checkModel(model, context.getChild('model'));
    if (price === null && context.hasCostLimit) {
      context.reportDiagnostic(
        'The price per image is unknown, so the cost limit cannot be enforced.',
        'Add `price`, in US dollars per image.',
      );
    }
    return [
      {
        name: context.name,
        description: 'Generates an image, and gives a reference to its file.',
        parameters: {
          type: 'object',
          properties: { prompt: { type: 'string', minLength: 1 }, shape: { type: 'string', enum: [...IMAGE_SHAPES] } },
          required: ['prompt'],
        },
        runner: 'image',
        config: { model, price } satisfies ImageConfig,
        identity: { model: modelDefinition, price },
        effect: 'read',
        needs: model.needs.map((requirement) =>
          requirement.kind === 'iam' ? { ...requirement, actions: ['bedrock:InvokeModel'] } : requirement,
        ),
      },
    ];
  },
};

function checkModel({ id }: ModelConfig, context: CompileContext): void {
  if (RETIRED_MODEL_PATTERN.test(id)) context.reportDiagnostic(`${id} has been retired.`, MODEL_SUGGESTION);
  else if (!SUPPORTED_MODEL_PATTERN.test(id))
    context.reportDiagnostic(`${id} is not a supported image model.`, MODEL_SUGGESTION);
}
