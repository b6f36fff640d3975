import type { Context } from 'hono';
import type { Approval } from '../core/approvals/approval.ts';
import { toSingleLine } from '../core/approvals/describe.ts';
import { type ApprovalDecision, decideCall } from '../engine/approvals/decide-call.ts';
import type { LifecycleServices } from '../engine/services.ts';
import { isApprovalSignatureValid } from '../runs/approval-link.ts';
import { ConflictError } from '../runs/conflict.ts';
import { addEarlierOutcome } from '../runs/earlier-attempt.ts';
import type { Run } from '../runs/log/run.ts';
import { findApproval } from '../runs/projections/approval.ts';
import { findCallByApprovalId } from '../runs/projections/pending.ts';
import { isRunId } from './access.ts';
import { MAX_NAME_CHARS, renderApprovalPage, renderErrorPage } from './approval-markup.ts';
import { MAX_COMMENT_CHARS } from './contract/limits.ts';
import { HttpError, toHttpError } from './http-error.ts';
import { getPathParameter, readBytes } from './request.ts';

const LINK_ACTOR = 'approval link';
/** Most writes finish soon after their approval. One that waits for a concurrency slot is polled less often. */
const FAST_REFRESH_PERIOD_MS = 30_000;
const REFRESH_SECONDS = { fast: 1, slow: 10 };

/** Only a POST records a decision, because mail scanners and chat apps send GET requests to links. */
export async function handleApprovalPage(services: LifecycleServices, honoContext: Context): Promise<Response> {
  try {
    const { run, approval } = await readLinkedApproval(services, honoContext);
    if (honoContext.req.method === 'POST') return await submitDecision(services, honoContext, approval);
    const nowMs = services.now();
    return await renderApprovalPage(approval, { nowMs, refreshSeconds: getRefreshSeconds(run, approval, nowMs) });
  } catch (error) {
    const { status, message } = toHttpError(error as Error, services.log);
    return renderErrorPage(status, message);
  }
}

async function readLinkedApproval(
  { runs, now }: LifecycleServices,
  honoContext: Context,
): Promise<{ run: Run; approval: Approval }> {
  const [runId, approvalId] = [getPathParameter(honoContext, 'runId'), getPathParameter(honoContext, 'callId')];
  const run = isRunId(runId) ? await runs.find(runId) : undefined;
  const isSigned = run && isApprovalSignatureValid(run, approvalId, getPathParameter(honoContext, 'signature'));
  const approval = isSigned && findApproval(run, approvalId, now());
  if (!approval) throw new HttpError(404, 'Check that the full URL was copied. Its run may also have been deleted.');
  return { run, approval: await addEarlierOutcome(runs, approval) };
}

/** Redirects to the page, so that a reload sends no form. */
async function submitDecision(
  services: LifecycleServices,
  honoContext: Context,
  { runId, id }: Approval,
): Promise<Response> {
  const decision = parseDecisionForm(new URLSearchParams((await readBytes(honoContext)).toString()));
  try {
    await decideCall(services, runId, id, decision);
  } catch (error) {
    if (!(error instanceof ConflictError)) throw error;
    const { approval } = await readLinkedApproval(services, honoContext);
    // A double click sends the form twice, and the browser displays only the second response.
    const isRepeat =
      approval.status === (decision.approved ? 'approved' : 'denied') && approval.decision?.by === decision.by;
    if (!isRepeat) return renderApprovalPage(approval, { nowMs: services.now(), isDecisionRejected: true });
  }
  // The URL is relative, because API Gateway removes the stage from the path.
  return honoContext.redirect(`./${getPathParameter(honoContext, 'signature')}`, 303);
}

function parseDecisionForm(form: URLSearchParams): ApprovalDecision {
  const decision = form.get('decision');
  const comment = form.get('comment')?.replaceAll('\r\n', '\n').trim() || undefined;
  const name = form.get('name')?.trim();
  if (decision !== 'approve' && decision !== 'deny') throw new HttpError(400, 'Go back, and choose Approve or Deny.');
  if (comment && comment.length > MAX_COMMENT_CHARS)
    throw new HttpError(400, `Go back, and shorten the comment to ${MAX_COMMENT_CHARS} characters.`);
  if (name && name.length > MAX_NAME_CHARS)
    throw new HttpError(400, `Go back, and shorten the name to ${MAX_NAME_CHARS} characters.`);
  // The name is last, so that no name can hide that it is unverified.
  const by = name ? `${LINK_ACTOR} (unverified name: ${toSingleLine(name)})` : LINK_ACTOR;
  return { approved: decision === 'approve', comment, by };
}

/** Returns undefined once the outcome is final. A write in progress records its result even after its run has ended. */
function getRefreshSeconds(run: Run, { id, outcome }: Approval, nowMs: number): number | undefined {
  const { claim, result, decided: decisionRecord } = findCallByApprovalId(run, id) ?? {};
  const isInProgress = outcome?.status === 'running' || (outcome && claim && !result && nowMs < claim.deadline);
  if (!isInProgress || !decisionRecord) return undefined;
  return REFRESH_SECONDS[nowMs - decisionRecord.at < FAST_REFRESH_PERIOD_MS ? 'fast' : 'slow'];
}
