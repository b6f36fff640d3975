import { isObject, type Json } from '../../core/util/json.ts';

/**
 * The statuses that prove that the server did not process a request. Any other is inconclusive: a 408 or 5xx may come
 * from a proxy while processing continues, and a 301, 302 or 303 may follow a successful write.
 */
const REJECTION_STATUSES = new Set([
  307, 308, 400, 401, 402, 403, 404, 405, 406, 407, 409, 410, 411, 412, 413, 414, 415, 416, 417, 421, 422, 423, 425,
  426, 428, 429, 431, 451,
]);

/** AWS reports some timeouts and faults with a 4xx status, as in `400 RequestTimeout`. */
const INCONCLUSIVE_ERROR_CODE_PATTERN =
  /Timeout|TimedOut|Internal|Unavailable|InProgress|NotComplete|Communication|Partial/;
/** Slack's `fatal_error` and `internal_error`, for instance, may follow a partial write. */
const INCONCLUSIVE_BODY_CODE_PATTERN = new RegExp(
  `${INCONCLUSIVE_ERROR_CODE_PATTERN.source}|Fatal|Unknown|Server|Some`,
  'i',
);
const SLACK_DIAGNOSTIC_KEYS = ['warning', 'response_metadata', 'needed', 'provided'];

/** Whether a response with `status`, and with the service's `errorCode` if any, proves that nothing was written. */
export function isRejectionStatus(status: number, errorCode = ''): boolean {
  return REJECTION_STATUSES.has(status) && !INCONCLUSIVE_ERROR_CODE_PATTERN.test(errorCode);
}

/**
 * Whether the `body` of a 2xx response is only a rejection: `ok` or `success` is false, with at most an error code.
 * Free text, a list or an id could describe a completed write.
 */
export function isRejectionBody(body: Json): boolean {
  if (!isObject(body)) return false;
  const { ok, success, error = '', ...otherFields } = body;
  return (
    (ok ?? success) === false &&
    typeof error === 'string' &&
    /^[\w.-]*$/.test(error) &&
    !INCONCLUSIVE_BODY_CODE_PATTERN.test(error.replace(/[_.-]/g, '')) &&
    Object.keys(otherFields).every((key) => SLACK_DIAGNOSTIC_KEYS.includes(key))
  );
}
