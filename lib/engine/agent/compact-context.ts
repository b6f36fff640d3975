import type { AgentManifest } from '../../core/manifest/agent.ts';
import { createUserMessage, getMessageCalls, getMessageText } from '../../core/messages/messages.ts';
import { SUMMARY_REQUEST } from '../../core/templates/summary-tag.ts';
import { getModelCapabilities } from '../../models/capabilities.ts';
import type { ModelErrorKind, ModelReply } from '../../models/model.ts';
import type { CompactionRecord, ToolSnapshot } from '../../runs/log/records.ts';
import { getAgentSnapshot, type Run } from '../../runs/log/run.ts';
import { getMaskedRun, getMasker } from '../../runs/masking/views.ts';
import { readEarlierRuns } from '../../runs/sessions/sessions.ts';
import { listWrites } from '../compaction/call-lists.ts';
import { type CompactionPlan, planCompaction } from '../compaction/plan.ts';
import { planSessionCompaction } from '../compaction/session-summary.ts';
import { commitRecord } from '../lifecycle/commit.ts';
import { shortenText } from '../lifecycle/fit-turns.ts';
import type { DeployedDefinition, Services } from '../services.ts';
import { generateReply, handleModelError, isRequestCurrent, type ModelCallResult } from './generate-reply.ts';
import { toSnapshotTool } from './tool-snapshot.ts';

/** Fewer than the state machine's retries, so that a failing summary never ends the run. */
const MAX_SUMMARY_RETRIES = 2;
/** Both are higher than the real ratios, because models exceed a word limit. */
const CHARS_PER_WORD = 10;
const TOKENS_PER_WORD = 2.5;
/** The next call would fail in the same way, so the run fails with its context intact, and can be resumed. */
const ACCOUNT_ERROR_KINDS: ModelErrorKind[] = ['auth', 'access', 'quota'];

/** Appends one `compacted` record, after at most one model call. If that call fails, the summary is an excerpt. */
export async function compactContext(
  services: Services,
  deployedDefinition: DeployedDefinition,
  runSnapshot: Run,
): Promise<ModelCallResult> {
  const { manifest } = deployedDefinition;
  const { plan, addedTool } = await loadCompactionPlan(services, manifest, runSnapshot);
  const maxWords = Math.min(plan.maxSummaryChars / CHARS_PER_WORD, manifest.model.maxOutputTokens / TOKENS_PER_WORD);
  const request = `${SUMMARY_REQUEST} Use at most ${Math.ceil(maxWords)} words.`;
  const generation =
    plan.sourceMessages.length === 0
      ? { run: runSnapshot }
      : await generateReply(services, deployedDefinition, runSnapshot, {
          messages: [...plan.sourceMessages, createUserMessage(request)],
          // Claude's cache of the messages depends on the tool choice, so there only `request` forbids calls.
          answer: getModelCapabilities(manifest.model).cachePoints === 'all' ? undefined : {},
        });
  if (!('reply' in generation)) {
    const { run, outcome, error } = generation;
    if (outcome) return { run, outcome };
    if (error && (error.retryable ? countRetries(run) < MAX_SUMMARY_RETRIES : ACCOUNT_ERROR_KINDS.includes(error.kind)))
      return handleModelError(services, run, error);
    if (error) services.log('summary failed', { runId: run.id, error: error.message }, 'warn');
  }

  const { reply, durationMs } = 'reply' in generation ? generation : {};
  const summary = reply && findSummaryText(reply);
  const text = summary
    ? shortenText(getMasker(runSnapshot).maskGeneratedValue(summary) as string, plan.maxSummaryChars)
    : plan.fallbackSummary;
  const { cause } = plan;
  const usage = reply?.usage;
  const record: CompactionRecord = {
    type: 'compacted',
    cause,
    text,
    isFallback: !summary,
    messages: plan.buildMessages(text),
    addedTool,
    usage,
    durationMs,
  };
  const { run } = await commitRecord(services, runSnapshot, (latestRun) =>
    isRequestCurrent(latestRun, runSnapshot) ? record : usage && { type: 'charged', usage },
  );
  if (run.compactions.length > runSnapshot.compactions.length)
    services.log('context compacted', { runId: run.id, cause, isFallback: !summary, ...usage });
  return { run };
}

async function loadCompactionPlan(
  { runs }: Services,
  manifest: AgentManifest,
  run: Run,
): Promise<{ plan: CompactionPlan; addedTool?: ToolSnapshot }> {
  const { sessionSummary, tools } = getAgentSnapshot(run);
  if (sessionSummary?.newMessages) return { plan: planSessionCompaction(sessionSummary) };
  const sessionWrites = [
    ...(sessionSummary?.writes ?? []),
    ...[...(await readEarlierRuns(runs, run)), run].map(getMaskedRun).flatMap(listWrites),
  ];
  // A turn can be both in the summary and among the earlier runs, where its outcomes are more recent.
  const writes = [...new Map(sessionWrites.map((write) => [write.id, write])).values()];
  const readerTool =
    run.calls.size > 0 ? manifest.tools.find(({ runner }) => runner === 'analyse_tool_result') : undefined;
  // An agent whose results are all small starts without that tool. The new prefix allows the tool list to change.
  const isReaderToolMissing = readerTool && !tools.some(({ name }) => name === readerTool.name);
  return {
    plan: planCompaction(run, manifest.model, writes, readerTool?.name),
    addedTool: isReaderToolMissing ? toSnapshotTool(readerTool, readerTool) : undefined,
  };
}

/** Returns an empty string unless `reply` is a complete summary. A small model may echo the request. */
function findSummaryText({ message, stop }: ModelReply): string {
  const text = getMessageText(message).trim();
  return stop === 'done' && getMessageCalls(message).length === 0 && !text.startsWith(SUMMARY_REQUEST) ? text : '';
}

function countRetries({ records }: Run): number {
  const lastProgressIndex = records.findLastIndex(({ type }) => type !== 'modelFailed' && type !== 'charged');
  return records.slice(lastProgressIndex + 1).filter((record) => 'code' in record && record.code !== 'context_full')
    .length;
}
