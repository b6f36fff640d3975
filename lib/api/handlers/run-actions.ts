import { computeHash } from '../../core/util/hash.ts';
import { decideCall } from '../../engine/approvals/decide-call.ts';
import { resolveCall } from '../../engine/approvals/resolve-write.ts';
import {
  sendMessage as appendUserMessage,
  findRunAwaitingMessage,
  isMessageRecorded,
} from '../../engine/approvals/send-message.ts';
import { cancelRun, resumeRun } from '../../engine/lifecycle/cancel-and-resume.ts';
import { getRemainingContextTokens } from '../../engine/lifecycle/context-window.ts';
import type { AttachedContent } from '../../runs/log/records.ts';
import type { Run } from '../../runs/log/run.ts';
import { RunNotFoundError } from '../../runs/log/store.ts';
import { canControlRun, canReadCalls, findControlRestriction, getAccessibleRun, isRunId } from '../access.ts';
import { commentBody, decisionBody, messageBody, resolutionBody, waitQuery } from '../contract/schemas.ts';
import { HttpError } from '../http-error.ts';
import type { RequestContext } from '../options.ts';
import { getPathParameter, readBody, readQuery } from '../request.ts';
import { respondWithRun } from '../respond.ts';
import { findCredentialTenants } from '../tenancy.ts';

export async function handleDecideRequest(requestContext: RequestContext): Promise<Response> {
  const { honoContext, identity, services } = requestContext;
  const responseOptions = readQuery(honoContext, waitQuery);
  const decision = await readBody(honoContext, decisionBody);
  const { id } = await getAccessibleRun(requestContext, canReadCalls);
  return respondWithRun(
    requestContext,
    await decideCall(services, id, getPathParameter(honoContext, 'pendingId'), { ...decision, by: identity.name }),
    responseOptions,
  );
}

export async function handleResolveRequest(requestContext: RequestContext): Promise<Response> {
  const { honoContext, identity, services } = requestContext;
  const { wait: waitSeconds } = readQuery(honoContext, waitQuery);
  const resolution = await readBody(honoContext, resolutionBody);
  const { id } = await getAccessibleRun(requestContext, canReadCalls);
  return respondWithRun(
    requestContext,
    await resolveCall(services, id, getPathParameter(honoContext, 'callId'), { ...resolution, by: identity.name }),
    { wait: waitSeconds },
  );
}

export async function sendMessage(requestContext: RequestContext): Promise<Response> {
  const { honoContext, services } = requestContext;
  const { wait: waitSeconds } = readQuery(honoContext, waitQuery);
  const { text, attachments = [], stream } = await readBody(honoContext, messageBody);
  const run = await getAccessibleRun(requestContext, canControlRun);
  const idempotencyKey = honoContext.req.header('idempotency-key');
  const message = { text, keyHash: idempotencyKey ? computeHash(idempotencyKey) : undefined };
  if (await isMessageRecorded(services, run, message))
    return respondWithRun(requestContext, run, { wait: waitSeconds, stream });
  const recipientRun = await findRunAwaitingMessage(services, run);
  const attachedContent =
    attachments.length > 0 ? await attachFilesToRun(requestContext, recipientRun, attachments) : undefined;
  const updatedRun = await appendUserMessage(services, recipientRun, { ...message, attached: attachedContent });
  const latestRun = updatedRun.id === run.id ? updatedRun : await services.runs.read(run.id);
  return respondWithRun(requestContext, latestRun, {
    wait: waitSeconds,
    stream,
    afterRecordNumber: run.records.length,
  });
}

export async function handleCancelRequest(requestContext: RequestContext): Promise<Response> {
  const { honoContext, identity, services } = requestContext;
  const { comment } = await readBody(honoContext, commentBody);
  const { id } = await getAccessibleRun(requestContext, canControlRun);
  return respondWithRun(requestContext, await cancelRun(services, id, identity.name, comment), {});
}

export async function handleResumeRequest(requestContext: RequestContext): Promise<Response> {
  const { honoContext, identity, services } = requestContext;
  const responseOptions = readQuery(honoContext, waitQuery);
  const { comment } = await readBody(honoContext, commentBody);
  const run = await getAccessibleRun(requestContext, canControlRun);
  const definitionError = requestContext.getCatalog().get(run.created.agent)?.definitionError;
  if (definitionError) throw new HttpError(409, definitionError);
  const restriction = findControlRestriction(identity, run);
  if (restriction) throw new HttpError(403, restriction);
  return respondWithRun(requestContext, await resumeRun(services, run.id, identity.name, comment), responseOptions);
}

export async function deleteRun(requestContext: RequestContext): Promise<Response> {
  const { honoContext, services, getCatalog } = requestContext;
  const id = getPathParameter(honoContext, 'id');
  // A partially deleted run cannot be read, so an operator with no tenant restriction skips the lookup,
  // and can finish deleting it.
  if (findCredentialTenants(requestContext)) await getAccessibleRun(requestContext, canControlRun);
  const { deleteRun: deleteStoredRun } = await import('../../engine/lifecycle/delete-run.ts');
  if (!isRunId(id) || !(await deleteStoredRun(services, getCatalog(), id))) throw new RunNotFoundError(id);
  await services.compactTable?.();
  return honoContext.body(null, 204);
}

async function attachFilesToRun(
  { services, getCatalog }: RequestContext,
  recipientRun: Run,
  fileIds: string[],
): Promise<AttachedContent> {
  const { agent } = recipientRun.created;
  const manifest = getCatalog().get(agent)?.manifest;
  if (manifest?.kind !== 'agent')
    throw new HttpError(409, `The agent ${agent} is not deployed with this API, so files cannot be attached.`);
  const { buildAttachmentParts } = await import('../../engine/attachments/attach.ts');
  return buildAttachmentParts(
    services,
    recipientRun,
    manifest.model,
    fileIds,
    getRemainingContextTokens(recipientRun, manifest.model),
  );
}
