// The client imports this file, so it must not depend on server code.

export const PERMISSIONS = ['operate', 'approve', 'run'] as const;
export type Permission = (typeof PERMISSIONS)[number];

export interface ApiRoute {
  method: 'GET' | 'POST' | 'DELETE';
  path: string;
  /** The caller needs any one permission. The first exposes the most data. If empty, the route verifies a signature. */
  permissions: readonly Permission[];
}

const RUN_CONTROL_PERMISSIONS = ['operate', 'run'] as const;

export const ROUTES = {
  listAgents: { method: 'GET', path: '/agents', permissions: PERMISSIONS },
  runAgent: { method: 'POST', path: '/agents/{name}/runs', permissions: ['run'] },
  runWorkflow: { method: 'POST', path: '/workflows/{name}/runs', permissions: ['run'] },
  listRuns: { method: 'GET', path: '/runs', permissions: RUN_CONTROL_PERMISSIONS },
  getRun: { method: 'GET', path: '/runs/{id}', permissions: PERMISSIONS },
  deleteRun: { method: 'DELETE', path: '/runs/{id}', permissions: ['operate'] },
  getInput: { method: 'GET', path: '/runs/{id}/input', permissions: PERMISSIONS },
  listAlerts: { method: 'GET', path: '/runs/{id}/alerts', permissions: PERMISSIONS },
  getCall: { method: 'GET', path: '/runs/{id}/calls/{callId}', permissions: ['operate', 'approve'] },
  events: { method: 'GET', path: '/runs/{id}/events', permissions: PERMISSIONS },
  listApprovals: { method: 'GET', path: '/approvals', permissions: ['operate', 'approve'] },
  listRunApprovals: { method: 'GET', path: '/runs/{id}/approvals', permissions: ['operate', 'approve'] },
  getApproval: { method: 'GET', path: '/runs/{id}/approvals/{pendingId}', permissions: ['operate', 'approve'] },
  decide: { method: 'POST', path: '/runs/{id}/approvals/{pendingId}', permissions: ['approve'] },
  resolve: { method: 'POST', path: '/runs/{id}/calls/{callId}/resolve', permissions: ['operate', 'approve'] },
  sendFeedback: { method: 'POST', path: '/runs/{id}/feedback', permissions: ['operate', 'approve'] },
  sendMessage: { method: 'POST', path: '/runs/{id}/messages', permissions: RUN_CONTROL_PERMISSIONS },
  cancel: { method: 'POST', path: '/runs/{id}/cancel', permissions: RUN_CONTROL_PERMISSIONS },
  resume: { method: 'POST', path: '/runs/{id}/resume', permissions: RUN_CONTROL_PERMISSIONS },
  listIncidents: { method: 'GET', path: '/incidents', permissions: ['operate'] },
  getIncident: { method: 'GET', path: '/incidents/{id}', permissions: ['operate'] },
  getReport: { method: 'GET', path: '/report', permissions: ['operate'] },
  getSession: { method: 'GET', path: '/agents/{name}/sessions/{id}', permissions: ['run'] },
  deleteSession: { method: 'DELETE', path: '/agents/{name}/sessions/{id}', permissions: ['run'] },
  listConversations: { method: 'GET', path: '/agents/{name}/conversations', permissions: ['run'] },
  getConversation: { method: 'GET', path: '/runs/{id}/conversation', permissions: ['run'] },
  uploadFile: { method: 'POST', path: '/files', permissions: ['run'] },
  getFile: { method: 'GET', path: '/files/{id}', permissions: RUN_CONTROL_PERMISSIONS },
  deleteTenant: { method: 'DELETE', path: '/tenants/{tenant}', permissions: ['operate'] },
  sendEvent: { method: 'POST', path: '/events', permissions: ['operate'] },
  openApi: { method: 'GET', path: '/openapi.json', permissions: PERMISSIONS },
  webhook: { method: 'POST', path: '/hooks/{name}', permissions: [] },
} as const satisfies Record<string, ApiRoute>;

export type RouteId = keyof typeof ROUTES;

export const APPROVAL_PAGE_PATH = '/approve/{runId}/{callId}/{signature}';
export const SLACK_INTERACTIONS_PATH = '/slack/interactions';

/** IAM distinguishes requests only by method and path, so under IAM each path starts with its permission. */
export function getPermissionPrefix(permission: Permission): string {
  return `/as/${permission}`;
}
