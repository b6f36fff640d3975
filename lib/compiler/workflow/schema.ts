import { Type } from 'typebox';
import { durationSchema } from '../../core/manifest/common-schemas.ts';
import { concurrencySchema, runnableSchema } from '../runnable.ts';

/** Each step is validated separately, against the schema of its kind. */
const stepsSchema = Type.Array(Type.Unknown(), {
  description: 'List steps, each with "agent", "tool", "switch" or "forEach".',
});

const commonStepProperties = { id: Type.Optional(Type.String()), if: Type.Optional(Type.String()) };

export const actionSchema = Type.Object({
  ...commonStepProperties,
  input: Type.Optional(Type.Unknown()),
  retry: Type.Optional(
    Type.Union([
      Type.Boolean(),
      Type.Object({
        maxTries: Type.Optional(Type.Integer({ minimum: 1, maximum: 10 })),
        wait: Type.Optional(durationSchema),
      }),
    ]),
  ),
  onError: Type.Optional(
    Type.Union([Type.Literal('stop'), Type.Literal('continue'), Type.Object({ steps: stepsSchema })]),
  ),
  alwaysOutput: Type.Optional(Type.Boolean()),
});

/** The schema of each step kind, by the key that identifies the kind. */
export const stepSchemas = {
  agent: Type.Object({
    ...actionSchema.properties,
    agent: Type.String({ description: 'Specify the name of an agent in this directory, or the path of its file.' }),
    sessionId: Type.Optional(Type.String()),
    attachments: Type.Optional(Type.Union([Type.String(), Type.Array(Type.String())])),
  }),
  tool: Type.Object({ ...actionSchema.properties, tool: Type.Record(Type.String(), Type.Unknown()) }),
  switch: Type.Object({
    ...commonStepProperties,
    switch: Type.String({ description: 'Specify a reference, such as "{{steps.triage.output.verdict}}".' }),
    cases: Type.Record(Type.String(), Type.Union([stepsSchema, Type.Null()])),
    default: Type.Optional(stepsSchema),
  }),
  forEach: Type.Object({
    ...commonStepProperties,
    forEach: Type.Union([Type.String(), Type.Array(Type.Unknown())]),
    steps: stepsSchema,
    concurrency: Type.Optional(Type.Integer({ minimum: 1, maximum: 20 })),
    once: Type.Optional(Type.Boolean()),
  }),
};

export const workflowSchema = Type.Object({
  ...runnableSchema.properties,
  steps: stepsSchema,
  result: Type.Optional(Type.Unknown()),
  limits: Type.Optional(Type.Object({ maxConcurrentRuns: concurrencySchema })),
});
