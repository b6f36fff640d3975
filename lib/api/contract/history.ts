import Type from 'typebox';
import { RUN_STATUSES } from '../../runs/log/records.ts';
import { createRef, dateTimeSchema, toNullable } from './fields.ts';

const optionalStringSchema = Type.Optional(Type.String());

const timelineEntrySchema = Type.Object({
  type: Type.Enum([
    'switch',
    'skip',
    'onError',
    'loop',
    'modelError',
    'compaction',
    'decision',
    'resolution',
    'end',
    'resume',
  ]),
  at: dateTimeSchema,
  afterStep: Type.Integer({ description: 'The number of the step that precedes the entry, or 0.' }),
  stepId: optionalStringSchema,
  expression: optionalStringSchema,
  value: optionalStringSchema,
  case: Type.Optional(toNullable(Type.String())),
  condition: optionalStringSchema,
  handler: Type.Optional(Type.Enum(['continue', 'steps'])),
  itemCount: Type.Optional(Type.Integer()),
  callId: optionalStringSchema,
  tool: optionalStringSchema,
  decision: Type.Optional(Type.Enum(['approved', 'denied', 'expired'])),
  succeeded: Type.Optional(Type.Boolean()),
  status: Type.Optional(Type.Enum(RUN_STATUSES)),
  stopReason: optionalStringSchema,
  error: Type.Optional(Type.Object({ code: Type.String(), message: Type.String() })),
  cause: Type.Optional(Type.Enum(['limit', 'overflow', 'session'])),
  isFallback: Type.Optional(Type.Boolean()),
  summary: optionalStringSchema,
  usage: Type.Optional(createRef('Usage')),
  by: optionalStringSchema,
  comment: optionalStringSchema,
});

const failedCallSchema = Type.Object({
  id: Type.String(),
  tool: Type.String(),
  status: Type.Enum(['error', 'denied', 'expired', 'unknown']),
  message: optionalStringSchema,
});

/** The schemas of the fields of `RunHistory`. */
export const historyFields = {
  timeline: Type.Optional(Type.Array(timelineEntrySchema)),
  failedCalls: Type.Optional(Type.Array(failedCallSchema)),
  outline: Type.Optional(Type.Array(createRef('StepOutline'))),
};
