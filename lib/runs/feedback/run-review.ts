import { isSameVerdict } from '../../core/alerts/verdict.ts';
import type { RunCreatedRecord } from '../log/records.ts';
import { getUniqueId } from '../log/run.ts';
import type { RunStore } from '../log/store.ts';
import { type FeedbackDigest, findLabel, listFeedback, summarizeFeedback } from '../projections/feedback.ts';
import { findVerdict } from '../projections/verdict.ts';

/** Replaces the answer of an earlier run in a tool's result, so that it cannot serve as precedent. */
export const CORRECTED_ANSWER = 'Omitted, because an analyst corrected it.';

export interface RunReview {
  /** Whether a label contradicts the run's answer. Undefined if the run no longer exists. */
  isCorrected?: boolean;
  analystFeedback?: FeedbackDigest;
}

/**
 * Reads the current feedback on the run with this id or unique id. A child run inherits its workflow's denials, and
 * its workflow's label unless it has its own. `analystFeedback` is set only if the run `reader` may see it.
 */
export async function readRunReview(
  runs: RunStore,
  id: string,
  reader?: Pick<RunCreatedRecord, 'caller' | 'readsSharedFeedback'>,
): Promise<RunReview> {
  const run = await runs.find(id.replace(/-[\da-f]{8}$/, ''));
  if (!run || (id !== run.id && id !== getUniqueId(run))) return {};
  const parent = run.created.parent && (await runs.find(run.created.parent.runId));
  const feedback = summarizeFeedback([...(parent ? listFeedback(parent) : []), ...listFeedback(run)]);
  const verdict = findVerdict(run) ?? (parent && !findLabel(run) ? findVerdict(parent) : null);
  const isVisible = reader?.readsSharedFeedback || reader?.caller === run.created.caller;
  return {
    // With no verdict to compare, the answer may contradict the label.
    isCorrected: feedback?.label !== undefined && !isSameVerdict(feedback.label, verdict ?? ''),
    analystFeedback: isVisible ? feedback : undefined,
  };
}
