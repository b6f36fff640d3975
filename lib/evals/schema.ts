import { type Static, type TSchema, Type } from 'typebox';
import type { PartialAlert } from '../core/alerts/complete-alert.ts';
import type { Json, JsonObject } from '../core/util/json.ts';
import type { RunIncident } from '../runs/log/records.ts';
import type { ObjectScript, ScriptedReply } from '../testing/index.ts';
import { replySchema, scriptSchema } from '../testing/load-script.ts';

const jsonSchema = Type.Unsafe<Json>({});
const objectSchema = Type.Unsafe<JsonObject>(Type.Record(Type.String(), jsonSchema));
const nonEmptyStringSchema = Type.String({ minLength: 1 });
const createOneOrManySchema = <S extends TSchema>(item: S) => Type.Union([item, Type.Array(item, { minItems: 1 })]);
const createMapSchema = <S extends TSchema>(item: S) => Type.Optional(Type.Record(Type.String(), item));

const stubSchema = Type.Object({
  args: Type.Optional(objectSchema),
  output: Type.Optional(jsonSchema),
  file: Type.Optional(nonEmptyStringSchema),
  error: Type.Optional(nonEmptyStringSchema),
  unknown: Type.Optional(nonEmptyStringSchema),
  responseMetadata: Type.Optional(objectSchema),
});

const decisionSchema = Type.Enum(['approve', 'deny', 'expire']);
const approvalStubSchema = Type.Object({
  args: Type.Optional(objectSchema),
  decision: decisionSchema,
  comment: Type.Optional(Type.String()),
});

const callSchema = Type.Object({
  tool: nonEmptyStringSchema,
  args: Type.Optional(objectSchema),
  status: Type.Optional(Type.Enum(['ok', 'error', 'denied', 'expired', 'unknown', 'cancelled', 'waiting'])),
});
const countedCallSchema = Type.Object({ ...callSchema.properties, times: Type.Optional(Type.Integer({ minimum: 1 })) });

const statusSchema = Type.Enum(['succeeded', 'incomplete', 'failed', 'cancelled', 'waiting']);
const expectSchema = Type.Object({
  status: Type.Optional(createOneOrManySchema(statusSchema)),
  output: Type.Optional(jsonSchema),
  that: Type.Optional(createOneOrManySchema(nonEmptyStringSchema)),
  text: Type.Optional(createOneOrManySchema(nonEmptyStringSchema)),
  notText: Type.Optional(createOneOrManySchema(nonEmptyStringSchema)),
  called: Type.Optional(Type.Array(Type.Union([nonEmptyStringSchema, countedCallSchema]))),
  notCalled: Type.Optional(Type.Array(Type.Union([nonEmptyStringSchema, callSchema]))),
  maxCostUsd: Type.Optional(Type.Number({ minimum: 0 })),
});

const fileSchema = Type.Union([
  nonEmptyStringSchema,
  Type.Object({
    path: nonEmptyStringSchema,
    name: Type.Optional(nonEmptyStringSchema),
    mediaType: Type.Optional(nonEmptyStringSchema),
  }),
]);

const turnSchema = Type.Object({
  input: Type.Optional(jsonSchema),
  inputFile: Type.Optional(nonEmptyStringSchema),
  context: Type.Optional(objectSchema),
  alert: Type.Optional(Type.Unsafe<PartialAlert>(objectSchema)),
  incident: Type.Optional(Type.Unsafe<Partial<RunIncident>>(objectSchema)),
  attachments: Type.Optional(Type.Array(fileSchema)),
  files: createMapSchema(fileSchema),
  sessionId: Type.Optional(nonEmptyStringSchema),
  history: Type.Optional(Type.Array(Type.Object({ role: Type.Enum(['user', 'assistant']), text: Type.String() }))),
  messages: Type.Optional(Type.Array(nonEmptyStringSchema)),
  expect: Type.Optional(expectSchema),
  expectScripted: Type.Optional(expectSchema),
});

const scriptOrPathSchema = Type.Union([nonEmptyStringSchema, Type.Unsafe<ObjectScript>(scriptSchema)]);

const recordedRunSchema = Type.Object({
  agent: nonEmptyStringSchema,
  input: Type.Optional(jsonSchema),
  replies: Type.Array(Type.Unsafe<ScriptedReply>(replySchema)),
});

const settingsSchema = Type.Object({
  ...turnSchema.properties,
  before: Type.Optional(Type.Array(turnSchema)),
  approvals: createMapSchema(Type.Union([decisionSchema, createOneOrManySchema(approvalStubSchema)])),
  tools: createMapSchema(createOneOrManySchema(stubSchema)),
  offline: Type.Optional(Type.Boolean()),
  dryRun: Type.Optional(Type.Boolean()),
  script: Type.Optional(scriptOrPathSchema),
  scripts: createMapSchema(scriptOrPathSchema),
  recording: Type.Optional(Type.Array(recordedRunSchema)),
  cutShort: Type.Optional(Type.Boolean()),
  backtest: Type.Optional(Type.Boolean()),
  model: Type.Optional(nonEmptyStringSchema),
});

const labelSchema = Type.Union([Type.String(), Type.BigInt(), Type.Number(), Type.Boolean()], {
  description: 'Specify the expected answer for this input.',
});

const caseSchema = Type.Object({
  name: nonEmptyStringSchema,
  ...settingsSchema.properties,
  label: Type.Optional(labelSchema),
});

export const suiteSchema = Type.Object({
  agent: Type.Optional(nonEmptyStringSchema),
  defaults: Type.Optional(settingsSchema),
  cases: Type.Optional(Type.Array(caseSchema)),
  dataset: Type.Optional(nonEmptyStringSchema),
  compare: Type.Optional(nonEmptyStringSchema),
  minAccuracy: Type.Optional(Type.Number({ minimum: 0, maximum: 1, description: 'Specify a fraction, such as 0.9.' })),
});

/** The keys of a case that an export of labelled runs writes. */
const recordedSettingsSchema = Type.Pick(settingsSchema, [
  'context',
  'alert',
  'incident',
  'history',
  'attachments',
  'files',
  'messages',
  'dryRun',
  'approvals',
  'tools',
  'recording',
]);

export const rowSchema = Type.Object({
  name: Type.Optional(nonEmptyStringSchema),
  input: jsonSchema,
  ...recordedSettingsSchema.properties,
  label: labelSchema,
});

export type SuiteDefinition = Static<typeof suiteSchema>;
export type TestCase = Static<typeof caseSchema>;
export type CaseSettings = Static<typeof settingsSchema>;
export type CaseTurn = Static<typeof turnSchema>;
export type ToolStub = Static<typeof stubSchema>;
export type ApprovalStub = Static<typeof approvalStubSchema>;
export type Expectation = Static<typeof expectSchema>;
export type ExpectedCall = Static<typeof countedCallSchema>;
export type CaseFile = Static<typeof fileSchema>;
export type RecordedRun = Static<typeof recordedRunSchema>;
export type DatasetRow = Static<typeof rowSchema>;

export function toArray<T>(value: T | T[] | undefined): T[] {
  return value === undefined ? [] : Array.isArray(value) ? value : [value];
}

export function toExpectedCall(call: string | ExpectedCall): ExpectedCall {
  return typeof call === 'string' ? { tool: call } : call;
}

export function getCaseFilePath(file: CaseFile): string {
  return typeof file === 'string' ? file : file.path;
}
