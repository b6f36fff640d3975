/** Implements `memory.session.summarize`: a rolling summary of the turns that have left a session's window. */
import { createUserMessage, type Message } from '../../core/messages/messages.ts';
import { CHARS_PER_TOKEN } from '../../core/messages/tokens.ts';
import type { AgentSnapshotRecord, SessionSummary } from '../../runs/log/records.ts';
import type { Run } from '../../runs/log/run.ts';
import type { RunStore } from '../../runs/log/store.ts';
import { listOwnMessages } from '../../runs/projections/transcript.ts';
import { readEarlierRuns } from '../../runs/sessions/sessions.ts';
import { fitTurns, omitReasoning } from '../lifecycle/fit-turns.ts';
import { fitEarlierRuns } from '../lifecycle/session-history.ts';
import { MODEL_MESSAGES } from '../model-messages.ts';
import { formatWrites, listWrites } from './call-lists.ts';
import type { CompactionPlan } from './plan.ts';
import { buildFallbackSummary, countReplies, createSummaryMessages, MAX_SUMMARY_CHARS } from './summary-messages.ts';

/** Each turn checks that every summarized run still exists, so their number must be bounded. */
const MAX_SUMMARIZED_RUNS = 500;
const MAX_REBUILT_RUNS = 100;

/** Returns the session's last turns and the summary of all older ones, together fitted to `maxTokens`. */
export async function loadSummarizedHistory(
  runs: RunStore,
  run: Run,
  maxTokens: number,
): Promise<Pick<AgentSnapshotRecord, 'earlier' | 'sessionSummary'>> {
  // The list of writes may be as long as the summary's text.
  const maxChars = Math.min(MAX_SUMMARY_CHARS, Math.floor((maxTokens * CHARS_PER_TOKEN) / 8));
  const earlierRuns = await readEarlierRuns(runs, run);
  const { earlier, retainedRuns } = await fitEarlierRuns(
    runs,
    earlierRuns,
    maxTokens - (2 * maxChars) / CHARS_PER_TOKEN,
  );
  if (!earlier) return {};
  const limits = { maxChars, maxSourceTokens: maxTokens };
  const sessionSummary = await prepareSummary(runs, run, earlierRuns.at(-1), retainedRuns, limits);
  // A summary with `newMessages` is added to the history by its `compacted` record.
  const summaryMessages = sessionSummary && !sessionSummary.newMessages ? toSummaryMessages(sessionSummary) : [];
  return { earlier: { ...earlier, messages: [...summaryMessages, ...earlier.messages] }, sessionSummary };
}

/** Returns the summary of `lastRun`, extended by the turns that are neither in it nor among `retainedRuns`. */
async function prepareSummary(
  runs: RunStore,
  run: Run,
  lastRun: Run | undefined,
  retainedRuns: Run[],
  { maxChars, maxSourceTokens }: { maxChars: number; maxSourceTokens: number },
): Promise<SessionSummary | undefined> {
  const storedSummary = lastRun?.agentSnapshot?.sessionSummary;
  const previousSummary = storedSummary && (await isReusable(runs, storedSummary)) ? storedSummary : undefined;
  const coveredIds = previousSummary?.runIds ?? [];
  const retainedIds = retainedRuns.map(({ id }) => id);
  const candidateIds = new Set([
    ...(storedSummary?.runIds.slice(-MAX_REBUILT_RUNS) ?? []),
    ...(lastRun?.earlierRunIds ?? []),
    ...run.earlierRunIds,
  ]);
  const evictedIds = candidateIds.difference(new Set([...coveredIds, ...retainedIds, run.id]));
  const evictedRuns = await readEarlierRuns(runs, { ...run, earlierRunIds: [...evictedIds] });
  if (evictedRuns.length === 0) return previousSummary;
  const turns = evictedRuns.map((evictedRun) => listOwnMessages(evictedRun).map(omitReasoning));
  return {
    runIds: [...coveredIds, ...evictedRuns.map(({ id }) => id)],
    text: previousSummary?.text ?? '',
    writes: [...(previousSummary?.writes ?? []), ...evictedRuns.flatMap(listWrites)],
    replyCount: (previousSummary?.replyCount ?? 0) + countReplies(turns.flat()),
    maxChars,
    newMessages: fitTurns(turns, maxSourceTokens).flat(),
  };
}

/** No text can be removed from a summary, so one that covers a deleted or expired run is rebuilt from the others. */
async function isReusable(runs: RunStore, { runIds, newMessages }: SessionSummary): Promise<boolean> {
  if (newMessages || runIds.length >= MAX_SUMMARIZED_RUNS) return false;
  return (await Promise.all(runIds.map((id) => runs.exists(id)))).every(Boolean);
}

/** Returns the messages that precede the turns in the window. */
function toSummaryMessages({ text, writes, replyCount, maxChars }: SessionSummary): Message[] {
  return [
    createUserMessage(MODEL_MESSAGES.conversationStart),
    ...createSummaryMessages([text, formatWrites(writes, maxChars)], replyCount),
  ];
}

export function planSessionCompaction(summary: SessionSummary): CompactionPlan {
  const { text, maxChars, newMessages = [] } = summary;
  const previousMessages = text ? toSummaryMessages({ ...summary, writes: [] }) : [];
  return {
    cause: 'session',
    sourceMessages: newMessages.length > 0 ? [...previousMessages, ...newMessages] : [],
    maxSummaryChars: maxChars,
    fallbackSummary: buildFallbackSummary(text, newMessages, maxChars),
    buildMessages: (newText) => toSummaryMessages({ ...summary, text: newText }),
  };
}
