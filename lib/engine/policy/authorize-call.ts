import { describeRepeatedWrite } from '../../core/approvals/describe.ts';
import type { ManifestBase } from '../../core/manifest/agent.ts';
import { splitQuery } from '../../core/manifest/result-query.ts';
import type { TemplateScope } from '../../core/manifest/template.ts';
import { isSkippedInDryRun } from '../../core/manifest/tool.ts';
import { UnsafeValueError } from '../../core/templates/embed.ts';
import type { Json, JsonObject } from '../../core/util/json.ts';
import type { ApprovalRequest, ToolCallDecision } from '../../runs/log/records.ts';
import { getArguments, getMode, type Run, toTemplateScope } from '../../runs/log/run.ts';
import type { RunStore } from '../../runs/log/store.ts';
import { getMaskedRun, getUnmaskedRun } from '../../runs/masking/views.ts';
import type { Stores } from '../../runs/stores.ts';
import { MODEL_MESSAGES } from '../model-messages.ts';
import { resolveArguments } from './arguments.ts';
import { type DeployedTool, omitFixedArguments } from './deployed-tools.ts';
import { maskArguments } from './masked-rendering.ts';
import { describeMaskedArgument } from './outbound.ts';
import { bindOutboundReferences } from './outbound-references.ts';
import { findRepeatedWrite } from './unknown-writes.ts';
import { hasUrlSource } from './url-sources.ts';
import { findWaiver, loadRuleResults } from './waiver.ts';

const APPROVAL_REASONS = {
  renewal:
    "This call was approved before, and has not run. Stepagent was upgraded since, and the tool's definition may have changed too: check what it does now.",
  unverified: "Stepagent was upgraded during this run, and the tool's definition may have changed too.",
  composedUrl:
    'This URL is not in the task, the input or an earlier result. A model composed it, so it may exfiltrate data.',
};

export interface AuthorizationRequest {
  tool: DeployedTool;
  /** The arguments as the model or the workflow step supplied them. */
  input: Json;
  scope: TemplateScope;
  /** For a workflow step, `input` and `scope` computed from the run's masked request. */
  masked?: { input: Json; scope: TemplateScope };
  /** Set for a workflow step. */
  stepKey?: string;
  /** For a workflow step, whether its arguments contain no model-generated text. */
  isAuthored?: boolean;
  /** Set if the call was authorized before. */
  callId?: string;
  /** Whether an approval was requested before, under an authorization that is now stale. */
  isRenewal?: boolean;
}

/**
 * Decides whether a call runs, waits for an approval or is rejected. Every call of every agent, workflow and tool trial
 * is authorized here, and its runner receives exactly the arguments that this returns.
 */
export async function authorizeCall(
  stores: Stores,
  run: Run,
  manifest: ManifestBase,
  callRequest: AuthorizationRequest,
): Promise<ToolCallDecision> {
  const request = { ...callRequest, input: splitQuery(callRequest.tool, callRequest.input).input };
  const unmaskedRun = getUnmaskedRun(run);
  const scope = { ...request.scope, ...toTemplateScope(unmaskedRun.created) };
  const decision = await authorizeUnmaskedCall(stores, unmaskedRun, manifest, { ...request, scope });
  const args = getArguments(decision);
  if (!args) return decision;
  const maskedRequest = request.masked ?? {
    input: request.input,
    scope: { ...scope, ...toTemplateScope(getMaskedRun(run).created) },
  };
  const maskedArgs = run.views && maskArguments(request.tool, args, maskedRequest);
  const { approval } = decision;
  if (!approval) return { ...decision, maskedArgs };
  const { buildApprovalDetails } = await import('./approval-details.ts');
  const detailsRequest = { ...request, approval, scope, maskedArgs, maskedScope: maskedRequest.scope };
  const details = await buildApprovalDetails(stores.runs, run, detailsRequest);
  return { ...decision, maskedArgs, approval: { ...approval, ...details } };
}

async function authorizeUnmaskedCall(
  stores: Stores,
  run: Run,
  manifest: ManifestBase,
  request: AuthorizationRequest,
): Promise<ToolCallDecision> {
  const { tool, input, scope, isRenewal } = request;
  let fixed: DeployedTool['fixed'];
  try {
    fixed = bindOutboundReferences({ object: tool.fixed }, { run, tool, scope }).object;
    // The references in `tool.config` are bound at execution. They are validated now, so that they cannot fail after an
    // approval.
    bindOutboundReferences(tool.config, { run, tool, scope });
  } catch (error) {
    if (error instanceof UnsafeValueError) return rejectCall(error.message);
    throw error;
  }
  const argumentResolution = resolveArguments({ ...tool, fixed }, input, scope);
  if ('validationErrors' in argumentResolution)
    return rejectCall(`Invalid arguments: ${argumentResolution.validationErrors.join('; ')}`);
  const { args } = argumentResolution;
  // A step's input was checked when its references were bound, unless release 0.1.0 recorded the step attempt.
  const isInputValidated = request.stepKey !== undefined && run.created.keys !== undefined;
  const maskError =
    !isInputValidated && describeMaskedArgument(run, tool, omitFixedArguments(tool, input as JsonObject));
  if (maskError) return rejectCall(maskError);
  if (run.created.dryRun && isSkippedInDryRun(tool)) return { args };

  const mandatoryApproval = await findMandatoryApproval(stores.runs, run, manifest, request, args);
  if (!mandatoryApproval) {
    const results = await loadRuleResults(stores.runs, run, manifest, tool, request.callId);
    const waiver = findWaiver(tool, args, { ...scope, results });
    if (waiver) return waiver;
  }
  if (getMode(run) === 'express')
    return rejectCall([MODEL_MESSAGES.approvalUnavailable, mandatoryApproval?.reason].filter(Boolean).join(' '));
  const expiresAt = Math.min(stores.now() + tool.approval.expiresInMs, run.expiresAt);
  return { approval: { args, expiresAt, ...mandatoryApproval, isRenewal } };
}

export function rejectCall(message: string): ToolCallDecision {
  return { refusal: { status: 'error', message } };
}

/** Returns why the call requires an approval regardless of `tool.approval`, if it does. */
async function findMandatoryApproval(
  runs: RunStore,
  run: Run,
  manifest: ManifestBase,
  { tool, stepKey, isAuthored, isRenewal }: AuthorizationRequest,
  args: JsonObject,
): Promise<Pick<ApprovalRequest, 'reason' | 'earlierAttempt'> | undefined> {
  const isWrite = tool.effect === 'write';
  const repeatedWrite = isWrite && (await findRepeatedWrite(runs, run, { tool, args, stepKey }));
  if (repeatedWrite) {
    const earlierAttempt = { runId: repeatedWrite.runId, callId: repeatedWrite.callId };
    return { reason: describeRepeatedWrite(earlierAttempt), earlierAttempt };
  }
  if (isRenewal) return { reason: APPROVAL_REASONS.renewal };
  if (isWrite && tool.isUnverified) return { reason: APPROVAL_REASONS.unverified };
  const { urlArgument, fixed } = tool;
  if (!urlArgument || (isAuthored ?? Object.hasOwn(fixed, urlArgument))) return undefined;
  const url = String(args[urlArgument]);
  // The runner reports an invalid URL, and sends no request.
  return !URL.canParse(url) || (await hasUrlSource(runs, run, manifest, url))
    ? undefined
    : { reason: APPROVAL_REASONS.composedUrl };
}
