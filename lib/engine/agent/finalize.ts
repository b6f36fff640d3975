import type { OutputSpec } from '../../core/manifest/agent.ts';
import { getMessageText } from '../../core/messages/messages.ts';
import type { Json } from '../../core/util/json.ts';
import { describeRefusal } from '../../models/refusal.ts';
import { buildFormatPrompt, buildRepairPrompt } from '../../models/structured-output/instructions.ts';
import {
  createFailedOutcome,
  type RunClosedRecord,
  type RunOutcome,
  SUCCEEDED_OUTCOME,
} from '../../runs/log/records.ts';
import { getAgentSnapshot, isCurrentAttempt, listCurrentTurns, type Run, type RunTurn } from '../../runs/log/run.ts';
import { getUnmaskedRun } from '../../runs/masking/views.ts';
import { listOutputDrafts } from '../../runs/projections/transcript.ts';
import { toCaughtErrorOutcome } from '../lifecycle/caught-error.ts';
import { closeRun } from '../lifecycle/commit.ts';
import { buildExecutionOutput, type ExecutionOutput } from '../lifecycle/execution-output.ts';
import { findExceededLimit } from '../lifecycle/limits.ts';
import type { StatePayload } from '../lifecycle/state-payload.ts';
import { MODEL_MESSAGES } from '../model-messages.ts';
import type { Services } from '../services.ts';
import { callModel } from './call-model.ts';

type AgentRunConclusion = Pick<RunClosedRecord, 'ending' | 'output'>;
type ParsedAnswer = { output: Json } | { errors: string[] };

/** Handles the `Format` state: closes the run, with valid output if the model can produce it. */
export async function finalizeAgentRun(services: Services, payload: StatePayload): Promise<ExecutionOutput> {
  const { runId, attempt } = payload;
  let run = await services.runs.read(runId);
  if (isCurrentAttempt(run, attempt)) {
    const { run: concludedRun, ...conclusion } = await concludeAgentRun(services, run, payload);
    run = await closeRun(services, concludedRun, attempt, conclusion);
  }
  if (run.closed && (await services.getDeployedDefinition(run.created)).manifest.longTerm)
    await trySaveRunMemory(services, run);
  return buildExecutionOutput(run, attempt);
}

/**
 * Closes `run` as succeeded, if its last reply is a valid answer. Otherwise returns undefined, because the `Format`
 * state may have to call the model.
 */
export async function tryCloseAnsweredRun(services: Services, run: Run): Promise<Run | undefined> {
  const { output: expectedOutput, interactive } = getAgentSnapshot(run);
  if (interactive) return undefined;
  const answer = await parseFinalAnswer(listCurrentTurns(getUnmaskedRun(run)).at(-1), expectedOutput);
  if ('errors' in answer) return undefined;
  return closeRun(services, run, run.attempt, { ending: SUCCEEDED_OUTCOME, output: answer.output });
}

/** Logs an error instead of throwing it: the run has already ended, and its execution must not fail. */
async function trySaveRunMemory(services: Services, run: Run): Promise<void> {
  const { saveRunMemory } = await import('./save-memory.ts');
  await saveRunMemory(services, run).catch((error: Error) =>
    services.log('remembering failed', { runId: run.id, error: error.message }, 'warn'),
  );
}

async function concludeAgentRun(
  services: Services,
  runSnapshot: Run,
  payload: StatePayload,
): Promise<AgentRunConclusion & { run: Run }> {
  const { ending: outcome, caught: caughtError, attempt } = payload;
  let run = runSnapshot;
  const buildConclusionWithoutOutput = (fallbackOutcome: RunOutcome): AgentRunConclusion & { run: Run } => {
    // Output is optional for an incomplete run, so that run keeps its original stop reason.
    return { run, ending: outcome?.status === 'incomplete' ? outcome : fallbackOutcome, output: null };
  };
  if (caughtError || !outcome) return buildConclusionWithoutOutput(toCaughtErrorOutcome(caughtError));
  if (outcome.status === 'failed') return buildConclusionWithoutOutput(outcome);

  const expectedOutput = run.agentSnapshot?.output;
  const isInteractive = run.agentSnapshot?.interactive !== undefined;
  if (!expectedOutput && (isInteractive || outcome.status === 'incomplete'))
    return buildConclusionWithoutOutput(outcome);
  for (;;) {
    const unmaskedRun = getUnmaskedRun(run);
    const drafts = listOutputDrafts(unmaskedRun);
    const parsedAnswer = await parseFinalAnswer(
      drafts.at(-1) ?? (isInteractive ? undefined : listCurrentTurns(unmaskedRun).at(-1)),
      expectedOutput,
    );
    if ('output' in parsedAnswer) return { run, ending: outcome, output: parsedAnswer.output };
    if (!expectedOutput && drafts.length > 0 && run.calls.size > 0) return { run, ending: outcome, output: null };
    if (drafts.length >= (expectedOutput ? 2 : 1)) {
      return buildConclusionWithoutOutput(
        createFailedOutcome('invalid_output', `The model returned no valid answer: ${parsedAnswer.errors.join('; ')}`),
      );
    }

    const deployedDefinition = await services.getDeployedDefinition(run.created);
    const exceededLimit = findExceededLimit(run, deployedDefinition.manifest.model, services.now());
    if (exceededLimit) return buildConclusionWithoutOutput({ status: 'incomplete', stopReason: exceededLimit });
    const runtimeMessage =
      drafts.length > 0
        ? buildRepairPrompt(parsedAnswer.errors)
        : expectedOutput
          ? buildFormatPrompt(expectedOutput)
          : MODEL_MESSAGES.answer;
    const schema = expectedOutput && 'schema' in expectedOutput ? expectedOutput.schema : undefined;
    const modelCall = await callModel(services, deployedDefinition, run, {
      purpose: 'format',
      note: runtimeMessage,
      schema,
    });
    run = modelCall.run;
    if (modelCall.outcome || !isCurrentAttempt(run, attempt))
      return buildConclusionWithoutOutput(modelCall.outcome ?? outcome);
  }
}

async function parseFinalAnswer(
  turn: RunTurn | undefined,
  expectedOutput: OutputSpec | undefined,
): Promise<ParsedAnswer> {
  const text = turn ? getMessageText(turn.message).trim() : '';
  if (turn?.stop === 'truncated') return { errors: ['it was truncated at the output limit, so make it shorter'] };
  if (turn?.stop === 'refused') return { errors: [describeRefusal(turn)] };
  if (!text || turn?.stop !== 'done' || turn.calls.length > 0) return { errors: ['there was no final answer'] };
  if (!expectedOutput) return { output: null };
  if ('format' in expectedOutput) return { output: text };
  const { parseAnswer } = await import('../../models/structured-output/answer.ts');
  return parseAnswer(text, expectedOutput.schema);
}
