import Type, { type Static, type TSchema } from 'typebox';
import { RUN_STATUSES } from '../../runs/log/records.ts';
import { MAX_VERDICT_CHARS } from '../../runs/projections/verdict.ts';
import { APPROVAL_SCHEMAS } from './approvals.ts';
import { CONVERSATION_SCHEMAS } from './conversations.ts';
import {
  anyJsonSchema,
  anyObjectSchema,
  createRef,
  createStrictObject,
  dateTimeSchema,
  paginationFields,
  tenantSchema,
  timeRangeFields,
  toNullable,
} from './fields.ts';
import { historyFields } from './history.ts';
import { INCIDENT_SCHEMAS } from './incidents.ts';
import { MAX_COMMENT_CHARS, MAX_WAIT_SECONDS } from './limits.ts';
import { REPORT_SCHEMAS } from './report.ts';

const kindSchema = Type.Enum(['agent', 'workflow']);
const statusSchema = Type.Enum(RUN_STATUSES);
const attachmentsSchema = Type.Optional(
  Type.Array(Type.String({ maxLength: 200 }), {
    maxItems: 20,
    description: 'The ids of files that the caller uploaded.',
  }),
);
const streamSchema = Type.Optional(
  Type.Boolean({ description: 'Responds with server-sent events, unless Accept is application/json.' }),
);

export const startBody = createStrictObject({
  input: Type.Optional(anyJsonSchema),
  context: Type.Optional(anyObjectSchema),
  sessionId: Type.Optional(Type.String({ maxLength: 256 })),
  history: Type.Optional(
    Type.Array(createStrictObject({ role: Type.Enum(['user', 'assistant']), text: Type.String({ pattern: '\\S' }) })),
  ),
  attachments: attachmentsSchema,
  stream: streamSchema,
  dryRun: Type.Optional(Type.Boolean({ description: 'Writes are recorded and not executed.' })),
});
export const messageBody = createStrictObject({
  text: Type.String({ pattern: '\\S' }),
  attachments: attachmentsSchema,
  stream: streamSchema,
});
export const decisionBody = createStrictObject({
  approved: Type.Boolean(),
  comment: Type.Optional(Type.String({ maxLength: MAX_COMMENT_CHARS })),
});
export const commentBody = createStrictObject({
  comment: Type.Optional(Type.String({ maxLength: MAX_COMMENT_CHARS, description: "Shown in the run's timeline." })),
});
export const resolutionBody = createStrictObject({
  succeeded: Type.Boolean({ description: 'Whether the write took effect.' }),
  output: Type.Optional(anyJsonSchema),
  comment: Type.Optional(Type.String({ maxLength: MAX_COMMENT_CHARS })),
});
export const feedbackBody = createStrictObject({
  label: Type.String({ pattern: '\\S', maxLength: MAX_VERDICT_CHARS, description: 'The correct verdict.' }),
  comment: Type.Optional(Type.String({ maxLength: MAX_COMMENT_CHARS })),
});
export const eventBody = anyObjectSchema;
export const webhookBody = anyJsonSchema;
export const webhookFormBody = Type.Object(
  {},
  { additionalProperties: Type.Union([Type.String(), Type.Array(Type.String())]) },
);

