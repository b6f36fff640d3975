import type { ManifestBase } from '../../core/manifest/agent.ts';
import type { TemplateScope } from '../../core/manifest/template.ts';
import { MissingValueError } from '../../core/templates/render.ts';
import type { ToolCallDecision } from '../../runs/log/records.ts';
import { getRunCall, isCurrentAttempt, type Run } from '../../runs/log/run.ts';
import { getUnmaskedRun } from '../../runs/masking/views.ts';
import { commitRecord } from '../lifecycle/commit.ts';
import { MODEL_MESSAGES } from '../model-messages.ts';
import { authorizeCall, rejectCall } from '../policy/authorize-call.ts';
import { type DeployedTool, findDeployedTool, isAuthorizationStale } from '../policy/deployed-tools.ts';
import { computeToolFingerprint } from '../policy/tool-fingerprint.ts';
import type { LifecycleServices } from '../services.ts';

const TOOL_CHANGED_REJECTION: ToolCallDecision = rejectCall(MODEL_MESSAGES.toolChanged);

/**
 * Authorizes the call `callId` against the deployed tool if its authorization is stale. Approval is requested again,
 * because the tool definition may have changed, or a later write has status `unknown`.
 */
export async function reauthorizeCall(
  services: LifecycleServices,
  runSnapshot: Run,
  manifest: ManifestBase,
  {
    attempt,
    callId,
    scope,
    maskedScope,
  }: { attempt: number; callId: string; scope: TemplateScope; maskedScope?: TemplateScope },
): Promise<Run> {
  const findStaleTool = (run: Run): DeployedTool | undefined => {
    const tool = findDeployedTool(run, manifest, getRunCall(run, callId));
    return isCurrentAttempt(run, attempt) && isAuthorizationStale(getRunCall(run, callId), tool) ? tool : undefined;
  };
  const tool = findStaleTool(runSnapshot);
  if (!tool) return runSnapshot;
  const { input, stepKey, approval } = getRunCall(getUnmaskedRun(runSnapshot), callId);
  const maskedRequest = maskedScope && { input: getRunCall(runSnapshot, callId).input, scope: maskedScope };
  const request = { tool, input, scope, masked: maskedRequest, stepKey, callId, isRenewal: approval !== undefined };
  const decision = await authorizeCall(services, runSnapshot, manifest, request).catch((error: unknown) => {
    if (error instanceof MissingValueError) return TOOL_CHANGED_REJECTION;
    throw error;
  });
  const { run } = await commitRecord(
    services,
    runSnapshot,
    (latestRun) =>
      findStaleTool(latestRun) && {
        type: 'rescreened',
        callId,
        fingerprint: computeToolFingerprint(tool),
        ...(decision.refusal && tool.isUnverified ? TOOL_CHANGED_REJECTION : decision),
      },
  );
  return run;
}
