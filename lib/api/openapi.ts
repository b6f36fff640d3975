import { STATUS_CODES } from 'node:http';
import type { TObject, TSchema } from 'typebox';
import { type ApiRoute, ROUTES, type RouteId } from './contract/routes.ts';
import * as schemas from './contract/schemas.ts';
import { QUERY_SCHEMAS } from './queries.ts';

type ContentName = keyof typeof schemas.RESPONSE_SCHEMAS | 'events' | 'bytes';

interface OperationSpec {
  summary: string;
  header?: string;
  body?: TSchema | 'bytes';
  formBody?: TSchema;
  responseContents: Record<number, ContentName[]>;
}

const RESULT_OPERATION = {
  responseContents: { 200: ['Result'], 202: ['Result'] },
} satisfies Partial<OperationSpec>;
const STREAMING_OPERATION = {
  ...RESULT_OPERATION,
  responseContents: { 200: ['Result', 'events'], 202: ['Result'] },
} satisfies Partial<OperationSpec>;
const START_OPERATION = { ...STREAMING_OPERATION, header: 'Idempotency-Key', body: schemas.startBody };

const OPERATIONS: Record<RouteId, OperationSpec> = {
  listAgents: { summary: 'List the agents and workflows', responseContents: { 200: ['Agents'] } },
  runAgent: { summary: 'Start a run of an agent', ...START_OPERATION },
  runWorkflow: { summary: 'Start a run of a workflow', ...START_OPERATION },
  listRuns: { summary: 'List runs, newest first', responseContents: { 200: ['RunPage'] } },
  getRun: { summary: "Get a run's current result", responseContents: { 200: ['Result'] } },
  getInput: { summary: 'Get the input of a run', responseContents: { 200: ['Input'] } },
  listAlerts: { summary: 'List the alerts that were grouped with a run', responseContents: { 200: ['AlertPage'] } },
  getCall: { summary: 'Get a call with its full output', responseContents: { 200: ['Call'] } },
  events: { summary: 'Follow a run', header: 'Last-Event-ID', responseContents: { 200: ['events'], 204: [] } },
  listApprovals: { summary: 'List calls that wait for approval', responseContents: { 200: ['ApprovalPage'] } },
  listRunApprovals: {
    summary: 'List the approvals of a run and its child runs',
    responseContents: { 200: ['Approvals'] },
  },
  getApproval: { summary: 'Get an approval with its decision and outcome', responseContents: { 200: ['Approval'] } },
  decide: { summary: 'Approve or deny a call', body: schemas.decisionBody, ...RESULT_OPERATION },
  resolve: { summary: 'Record whether an unknown write succeeded', body: schemas.resolutionBody, ...RESULT_OPERATION },
  sendMessage: {
    summary: 'Send a message to an interactive run',
    header: 'Idempotency-Key',
    body: schemas.messageBody,
    ...STREAMING_OPERATION,
  },
  deleteRun: { summary: 'Delete an ended run and all of its data', responseContents: { 204: [] } },
  cancel: { summary: 'Cancel a run', body: schemas.commentBody, responseContents: { 200: ['Result'] } },
  resume: { summary: 'Resume a run that stopped before it finished', body: schemas.commentBody, ...RESULT_OPERATION },
  sendFeedback: { summary: 'Label a run', body: schemas.feedbackBody, responseContents: { 200: ['Result'] } },
  listIncidents: { summary: 'List incidents, newest first', responseContents: { 200: ['IncidentPage'] } },
  getIncident: { summary: 'Get an incident with its runs and alerts', responseContents: { 200: ['Incident'] } },
  getReport: { summary: 'Get the totals of the runs in a period', responseContents: { 200: ['Report'] } },
  getSession: { summary: "Get a session's turns", responseContents: { 200: ['Session'] } },
  deleteSession: { summary: 'Delete a session', responseContents: { 204: [] } },
  listConversations: {
    summary: "List the caller's conversations with an agent, newest first",
    responseContents: { 200: ['ConversationPage'] },
  },
  getConversation: { summary: 'Get the conversation that includes a run', responseContents: { 200: ['Conversation'] } },
  uploadFile: {
    summary: 'Upload a file',
    header: 'Idempotency-Key',
    body: 'bytes',
    responseContents: { 201: ['File'], 204: [] },
  },
  getFile: { summary: 'Download a file', responseContents: { 200: ['bytes'] } },
  deleteTenant: { summary: 'Delete all data of a tenant', responseContents: { 202: ['TenantDeletion'], 204: [] } },
  sendEvent: {
    summary: 'Send an event to the triggers',
    body: schemas.eventBody,
    responseContents: { 202: ['Deliveries'] },
  },
  openApi: { summary: 'Get this document', responseContents: { 200: ['Document'] } },
  webhook: {
    summary: "Receive a third party's webhook",
    body: schemas.webhookBody,
    formBody: schemas.webhookFormBody,
    responseContents: { 200: ['SlackChallenge'], 202: ['Deliveries'] },
  },
};

