import type { CompileContext } from '../core/manifest/compile-context.ts';
import type { FileClass, ModelConfig, Provider } from '../core/manifest/model.ts';
import type { ModelCapabilities } from './capabilities.ts';
import { getClaudeBudget, isThinkingEnabled } from './thinking.ts';

const MIN_CLAUDE_BUDGET_TOKENS = 1024;

/** The file classes that each provider's protocol can encode. */
const SUPPORTED_FILE_CLASSES: Record<Provider, FileClass[]> = {
  bedrock: ['image', 'audio', 'pdf', 'docx', 'xlsx'],
  openai: ['image', 'pdf'],
  anthropic: ['image', 'pdf'],
  gemini: ['image', 'audio', 'pdf'],
  ollama: ['image', 'audio'],
  compatible: ['image', 'audio', 'pdf'],
};

/** Reports a diagnostic for each setting in `config` that the model would reject. */
export function checkSettings(config: ModelConfig, capabilities: ModelCapabilities, context: CompileContext): void {
  checkTemperature(config, capabilities, context.getChild('temperature'));
  checkReasoning(config, capabilities, context.getChild('reasoning'));
  const supportedClasses = SUPPORTED_FILE_CLASSES[config.provider];
  for (const fileClass of config.accepts?.filter((candidate) => !supportedClasses.includes(candidate)) ?? []) {
    context
      .getChild('accepts')
      .reportDiagnostic(
        `${config.provider}/ cannot send ${fileClass} files.`,
        `Limit accepts to ${supportedClasses.join(', ')}.`,
      );
  }
  if (config.maxOutputTokens >= config.contextWindow) {
    context.reportDiagnostic(
      `maxOutputTokens (${config.maxOutputTokens}) must be less than contextWindow (${config.contextWindow}).`,
      "Decrease maxOutputTokens or reasoning, or set contextWindow to the model's actual limit.",
    );
  }
}

function checkTemperature(
  { id, temperature, reasoning }: ModelConfig,
  capabilities: ModelCapabilities,
  context: CompileContext,
): void {
  if (temperature === undefined) return;
  if (capabilities.temperature === 'never') {
    context.reportDiagnostic(`${id} does not support temperature.`, 'Remove temperature.');
  } else if (capabilities.temperature === 'withoutReasoning' && isThinkingEnabled(reasoning, capabilities)) {
    context.reportDiagnostic(
      `${id} does not support temperature while reasoning is enabled.`,
      'Remove temperature, or set reasoning: none.',
    );
  } else if (capabilities.thinking === 'nova' && reasoning === 'high') {
    context.reportDiagnostic(
      `${id} does not support temperature with reasoning: high.`,
      'Remove temperature, or decrease reasoning.',
    );
  } else if (temperature > capabilities.maxTemperature) {
    context.reportDiagnostic(
      `${id} supports a temperature from 0 to ${capabilities.maxTemperature}.`,
      'Decrease temperature.',
    );
  }
}

function checkReasoning(config: ModelConfig, capabilities: ModelCapabilities, context: CompileContext): void {
  const { id, reasoning, maxOutputTokens } = config;
  if (reasoning === undefined) return;
  const { efforts, acceptsBudget } = capabilities;
  const budget = getClaudeBudget(reasoning, capabilities) ?? Number.NaN;
  if (efforts.length === 0) {
    context.reportDiagnostic(`${id} has no reasoning setting.`, 'Remove reasoning.');
  } else if (typeof reasoning === 'number' ? !acceptsBudget : !efforts.includes(reasoning)) {
    const settingDescription = typeof reasoning === 'number' ? 'a thinking budget' : `the effort ${reasoning}`;
    context.reportDiagnostic(`${id} does not support ${settingDescription}.`, `Use one of ${efforts.join(', ')}.`);
  } else if (budget < MIN_CLAUDE_BUDGET_TOKENS) {
    context.reportDiagnostic(
      `A thinking budget of ${budget} is too small for ${id}.`,
      `Use at least ${MIN_CLAUDE_BUDGET_TOKENS}.`,
    );
  } else if (budget >= maxOutputTokens) {
    context.reportDiagnostic(
      `A thinking budget of ${budget} must be less than maxOutputTokens (${maxOutputTokens}).`,
      'Increase or remove maxOutputTokens, or decrease reasoning.',
    );
  }
}
