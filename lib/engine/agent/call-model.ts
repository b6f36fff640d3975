import type { AgentManifest } from '../../core/manifest/agent.ts';
import type { ModelConfig } from '../../core/manifest/model.ts';
import { createUserMessage, getMessageCalls, getMessageText, type StopReason } from '../../core/messages/messages.ts';
import type { JsonSchema } from '../../core/util/json.ts';
import type { ModelReply } from '../../models/model.ts';
import { canRaiseOutputLimit } from '../../models/output-limit.ts';
import type { ModelResponseRecord } from '../../runs/log/records.ts';
import { getAgentSnapshot, type Run } from '../../runs/log/run.ts';
import { getUnmaskedRun } from '../../runs/masking/views.ts';
import { buildTranscript, buildTranscriptWithDrafts } from '../../runs/projections/transcript.ts';
import { canCompactAfterOverflow, isCompactionDue } from '../compaction/trigger.ts';
import { commitRecord } from '../lifecycle/commit.ts';
import type { DeployedDefinition, Services } from '../services.ts';
import {
  createModelErrorRecord,
  generateReply,
  handleModelError,
  isRequestCurrent,
  type ModelCallResult,
  type ModelPrompt,
} from './generate-reply.ts';

export interface ModelCallOptions extends Pick<ModelResponseRecord, 'purpose' | 'note'> {
  schema?: JsonSchema;
}

/**
 * Makes at most one model call and records its reply. If the context must be compacted first, that is the call, and
 * the returned run has no new turn, so the caller must call this function again.
 */
export async function callModel(
  services: Services,
  deployedDefinition: DeployedDefinition,
  run: Run,
  options: ModelCallOptions,
): Promise<ModelCallResult> {
  const { manifest } = deployedDefinition;
  const { purpose, note: runtimeMessage } = options;
  if (isCompactionDue(run, manifest.model, purpose))
    return (await import('./compact-context.ts')).compactContext(services, deployedDefinition, run);

  const generation = await generateReply(services, deployedDefinition, run, buildPrompt(run, manifest, options), {
    isStreamed: run.created.stream && purpose !== 'format',
  });
  if ('reply' in generation) {
    const { reply, durationMs } = generation;
    const stop = correctStopReason(reply, manifest.model, runtimeMessage);
    const responseRecord = { type: 'replied' as const, purpose, note: runtimeMessage, ...reply, stop, durationMs };
    return { run: await recordModelResponse(services, deployedDefinition, run, responseRecord) };
  }
  const { error } = generation;
  if (!error) return generation;
  // A discarded reply (`error.usage` is set) means that the server silently drops input, which the user must fix.
  if (error.kind !== 'context_full' || error.usage || !canCompactAfterOverflow(run))
    return handleModelError(services, generation.run, error);
  return commitRecord(services, generation.run, (latestRun) =>
    isRequestCurrent(latestRun, run) ? createModelErrorRecord(error.kind, error.message) : undefined,
  );
}

function buildPrompt(
  runSnapshot: Run,
  { model }: AgentManifest,
  { purpose, note: runtimeMessage, schema }: ModelCallOptions,
): ModelPrompt {
  // The prompt and tool results are masked in both views. The unmasked view has the model's replies verbatim.
  const run = getUnmaskedRun(runSnapshot);
  const { output, prefetch, interactive } = getAgentSnapshot(run);
  const history = purpose === 'format' ? buildTranscriptWithDrafts(run) : buildTranscript(run);
  return {
    messages: runtimeMessage ? [...history, createUserMessage(runtimeMessage)] : history,
    answer: purpose === 'step' ? undefined : { schema },
    outputSchema: output && 'schema' in output ? output.schema : undefined,
    isAnswerExpected: !interactive && Boolean(prefetch?.calls.length),
    raiseOutputLimit: run.turns.slice(-1).some((turn) => canRaiseOutputLimit(turn, model)),
  };
}

function correctStopReason(
  { stop, message, usage }: ModelReply,
  { contextWindow }: ModelConfig,
  runtimeMessage: string | undefined,
): StopReason {
  // A small model may echo `runtimeMessage` instead of following it, which must not become the run's answer.
  if (stop === 'done' && getMessageText(message).trim() === runtimeMessage) return 'malformed';
  // Most protocols have one stop reason for the output limit and for a full context window.
  return stop === 'truncated' && usage.inputTokens + usage.outputTokens >= contextWindow ? 'context_full' : stop;
}

async function recordModelResponse(
  services: Services,
  { manifest }: DeployedDefinition,
  runSnapshot: Run,
  reply: Omit<ModelResponseRecord, 'screenings'>,
): Promise<Run> {
  const { log } = services;
  // The schema validator is this function's largest import, so it is loaded only for a reply with tool calls.
  const hasCalls = getMessageCalls(reply.message).length > 0;
  const decisions = hasCalls
    ? await (await import('./authorize-reply.ts')).authorizeToolCalls(
        services,
        getUnmaskedRun(runSnapshot),
        manifest,
        reply,
      )
    : [];
  const { run } = await commitRecord(services, runSnapshot, (latestRun) =>
    isRequestCurrent(latestRun, runSnapshot)
      ? { ...reply, screenings: decisions }
      : { type: 'charged', usage: reply.usage },
  );
  const { message, stop, durationMs, usage } = reply;
  log('model replied', { runId: run.id, model: message.model, stop, durationMs, ...usage });
  return run;
}
