import Type, { type Static } from 'typebox';
import { durationSchema } from '../core/manifest/common-schemas.ts';
import type { CompileContext } from '../core/manifest/compile-context.ts';
import type { ModelConfig, Provider } from '../core/manifest/model.ts';
import type { SecretRef } from '../core/manifest/requirements.ts';
import { computeFingerprint } from '../core/util/hash.ts';
import { parseJson, stringifyJson } from '../core/util/json.ts';
import { EFFORTS, getModelCapabilities } from './capabilities.ts';
import { compileBilling } from './define-billing.ts';
import { parseModelId } from './define-id.ts';
import { checkSettings } from './define-settings.ts';
import { computeOutputLimit } from './output-limit.ts';
import { findModelPricing } from './pricing.ts';
import { getModelRequirements } from './requirements.ts';

const MAX_IDLE_TIMEOUT_MS = 15 * 60_000;

const CLOSED_OBJECT = { additionalProperties: false };
const rateSchema = Type.Number({ minimum: 0 });

const settingsProperties = {
  id: Type.String(),
  baseUrl: Type.Optional(Type.String()),
  // The schema accepts a string so that `compileApiKey` can reject it with a message that does not quote the key.
  apiKey: Type.Optional(
    Type.Union([Type.Object({ secret: Type.String({ minLength: 1 }) }, CLOSED_OBJECT), Type.String()]),
  ),
  temperature: Type.Optional(Type.Number({ minimum: 0, maximum: 2 })),
  maxOutputTokens: Type.Optional(Type.Integer({ minimum: 1 })),
  reasoning: Type.Optional(Type.Union([Type.Enum([...EFFORTS]), Type.Integer({ minimum: 1 })])),
  contextWindow: Type.Optional(Type.Integer({ minimum: 1024 })),
  idleTimeout: Type.Optional(durationSchema),
  serviceTier: Type.Optional(Type.Enum(['default', 'flex', 'priority'])),
  cacheTtl: Type.Optional(durationSchema),
  accepts: Type.Optional(Type.Array(Type.Enum(['image', 'audio', 'pdf', 'docx', 'xlsx']))),
  price: Type.Optional(
    Type.Object(
      {
        input: rateSchema,
        output: rateSchema,
        cacheRead: Type.Optional(rateSchema),
        cacheWrite: Type.Optional(rateSchema),
      },
      CLOSED_OBJECT,
    ),
  ),
  guardrail: Type.Optional(
    Type.Object(
      { id: Type.String(), version: Type.Union([Type.String(), Type.Integer({ minimum: 1 })]) },
      CLOSED_OBJECT,
    ),
  ),
};

const settingsSchema = Type.Object(settingsProperties, CLOSED_OBJECT);
const fallbackSchema = Type.Array(Type.Union([Type.String(), settingsSchema]));

export const modelSchema = Type.Union([
  Type.String(),
  Type.Object(
    {
      ...settingsProperties,
      fallback: Type.Optional(fallbackSchema),
      fallbackOnRefusal: Type.Optional(Type.Boolean()),
    },
    CLOSED_OBJECT,
  ),
]);

export type ModelDefinition = Static<typeof modelSchema>;
type ModelSettings = Static<typeof settingsSchema>;

const DEFAULT_SECRET_NAMES: Partial<Record<Provider, string>> = {
  openai: 'openai-api-key',
  anthropic: 'anthropic-api-key',
  gemini: 'gemini-api-key',
};

const DEFAULT_BASE_URLS: Partial<Record<Provider, string>> = {
  gemini: 'https://generativelanguage.googleapis.com/v1beta/openai',
  ollama: 'http://127.0.0.1:11434/v1',
};

export function compileModel(definition: ModelDefinition, context: CompileContext): ModelConfig {
  const primaryModel = compileSingleModel(definition, context);
  const fallbackDefinitions = typeof definition === 'string' ? [] : (definition.fallback ?? []);
  const fallback = fallbackDefinitions.map((entry, index) =>
    compileSingleModel(entry, context.getChild('fallback', index), primaryModel.guardrail),
  );
  const requirements = [primaryModel, ...fallback].flatMap((model) => model.needs);
  const fallbackOnRefusal = typeof definition !== 'string' && definition.fallbackOnRefusal;
  if (fallbackOnRefusal && fallback.length === 0) {
    context
      .getChild('fallbackOnRefusal')
      .reportDiagnostic('fallbackOnRefusal is set, but the model has no fallback.', 'Add a model to fallback.');
  }
  return {
    ...primaryModel,
    fallback,
    ...(fallbackOnRefusal && { fallbackOnRefusal }),
    needs: [...new Map(requirements.map((requirement) => [computeFingerprint(requirement), requirement])).values()],
  };
}

/** Reports `model` and each of its fallbacks that has no price, since a cost limit cannot be enforced for them. */
export function checkModelPrices(model: ModelConfig, context: Pick<CompileContext, 'reportDiagnostic'>): void {
  for (const { id } of [model, ...model.fallback].filter(({ price }) => price === null)) {
    context.reportDiagnostic(
      `The price of ${id} is not known, so the cost limit cannot be enforced.`,
      'Set price: { input, output } on the model, in US dollars per million tokens, or remove the limit.',
    );
  }
}

