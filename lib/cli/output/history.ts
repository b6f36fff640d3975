import { describeFailedCall, describeTimelineEntry } from '../../api/contract/describe-history.ts';
import type { Result } from '../../client/index.ts';
import { CHILD_SEPARATOR } from '../../runs/projections/pending.ts';
import { formatPreview, printStdout } from './terminal.ts';
import { formatUsage } from './usage.ts';

const MAX_LINE_CHARS = 400;

/** Prints the entries that follow step `stepNumber`, except decisions of the run's own calls, which those print. */
export function printTimelineEntries({ timeline = [] }: Result, stepNumber: number): void {
  for (const entry of timeline) {
    if (entry.afterStep !== stepNumber || ('callId' in entry && !entry.callId.includes(CHILD_SEPARATOR))) continue;
    const { title, reason } = describeTimelineEntry(entry);
    const usageText = entry.type === 'compaction' && entry.usage ? `, ${formatUsage(entry.usage)}` : '';
    printStdout(['bold', formatPreview(title, MAX_LINE_CHARS)], ['dim', `  ${entry.at}${usageText}`]);
    if (reason) printStdout(`  ${formatPreview(reason, MAX_LINE_CHARS)}`);
  }
}

/** Prints only errors: an unknown write is printed with its commands, and a denial or expiry with its approval. */
export function printFailedCalls({ failedCalls = [] }: Result): void {
  for (const call of failedCalls.filter(({ status }) => status === 'error'))
    printStdout(['red', formatPreview(describeFailedCall(call), MAX_LINE_CHARS)]);
}
