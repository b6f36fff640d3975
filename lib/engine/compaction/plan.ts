import type { ModelConfig } from '../../core/manifest/model.ts';
import type { Message } from '../../core/messages/messages.ts';
import { CHARS_PER_TOKEN } from '../../core/messages/tokens.ts';
import type { CompactedCall, CompactionRecord } from '../../runs/log/records.ts';
import { findCompaction, getAgentSnapshot, type Run } from '../../runs/log/run.ts';
import { getUnmaskedRun } from '../../runs/masking/views.ts';
import { buildTaskMessage, buildTranscript, listMessageGroups } from '../../runs/projections/transcript.ts';
import {
  estimateMessageTokens,
  estimateOverheadTokens,
  estimatePromptTokens,
  getMaxPromptTokens,
} from '../lifecycle/context-window.ts';
import { omitReasoning, shortenTurn } from '../lifecycle/fit-turns.ts';
import { formatResultIndex, formatWrites } from './call-lists.ts';
import { buildFallbackSummary, countReplies, createSummaryMessages, MAX_SUMMARY_CHARS } from './summary-messages.ts';
import { countConsecutiveCompactions } from './trigger.ts';

/** The fractions of the conversation's token budget that a compacted context may use. The other half is free for new steps. */
const TOKEN_FRACTIONS = { recentSteps: 0.2, summary: 0.15, writes: 0.1, resultIndex: 0.05 };
/** The tokens that a summary and one shortened step require. The task is shortened only if it leaves fewer. */
const MIN_CONVERSATION_TOKENS = 600;
const MIN_SUMMARY_CHARS = 300;
const SUMMARY_REQUEST_TOKENS = 120;
/** After a rejection the real limit is unknown, so the summary request has at most this fraction of the rejected prompt. */
const OVERFLOW_REQUEST_FRACTION = 0.75;

export interface CompactionPlan {
  cause: CompactionRecord['cause'];
  /** The messages that the model summarizes. Empty if the request would contain no new message, so that no call is made. */
  sourceMessages: Message[];
  maxSummaryChars: number;
  fallbackSummary: string;
  /** Returns the messages that the record stores. */
  buildMessages(summary: string): Message[];
}

/**
 * Plans the compaction of the conversation of `run`, a masked view. `writes` are those of the run and its session, and
 * `readerToolName` is the tool that reads earlier results, if there are any.
 */
export function planCompaction(
  run: Run,
  model: ModelConfig,
  writes: CompactedCall[],
  readerToolName: string | undefined,
): CompactionPlan {
  // Only the unmasked view has the prefix that the provider has cached and signed.
  const transcript = buildTranscript(getUnmaskedRun(run));
  const groups = listMessageGroups(run).map((messages) => messages.map(omitReasoning));
  const { maxMessageTokens, maxRequestTokens } = computeTokenLimits(run, model, transcript);
  // The latest user message has the same priority as the task. Group 0 precedes all turns and user messages.
  const lastUserMessage = run.userMessages.at(-1);
  const requestIndex = lastUserMessage ? lastUserMessage.precedingTurnCount + run.userMessages.length : -1;
  const [task, ...request] = fitTaskAndRequest(
    run,
    groups[requestIndex] ?? [],
    maxMessageTokens - MIN_CONVERSATION_TOKENS,
  );
  const freeTokens = maxMessageTokens - estimateMessageTokens([task, ...request]);
  // After a rejection, only the size of the rejected conversation is known to be too large.
  const usedTokens = estimateMessageTokens(transcript) - estimateMessageTokens([task, ...request]);
  const conversationTokens = Math.max(
    MIN_CONVERSATION_TOKENS,
    run.hasContextOverflow ? Math.min(freeTokens, usedTokens) : freeTokens,
  );
  const toChars = (fraction: number): number => Math.floor(conversationTokens * fraction * CHARS_PER_TOKEN);

  const recentMessages = selectRecentMessages(
    groups,
    requestIndex,
    request,
    conversationTokens * TOKEN_FRACTIONS.recentSteps,
  );
  const maxSummaryChars = Math.max(MIN_SUMMARY_CHARS, Math.min(MAX_SUMMARY_CHARS, toChars(TOKEN_FRACTIONS.summary)));
  const previousCompaction = findCompaction(run);
  const { earlier: sessionHistory, sessionSummary } = getAgentSnapshot(run);
  const newMessages = previousCompaction
    ? groups.slice(previousCompaction.groupCount).flat()
    : [...(sessionHistory?.messages ?? []), ...groups.slice(1).flat()];
  const sourceMessages = selectPrefix(transcript, maxRequestTokens);
  const hasNewSource = sourceMessages.length > (previousCompaction?.messages.length ?? 1);
  return {
    cause: run.hasContextOverflow ? 'overflow' : 'limit',
    sourceMessages: hasNewSource ? sourceMessages : [],
    maxSummaryChars,
    fallbackSummary: buildFallbackSummary(
      (previousCompaction ?? sessionSummary)?.text ?? '',
      newMessages,
      maxSummaryChars,
    ),
    buildMessages(summary) {
      const summaryMessages = createSummaryMessages(
        [
          summary,
          formatWrites(writes, toChars(TOKEN_FRACTIONS.writes)),
          readerToolName ? formatResultIndex(run, readerToolName, toChars(TOKEN_FRACTIONS.resultIndex)) : '',
        ],
        countReplies(transcript) - countReplies(recentMessages),
      );
      // Claude and Gemini require the signatures of a tool loop in progress, which a new prefix invalidates. A summary
      // after the results ends that loop.
      const isInToolLoop = requestIndex < groups.findLastIndex((messages) => messages.length > 0);
      return isInToolLoop
        ? [task, ...recentMessages, ...summaryMessages]
        : [task, ...summaryMessages, ...recentMessages];
    },
  };
}

