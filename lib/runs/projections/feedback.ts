import { truncateText } from '../../core/util/text.ts';
import type { Run } from '../log/run.ts';

const MAX_DIGEST_COMMENT_CHARS = 600;
const MAX_DIGEST_DENIAL_COUNT = 3;

/** An analyst's judgement of a run: a label, or the comment on a denied call. */
export interface Feedback {
  /** Undefined for a denial. */
  label?: string;
  /** For a denial, the tool whose call was denied. */
  deniedTool?: string;
  comment?: string;
  by?: string;
  at: string;
}

/** The feedback on a run that a model may see. It has no replaced label and no analyst's name. */
export type FeedbackDigest = {
  label?: string;
  comment?: string;
  deniedCalls?: { tool: string; comment: string }[];
};

/** Lists the feedback on `run`, oldest first. */
export function listFeedback({ records, calls }: Run): Feedback[] {
  return records.flatMap((record): Feedback[] => {
    if (record.type !== 'labelled' && !(record.type === 'decided' && record.decision === 'denied' && record.comment))
      return [];
    const subject =
      record.type === 'labelled' ? { label: record.label } : { deniedTool: calls.get(record.callId)?.tool };
    return [{ ...subject, comment: record.comment, by: record.by, at: new Date(record.at).toISOString() }];
  });
}

/** Returns the latest label of `run`. */
export function findLabel({ records }: Run): string | null {
  return records.findLast((record) => record.type === 'labelled')?.label ?? null;
}

/** Returns the last label and the last denials in `feedback`, or undefined if it is empty. */
export function summarizeFeedback(feedback: Feedback[]): FeedbackDigest | undefined {
  if (feedback.length === 0) return undefined;
  const { label, comment } = feedback.findLast((entry) => entry.label !== undefined) ?? {};
  const deniedCalls = feedback
    .flatMap(({ deniedTool: tool, comment: denialComment = '' }) =>
      tool ? [{ tool, comment: truncateText(denialComment, MAX_DIGEST_COMMENT_CHARS) }] : [],
    )
    .slice(-MAX_DIGEST_DENIAL_COUNT);
  return {
    ...(label && { label }),
    ...(comment && { comment: truncateText(comment, MAX_DIGEST_COMMENT_CHARS) }),
    ...(deniedCalls.length > 0 && { deniedCalls }),
  };
}

/** Returns the id of the run's latest stream event. A label is not an event, so it does not advance the id. */
export function getLastEventId({ records }: Run): number {
  return records.findLastIndex((record) => record.type !== 'labelled') + 1;
}
