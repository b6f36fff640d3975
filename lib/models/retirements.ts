import type { ModelConfig } from '../core/manifest/model.ts';

/** The vendors' announced shutdown dates, by `provider/name` without a date suffix. The first match applies. */
const SHUTDOWN_DATES: [RegExp, string][] = [
  [/^openai\/gpt-(3\.5-turbo-16k|3\.5-turbo-0(301|613))/, '2024-09-13'],
  [/^openai\/gpt-4-32k/, '2025-06-06'],
  [/^openai\/o1-preview$/, '2025-07-28'],
  [/^openai\/o1-mini$/, '2025-10-27'],
  [/^openai\/codex-mini$/, '2026-02-12'],
  [/^openai\/chatgpt-4o$/, '2026-02-17'],
  [/^openai\/gpt-4-(0125-preview|turbo-preview|0314)$/, '2026-03-26'],
  [/^openai\/gpt-(5\.1-codex|5(\.1)?-chat|4o(-mini)?-search-preview)$/, '2026-07-23'],
  [/^openai\/gpt-5\.[23]-chat$/, '2026-08-10'],
  [/^openai\/(gpt-4\.1-nano|o[34]-mini|o1|gpt-4(-turbo|-0613|-1106-preview)?|gpt-3\.5-turbo(-0125)?)$/, '2026-10-23'],
  [/^openai\/(gpt-5(-mini|-nano)?|o3)$/, '2026-12-11'],
  [/^openai\/gpt-(4\.1|4o)(-mini)?$/, '2027-01-14'],
  [/^openai\/gpt-(5\.1|5\.4-nano)$/, '2027-04-01'],
  [/^anthropic\/claude-(2|3-sonnet)/, '2025-07-21'],
  [/^anthropic\/claude-3-5-sonnet$/, '2025-10-28'],
  [/^anthropic\/claude-3-opus$/, '2026-01-05'],
  [/^anthropic\/claude-3-(7-sonnet|5-haiku)$/, '2026-02-19'],
  [/^anthropic\/claude-3-haiku$/, '2026-04-20'],
  [/^anthropic\/claude-(sonnet|opus)-4(-0)?$/, '2026-06-15'],
  [/^anthropic\/claude-opus-4-1$/, '2026-08-05'],
  [/^anthropic\/claude-sonnet-4-5$/, '2026-11-30'],
  [/^anthropic\/claude-opus-4-5$/, '2027-01-22'],
];

/** Returns a warning if the vendor has retired the model or has announced a retirement date. */
export function describeRetirement({ id, provider, name, baseUrl }: ModelConfig, now = new Date()): string | undefined {
  // The dates do not apply to third-party hosts.
  if (baseUrl && !/^https:\/\/api\.(openai|anthropic)\.com\b/.test(baseUrl)) return undefined;
  const undatedId = `${provider}/${name.replace(/-(latest|\d{8}|\d{4}-\d\d-\d\d)$/, '')}`;
  const date = SHUTDOWN_DATES.find(([pattern]) => pattern.test(undatedId))?.[1];
  if (!date) return undefined;
  const replacement = provider === 'openai' ? 'openai/gpt-6.2-sol' : 'anthropic/claude-sonnet-5-6';
  const verb = new Date(date) <= now ? 'was' : 'will be';
  return `${id} ${verb} retired on ${date}. Use a current model, such as ${replacement}.`;
}
