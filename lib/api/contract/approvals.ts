import Type, { type Static } from 'typebox';
import { APPROVAL_STATUSES } from '../../core/approvals/approval.ts';
import {
  anyObjectSchema,
  createRef,
  createStrictObject,
  dateTimeSchema,
  paginationFields,
  toNullable,
} from './fields.ts';

export const approvalsQuery = createStrictObject({
  order: Type.Optional(
    Type.Enum(['newest', 'oldest'], { default: 'newest', description: 'Which runs are first, by creation time.' }),
  ),
  ...paginationFields,
});

export type ApprovalsQuery = Static<typeof approvalsQuery>;

const optionalString = Type.Optional(Type.String());

export const APPROVAL_SCHEMAS = {
  Approval: Type.Object({
    id: Type.String(),
    kind: Type.Literal('approval'),
    runId: Type.String(),
    agent: Type.String(),
    tool: Type.String(),
    status: Type.Enum(APPROVAL_STATUSES),
    withdrawalReason: optionalString,
    requestedAt: dateTimeSchema,
    expiresAt: dateTimeSchema,
    input: anyObjectSchema,
    references: Type.Optional(anyObjectSchema),
    request: Type.Optional(anyObjectSchema),
    message: optionalString,
    reason: optionalString,
    modelReason: optionalString,
    alert: Type.Optional(anyObjectSchema),
    verdict: optionalString,
    verdictRunId: optionalString,
    earlierAttempt: Type.Optional(
      Type.Object({ runId: Type.String(), callId: Type.String(), succeeded: Type.Optional(Type.Boolean()) }),
    ),
    decision: Type.Optional(Type.Object({ by: optionalString, at: dateTimeSchema, comment: optionalString })),
    outcome: Type.Optional(
      Type.Object({ status: Type.Enum(['running', 'ok', 'error', 'unknown', 'cancelled']), message: optionalString }),
    ),
  }),
  Approvals: Type.Object({ approvals: Type.Array(createRef('Approval')) }),
  ApprovalPage: Type.Object({
    approvals: Type.Array(createRef('Approval')),
    total: Type.Integer(),
    cursor: toNullable(Type.String()),
  }),
};