/** Returns the estimated token limits for all messages, and for those of the summary request. */
function computeTokenLimits(
  run: Run,
  model: ModelConfig,
  transcript: Message[],
): { maxMessageTokens: number; maxRequestTokens: number } {
  const [overheadTokens, transcriptTokens] = [estimateOverheadTokens(run), estimateMessageTokens(transcript)];
  const { previousTokens, newTokens } = estimatePromptTokens(run);
  // Converts between the provider's count and the estimate, which is too low for dense text and too high for prose.
  const tokenRatio = (previousTokens + newTokens) / (overheadTokens + transcriptTokens);
  const maxTokens = getMaxPromptTokens(model);
  const maxMessageTokens = maxTokens / Math.max(1, tokenRatio) - overheadTokens;
  const maxRequestTokens = (maxTokens - SUMMARY_REQUEST_TOKENS) / tokenRatio - overheadTokens;
  if (!run.hasContextOverflow) return { maxMessageTokens, maxRequestTokens };
  const taskTokens = estimateMessageTokens([buildTaskMessage(run)]);
  const acceptedTokens = taskTokens + (transcriptTokens - taskTokens) * OVERFLOW_REQUEST_FRACTION;
  return {
    maxMessageTokens:
      countConsecutiveCompactions(run) > 0 ? Math.min(maxMessageTokens, transcriptTokens / 2) : maxMessageTokens,
    maxRequestTokens: Math.min(maxRequestTokens, acceptedTokens),
  };
}

/** Returns the task and `request`, verbatim if they fit in `maxTokens`, and otherwise with the longest parts shortened. */
function fitTaskAndRequest(run: Run, request: Message[], maxTokens: number): [Message, ...Message[]] {
  const task = buildTaskMessage(run);
  const [taskTokens, requestTokens] = [estimateMessageTokens([task]), estimateMessageTokens(request)];
  if (taskTokens + requestTokens <= maxTokens) return [task, ...request];
  const availableTokens = Math.max(maxTokens, MIN_CONVERSATION_TOKENS);
  const maxTaskTokens = Math.max(availableTokens / 2, availableTokens - requestTokens);
  // Shortening could remove the closing tag of the feedback, which would then enclose the input.
  const [fittedTask = task] =
    taskTokens <= maxTaskTokens ? [] : shortenTurn([buildTaskMessage(run, { hasFeedback: false })], maxTaskTokens);
  const maxRequestTokens = availableTokens - estimateMessageTokens([fittedTask]);
  return [fittedTask, ...(requestTokens <= maxRequestTokens ? request : shortenTurn(request, maxRequestTokens))];
}

/**
 * Returns the latest `groups` that fit in `maxTokens`, with `request` for the one at `requestIndex`. The last other
 * group is always included, shortened if necessary, because the model has yet to act on it.
 */
function selectRecentMessages(
  groups: Message[][],
  requestIndex: number,
  request: Message[],
  maxTokens: number,
): Message[] {
  const otherGroups = groups.map((messages, index) => (index === requestIndex ? [] : messages));
  let tokenCount = 0;
  const lastOmittedIndex = otherGroups.findLastIndex((messages) => {
    tokenCount += estimateMessageTokens(messages);
    return tokenCount > maxTokens;
  });
  const lastIndex = otherGroups.findLastIndex((messages) => messages.length > 0);
  return groups.flatMap((messages, index) => {
    if (index === requestIndex) return request;
    if (index > lastOmittedIndex) return messages;
    return index === lastIndex ? shortenTurn(messages, Math.max(maxTokens, MIN_CONVERSATION_TOKENS / 3)) : [];
  });
}

/** Returns the longest prefix of `messages` that fits in `maxTokens` and separates no call from its result. */
function selectPrefix(messages: Message[], maxTokens: number): Message[] {
  let tokenCount = 0;
  const endIndex = messages.findIndex((message) => {
    tokenCount += estimateMessageTokens([message]);
    return tokenCount > maxTokens;
  });
  if (endIndex < 0) return messages;
  return messages.slice(0, messages[endIndex]?.role === 'tool' ? endIndex - 1 : endIndex);
}
