import { type Static, Type } from 'typebox';
import { durationSchema } from '../../core/manifest/common-schemas.ts';
import { modelSchema } from '../../models/define.ts';
import { outputSchema } from '../../models/structured-output/define.ts';
import { knowledgeSchema } from '../../retrieval/knowledge/define.ts';
import { longTermSchema } from '../../retrieval/memory/define.ts';
import { concurrencySchema, runnableSchema } from '../runnable.ts';
import type { ToolDefinition } from '../tools.ts';
import { interactiveSchema, sessionSchema } from './interactive.ts';
import { prefetchSchema } from './prefetch.ts';
import { reuseSchema } from './reuse.ts';
import { taskSchema } from './task.ts';

const usdSchema = Type.Optional(
  Type.Number({ exclusiveMinimum: 0, description: 'Specify US dollars as a plain number, such as 0.50.' }),
);

const limitsSchema = Type.Object({
  maxSteps: Type.Optional(
    Type.Integer({
      minimum: 1,
      maximum: 50,
      description: 'Specify the maximum number of rounds of tool calls per run.',
    }),
  ),
  maxToolCalls: Type.Optional(
    Type.Integer({ minimum: 1, maximum: 500, description: 'Specify the maximum number of tool calls per run.' }),
  ),
  timeout: Type.Optional(durationSchema),
  maxCostUsd: usdSchema,
  dailyCostUsd: usdSchema,
  tenantDailyCostUsd: usdSchema,
  maxConcurrentRuns: concurrencySchema,
});

export const agentSchema = Type.Object({
  ...runnableSchema.properties,
  model: Type.Union([modelSchema], {
    description: 'Specify a model id, such as model: bedrock/us.anthropic.claude-sonnet-5-6.',
  }),
  system: Type.Optional(Type.String()),
  task: taskSchema,
  // Each tool is validated separately, against the schema of its type.
  tools: Type.Optional(
    Type.Record(Type.String(), Type.Unsafe<ToolDefinition | null>({}), {
      description: 'Define each tool under its name, such as tools: { calculator: { type: calculator } }.',
    }),
  ),
  prefetch: Type.Optional(prefetchSchema),
  output: Type.Optional(outputSchema),
  limits: Type.Optional(limitsSchema),
  memory: Type.Optional(
    Type.Object({ session: Type.Optional(sessionSchema), longTerm: Type.Optional(longTermSchema) }),
  ),
  feedback: Type.Optional(
    Type.Union([
      Type.Object({
        examples: Type.Optional(Type.Integer({ minimum: 1, maximum: 20 })),
        reuse: Type.Optional(reuseSchema),
      }),
      Type.Literal(false),
    ]),
  ),
  knowledge: Type.Optional(knowledgeSchema),
  mode: Type.Optional(Type.Enum(['standard', 'express'])),
  interactive: Type.Optional(interactiveSchema),
});

export type AgentDefinition = Static<typeof agentSchema>;
