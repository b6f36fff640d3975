import { stringifyJson } from '../../core/util/json.ts';
import { listAlerts as listStoredAlerts, type StoredAlert } from '../../runs/alerts.ts';
import { canReadRun, getAccessibleRun } from '../access.ts';
import { MAX_ALERT_PAGE_BYTES } from '../contract/limits.ts';
import { pageQuery } from '../contract/schemas.ts';
import type { AlertPage } from '../contract/types.ts';
import { encodeCursor } from '../cursor.ts';
import { HttpError } from '../http-error.ts';
import { createJsonResponse } from '../json-response.ts';
import type { RequestContext } from '../options.ts';
import { readQuery } from '../request.ts';

export async function listAlerts(requestContext: RequestContext): Promise<Response> {
  const { limit = 50, cursor } = readQuery(requestContext.honoContext, pageQuery);
  const run = await getAccessibleRun(requestContext, canReadRun);
  const alerts: StoredAlert[] = [];
  let byteCount = 0;
  let lastSortKey = '';
  const pagination = { afterSortKey: cursor && decodeAlertCursor(cursor), pageSize: limit + 1 };
  for await (const { sortKey, readAlert } of listStoredAlerts(requestContext.services, run, pagination)) {
    if (alerts.length === limit || byteCount >= MAX_ALERT_PAGE_BYTES)
      return createJsonResponse({ alerts, cursor: encodeCursor(lastSortKey) } satisfies AlertPage);
    const alert = await readAlert();
    alerts.push(alert);
    byteCount += Buffer.byteLength(stringifyJson(alert));
    lastSortKey = sortKey;
  }
  return createJsonResponse({ alerts, cursor: null } satisfies AlertPage);
}

function decodeAlertCursor(cursor: string): string {
  const sortKey = Buffer.from(cursor, 'base64url').toString();
  if (/^[\w:.#-]{1,200}$/.test(sortKey)) return sortKey;
  throw new HttpError(
    400,
    'The query parameter "cursor" is not a valid alert list cursor. Omit it to start from the oldest alert.',
  );
}
