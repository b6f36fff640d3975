import { computeHash } from '../core/util/hash.ts';
import { stringifyJson } from '../core/util/json.ts';
import { type Conversation, type ConversationBlock, getBlockText } from './conversation.ts';

/** The content of a request up to a given block. Signatures and the prompt cache are both keyed by its `hash`. */
export interface PromptPrefix {
  hash: string;
  tokenCount: number;
}

export interface PromptPrefixes {
  /** Each block, with the prefixes that end before and after it. */
  steps: { block: ConversationBlock; prefixBefore: PromptPrefix; prefixAfter: PromptPrefix }[];
  fullPrompt: PromptPrefix;
}

export function countTextTokens(text: string): number {
  return Math.ceil(text.length / 4);
}

/** Cache points do not affect a prefix, since clients move them from one request to the next. */
export function computePrefixes({ tools, system, turns }: Conversation): PromptPrefixes {
  const steps: PromptPrefixes['steps'] = [];
  let fullPrompt: PromptPrefix = { hash: '', tokenCount: 0 };
  for (const { role, blocks } of [{ role: 'system', blocks: [...tools, ...system] }, ...turns]) {
    for (const block of blocks) {
      const prefixBefore = fullPrompt;
      if (block.type !== 'cachePoint') {
        const hash = computeHash(prefixBefore.hash + role + stringifyJson(block));
        fullPrompt = { hash, tokenCount: prefixBefore.tokenCount + countTextTokens(getBlockText(block)) };
      }
      steps.push({ block, prefixBefore, prefixAfter: fullPrompt });
    }
  }
  return { steps, fullPrompt };
}

/** The signature needs no key or stored state, so that another process can verify it. */
export function signReasoning(reasoning: string, prefix: PromptPrefix): string {
  return computeHash(reasoning) + prefix.hash;
}

export function findInvalidSignature({ steps }: PromptPrefixes): string | undefined {
  for (const { block, prefixBefore } of steps) {
    if (block.type !== 'reasoning' || block.signature === signReasoning(block.text, prefixBefore)) continue;
    return block.signature.startsWith(computeHash(block.text))
      ? 'Invalid signature in a reasoning block: it is bound to a different prefix. The system prompt, the tools and earlier messages must not change.'
      : 'Invalid signature in a reasoning block. Send reasoning back exactly as it was received.';
  }
  return undefined;
}
