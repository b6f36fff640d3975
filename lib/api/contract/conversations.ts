import Type, { type Static } from 'typebox';
import { RUN_STATUSES } from '../../runs/log/records.ts';
import { dateTimeSchema } from './fields.ts';

/** A conversation is the runs of one session, or a single run that has no session. */
export const CONVERSATION_SCHEMAS = {
  Conversation: Type.Object({
    agent: Type.String(),
    hasSession: Type.Boolean(),
    turns: Type.Array(Type.Object({ runId: Type.String(), message: Type.String(), attachmentCount: Type.Integer() }), {
      description: 'One for each run, oldest first.',
    }),
    isTruncated: Type.Boolean({ description: 'Whether older turns were omitted.' }),
  }),
  ConversationPage: Type.Object({
    conversations: Type.Array(
      Type.Object({
        runId: Type.String({ description: 'The latest run, which also provides the status and the tenant.' }),
        title: Type.String({ description: 'The start of the message of the oldest listed turn.' }),
        runCount: Type.Integer(),
        status: Type.Enum(RUN_STATUSES),
        tenant: Type.Optional(Type.String()),
        updatedAt: dateTimeSchema,
      }),
    ),
    cursor: Type.Union([Type.String(), Type.Null()]),
  }),
};

export type Conversation = Static<typeof CONVERSATION_SCHEMAS.Conversation>;
export type ConversationPage = Static<typeof CONVERSATION_SCHEMAS.ConversationPage>;
