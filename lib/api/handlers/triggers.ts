import type { Context } from 'hono';
import { getErrorCode } from '../../core/util/errors.ts';
import type { Delivery, DeliveryError, DeliveryOptions } from '../../triggers/dispatch.ts';
import type { SlackChallenge } from '../../triggers/webhook.ts';
import { deliveryQuery, eventBody } from '../contract/schemas.ts';
import { createProblemResponse, HttpError } from '../http-error.ts';
import { createJsonResponse } from '../json-response.ts';
import type { ApiOptions, RequestContext } from '../options.ts';
import { getPathParameter, readBody, readBytes, readQuery } from '../request.ts';
import { findCredentialTenants } from '../tenancy.ts';
import { parseWebhookBody } from '../webhook-body.ts';

export async function sendEvent(requestContext: RequestContext): Promise<Response> {
  const { honoContext, services, getCatalog } = requestContext;
  if (findCredentialTenants(requestContext))
    throw new HttpError(
      403,
      'An event can start a run of any tenant, so tenant-restricted credentials cannot send one.',
    );
  const options = readDeliveryOptions(honoContext);
  const event = await readBody(honoContext, eventBody);
  const { deliverEvent } = await import('../../triggers/deliver.ts');
  return respondWithDeliveries(deliverEvent(services, getCatalog(), event, options));
}

export async function handleWebhook(
  { services, getCatalog, readSecret }: ApiOptions,
  honoContext: Context,
): Promise<Response> {
  const options = readDeliveryOptions(honoContext);
  const name = getPathParameter(honoContext, 'name');
  const deployedDefinition = getCatalog().get(name);
  if (!deployedDefinition?.manifest.triggers?.some(({ type }) => type === 'webhook')) {
    throw new HttpError(404, `There is no webhook named ${name}.`);
  }
  const body = await readBytes(honoContext, undefined, 'Send smaller batches.');
  const { deliverWebhook } = await import('../../triggers/webhook.ts');
  const { req } = honoContext;
  const request = {
    headers: req.raw.headers,
    body,
    parseBody: () => parseWebhookBody(body, req.header('content-type')),
  };
  return respondWithDeliveries(
    deliverWebhook({ ...services, getSecret: readSecret }, deployedDefinition, request, options),
  );
}

function readDeliveryOptions(honoContext: Context): DeliveryOptions {
  return { dryRun: readQuery(honoContext, deliveryQuery).dryRun || undefined };
}

/** Responds to a partial failure with 503, so that the sender retries. The body still lists every delivery. */
async function respondWithDeliveries(resultPromise: Promise<Delivery[] | SlackChallenge>): Promise<Response> {
  try {
    const result = await resultPromise;
    return Array.isArray(result) ? createJsonResponse({ deliveries: result }, 202) : createJsonResponse(result);
  } catch (error) {
    if (getErrorCode(error) !== 'delivery_failed') throw error;
    const { deliveries, errors } = error as DeliveryError;
    const detail = `${errors.length} of ${deliveries.length} deliveries failed. Retry the request: successful deliveries are not repeated. See the API log for the errors.`;
    return createProblemResponse(new HttpError(503, detail), { deliveries });
  }
}
