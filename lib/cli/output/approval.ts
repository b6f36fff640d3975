import type { Approval } from '../../client/index.ts';
import { describeApproval, describeExpiry } from '../../core/approvals/describe.ts';
import type { Printer } from './terminal.ts';

/** Prints everything that an approver needs, and then the decision and the outcome, if there are any. */
export function printApproval(printLine: Printer, approval: Approval): void {
  const { title, message, warning, facts, modelReason, payloads } = describeApproval(approval);
  const expiryText = approval.status === 'pending' ? `, expires ${describeExpiry(approval, Date.now())}` : '';
  printLine(['bold', `\n${title}`], ['dim', ` (${approval.id}${expiryText})`]);
  if (message) printLine(['bold', quoteLines(message)]);
  const labelWidth = Math.max(...facts.map(({ label }) => label.length));
  for (const { label, value } of facts) printLine(['dim', `${label}:`.padEnd(labelWidth + 2)], value);
  if (modelReason) printLine(['dim', `${modelReason.label}:\n`], quoteLines(modelReason.value));
  for (const { label, value } of payloads) printLine(['dim', `${label}: `], value);
  // The warning is last, because the earlier lines of a long call scroll out of view.
  if (warning) printLine(['yellow', `Warning: ${warning}`]);
  printDecision(printLine, approval);
}

/** Prints nothing for a pending approval. */
export function printDecision(printLine: Printer, approval: Approval): void {
  const { decision, outcome } = describeApproval(approval);
  if (decision) printLine(['dim', `${approval.tool} (${approval.id}): `], decision);
  if (outcome) printLine([outcome.isFailure ? 'red' : 'green', outcome.text]);
}

/** Marks each line, so that untrusted text cannot imitate the lines around it. */
function quoteLines(text: string): string {
  return text.replace(/^/gm, '  | ');
}
