import type { Run } from '../runs/log/run.ts';
import { listFailedCalls } from '../runs/projections/failed-calls.ts';
import { buildTimeline, type TimelineEntry } from '../runs/projections/timeline.ts';
import type { RunHistory } from './contract/types.ts';
import { toStepOutline } from './step-outline.ts';

const HIDDEN_ERROR_MESSAGE = 'An operator can read the error message.';

export function buildRunHistory(run: Run): RunHistory {
  const [timeline, failedCalls] = [buildTimeline(run), listFailedCalls(run)];
  return {
    timeline: timeline.length > 0 ? timeline : undefined,
    failedCalls: failedCalls.length > 0 ? failedCalls : undefined,
    outline: run.workflowSnapshot?.steps.map(toStepOutline),
  };
}

/** Omits names, comments, messages, expressions and values, for a caller who may not read calls. */
export function omitHistoryDetails({ timeline, failedCalls }: RunHistory): RunHistory {
  return {
    timeline: timeline?.map(omitEntryDetails),
    failedCalls: failedCalls?.map(({ id, tool, status }) => ({ id, tool, status })),
  };
}

function omitEntryDetails(entry: TimelineEntry): TimelineEntry {
  const error = 'error' in entry && entry.error && { code: entry.error.code, message: HIDDEN_ERROR_MESSAGE };
  const hiddenFields = {
    by: undefined,
    comment: undefined,
    expression: undefined,
    value: undefined,
    condition: undefined,
    summary: undefined,
  };
  return { ...entry, ...hiddenFields, ...(error && { error }) };
}