function compileSingleModel(
  definition: string | ModelSettings,
  context: CompileContext,
  inheritedGuardrail?: ModelSettings['guardrail'],
): ModelConfig {
  const settings = typeof definition === 'string' ? { id: definition } : definition;
  const id = settings.id.trim();
  const model = parseModelId(id, typeof definition === 'string' ? context : context.getChild('id'));
  if (!model) return createPlaceholderConfig(id);

  const { provider } = model;
  const capabilities = getModelCapabilities(model);
  const baseUrl = compileBaseUrl(settings.baseUrl, provider, context);
  const pricing = findModelPricing(model, baseUrl);
  const contextWindow = settings.contextWindow ?? pricing.contextWindow ?? capabilities.contextWindow;
  const reasoning = settings.reasoning === 'none' && capabilities.efforts.length === 0 ? undefined : settings.reasoning;
  const config: ModelConfig = {
    id,
    ...model,
    baseUrl,
    apiKey: compileApiKey(settings.apiKey, provider, context.getChild('apiKey')),
    temperature: settings.temperature,
    maxOutputTokens: settings.maxOutputTokens ?? computeOutputLimit(reasoning, capabilities, contextWindow),
    isOutputLimitFixed: settings.maxOutputTokens === undefined ? undefined : true,
    idleTimeoutMs: compileIdleTimeout(settings.idleTimeout, context.getChild('idleTimeout')),
    reasoning,
    guardrail: compileGuardrail(
      settings.guardrail ?? inheritedGuardrail,
      provider,
      settings.guardrail ? context.getChild('guardrail') : context,
    ),
    contextWindow,
    accepts: settings.accepts,
    ...compileBilling(settings, { id, provider }, capabilities, pricing, context),
    fallback: [],
    needs: [],
  };
  checkSettings(config, capabilities, context);
  // A manifest is JSON, which has no undefined.
  return parseJson(stringifyJson({ ...config, needs: getModelRequirements(config) }));
}

/** The placeholder has a price, so that an invalid id is not also reported as an unknown price. */
function createPlaceholderConfig(id: string): ModelConfig {
  const price = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  return {
    id,
    provider: 'compatible',
    name: id,
    maxOutputTokens: 1,
    contextWindow: 128_000,
    price,
    fallback: [],
    needs: [],
  };
}

function compileIdleTimeout(idleTimeout: ModelSettings['idleTimeout'], context: CompileContext): number | undefined {
  if (idleTimeout === undefined) return undefined;
  const timeoutMs = context.parseDuration(idleTimeout);
  if (timeoutMs > MAX_IDLE_TIMEOUT_MS) {
    context.reportDiagnostic(
      `An idleTimeout of ${idleTimeout} exceeds the maximum duration of a model call.`,
      'Use 15m or less.',
    );
  }
  return timeoutMs;
}

function compileBaseUrl(baseUrl: string | undefined, provider: Provider, context: CompileContext): string | undefined {
  if (baseUrl === undefined) {
    if (provider === 'compatible') {
      context.reportDiagnostic(
        'A compatible/ model has no baseUrl.',
        'Write { id: compatible/<model>, baseUrl: https://<host>/v1 }.',
      );
    }
    return DEFAULT_BASE_URLS[provider];
  }
  const url = URL.canParse(baseUrl) ? new URL(baseUrl) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password || url.search || baseUrl.includes('{{')) {
    context
      .getChild('baseUrl')
      .reportDiagnostic(
        'baseUrl is not a plain http or https URL.',
        'Use a URL such as http://localhost:8000/v1, with no query, password or reference. Set an API key with apiKey.',
      );
    return undefined;
  }
  // Users often provide the full endpoint URL, or Ollama's origin, instead of the base URL that the SDK expects.
  const endpointSuffixPattern =
    provider === 'anthropic' ? /(\/v1(\/messages)?)?\/*$/ : /(\/chat\/completions|\/responses)?\/*$/;
  const path = url.pathname.replace(endpointSuffixPattern, '');
  return url.origin + (path || (provider === 'ollama' ? '/v1' : ''));
}

function compileApiKey(
  apiKey: ModelSettings['apiKey'],
  provider: Provider,
  context: CompileContext,
): SecretRef | undefined {
  const secret = DEFAULT_SECRET_NAMES[provider];
  if (apiKey === undefined) return secret ? { secret } : undefined;
  if (provider === 'bedrock') {
    context.reportDiagnostic('Bedrock uses AWS credentials, not an API key.', 'Remove apiKey.');
  } else if (typeof apiKey === 'string' || /^(sk-|gsk_|AIza)[\w-]{20,}$/.test(apiKey.secret)) {
    context.reportDiagnostic(
      'apiKey must name a secret, so that the key is not stored in this file.',
      'Write apiKey: { secret: my-key }, and store the key in MY_KEY locally or in Secrets Manager on AWS.',
    );
  } else {
    return apiKey;
  }
  return undefined;
}

function compileGuardrail(
  guardrail: ModelSettings['guardrail'],
  provider: Provider,
  context: CompileContext,
): ModelConfig['guardrail'] {
  if (!guardrail) return undefined;
  const version = String(guardrail.version).toUpperCase();
  if (provider !== 'bedrock') {
    context.reportDiagnostic(
      `A guardrail cannot be applied to a model of the provider ${provider}.`,
      'Use bedrock/ for the model and each fallback, or remove the guardrail.',
    );
  } else if (!/^(arn:aws[\w-]*:bedrock:[\w-]+:\d{12}:guardrail\/)?[a-z0-9]+$/.test(guardrail.id)) {
    context.reportDiagnostic(
      `"${guardrail.id}" is not the id of a guardrail.`,
      'Use its id or ARN, rather than its name.',
    );
  } else if (!/^([1-9]\d*|DRAFT)$/.test(version)) {
    context.reportDiagnostic(
      `"${guardrail.version}" is not the version of a guardrail.`,
      'Use a version number, or DRAFT.',
    );
  }
  return { id: guardrail.id, version };
}
