import { ApiError } from '../../client/index.ts';

interface UnacknowledgedRequest {
  fields: unknown[];
  idempotencyKey: string;
  /** Undefined once the API has rejected the request. */
  send?(idempotencyKey: string): Promise<unknown>;
}

/** The last request of each form, until it succeeds. It outlives the form's component, as the form's values do. */
const unacknowledgedRequests = new Map<string, UnacknowledgedRequest>();

/**
 * Calls `send` with a new idempotency key, unless the form's previous request failed and had identical `fields`.
 * That request is then repeated with its key and its own `send`, because its effects may have changed the page: a
 * message that ended an interactive run must not be resent as the start of another.
 */
export async function sendOnce<T>(
  formId: string,
  fields: unknown[],
  send: (idempotencyKey: string) => Promise<T>,
): Promise<T> {
  const previousRequest = unacknowledgedRequests.get(formId);
  const isRetry =
    previousRequest?.fields.length === fields.length &&
    previousRequest.fields.every((field, index) => field === fields[index]);
  const request: UnacknowledgedRequest = isRetry ? previousRequest : { fields, idempotencyKey: crypto.randomUUID() };
  unacknowledgedRequests.set(formId, request);
  request.send ??= send;
  try {
    const result = await request.send(request.idempotencyKey);
    clearUnacknowledgedRequest(formId);
    return result as T;
  } catch (error) {
    if (error instanceof ApiError && error.status < 500) request.send = undefined;
    throw error;
  }
}

/** Makes the form's next request a new one, even if it equals the last. */
export function clearUnacknowledgedRequest(formId: string): void {
  unacknowledgedRequests.delete(formId);
}
