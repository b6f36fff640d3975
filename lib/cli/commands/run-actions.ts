import type { Result } from '../../client/index.ts';
import { listTargetRequirements } from '../../compiler/notify.ts';
import { type Json, parseJson } from '../../core/util/json.ts';
import { findDeployedTool } from '../../engine/policy/deployed-tools.ts';
import { isAwaitingDecision } from '../../runs/log/run.ts';
import { CHILD_SEPARATOR, findCallByApprovalId } from '../../runs/projections/pending.ts';
import { type Environment, listMissingVariables } from '../../runtime/local/secrets.ts';
import { DecisionReporter } from '../decision-reporter.ts';
import { getExitCode, UsageError } from '../exit.ts';
import { followRunInteractively } from '../follow-run.ts';
import { printOutcome } from '../output/report.ts';
import { printJson } from '../output/terminal.ts';
import { selectApproval } from '../select-approval.ts';
import { type CommandTarget, type TargetOptions, withTarget } from '../target.ts';

interface RunActionOptions extends TargetOptions {
  json?: boolean;
  comment?: string;
}

export const approveCall = createDecisionCommand(true);
export const denyCall = createDecisionCommand(false);

function createDecisionCommand(isApproved: boolean) {
  return (env: Environment, runId: string, pendingId: string | undefined, options: RunActionOptions): Promise<number> =>
    applyAndFollowRun(env, runId, options, async (target, initialResult, decisionReporter) => {
      const id = await selectApproval(target, initialResult, isApproved ? 'approve' : 'deny', pendingId);
      if (isApproved) await checkSecrets(env, target, runId, id);
      await target.client.decide(runId, id, { approved: isApproved, comment: options.comment });
      decisionReporter.addApproval(runId, id);
    });
}

export function resolveWrite(
  env: Environment,
  runId: string,
  callId: string | undefined,
  options: RunActionOptions & { succeeded?: boolean; failed?: boolean; output?: string },
): Promise<number> {
  const { succeeded = false, failed, comment } = options;
  if (!succeeded && !failed)
    throw new UsageError('Pass --succeeded if the write was applied, or --failed if it was not.');
  const output = options.output === undefined ? undefined : parseOutput(options.output);
  return applyAndFollowRun(env, runId, options, ({ client }, initialResult) =>
    client.resolve(runId, callId ?? getSingleUnknownWriteId(initialResult), { succeeded, output, comment }),
  );
}

export function replyToRun(env: Environment, runId: string, text: string, options: RunActionOptions): Promise<number> {
  return applyAndFollowRun(env, runId, options, ({ client }) => client.sendMessage(runId, { text }));
}

export function resumeRunCommand(env: Environment, runId: string, options: RunActionOptions): Promise<number> {
  return applyAndFollowRun(env, runId, options, ({ client }) => client.resume(runId, { comment: options.comment }));
}

/**
 * Calls `applyAction`, then follows the run. Locally it follows the waiting parent workflow instead, if there is
 * one, since no other process would execute that workflow.
 */
function applyAndFollowRun(
  env: Environment,
  runId: string,
  options: RunActionOptions,
  applyAction: (target: CommandTarget, initialResult: Result, decisionReporter: DecisionReporter) => Promise<unknown>,
): Promise<number> {
  return withTarget(env, options, async (target) => {
    const { client } = target;
    await prepareLocalRun(target, runId);
    const initialResult = await client.getRun(runId);
    const parentRun =
      target.local && initialResult.parentRunId ? await client.getRun(initialResult.parentRunId) : undefined;
    const decisionReporter = new DecisionReporter(client);
    await applyAction(target, initialResult, decisionReporter);
    // `applyAction` may have resumed an ended `parentRun`, so read it again.
    const followedRun =
      parentRun && (!parentRun.endedAt || !(await client.getRun(parentRun.runId)).endedAt) ? parentRun : initialResult;
    const result = await followRunInteractively(target, followedRun.runId, {
      afterEventId: followedRun.lastEventId,
      decisionReporter,
    });
    if (options.json) printJson(result);
    else await printOutcome(result, target);
    return getExitCode(result);
  });
}

/** Compiles the run's definition first, so that a compile error fails the command before the action is recorded. */
async function prepareLocalRun({ local: localTarget }: CommandTarget, runId: string): Promise<void> {
  if (!localTarget) return;
  const run = await localTarget.runtime.closeIfAbandoned(await localTarget.runtime.runs.read(runId));
  localTarget.catalog.set(run.created.agent, await localTarget.runtime.getDeployedDefinition(run.created));
}

/**
 * Throws if a secret of the call's tool is unset. A decision is final, so it must not be recorded if the tool
 * cannot run.
 */
async function checkSecrets(env: Environment, target: CommandTarget, runId: string, pendingId: string): Promise<void> {
  const runtime = target.local?.runtime;
  if (!runtime) return;
  const run = await runtime.runs.read(runId);
  const [callId = '', childPendingId] = pendingId.split(CHILD_SEPARATOR);
  const call = findCallByApprovalId(run, callId);
  if (call?.child && childPendingId) return checkSecrets(env, target, call.child.runId, childPendingId);
  const tool =
    call && isAwaitingDecision(call)
      ? findDeployedTool(run, (await runtime.getDeployedDefinition(run.created)).manifest, call)
      : undefined;
  const notificationSecrets = tool?.approval.notify
    .flatMap(listTargetRequirements)
    .flatMap((requirement) => (requirement.kind === 'secret' ? requirement.name : []));
  const unsetVariables = listMissingVariables(
    env,
    tool?.needs.filter(
      (requirement) => requirement.kind === 'secret' && !notificationSecrets?.includes(requirement.name),
    ) ?? [],
  );
  if (unsetVariables.length > 0)
    throw new UsageError(
      `${tool?.name} requires ${unsetVariables.join(' and ')}. Set it in the environment or in .env, and approve again.`,
    );
}

function getSingleUnknownWriteId({ runId, steps }: Result): string {
  const calls = steps.flatMap(({ toolCalls }) => toolCalls).filter(({ status }) => status === 'unknown');
  const [firstCall, ...otherCalls] = calls;
  if (!firstCall) throw new UsageError(`Run ${runId} has no write with status "unknown".`);
  if (otherCalls.length === 0) return firstCall.id;
  const lines = calls.map(({ id, tool }) => `  ${id}  ${tool}`);
  throw new UsageError(
    `Run ${runId} has ${calls.length} writes with status "unknown". Pass one of these ids as callId, after runId:\n${lines.join('\n')}`,
  );
}

function parseOutput(text: string): Json {
  try {
    return parseJson(text);
  } catch (error) {
    throw new UsageError(`--output is not JSON: ${(error as Error).message}`);
  }
}
