import { loadAttachment } from '../../engine/attachments/files.ts';
import { getTenantTemplates } from '../../engine/lifecycle/run-keys.ts';
import { beginUpload, findFile, MAX_FILE_BYTES, saveFile } from '../../runs/files/files.ts';
import { getMasker } from '../../runs/masking/views.ts';
import { canControlRun, getAccessibleRun } from '../access.ts';
import { MAX_DIRECT_FILE_BYTES } from '../contract/limits.ts';
import { fileQuery, uploadQuery } from '../contract/schemas.ts';
import { HttpError } from '../http-error.ts';
import { createJsonResponse } from '../json-response.ts';
import type { RequestContext } from '../options.ts';
import { getPathParameter, readBytes, readQuery } from '../request.ts';
import { readRunOwner, selectTenantKey, selectUploadTenantKey } from '../tenancy.ts';

export async function uploadFile(requestContext: RequestContext): Promise<Response> {
  const { honoContext, identity, createUploadUrl } = requestContext;
  const { bytes: declaredBytes, tenant, ...file } = readQuery(honoContext, uploadQuery);
  const options = {
    tenantKey: selectUploadTenantKey(requestContext, tenant),
    idempotencyKey: honoContext.req.header('idempotency-key'),
  };
  if (declaredBytes === undefined) {
    const bytes = await (createUploadUrl
      ? readBytes(
          honoContext,
          MAX_DIRECT_FILE_BYTES,
          'Pass the file size as ?bytes= with no body to get an upload URL.',
        )
      : readBytes(honoContext, MAX_FILE_BYTES, 'Split the file.'));
    return createJsonResponse(
      await saveFile(requestContext.services, identity.caller, { ...file, bytes }, options),
      201,
    );
  }
  if (declaredBytes > MAX_FILE_BYTES) {
    throw new HttpError(
      413,
      `${file.name} (${declaredBytes} bytes) exceeds the limit of ${MAX_FILE_BYTES} bytes. Split the file.`,
    );
  }
  if (!createUploadUrl) return honoContext.body(null, 204);
  const { blob: blobKey, ...reference } = await beginUpload(
    requestContext.services,
    identity.caller,
    { ...file, bytes: declaredBytes },
    options,
  );
  return createJsonResponse({ ...reference, uploadUrl: await createUploadUrl(blobKey, declaredBytes) }, 201);
}

export async function getFile(requestContext: RequestContext): Promise<Response> {
  const { honoContext, identity, services } = requestContext;
  const fileId = getPathParameter(honoContext, 'id');
  const { runId, tenant } = readQuery(honoContext, fileQuery);
  if (runId && tenant) throw new HttpError(400, 'Pass "runId" or "tenant", not both.');
  const run = runId ? await getAccessibleRun(requestContext, canControlRun, runId) : undefined;
  const { caller, tenantKey } = run
    ? await readRunOwner(requestContext, run)
    : { caller: identity.caller, tenantKey: selectTenantKey(requestContext, tenant) };
  const findTemplate = getTenantTemplates(requestContext.getCatalog());
  const file = await findFile(services, caller, fileId, { tenantKey, findTemplate });
  if (!file)
    throw new HttpError(
      404,
      `There is no file ${fileId}. It may have expired. A tenant's file requires ?tenant= or ?runId=.`,
    );
  const attachment = await loadAttachment(services, file);
  // An upload is stored before any agent's `redact` is known, so it is masked when it is read as part of a run.
  const bytes = run ? getMasker(run).maskFile(attachment.bytes) : attachment.bytes;
  // Models can generate HTML and SVG, which must never run as a page of this origin.
  const headers = {
    'content-type': file.mediaType,
    'content-disposition': `attachment; filename*=UTF-8''${encodeFileName(file.name)}`,
    'content-security-policy': "default-src 'none'; sandbox",
  };
  return new Response(bytes, { headers });
}

/** RFC 8187 allows fewer unescaped characters than `encodeURIComponent` does. */
function encodeFileName(name: string): string {
  return encodeURIComponent(name.toWellFormed()).replace(
    /['()*]/g,
    (character) => `%${character.charCodeAt(0).toString(16)}`,
  );
}
