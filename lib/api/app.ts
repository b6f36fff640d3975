import { type Context, Hono } from 'hono';
import { cors } from 'hono/cors';
import { getPath } from 'hono/utils/url';
import type { TObject } from 'typebox';
import { handleApprovalPage } from './approval-page.ts';
import { MAX_WAIT_SECONDS } from './contract/limits.ts';
import {
  APPROVAL_PAGE_PATH,
  type ApiRoute,
  getPermissionPrefix,
  PERMISSIONS,
  ROUTES,
  type RouteId,
  SLACK_INTERACTIONS_PATH,
} from './contract/routes.ts';
import { listAgents } from './handlers/agents.ts';
import { listAlerts } from './handlers/alerts.ts';
import { getApproval, listApprovals, listRunApprovals } from './handlers/approvals.ts';
import * as conversationHandlers from './handlers/conversations.ts';
import { sendFeedback } from './handlers/feedback.ts';
import * as fileHandlers from './handlers/files.ts';
import { getIncident, listIncidents } from './handlers/incidents.ts';
import { listRuns } from './handlers/lists.ts';
import { getCall, getInput, getRun, handleEventsRequest } from './handlers/read-run.ts';
import { getReport } from './handlers/report.ts';
import {
  deleteRun,
  handleCancelRequest,
  handleDecideRequest,
  handleResolveRequest,
  handleResumeRequest,
  sendMessage,
} from './handlers/run-actions.ts';
import * as sessionHandlers from './handlers/sessions.ts';
import * as startHandlers from './handlers/start-run.ts';
import { deleteTenant } from './handlers/tenants.ts';
import { handleWebhook, sendEvent } from './handlers/triggers.ts';
import { createProblemResponse, HttpError, toHttpError } from './http-error.ts';
import { createJsonResponse } from './json-response.ts';
import { buildOpenApiDocument } from './openapi.ts';
import type { ApiOptions, CallerIdentity, IdentityResolver, RequestContext } from './options.ts';
import { checkQueryNames, QUERY_SCHEMAS } from './queries.ts';

type CallerRouteId = Exclude<RouteId, 'webhook'>;

const HANDLERS: Record<CallerRouteId, (requestContext: RequestContext) => Promise<Response>> = {
  ...startHandlers,
  listRuns,
  listApprovals,
  listRunApprovals,
  getApproval,
  ...sessionHandlers,
  ...conversationHandlers,
  ...fileHandlers,
  getRun,
  getInput,
  getCall,
  events: handleEventsRequest,
  decide: handleDecideRequest,
  resolve: handleResolveRequest,
  sendMessage,
  cancel: handleCancelRequest,
  resume: handleResumeRequest,
  deleteRun,
  listAgents,
  listAlerts,
  sendFeedback,
  listIncidents,
  getIncident,
  getReport,
  deleteTenant,
  sendEvent,
  openApi: async () => createJsonResponse(buildOpenApiDocument()),
};

const PERMISSION_PREFIX_PATTERN = new RegExp(`^(${PERMISSIONS.map(getPermissionPrefix).join('|')})(?=/)`);

/** Creates the HTTP API, which both API Gateway and the local server serve. */
export function createApi(options: ApiOptions): Hono {
  const { services, identifyCaller, corsOrigins, maxWaitMs = MAX_WAIT_SECONDS * 1000 } = options;
  // The router ignores the permission prefix. IAM authorizes it, and `resolveIamIdentity` reads it.
  const app = new Hono({ getPath: (request) => getPath(request).replace(PERMISSION_PREFIX_PATTERN, '') });

  if (corsOrigins) {
    app.use(cors({ origin: corsOrigins, exposeHeaders: ['run-id', 'content-disposition'], maxAge: 3600 }));
  }
  app.use(async (honoContext, next) => {
    await next();
    honoContext.header('cache-control', 'no-store');
    honoContext.header('x-content-type-options', 'nosniff');
  });
  // `identity` is undefined for a route with no permissions, whose handler verifies a signature.
  const addRoute = (
    route: ApiRoute,
    querySchema: TObject | undefined,
    handler: (honoContext: Context, identity: CallerIdentity | undefined) => Promise<Response>,
  ): void => {
    app.on(route.method, toHonoPattern(route.path), async (honoContext) => {
      const identity =
        route.permissions.length > 0 ? await authorizeRequest(identifyCaller, honoContext, route) : undefined;
      checkQueryNames(honoContext, querySchema);
      return handler(honoContext, identity);
    });
  };
  for (const [routeId, handler] of Object.entries(HANDLERS)) {
    addRoute(ROUTES[routeId as CallerRouteId], QUERY_SCHEMAS[routeId as CallerRouteId], (honoContext, identity) =>
      handler({ ...options, maxWaitMs, honoContext, identity: identity as CallerIdentity }),
    );
  }
  addRoute(ROUTES.webhook, QUERY_SCHEMAS.webhook, (honoContext) => handleWebhook(options, honoContext));
  for (const method of ['GET', 'POST'] as const)
    addRoute({ method, path: APPROVAL_PAGE_PATH, permissions: [] }, undefined, (honoContext) =>
      handleApprovalPage(services, honoContext),
    );
  addRoute({ method: 'POST', path: SLACK_INTERACTIONS_PATH, permissions: [] }, undefined, async (honoContext) =>
    (await import('./slack/interactions.ts')).handleSlackInteraction(options, honoContext),
  );

  app.notFound(({ req }) =>
    createProblemResponse(
      new HttpError(404, `There is no route ${req.method} ${req.path}. GET /openapi.json lists the routes.`),
    ),
  );
  app.onError((error) => createProblemResponse(toHttpError(error, services.log)));
  return app;
}

async function authorizeRequest(
  identifyCaller: IdentityResolver,
  honoContext: Context,
  { permissions }: ApiRoute,
): Promise<CallerIdentity> {
  const identity = await identifyCaller(honoContext);
  if (!identity) throw new HttpError(401, 'The request has no valid credentials.');
  if (permissions.some((permission) => identity.permissions.includes(permission))) return identity;
  throw new HttpError(403, `This route requires the permission ${permissions.join(' or ')}.`);
}

function toHonoPattern(path: string): string {
  return path.replace(/\{(\w+)\}/g, ':$1');
}