export function buildOpenApiDocument(): object {
  const paths: Record<string, object> = {};
  for (const [id, route] of Object.entries(ROUTES)) {
    const operation = {
      operationId: id,
      ...describeOperation(route, OPERATIONS[id as RouteId], QUERY_SCHEMAS[id as RouteId]),
    };
    paths[route.path] = { ...paths[route.path], [route.method.toLowerCase()]: operation };
  }
  return {
    openapi: '3.1.0',
    info: { title: 'Stepagent', version: '1' },
    // The URL is relative to this document, so that it is valid for any stage and permission prefix.
    servers: [{ url: '.' }],
    paths,
    components: {
      schemas: schemas.RESPONSE_SCHEMAS,
      securitySchemes: {
        bearer: { type: 'http', scheme: 'bearer', description: 'A JWT, or the token of a local server.' },
        iam: {
          type: 'apiKey',
          in: 'header',
          name: 'Authorization',
          description: 'AWS Signature Version 4. The path starts with /as/run, /as/operate or /as/approve.',
        },
      },
    },
  };
}

function describeOperation(
  { path, permissions }: ApiRoute,
  { summary, header, body, formBody, responseContents }: OperationSpec,
  querySchema?: TObject,
): object {
  const stringSchema = { type: 'string' };
  const responses = Object.entries(responseContents).map(([status, contents]) => [
    status,
    { description: STATUS_CODES[status], content: Object.assign({}, ...contents.map(toMediaTypes)) },
  ]);
  return {
    summary,
    security: permissions.flatMap((permission) => [{ bearer: [permission] }, { iam: [permission] }]),
    parameters: [
      ...[...path.matchAll(/\{(\w+)\}/g)].map(([, name]) => ({
        name,
        in: 'path',
        required: true,
        schema: stringSchema,
      })),
      ...Object.entries(querySchema?.properties ?? {}).map(([name, schema]) => ({
        name,
        in: 'query',
        required: querySchema?.required?.includes(name),
        schema,
      })),
      ...(header ? [{ name: header, in: 'header', schema: stringSchema }] : []),
    ],
    requestBody: body && {
      content: {
        ...(body === 'bytes' ? toMediaTypes('bytes') : { 'application/json': { schema: body } }),
        ...(formBody && { 'application/x-www-form-urlencoded': { schema: formBody } }),
      },
    },
    responses: {
      ...Object.fromEntries(responses),
      default: { description: 'Problem details for an error', content: toMediaTypes('Problem') },
    },
  };
}

function toMediaTypes(content: ContentName): object {
  if (content === 'events') return { 'text/event-stream': { schema: { type: 'string' } } };
  if (content === 'bytes') return { '*/*': {} };
  const type = content === 'Problem' ? 'application/problem+json' : 'application/json';
  return { [type]: { schema: { $ref: `#/components/schemas/${content}` } } };
}
