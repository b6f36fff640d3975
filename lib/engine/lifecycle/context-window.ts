import type { ModelConfig } from '../../core/manifest/model.ts';
import { createUserMessage, type Message } from '../../core/messages/messages.ts';
import { CHARS_PER_TOKEN, estimateTextTokens } from '../../core/messages/tokens.ts';
import { stringifyJson, toText } from '../../core/util/json.ts';
import { getModelCapabilities } from '../../models/capabilities.ts';
import { findCompaction, getAgentSnapshot, listCurrentTurns, type Run } from '../../runs/log/run.ts';
import { buildTranscript, listPrefetchMessages } from '../../runs/projections/transcript.ts';

export const MAX_INLINE_RESULT_CHARS = 12_000;

const MIN_INLINE_RESULT_CHARS = 300;

/** Returns the maximum prompt size of `model` minus the estimated size of the next prompt, in tokens. */
export function getRemainingContextTokens(run: Run, model: ModelConfig): number {
  const { previousTokens, newTokens } = estimatePromptTokens(run);
  return getMaxPromptTokens(model) - previousTokens - newTokens;
}

/** Returns the largest prompt size that reserves tokens for a reply and is within the model's `maxInputTokens`. */
export function getMaxPromptTokens(model: ModelConfig): number {
  const outputTokens = Math.min(model.maxOutputTokens, model.contextWindow / 4);
  return Math.min(model.contextWindow - outputTokens, getModelCapabilities(model).maxInputTokens);
}

/** Returns the length of the longest inline result. A step's calls share a quarter of the remaining tokens. */
export function getMaxInlineResultChars(run: Run, model: ModelConfig): number {
  const charsPerCall =
    (getRemainingContextTokens(run, model) * CHARS_PER_TOKEN) /
    4 /
    ((run.turns.at(-1)?.calls.length ?? run.calls.size) || 1);
  return Math.floor(Math.max(MIN_INLINE_RESULT_CHARS, Math.min(MAX_INLINE_RESULT_CHARS, charsPerCall)));
}

/** Returns the size of the system prompt and the tool definitions. */
export function estimateOverheadTokens(run: Run): number {
  const { system, tools } = getAgentSnapshot(run);
  return estimateTextTokens(system + tools.map((tool) => tool.description + stringifyJson(tool.parameters)).join());
}

export function estimateMessageTokens(messages: Message[]): number {
  const tokenCounts = messages.flatMap((message) =>
    message.role === 'tool'
      ? message.results.map(({ text }) => estimateTextTokens(text))
      : message.parts.map((part) =>
          part.type === 'file'
            ? part.tokens
            : estimateTextTokens(part.type === 'text' ? part.text : stringifyJson(part)),
        ),
  );
  return tokenCounts.reduce((sum, tokenCount) => sum + tokenCount, 0);
}

/** Returns the next prompt's size: the provider's count for the previous call, and an estimate for the new content. */
export function estimatePromptTokens(run: Run): { previousTokens: number; newTokens: number } {
  const lastTurn = run.turns.findLast((turn) => turn.purpose !== 'format');
  const compaction = findCompaction(run);
  // The provider has not counted the compacted prompt yet.
  if (compaction && run.turns.slice(compaction.precedingTurnCount).every((turn) => turn.purpose === 'format'))
    return { previousTokens: 0, newTokens: estimateOverheadTokens(run) + estimateMessageTokens(buildTranscript(run)) };
  if (!lastTurn) {
    const { feedback = '', task, attached: attachedContent, earlier: sessionHistory } = getAgentSnapshot(run);
    const messages = [
      ...(sessionHistory?.messages ?? []),
      createUserMessage(feedback + task, attachedContent?.parts),
      ...listPrefetchMessages(run),
    ];
    return { previousTokens: 0, newTokens: estimateOverheadTokens(run) + estimateMessageTokens(messages) };
  }
  const userMessage = listCurrentTurns(run).length === 0 ? run.userMessages.at(-1) : undefined;
  const resultsText = lastTurn.calls.map((call) => toText(call.result?.output ?? '')).join();
  const newMessage = createUserMessage(resultsText + (userMessage?.text ?? ''), userMessage?.attached?.parts);
  return {
    previousTokens: lastTurn.usage.inputTokens,
    newTokens: estimateMessageTokens([lastTurn.message, newMessage]),
  };
}