export const waitQuery = createStrictObject({
  wait: Type.Optional(
    Type.Number({
      minimum: 0,
      description: `Seconds to wait for the run to end or require input. The value is capped at ${MAX_WAIT_SECONDS}.`,
    }),
  ),
});
export const deliveryQuery = createStrictObject({
  dryRun: Type.Optional(
    Type.Boolean({ description: 'Starts dry runs, and stores nothing that affects a later delivery.' }),
  ),
});
export const pageQuery = createStrictObject(paginationFields);
export const runsQuery = createStrictObject({
  agent: Type.Optional(Type.String()),
  status: Type.Optional(statusSchema),
  needsAttention: Type.Optional(Type.Boolean()),
  entity: Type.Optional(
    Type.String({ minLength: 1, maxLength: 2048, description: "An entity, or an alert's id or resource." }),
  ),
  search: Type.Optional(Type.String({ maxLength: 500, description: 'Words that must all occur in the run.' })),
  verdict: Type.Optional(Type.String({ minLength: 1, maxLength: MAX_VERDICT_CHARS })),
  label: Type.Optional(Type.String({ minLength: 1, maxLength: MAX_VERDICT_CHARS })),
  labelled: Type.Optional(Type.Boolean()),
  ...timeRangeFields,
  tenant: tenantSchema,
  ...paginationFields,
});
export const uploadQuery = createStrictObject({
  name: Type.String({ minLength: 1, maxLength: 255 }),
  mediaType: Type.Optional(Type.String({ maxLength: 255 })),
  tenant: tenantSchema,
  bytes: Type.Optional(
    Type.Integer({ minimum: 1, description: 'With no body, requests an upload URL for this many bytes.' }),
  ),
});
export const fileQuery = createStrictObject({
  runId: Type.Optional(Type.String({ description: "For a file of that run's caller and tenant." })),
  tenant: tenantSchema,
});
export const sessionQuery = createStrictObject({
  tenant: tenantSchema,
  context: Type.Optional(
    Type.String({ description: "The `context` of the session's runs, as JSON, if `session.id` reads it." }),
  ),
});
export const tenantDeletionQuery = createStrictObject({ cursor: paginationFields.cursor });

export type StartRequest = Static<typeof startBody>;
export type MessageRequest = Static<typeof messageBody>;
export type Decision = Static<typeof decisionBody>;
export type Resolution = Static<typeof resolutionBody>;
export type FeedbackRequest = Static<typeof feedbackBody>;
export type PageQuery = Static<typeof pageQuery>;
export type RunsQuery = Static<typeof runsQuery>;

const pendingFields = {
  id: Type.String(),
  kind: Type.Enum(['approval', 'message']),
  tool: toNullable(Type.String()),
  input: anyObjectSchema,
  references: Type.Optional(anyObjectSchema),
  expiresAt: dateTimeSchema,
  reason: Type.Optional(Type.String()),
  message: Type.Optional(Type.String()),
};
const runFields = {
  runId: Type.String(),
  agent: Type.String(),
  kind: kindSchema,
  tenant: tenantSchema,
  status: statusSchema,
  stopReason: toNullable(Type.String()),
  needsAttention: Type.Boolean(),
  alert: Type.Optional(anyObjectSchema),
  incidentId: Type.Optional(Type.String()),
  verdict: toNullable(Type.String()),
  label: toNullable(Type.String()),
  reusedFrom: Type.Optional(Type.String()),
  createdAt: dateTimeSchema,
  parentRunId: Type.Optional(Type.String()),
  scripted: Type.Optional(Type.Boolean()),
  dryRun: Type.Optional(Type.Boolean()),
};
const cursorSchema = toNullable(Type.String());
const deliveriesSchema = Type.Array(
  Type.Object({
    agent: Type.String(),
    alertId: Type.Optional(Type.String()),
    outcome: Type.Enum(['started', 'queued', 'rejected', 'repeat', 'redelivered', 'skipped', 'failed']),
    runId: Type.Optional(Type.String()),
    incidentId: Type.Optional(Type.String()),
    reason: Type.Optional(Type.String()),
    dryRun: Type.Optional(Type.Boolean()),
  }),
);
const stepListSchema = Type.Array(createRef('StepOutline'));

