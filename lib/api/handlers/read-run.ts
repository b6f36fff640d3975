import type { FileReference } from '../../core/manifest/tool.ts';
import { REDACTED } from '../../core/masking/masks.ts';
import { getTenantTemplates } from '../../engine/lifecycle/run-keys.ts';
import { findFile } from '../../runs/files/files.ts';
import type { Run } from '../../runs/log/run.ts';
import { maskRequest } from '../../runs/masking/mask-request.ts';
import { getMasker } from '../../runs/masking/views.ts';
import { getLastEventId } from '../../runs/projections/feedback.ts';
import { buildCallTrace } from '../../runs/projections/result.ts';
import { canReadCalls, canReadRun, getAccessibleCallOwner, getAccessibleRun } from '../access.ts';
import { waitQuery } from '../contract/schemas.ts';
import { HttpError } from '../http-error.ts';
import { createJsonResponse } from '../json-response.ts';
import type { RequestContext } from '../options.ts';
import { getPathParameter, readQuery } from '../request.ts';
import { createEventStreamResponse, waitForRun } from '../respond.ts';
import { readRunOwner } from '../tenancy.ts';
import { buildVisibleResult } from '../views.ts';

const FILE_EXTENSION_PATTERN = /\.[a-z][a-z\d]{1,3}$/i;

export async function getRun(requestContext: RequestContext): Promise<Response> {
  const { wait: waitSeconds } = readQuery(requestContext.honoContext, waitQuery);
  const run = await waitForRun(requestContext, await getAccessibleRun(requestContext, canReadRun), waitSeconds);
  return createJsonResponse(await buildVisibleResult(requestContext, run));
}

export async function getInput(requestContext: RequestContext): Promise<Response> {
  // The input of a child run is the arguments of its parent's call, so it requires `canReadCalls`.
  const run = await getAccessibleRun(requestContext, (identity, candidate) =>
    (candidate.created.parent ? canReadCalls : canReadRun)(identity, candidate),
  );
  // Release 0.1.0 stored `context` and `history` unmasked.
  const redact = run.created.redact ?? (await requestContext.services.runs.vault.findRedactSetting(run.created));
  const { input, context, alert, incident, attachments, history, sessionId } = maskRequest(run.created, redact).masked;
  const files = attachments && (await listAttachedFiles(requestContext, run, attachments));
  return createJsonResponse({ input, context, alert, incident, attachments, files, history, sessionId });
}

async function listAttachedFiles(requestContext: RequestContext, run: Run, ids: string[]): Promise<FileReference[]> {
  const { caller, tenantKey } = await readRunOwner(requestContext, run);
  const access = { tenantKey, findTemplate: getTenantTemplates(requestContext.getCatalog()) };
  const files = await Promise.all(ids.map((id) => findFile(requestContext.services, caller, id, access)));
  // The end of a run erases its redacted values, so they can no longer be found in a name. The uploader knows the name.
  const isNameHidden = run.hasEncryptedValues && !run.views && requestContext.identity.caller !== caller;
  const maskName = (name: string): string =>
    isNameHidden ? REDACTED + (FILE_EXTENSION_PATTERN.exec(name)?.[0] ?? '') : getMasker(run).maskValues(name);
  return files
    .filter((file) => file !== undefined)
    .map(({ file, name, mediaType, bytes }) => ({ file, name: maskName(name), mediaType, bytes }));
}

export async function getCall(requestContext: RequestContext): Promise<Response> {
  const { honoContext } = requestContext;
  const requestedCallId = getPathParameter(honoContext, 'callId');
  const { run, localId } = await getAccessibleCallOwner(requestContext, requestedCallId);
  const call = run.calls.get(localId);
  if (!call) throw new HttpError(404, `Run ${getPathParameter(honoContext, 'id')} has no call ${requestedCallId}.`);
  const output = call.result && (await requestContext.services.runs.readFullOutput(call.result));
  // Release 0.1.0 did not mask the values of `context` in a large result's blob.
  const fullOutputFields =
    output === undefined
      ? {}
      : { output: run.created.keys ? output : getMasker(run).maskValues(output), outputBytes: undefined };
  return createJsonResponse({ ...buildCallTrace(run, call), ...fullOutputFields, id: requestedCallId });
}

export async function handleEventsRequest(requestContext: RequestContext): Promise<Response> {
  const { honoContext } = requestContext;
  const run = await getAccessibleRun(requestContext, canReadRun);
  const lastEventId = honoContext.req.header('last-event-id');
  const afterRecordNumber = Number(lastEventId ?? 0);
  if (!Number.isInteger(afterRecordNumber) || afterRecordNumber < 0 || afterRecordNumber > run.records.length) {
    throw new HttpError(400, `Last-Event-ID must be the id of an event of run ${run.id}.`);
  }
  // Status 204 instructs an `EventSource` to stop reconnecting.
  if (run.closed && afterRecordNumber >= getLastEventId(run)) return honoContext.body(null, 204);
  return createEventStreamResponse(requestContext, run, { afterRecordNumber, isReconnect: lastEventId !== undefined });
}
