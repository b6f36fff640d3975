import type { Template } from '../../core/manifest/template.ts';
import { flattenSteps, type Step } from '../../core/manifest/workflow.ts';
import { toText } from '../../core/util/json.ts';
import type {
  BranchDecision,
  CallDecisionRecord,
  CompactionRecord,
  RunError,
  RunOutcome,
  RunRecord,
} from '../log/records.ts';
import type { Run } from '../log/run.ts';
import { CHILD_SEPARATOR } from './pending.ts';

interface ActorFields {
  by?: string;
  comment?: string;
}

/** `summary` is omitted for a caller who may not read calls. */
export type CompactionTrace = Pick<CompactionRecord, 'cause' | 'isFallback' | 'usage'> & { summary?: string };

/** `stepId` has the form of `StepTrace.id`. */
type TimelineEvent =
  /** `case` is null if no case matched `value`. */
  | { type: 'switch'; stepId: string; expression?: string; value?: string; case: string | null }
  | { type: 'skip'; stepId: string; condition?: string }
  /** A step failed, and its `onError` handled that. */
  | { type: 'onError'; stepId: string; handler: 'continue' | 'steps' }
  | { type: 'loop'; stepId: string; itemCount?: number }
  | { type: 'modelError'; error: RunError }
  | ({ type: 'compaction' } & CompactionTrace)
  | ({ type: 'decision'; callId: string; tool: string; decision: 'approved' | 'denied' | 'expired' } & ActorFields)
  | ({ type: 'resolution'; callId: string; tool: string; succeeded: boolean } & ActorFields)
  /** An attempt ended without succeeding. */
  | ({ type: 'end'; error?: RunError } & Pick<RunOutcome, 'status' | 'stopReason'> & ActorFields)
  | ({ type: 'resume' } & ActorFields);

/** Something that happened in a run and is not one of its `steps`. It follows step number `afterStep`. */
export type TimelineEntry = TimelineEvent & { at: string; afterStep: number };

/** Lists the entries in log order. */
export function buildTimeline(run: Run): TimelineEntry[] {
  const entries: TimelineEntry[] = [];
  const callIdByChildRunId = new Map<string, string>();
  let stepsById = new Map<string, Step>();
  let stepCount = 0;
  const addEntry = (event: TimelineEvent | undefined, atMs: number): unknown =>
    event && entries.push({ ...event, at: new Date(atMs).toISOString(), afterStep: stepCount });

  for (const record of run.records) {
    // Each attempt has its own snapshot, whose conditions may differ from those of earlier attempts.
    if (record.type === 'outlined') stepsById = new Map(flattenSteps(record.steps).map(({ step }) => [step.id, step]));
    for (const branch of listRecordBranches(record))
      addEntry(toBranchEvent(branch, stepsById.get(branch.stepKey.split('.')[0] as string)), record.at);
    if (record.type === 'replied' || record.type === 'planned') stepCount++;
    if (record.type === 'planned' && record.child) callIdByChildRunId.set(record.child.runId, record.callId);
    if (record.type === 'reported') {
      const prefix = callIdByChildRunId.get(record.runId) + CHILD_SEPARATOR;
      for (const decision of record.decisions ?? [])
        addEntry(toDecisionEvent({ ...decision, callId: prefix + decision.callId }), decision.at);
    }
    addEntry(toRecordEvent(run, record), record.at);
  }
  return entries;
}

export function listRecordBranches(record: RunRecord): BranchDecision[] {
  return ('branches' in record && record.branches) || [];
}

/** Lists the approval decisions and resolutions among `records`, which belong to `run`. */
export function listCallDecisions({ calls }: Run, records: readonly RunRecord[]): CallDecisionRecord[] {
  return records.flatMap((record): CallDecisionRecord[] => {
    if (record.type !== 'decided' && record.type !== 'resolved') return [];
    const { callId, at, by, comment } = record;
    const fields = { callId, tool: calls.get(callId)?.tool ?? '', at, by, comment };
    return [
      record.type === 'decided' ? { ...fields, decision: record.decision } : { ...fields, succeeded: record.succeeded },
    ];
  });
}

export function toCompactionTrace({ cause, isFallback, usage, text }: CompactionRecord): CompactionTrace {
  return { cause, isFallback, usage, summary: text };
}

function toRecordEvent(run: Run, record: RunRecord): TimelineEvent | undefined {
  switch (record.type) {
    case 'listed':
      return { type: 'loop', stepId: record.stepKey, itemCount: record.itemCount };
    case 'modelFailed':
      return { type: 'modelError', error: { code: record.code, message: record.text } };
    case 'compacted':
      return { type: 'compaction', ...toCompactionTrace(record) };
    case 'decided':
    case 'resolved':
      return listCallDecisions(run, [record]).map(toDecisionEvent)[0];
    case 'closed': {
      const { ending: outcome, by, comment } = record;
      return outcome.status === 'succeeded' ? undefined : { type: 'end', ...outcome, by, comment };
    }
    case 'resumed':
      return { type: 'resume', by: record.by, comment: record.comment };
    default:
      return undefined;
  }
}

function toDecisionEvent({ at: _at, ...fields }: CallDecisionRecord): TimelineEvent {
  return 'decision' in fields ? { type: 'decision', ...fields } : { type: 'resolution', ...fields };
}

function toBranchEvent({ stepKey: stepId, route, value }: BranchDecision, step: Step | undefined): TimelineEvent {
  if (route === 'skip') return { type: 'skip', stepId, condition: step?.if };
  if (route === 'continue' || route === 'steps') return { type: 'onError', stepId, handler: route };
  const { on: selector, cases = [] } = step?.kind === 'switch' ? step : {};
  const selectedCase = route === 'default' ? undefined : cases[route];
  return { type: 'switch', stepId, expression: toSourceText(selector), value, case: selectedCase?.value ?? null };
}

function toSourceText(template: Template | undefined): string | undefined {
  if (template && 'text' in template)
    return template.text.map((part) => (typeof part === 'string' ? part : part.written)).join('');
  return template && 'literal' in template ? toText(template.literal) : undefined;
}
