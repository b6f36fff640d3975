import type { Context } from 'hono';
import type { TObject } from 'typebox';
import { stringifyJson } from '../core/util/json.ts';
import { approvalsQuery } from './contract/approvals.ts';
import { incidentsQuery } from './contract/incidents.ts';
import { reportQuery } from './contract/report.ts';
import type { RouteId } from './contract/routes.ts';
import {
  deliveryQuery,
  fileQuery,
  pageQuery,
  runsQuery,
  sessionQuery,
  tenantDeletionQuery,
  uploadQuery,
  waitQuery,
} from './contract/schemas.ts';
import { HttpError } from './http-error.ts';

/** The query schema of each route. A route that is not listed takes no query parameters. */
export const QUERY_SCHEMAS: Partial<Record<RouteId, TObject>> = {
  runAgent: waitQuery,
  runWorkflow: waitQuery,
  listRuns: runsQuery,
  getRun: waitQuery,
  listApprovals: approvalsQuery,
  decide: waitQuery,
  resolve: waitQuery,
  sendMessage: waitQuery,
  resume: waitQuery,
  uploadFile: uploadQuery,
  getFile: fileQuery,
  getSession: sessionQuery,
  deleteSession: sessionQuery,
  listConversations: pageQuery,
  deleteTenant: tenantDeletionQuery,
  listAlerts: pageQuery,
  listIncidents: incidentsQuery,
  getReport: reportQuery,
  sendEvent: deliveryQuery,
  webhook: deliveryQuery,
};

/** Throws a 400 `HttpError` if the request repeats a query parameter, or has one that `schema` does not declare. */
export function checkQueryNames({ req }: Context, schema?: TObject): void {
  const knownNames = Object.keys(schema?.properties ?? {});
  const visitedNames = new Set<string>();
  for (const name of new URL(req.url).searchParams.keys()) {
    if (!knownNames.includes(name) || visitedNames.has(name)) {
      const reason = visitedNames.has(name) ? 'is specified more than once' : 'is unknown';
      const acceptedNamesText = knownNames.length > 0 ? knownNames.join(', ') : 'no query parameters';
      throw new HttpError(
        400,
        `The query parameter ${stringifyJson(name)} ${reason}. This route accepts ${acceptedNamesText}.`,
      );
    }
    visitedNames.add(name);
  }
}
