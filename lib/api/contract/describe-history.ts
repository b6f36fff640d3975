import type { FailedCall } from '../../runs/log/records.ts';
import type { TimelineEntry } from '../../runs/projections/timeline.ts';

/** Plain text, which the console and the terminal only format. */
interface EntryDescription {
  title: string;
  /** Why it happened: a condition, a value, an error message or a comment. */
  reason?: string;
}

/** Omits `callId` if it equals `tool`, as it does for the first attempt of a workflow step. */
export function formatCallName(tool: string, callId: string): string {
  return callId === tool ? tool : `${tool} (${callId})`;
}

export function describeTimelineEntry(entry: TimelineEntry): EntryDescription {
  const actor = 'by' in entry && entry.by ? ` by ${entry.by}` : '';
  switch (entry.type) {
    case 'switch': {
      const { stepId, expression = 'The value', value } = entry;
      const title = `${stepId}: took ${entry.case === null ? 'the default case' : `case ${entry.case}`}`;
      return { title, reason: value === undefined ? undefined : `${expression} was "${value}"` };
    }
    case 'skip':
      return { title: `${entry.stepId}: skipped`, reason: entry.condition && `Condition not met: ${entry.condition}` };
    case 'onError': {
      const action = entry.handler === 'continue' ? 'the workflow continued' : 'the workflow took its onError steps';
      return { title: `${entry.stepId}: failed, and ${action}` };
    }
    case 'loop': {
      const { stepId, itemCount } = entry;
      const items = itemCount === undefined ? 'its items' : `${itemCount} item${itemCount === 1 ? '' : 's'}`;
      return { title: `${stepId}: loop over ${items}` };
    }
    case 'modelError':
      return { title: `Model call failed (${entry.error.code})`, reason: entry.error.message };
    case 'compaction': {
      const title = entry.cause === 'session' ? 'Earlier session turns summarized' : 'Context compacted';
      return { title: entry.isFallback ? `${title}, without a summary by the model` : title, reason: entry.summary };
    }
    case 'decision': {
      const verb = entry.decision === 'expired' ? 'approval expired' : entry.decision;
      return { title: `${formatCallName(entry.tool, entry.callId)} ${verb}${actor}`, reason: entry.comment };
    }
    case 'resolution': {
      const outcome = entry.succeeded ? 'succeeded' : 'failed';
      return {
        title: `${formatCallName(entry.tool, entry.callId)} resolved as ${outcome}${actor}`,
        reason: entry.comment,
      };
    }
    case 'end':
      if (entry.error) return { title: `Run failed (${entry.error.code})`, reason: entry.error.message };
      if (entry.status === 'incomplete') return { title: `Run stopped at a limit (${entry.stopReason})` };
      return { title: `Run cancelled${actor}`, reason: entry.comment };
    case 'resume':
      return { title: `Run resumed${actor}`, reason: entry.comment };
  }
}

const FAILURE_PREDICATES: Record<FailedCall['status'], string> = {
  error: 'failed',
  denied: 'was denied, and did not run',
  expired: 'was not approved in time, and did not run',
  unknown: 'may or may not have happened',
};

export function describeFailedCall({ id, tool, status, message }: FailedCall): string {
  return `${formatCallName(tool, id)} ${FAILURE_PREDICATES[status]}${message ? `: ${message}` : '.'}`;
}
