import type { Manifest } from '../core/manifest/workflow.ts';
import type { DeployedDefinition } from '../engine/services.ts';
import type { Run } from '../runs/log/run.ts';
import { RunNotFoundError } from '../runs/log/store.ts';
import { CHILD_SEPARATOR, listChildIdsWithApprovals } from '../runs/projections/pending.ts';
import { hasUnknownWrite } from '../runs/projections/result.ts';
import { HttpError } from './http-error.ts';
import type { CallerIdentity, RequestContext } from './options.ts';
import { getPathParameter } from './request.ts';
import { createTenantFilter, readRunOwner } from './tenancy.ts';

type AccessRule = (identity: CallerIdentity, run: Run) => boolean;

export function isOperator({ permissions }: CallerIdentity): boolean {
  return permissions.includes('operate');
}

/** Whether the caller may label any run in its tenant, and read analysts' names and comments. */
export function canReviewRuns(identity: CallerIdentity): boolean {
  return isOperator(identity) || identity.permissions.includes('approve');
}

/** Returns true for an operator, and for an approver if `run` has or had an approval request or an unknown write. */
export const canReadCalls: AccessRule = (identity, run) =>
  isOperator(identity) ||
  (identity.permissions.includes('approve') && (hasApprovalRequest(run) || hadUnknownWrite(run)));

export const canControlRun: AccessRule = (identity, run) =>
  isOperator(identity) || (identity.permissions.includes('run') && run.created.caller === identity.caller);

/** For a caller with the `run` permission, returns why it may not cancel, resume or send a message to `run`. */
export function findControlRestriction(identity: CallerIdentity, run: Run): string | undefined {
  if (isOperator(identity) || !identity.permissions.includes('run')) return undefined;
  if (!canControlRun(identity, run)) return `Another caller started run ${run.id}, so only an operator can control it.`;
  return run.closed?.by && run.closed.by !== identity.name
    ? `Another caller cancelled run ${run.id}, so only an operator can resume it.`
    : undefined;
}

export const canReadRun: AccessRule = (identity, run) => canControlRun(identity, run) || canReadCalls(identity, run);

/** Also throws `RunNotFoundError` if `rule` denies access, so that a caller cannot detect which runs exist. */
export async function getAccessibleRun(
  requestContext: RequestContext,
  rule: AccessRule,
  runId = getPathParameter(requestContext.honoContext, 'id'),
): Promise<Run> {
  const { identity, services } = requestContext;
  const run = isRunId(runId) ? await services.runs.find(runId) : undefined;
  if (!run || !rule(identity, run)) throw new RunNotFoundError(runId);
  if (!createTenantFilter(requestContext)(await readRunOwner(requestContext, run))) throw new RunNotFoundError(runId);
  return run;
}

/** Returns the run that made the call or approval `id`, and its id in that run. `id` may name a child run's call. */
export async function getAccessibleCallOwner(
  requestContext: RequestContext,
  id: string,
): Promise<{ run: Run; localId: string }> {
  const run = await getAccessibleRun(requestContext, canReadCalls);
  const [stepCallId = '', childId] = id.split(CHILD_SEPARATOR);
  const child = run.calls.get(stepCallId)?.child;
  return child && childId
    ? { run: await getAccessibleRun(requestContext, canReadCalls, child.runId), localId: childId }
    : { run, localId: id };
}

export function getDeployedDefinition(
  { honoContext, getCatalog }: RequestContext,
  kind: Manifest['kind'],
): DeployedDefinition<Manifest> {
  const name = getPathParameter(honoContext, 'name');
  const deployedDefinition = getCatalog().get(name);
  if (deployedDefinition?.manifest.kind === kind) return deployedDefinition;
  const suggestion = deployedDefinition
    ? `Use the path /${deployedDefinition.manifest.kind}s instead.`
    : 'GET /agents lists the deployed names.';
  throw new HttpError(404, `There is no ${kind} named ${name}. ${suggestion}`);
}

function hasApprovalRequest(run: Run): boolean {
  return run.calls.values().some((call) => call.approval) || listChildIdsWithApprovals(run).length > 0;
}

function hadUnknownWrite(run: Run): boolean {
  return (
    hasUnknownWrite(run) ||
    run.records.some((record) => record.type === 'resolved' || (record.type === 'reported' && record.unknown?.length))
  );
}

/** The table rejects an overlong key with an error instead of returning no item, so check the length first. */
export function isRunId(candidateId: string): boolean {
  return candidateId.length <= 128;
}
