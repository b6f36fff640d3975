import { estimateTextTokens } from '../../core/messages/tokens.ts';
import { DEFAULT_EXAMPLE_COUNT, formatFeedbackExamples } from '../../runs/feedback/examples.ts';
import { findFeedbackExamples } from '../../runs/feedback/feedback-index.ts';
import type { Run } from '../../runs/log/run.ts';
import { getMasker } from '../../runs/masking/views.ts';
import { readTenancy } from '../lifecycle/run-keys.ts';
import type { DeployedDefinition, Services } from '../services.ts';

/** Returns the feedback element of `run`, without the least relevant examples if it would exceed `maxTokens`. */
export async function loadFeedbackText(
  services: Services,
  { manifest, getFeedbackExamples }: DeployedDefinition,
  run: Run,
  maxTokens: number,
): Promise<string> {
  const maxCount = manifest.feedbackExampleCount ?? DEFAULT_EXAMPLE_COUNT;
  const examples =
    getFeedbackExamples?.(run, maxCount) ??
    (await findFeedbackExamples(services, run, (await readTenancy(services, run)).keys, maxCount));
  for (let count = examples.length; count > 0; count--) {
    const text = formatFeedbackExamples(examples.slice(0, count));
    // A comment on an earlier run may contain a value that only this run masks.
    if (estimateTextTokens(text) <= maxTokens) return getMasker(run).maskValues(text);
  }
  return '';
}