/** The response schemas, keyed by their component names in the OpenAPI document. */
export const RESPONSE_SCHEMAS = {
  Usage: Type.Object({
    inputTokens: Type.Integer(),
    outputTokens: Type.Integer(),
    cacheReadTokens: Type.Integer(),
    cacheWriteTokens: Type.Integer(),
    modelCalls: Type.Integer(),
    costUsd: toNullable(Type.Number()),
  }),
  Call: Type.Object({
    id: Type.String(),
    tool: Type.String(),
    input: anyJsonSchema,
    query: Type.Optional(anyJsonSchema),
    output: anyJsonSchema,
    outputBytes: Type.Optional(Type.Integer()),
    status: Type.Enum(['ok', 'error', 'denied', 'expired', 'unknown', 'cancelled', 'waiting', 'running']),
    dryRun: Type.Optional(Type.Enum(['recorded', 'skipped'])),
    startedAt: toNullable(dateTimeSchema),
    durationMs: toNullable(Type.Number()),
    runId: Type.Optional(Type.String()),
    usage: Type.Optional(createRef('Usage')),
    approval: Type.Optional(
      Type.Object({
        input: anyObjectSchema,
        decision: toNullable(Type.Enum(['approved', 'denied', 'expired'])),
        by: Type.Optional(Type.String()),
        at: Type.Optional(dateTimeSchema),
        comment: Type.Optional(Type.String()),
        noticeError: Type.Optional(Type.String()),
      }),
    ),
    waivedBy: Type.Optional(Type.String()),
    resolution: Type.Optional(
      Type.Object({
        succeeded: Type.Boolean(),
        by: Type.Optional(Type.String()),
        at: dateTimeSchema,
        comment: Type.Optional(Type.String()),
      }),
    ),
  }),
  Step: Type.Object({
    step: Type.Integer(),
    purpose: Type.Enum(['prefetch', 'step', 'closing', 'format']),
    model: Type.Optional(Type.String()),
    serviceTier: Type.Optional(Type.String()),
    id: Type.Optional(Type.String()),
    attempt: Type.Optional(Type.Integer()),
    message: Type.Optional(Type.String()),
    text: Type.String(),
    usage: createRef('Usage'),
    durationMs: Type.Number(),
    toolCalls: Type.Array(createRef('Call')),
  }),
  Result: Type.Object({
    ...runFields,
    text: Type.String(),
    output: anyJsonSchema,
    iterations: Type.Integer(),
    toolsUsed: Type.Array(Type.String()),
    steps: Type.Array(createRef('Step')),
    ...historyFields,
    usage: createRef('Usage'),
    pending: Type.Array(Type.Object(pendingFields)),
    error: toNullable(Type.Object({ code: Type.String(), message: Type.String() })),
    endedAt: toNullable(dateTimeSchema),
    sources: Type.Optional(
      Type.Array(
        Type.Object({ datasource: Type.String(), title: Type.String(), location: Type.Optional(Type.String()) }),
      ),
    ),
    feedback: Type.Optional(
      Type.Array(
        Type.Object({
          label: Type.Optional(Type.String()),
          deniedTool: Type.Optional(Type.String()),
          comment: Type.Optional(Type.String()),
          by: Type.Optional(Type.String()),
          at: dateTimeSchema,
        }),
      ),
    ),
    notReused: Type.Optional(
      Type.Object({ reason: Type.String(), message: Type.String(), runId: Type.Optional(Type.String()) }),
    ),
    validLabels: Type.Optional(Type.Array(Type.String())),
    definitionHash: toNullable(Type.String()),
    repeats: Type.Optional(Type.Integer()),
    earlierRunIds: Type.Optional(Type.Array(Type.String())),
    sessionError: Type.Optional(Type.String()),
    skippedTools: Type.Optional(Type.Array(Type.Object({ tool: Type.String(), reason: Type.String() }))),
    trimmed: Type.Optional(Type.Boolean()),
    lastEventId: Type.Integer(),
    executionArn: Type.Optional(Type.String()),
    controlRestriction: Type.Optional(Type.String()),
  }),
  Input: Type.Object({
    ...Type.Omit(startBody, ['stream', 'dryRun']).properties,
    alert: Type.Optional(anyObjectSchema),
    incident: Type.Optional(anyObjectSchema),
    files: Type.Optional(Type.Array(createRef('File'))),
  }),
  RunSummary: Type.Object({
    ...runFields,
    caller: Type.String(),
    hasFeedback: Type.Optional(Type.Boolean()),
    severity: Type.Optional(toNullable(Type.String())),
    updatedAt: dateTimeSchema,
    endedAt: Type.Optional(dateTimeSchema),
    failedCallCount: Type.Optional(Type.Integer()),
    costUsd: toNullable(Type.Number()),
  }),
  RunPage: Type.Object({ runs: Type.Array(createRef('RunSummary')), cursor: cursorSchema }),
  ...APPROVAL_SCHEMAS,
  Session: Type.Object({
    sessionId: Type.String(),
    turns: Type.Array(Type.Object({ input: anyJsonSchema, result: createRef('Result') })),
  }),
  File: Type.Object({
    file: Type.String(),
    name: Type.String(),
    mediaType: Type.String(),
    bytes: Type.Integer(),
    uploadUrl: Type.Optional(Type.String()),
  }),
  StepOutline: Type.Object({
    id: Type.String(),
    kind: Type.Enum(['agent', 'tool', 'switch', 'forEach']),
    conditional: Type.Optional(Type.Boolean()),
    agent: Type.Optional(Type.String()),
    tool: Type.Optional(Type.String()),
    onError: Type.Optional(Type.Union([Type.Enum(['stop', 'continue']), stepListSchema])),
    cases: Type.Optional(Type.Array(Type.Object({ value: Type.String(), steps: stepListSchema }))),
    default: Type.Optional(stepListSchema),
    steps: Type.Optional(stepListSchema),
  }),
  Agents: Type.Object({
    agents: Type.Array(
      Type.Object({
        name: Type.String(),
        kind: kindSchema,
        description: Type.Optional(Type.String()),
        model: Type.Optional(Type.String()),
        input: Type.Optional(anyObjectSchema),
        output: Type.Optional(anyObjectSchema),
        tools: Type.Array(
          Type.Object({
            name: Type.String(),
            type: Type.String(),
            effect: Type.Enum(['read', 'write']),
            approval: Type.Enum(['always', 'writes', 'never', 'conditional']),
          }),
        ),
        memory: Type.Object({ session: Type.Boolean(), longTerm: Type.Boolean() }),
        interactive: Type.Boolean(),
        triggers: Type.Array(Type.String()),
        verdicts: Type.Optional(Type.Array(Type.String())),
        dryRun: Type.Optional(Type.Boolean()),
        definitionError: Type.Optional(Type.String()),
        steps: Type.Optional(stepListSchema),
        scripted: Type.Optional(Type.Boolean()),
      }),
    ),
  }),
  AlertPage: Type.Object({
    alerts: Type.Array(
      Type.Object({
        outcome: Type.Enum(['repeat', 'redelivered']),
        receivedAt: toNullable(dateTimeSchema),
        alert: toNullable(anyObjectSchema),
        input: anyJsonSchema,
      }),
    ),
    cursor: cursorSchema,
  }),
  ...CONVERSATION_SCHEMAS,
  ...INCIDENT_SCHEMAS,
  ...REPORT_SCHEMAS,
  Deliveries: Type.Object({ deliveries: deliveriesSchema }),
  SlackChallenge: Type.Object({ challenge: Type.String() }),
  TenantDeletion: Type.Object({ finished: Type.Literal(false), cursor: Type.Optional(Type.String()) }),
  Document: anyObjectSchema,
  Problem: Type.Object({
    type: Type.String(),
    title: Type.String(),
    status: Type.Integer(),
    detail: Type.String(),
    deliveries: Type.Optional(deliveriesSchema),
  }),
} satisfies Record<string, TSchema>;
