import {
  type AssistantPart,
  createUserMessage,
  getMessageText,
  type Message,
  type ToolMessage,
  type UserPart,
} from '../../core/messages/messages.ts';
import { escapeFeedbackTags } from '../../core/templates/feedback-tag.ts';
import { formatPrefetchText } from '../../core/templates/prefetch-text.ts';
import { stringifyJson, toText } from '../../core/util/json.ts';
import { minifyJsonText } from '../../core/util/json-text.ts';
import type { CallResult, StoredResult } from '../log/records.ts';
import {
  findCompaction,
  getAgentSnapshot,
  listPrefetchedCalls,
  type Run,
  type RunCall,
  type RunTurn,
} from '../log/run.ts';
import { getMaskedRun } from '../masking/views.ts';
import { getEffectiveResult } from './result.ts';

/**
 * Returns the conversation as the model sees it. It is append-only between compactions, which prompt caches and
 * reasoning signatures require.
 */
export function buildTranscript(run: Run): Message[] {
  const { earlier: sessionHistory, feedback } = getAgentSnapshot(run);
  const compaction = findCompaction(run);
  const earlierMessages = sessionHistory?.messages ?? [];
  const laterMessages = listMessageGroups(run, compaction?.groupCount).flat();
  if (feedback === undefined)
    return [...(compaction?.messages ?? [...earlierMessages, buildTaskMessage(run)]), ...laterMessages];
  const [task, ...retainedMessages] = compaction?.messages ?? [buildTaskMessage(run)];
  return [
    ...(compaction ? [] : earlierMessages.map(escapeMessage)),
    task as Message,
    ...retainedMessages.map(escapeMessage),
    // The model's replies are signed, so they must be sent back verbatim.
    ...laterMessages.map((message) => (message.role === 'assistant' ? message : escapeMessage(message))),
  ];
}

export function buildTaskMessage(run: Run, { hasFeedback = true } = {}): Message {
  const { feedback, task, attached: attachedContent } = getAgentSnapshot(run);
  if (feedback === undefined) return createUserMessage(task, attachedContent?.parts);
  const taskText = [hasFeedback && feedback, escapeFeedbackTags(task)].filter(Boolean).join('\n\n');
  return createUserMessage(taskText, attachedContent?.parts.map(escapePart));
}

/**
 * Returns the messages of `run`, without the session's earlier turns. It omits the feedback, so that a later turn of
 * the session cannot see a label that was replaced or deleted.
 */
export function listOwnMessages(run: Run): Message[] {
  const { task, attached: attachedContent } = getAgentSnapshot(run);
  return [createUserMessage(task, attachedContent?.parts), ...listMessageGroups(run).flat()];
}

/**
 * Returns the messages that follow the task, from group `startIndex`. The first group has the prefetched results, and
 * each later one a turn or a user message, in log order.
 */
export function listMessageGroups(run: Run, startIndex = 0): Message[][] {
  const entries: (RunTurn | Run['userMessages'][number])[] = [...run.turns];
  for (const [index, userMessage] of run.userMessages.entries())
    entries.splice(userMessage.precedingTurnCount + index, 0, userMessage);
  const groups = entries.slice(Math.max(0, startIndex - 1)).map((entry) => {
    if (entry.type === 'said') return [createUserMessage(entry.text, entry.attached?.parts)];
    return entry.purpose === 'format' ? [] : toTurnMessages(run, entry);
  });
  return startIndex === 0 ? [listPrefetchMessages(run), ...groups] : groups;
}

/** Returns the message with the prefetched results that have been recorded, if the run has one. */
export function listPrefetchMessages(run: Run): Message[] {
  // The model did not write these arguments, so it must not see their unmasked values.
  const calls = listPrefetchedCalls(getMaskedRun(run)).filter(({ result }) => result);
  const results = calls.map((call) => ({ ...call, ...toToolResult(run, call) }));
  const text = formatPrefetchText(results, run.agentSnapshot?.prefetch?.notes ?? []);
  const parts = calls.flatMap(({ result }) => result?.attached?.parts ?? []);
  return text ? [createUserMessage(text, parts)] : [];
}

/** Returns the `format` turns of the current attempt. */
export function listOutputDrafts(run: Run): RunTurn[] {
  return run.turns.filter((turn) => turn.purpose === 'format' && turn.attempt === run.attempt);
}

/** Returns the transcript followed by the drafts, as text only, because they were generated with different settings. */
export function buildTranscriptWithDrafts(run: Run): Message[] {
  const drafts = listOutputDrafts(run).flatMap((draft) => {
    // A small model that receives its truncated draft repeats it, up to the same limit.
    const text = draft.stop === 'truncated' ? '(too long)' : getMessageText(draft.message).trim() || '(no answer)';
    return toTurnMessages(run, { ...draft, message: { ...draft.message, parts: [{ type: 'text', text }] }, calls: [] });
  });
  return [...buildTranscript(run), ...drafts];
}

/** Returns the results of the calls and attachments of `run`, without those of the session's earlier turns. */
export function listOwnResults(run: Run): StoredResult[] {
  return [
    ...[run.agentSnapshot, ...run.userMessages].flatMap((message) => message?.attached?.stored ?? []),
    ...[...run.calls.values()].flatMap(({ id, tool, input, result }) => (result ? [{ id, tool, input, result }] : [])),
  ];
}

function escapeMessage(message: Message): Message {
  if (message.role === 'user') return { ...message, parts: message.parts.map(escapePart) };
  if (message.role === 'assistant') return { ...message, parts: message.parts.map(escapePart) };
  return {
    ...message,
    results: message.results.map((result) => ({ ...result, text: escapeFeedbackTags(result.text) })),
  };
}

function escapePart<Part extends UserPart | AssistantPart>(part: Part): Part {
  if (part.type === 'text') return { ...part, text: escapeFeedbackTags(part.text) };
  return part.type === 'file' ? { ...part, name: escapeFeedbackTags(part.name) } : part;
}

function toTurnMessages(run: Run, { note: runtimeMessage, message, calls }: RunTurn): Message[] {
  const messages: Message[] = runtimeMessage ? [createUserMessage(runtimeMessage), message] : [message];
  if (calls.length > 0) messages.push({ role: 'tool', results: calls.map((call) => toToolResult(run, call)) });
  // Few provider protocols accept a file in a tool result.
  const parts = calls.flatMap(({ result }) => result?.attached?.parts ?? []);
  if (parts.length > 0) messages.push(createUserMessage('These are the files that you asked to read.', parts));
  return messages;
}

function toToolResult(run: Run, call: RunCall): ToolMessage['results'][number] {
  // A resolution is sent to later runs of the session, but must not change messages already sent to this run's model.
  const result = run.closed ? getEffectiveResult(run, call) : call.result;
  if (!result) throw new Error(`Call ${call.id} of run ${run.id} has no result yet`);
  const isSkippedByDryRun = run.created.dryRun && result.status === 'cancelled';
  return { text: formatResult(result), isError: result.status !== 'ok' && !isSkippedByDryRun };
}

function formatResult({ output, isSpacedJson, responseMetadata, appendix }: CallResult): string {
  const metadata = responseMetadata && `Response metadata: ${stringifyJson(responseMetadata)}`;
  const text = isSpacedJson ? minifyJsonText(toText(output)) : toText(output);
  return [text, metadata, appendix].filter((section) => section !== undefined).join('\n\n');
}
