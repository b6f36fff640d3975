import Type, { type Static } from 'typebox';
import type { CompileContext } from '../../core/manifest/compile-context.ts';
import type { EmbeddingConfig } from '../../core/manifest/memory.ts';
import type { ResourceRequirement } from '../../core/manifest/requirements.ts';
import { compileModel, modelSchema } from '../define.ts';
import { findEmbeddingFamily } from './families.ts';

/** The default is small because a cold start reads the vector of every memory. */
const DEFAULT_DIMENSIONS = 256;

const { id, baseUrl, apiKey } = modelSchema.anyOf[1].properties;

export const embeddingsSchema = Type.Union(
  [
    Type.String(),
    Type.Object({
      id,
      baseUrl,
      apiKey,
      dimensions: Type.Optional(Type.Integer({ minimum: 1, maximum: 4096 })),
      price: Type.Optional(Type.Object({ input: Type.Number({ minimum: 0 }) })),
    }),
  ],
  { description: 'Name a model, such as bedrock/amazon.titan-embed-text-v2:0, or write none.' },
);

export type EmbeddingsDefinition = Static<typeof embeddingsSchema>;

/** Project-level settings that apply to all its agents. */
export interface ProjectDefaults {
  /** Conforms to {@link embeddingsSchema}. */
  embeddings?: unknown;
}

/** Returns undefined if search is by keyword only, or after reporting that the model is unsupported. */
export function compileEmbeddings(
  agentDefinition: EmbeddingsDefinition | undefined,
  context: CompileContext,
  defaults: ProjectDefaults = {},
): EmbeddingConfig | undefined {
  const definition = agentDefinition ?? (defaults.embeddings as EmbeddingsDefinition | undefined);
  if (definition === undefined || definition === 'none') return undefined;
  const {
    dimensions: requestedDimensions,
    price,
    ...settings
  } = typeof definition === 'string' ? { id: definition } : definition;
  const model = compileModel(
    {
      ...settings,
      baseUrl: settings.baseUrl?.replace(/\/embeddings\/*$/, ''),
      price: price && { input: price.input, output: 0 },
    },
    context,
  );

  const family = findEmbeddingFamily(model);
  if (!family) {
    context.reportDiagnostic(
      `${model.id} is not an embedding model that Stepagent can call.`,
      'Use Titan Text Embeddings or Cohere Embed on bedrock/, or an embedding model of openai/, ollama/ or compatible/.',
    );
    return undefined;
  }
  if (requestedDimensions && family.supportedDimensions && !family.supportedDimensions.includes(requestedDimensions)) {
    context
      .getChild('dimensions')
      .reportDiagnostic(
        `${model.id} does not support ${requestedDimensions} dimensions.`,
        `Use ${family.supportedDimensions.join(' or ')}.`,
      );
  }
  const dimensions =
    family.supportedDimensions?.length === 1
      ? undefined
      : (requestedDimensions ?? (family.canReduceDimensions ? DEFAULT_DIMENSIONS : undefined));
  // Two servers may use the same name for different models.
  const serverSuffix = model.provider === 'compatible' ? ` at ${model.baseUrl}` : '';
  const tag = `${model.id}${serverSuffix}${dimensions ? ` (${dimensions} dimensions)` : ''}`;
  return { model: { ...model, needs: model.needs.map(omitStreamingAction) }, dimensions, tag };
}

function omitStreamingAction(requirement: ResourceRequirement): ResourceRequirement {
  return requirement.kind === 'iam' ? { ...requirement, actions: ['bedrock:InvokeModel'] } : requirement;
}

/** Reports an embedding model that has no price. Call it only for an agent that has a cost limit. */
export function checkEmbeddingsPrice(embeddings: EmbeddingConfig | undefined, context: CompileContext): void {
  if (embeddings?.model.price !== null) return;
  const { id } = embeddings.model;
  context.reportDiagnostic(
    `The price of ${id} is not known, so the cost limit cannot be enforced.`,
    `Write embeddings: { id: "${id}", price: { input: <US dollars per million tokens> } }, or remove the limit.`,
  );
}
