import Type, { type Static, type TSchema } from 'typebox';
import { createStrictObject, tenantSchema, timeRangeFields } from './fields.ts';

export const MAX_REPORT_GROUPS = 1000;
/** The limit on the distinct verdicts of a report, and on its distinct labels. */
export const MAX_REPORT_CATEGORIES = 50;
/** Replaces each verdict and label beyond {@link MAX_REPORT_CATEGORIES}. */
export const OTHER_CATEGORY = '(other)';

export const reportQuery = createStrictObject({
  agent: Type.Optional(Type.String()),
  ...timeRangeFields,
  groupBy: Type.Optional(
    Type.String({ description: 'day, agent, tenant, dryRun, or an alert field or entity type, such as type or ip.' }),
  ),
  tenant: tenantSchema,
});

const createCountSchema = (description?: string) => Type.Integer({ minimum: 0, description });
const createMapSchema = <Value extends TSchema>(valueSchema: Value, description?: string) =>
  Type.Unsafe<Record<string, Static<Value>>>({ type: 'object', additionalProperties: valueSchema, description });
const createDaySchema = (description?: string) => Type.String({ format: 'date', description });

const totalsSchema = Type.Object({
  runCount: createCountSchema('The runs that have ended, or have waited for an approval or a message.'),
  alertCount: createCountSchema('The alerts that started these runs, and their repeats.'),
  dryRunCount: createCountSchema(),
  scriptedCount: createCountSchema('The runs whose replies came from a script, and whose cost is an estimate.'),
  reusedCount: createCountSchema('The runs that reused a confirmed verdict, and the workflow runs with such a step.'),
  reusedCorrectedCount: createCountSchema('The reused verdicts whose label differs.'),
  statuses: createMapSchema(createCountSchema(), 'The run count for each status.'),
  verdicts: createMapSchema(createCountSchema(), 'The run count for each verdict.'),
  labels: createMapSchema(createCountSchema(), 'The run count for each label.'),
  labelledCount: createCountSchema('The labelled runs, and the labelled steps of the unlabelled workflow runs.'),
  agreement: Type.Union([Type.Number({ minimum: 0, maximum: 1 }), Type.Null()], {
    description: 'Of the runs with a label and a verdict that was not reused, the fraction in which they are equal.',
  }),
  confusion: createMapSchema(createMapSchema(createCountSchema()), 'The run count by verdict, and then by label.'),
  timeToVerdict: Type.Union(
    [Type.Object({ meanMs: Type.Number(), medianMs: Type.Number(), p90Ms: Type.Number() }), Type.Null()],
    { description: "From a run's creation to its verdict. The mean is exact, and the percentiles are within 5%." },
  ),
  approvals: Type.Object({
    requested: createCountSchema(),
    approved: createCountSchema(),
    denied: createCountSchema(),
    expired: createCountSchema(),
    meanDecisionMs: Type.Union([Type.Number(), Type.Null()]),
  }),
  costUsd: Type.Number(),
  unpricedCount: createCountSchema('The runs whose model has no price, and which costUsd therefore omits.'),
});

const reportSchema = Type.Object({
  agent: Type.Optional(Type.String()),
  since: createDaySchema('The first UTC day of the report.'),
  until: createDaySchema('The last UTC day of the report.'),
  incomplete: Type.Optional(
    Type.Boolean({ description: 'Set if some runs are not counted yet. Repeat the request to continue counting.' }),
  ),
  ...totalsSchema.properties,
  days: Type.Array(Type.Object({ day: createDaySchema(), ...totalsSchema.properties }), {
    description: 'The days with at least one run, oldest first.',
  }),
  groupBy: Type.Optional(Type.String()),
  groups: Type.Optional(
    Type.Array(Type.Object({ value: Type.Union([Type.String(), Type.Null()]), ...totalsSchema.properties }), {
      description: 'One entry for each value of groupBy: days in order, and other values by descending run count.',
    }),
  ),
  omittedGroupCount: Type.Optional(createCountSchema(`The groups beyond the first ${MAX_REPORT_GROUPS}.`)),
});

export type ReportQuery = Static<typeof reportQuery>;
export type ReportTotals = Static<typeof totalsSchema>;
export type Report = Static<typeof reportSchema>;

export const REPORT_SCHEMAS = { Report: reportSchema };
