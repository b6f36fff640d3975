import type { EmbeddingConfig } from '../core/manifest/memory.ts';
import type { ModelConfig } from '../core/manifest/model.ts';
import type { Manifest } from '../core/manifest/workflow.ts';
import { createUserMessage } from '../core/messages/messages.ts';
import { createModel } from '../models/create-model.ts';
import { embedTexts } from '../models/embeddings/embed.ts';
import { toModelError } from '../models/errors.ts';
import type { ModelAccess } from '../models/model.ts';
import { describeRetirement } from '../models/retirements.ts';

const CALL_TIMEOUT_MS = 60_000;

type SecretResolver = ModelAccess['getSecret'];

/** A minimal request to `model`. The first request in an account also subscribes the account to a Marketplace model. */
interface ModelCheck {
  model: ModelConfig;
  callModel(getSecret: SecretResolver, signal: AbortSignal): Promise<unknown>;
}

/** Returns one check per distinct model in `manifests`. Images are billed, so only Bedrock image models are checked. */
export function listModelChecks(
  manifests: Manifest[],
  getSecret: SecretResolver,
): [checkName: string, runCheck: () => Promise<unknown>][] {
  const checks = manifests.flatMap(listManifestChecks);
  const distinctChecks = new Map(checks.map((check) => [`${check.model.id} ${check.model.baseUrl}`, check]));
  return [...distinctChecks.values()].map(({ model, callModel }) => [
    `model ${model.id}`,
    () => callModel(getSecret, AbortSignal.timeout(CALL_TIMEOUT_MS)),
  ]);
}

/** Returns one warning per distinct model in `manifests` that is retired or has a retirement date. */
export function listRetirementWarnings(manifests: Manifest[]): string[] {
  return [...new Set(manifests.flatMap(listManifestChecks).flatMap(({ model }) => describeRetirement(model) ?? []))];
}

function listManifestChecks(manifest: Manifest): ModelCheck[] {
  const agentChecks =
    manifest.kind === 'agent'
      ? [...createChatChecks(manifest.model), ...createEmbeddingsChecks(manifest.longTerm?.embeddings)]
      : [];
  const toolChecks = manifest.tools.flatMap(({ runner, config }) => {
    const { model, embeddings } = (config ?? {}) as { model: ModelConfig; embeddings?: EmbeddingConfig };
    if (runner === 'llm') return createChatChecks(model);
    return runner === 'image' ? createImageChecks(model) : createEmbeddingsChecks(embeddings);
  });
  return [...agentChecks, ...toolChecks];
}

function createChatChecks(primaryModel: ModelConfig): ModelCheck[] {
  const request = { system: '', messages: [createUserMessage('Say OK.')], tools: [], cacheKey: 'doctor' };
  return [primaryModel, ...primaryModel.fallback].map((model) => ({
    model,
    // The check does not retry, so `remainingMs: 0` skips any Retry-After delay.
    callModel: (getSecret, signal) =>
      createModel({ ...model, fallback: [] }, { getSecret }).generate(request, { signal, remainingMs: 0 }),
  }));
}

function createEmbeddingsChecks(embeddings: EmbeddingConfig | undefined): ModelCheck[] {
  if (!embeddings) return [];
  const callModel: ModelCheck['callModel'] = (getSecret, signal) =>
    embedTexts(['OK'], 'query', embeddings, { getSecret, signal, recordUsage() {} });
  return [{ model: embeddings.model, callModel }];
}

function createImageChecks(model: ModelConfig): ModelCheck[] {
  if (model.provider !== 'bedrock') return [];
  const callModel: ModelCheck['callModel'] = async (_getSecret, signal) => {
    // Imported here, so that listing the models does not load the AWS SDK.
    const { generateImage } = await import('../tools/image/stability.ts');
    return generateImage({ model, prompt: 'A circle.', shape: 'square', signal }).catch((error: unknown) => {
      throw toModelError(error, model);
    });
  };
  return [{ model, callModel }];
}
