import type { Manifest } from '../../core/manifest/workflow.ts';
import { chooseRunId } from '../../engine/lifecycle/run-id.ts';
import { getTenantAccess } from '../../engine/lifecycle/run-keys.ts';
import { startRun } from '../../engine/lifecycle/submit.ts';
import { ConflictError } from '../../runs/conflict.ts';
import { resolveTenant } from '../../runs/tenants/tenant.ts';
import { buildTriggerInputs } from '../../triggers/trigger-inputs.ts';
import { getDeployedDefinition, isOperator } from '../access.ts';
import { startBody, waitQuery } from '../contract/schemas.ts';
import { HttpError } from '../http-error.ts';
import type { RequestContext } from '../options.ts';
import { readBody, readQuery } from '../request.ts';
import { respondWithRun } from '../respond.ts';
import { checkTenantAccess } from '../tenancy.ts';

export const runAgent = (requestContext: RequestContext): Promise<Response> =>
  handleStartRequest(requestContext, 'agent');
export const runWorkflow = (requestContext: RequestContext): Promise<Response> =>
  handleStartRequest(requestContext, 'workflow');

async function handleStartRequest(requestContext: RequestContext, kind: Manifest['kind']): Promise<Response> {
  const { honoContext, identity, services } = requestContext;
  const deployedDefinition = getDeployedDefinition(requestContext, kind);
  const { manifest, definitionError } = deployedDefinition;
  const { wait: waitSeconds } = readQuery(honoContext, waitQuery);
  const { input = {}, context, ...body } = await readBody(honoContext, startBody);
  if (identity.context && context) {
    throw new HttpError(400, 'The context comes from your credentials. Omit "context" from the body.');
  }
  if (manifest.kind === 'workflow' && body.history) {
    throw new HttpError(
      400,
      'A workflow does not accept "history". Pass "sessionId", or include the turns in "input".',
    );
  }

  // Map a finding to an alert as its trigger would, unless the caller is not trusted to supply a context.
  const [finding, ...otherFindings] = identity.context ? [] : buildTriggerInputs(manifest, input);
  const alert = otherFindings.length === 0 ? finding?.alert : undefined;
  const runInput = { ...body, input, alert, context: identity.context ?? context ?? {} };
  checkTenantAccess(requestContext, resolveTenant(manifest.tenant, runInput));
  const runId = await chooseRunId(
    services.runs,
    manifest,
    identity.caller,
    runInput,
    honoContext.req.header('idempotency-key') || undefined,
  );
  // A retry of a request that started before the file became invalid still returns its run.
  if (definitionError && !(await services.runs.find(runId))) throw new ConflictError(definitionError);
  if (manifest.kind === 'agent' && body.attachments) {
    const { validateAttachments } = await import('../../engine/attachments/attach.ts');
    const access = getTenantAccess(manifest, runInput, runId);
    await validateAttachments(services, identity.caller, manifest.model, body.attachments, access);
  }
  const run = await startRun(services, deployedDefinition, {
    ...runInput,
    id: runId,
    caller: identity.caller,
    readsSharedFeedback: isOperator(identity) || undefined,
  });
  // Release 0.1.0 stored dry runs under the same ids as non-dry runs.
  if (run.created.dryRun && !body.dryRun && !manifest.dryRun) {
    throw new ConflictError(`This idempotency key was used for the dry run ${runId}.`);
  }
  return respondWithRun(requestContext, run, { wait: waitSeconds, stream: body.stream });
}
