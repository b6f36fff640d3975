import type { CompileContext } from '../core/manifest/compile-context.ts';
import type { Provider } from '../core/manifest/model.ts';
import { findSimilarName } from '../core/util/suggest.ts';
import { type ModelName, parseArn } from './model-id.ts';

const PROVIDERS: Provider[] = ['bedrock', 'openai', 'anthropic', 'gemini', 'ollama', 'compatible'];

/** The provider to suggest for a model name or an unknown prefix. */
const PROVIDER_HINTS: [RegExp, Provider][] = [
  [/^(arn:|(aws|amazon)\b|[a-z-]+\.[a-z])/, 'bedrock'],
  [/^(gpt|o\d|chatgpt)/, 'openai'],
  [/^claude/, 'anthropic'],
  [/^(gemini|google)/, 'gemini'],
  [/^(llama|qwen|gemma|phi)/, 'ollama'],
];

/** Splits `id` into provider and name. Reports a diagnostic and returns undefined if `id` is invalid. */
export function parseModelId(id: string, context: CompileContext): ModelName | undefined {
  const slashIndex = id.startsWith('arn:') ? -1 : id.indexOf('/');
  const prefix = id.slice(0, Math.max(slashIndex, 0));
  const name = id.slice(slashIndex + 1);
  const provider = PROVIDERS.find((candidate) => candidate === prefix);
  const diagnostic = provider ? validateModelName(provider, name) : describeInvalidPrefix(prefix, name);
  if (diagnostic) context.reportDiagnostic(...diagnostic);
  return provider && !diagnostic ? { provider, name } : undefined;
}

type ModelIdDiagnostic = [message: string, suggestion: string];

function describeInvalidPrefix(prefix: string, name: string): ModelIdDiagnostic {
  const lowercaseName = (prefix || name).toLowerCase();
  const suggestedProvider =
    findSimilarName(lowercaseName, PROVIDERS, 2) ?? PROVIDER_HINTS.find(([hint]) => hint.test(lowercaseName))?.[1];
  return [
    prefix ? `"${prefix}" is not a model provider.` : `The model id "${name}" has no provider prefix.`,
    suggestedProvider
      ? `Did you mean ${suggestedProvider}/${name}?`
      : `Start it with one of ${PROVIDERS.join('/, ')}/. Use compatible/ with a baseUrl for any other server.`,
  ];
}

function validateModelName(provider: Provider, name: string): ModelIdDiagnostic | undefined {
  if (!/^[^\s{}*]+$/.test(name)) {
    return [`"${name}" is not the name of a model.`, `Write ${provider}/<model>, with no spaces, * or references.`];
  }
  if (provider !== 'bedrock') return undefined;
  if (name.startsWith('arn:')) {
    return parseArn(name) ? undefined : [`"${name}" is not the ARN of a model.`, 'Copy it from the Bedrock console.'];
  }
  if (/^(anthropic\.)?claude-(?!3|v2|instant)/.test(name)) {
    const model = `anthropic.${name.replace(/^anthropic\./, '')}`;
    return [
      `Bedrock serves ${name} through an inference profile.`,
      `Write bedrock/us.${model}, or use eu., apac. or global. instead of us.`,
    ];
  }
  return undefined;
}
