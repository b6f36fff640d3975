import type { Approval } from '../../../core/approvals/approval.ts';
import { describeApproval } from '../../../core/approvals/describe.ts';
import { truncateText } from '../../../core/util/text.ts';
import { toVisibleJson } from '../../../core/util/visible-json.ts';
import type { Run } from '../../../runs/log/run.ts';
import { findRunUrl } from '../../../runs/run-url.ts';
import { buildRunCommand } from './commands.ts';
import { defangJson, defangText } from './defang.ts';

const MAX_ARGUMENT_CHARS = 2500;

/** The body that a webhook or an SNS topic receives. */
export interface JsonNotification extends Pick<Approval, 'runId' | 'agent' | 'id' | 'kind' | 'tool' | 'expiresAt'> {
  text: string;
  message?: string;
  reason?: string;
  link?: string;
}

/** `link` is the signed link to the approval page. */
export function buildJsonNotification(run: Run, approval: Approval, link: string | undefined): JsonNotification {
  const { runId, agent, id, kind, tool, expiresAt, message, reason } = approval;
  return { text: buildText(run, approval, link), runId, agent, link, id, kind, tool, expiresAt, message, reason };
}

function buildText(run: Run, approval: Approval, link: string | undefined): string {
  const runUrl = findRunUrl(run.created);
  const { title, message, warning, facts, modelReason } = describeApproval(approval);
  const labelledLines = [...facts, ...(modelReason ? [modelReason] : [])].map(
    ({ label, value }) => `${label}: ${value}`,
  );
  // Continuation lines are marked, so that untrusted text cannot imitate a fact or a command.
  const proseLines = [title, warning, message, ...labelledLines].map(
    (line) => line && defangText(line).replaceAll('\n', '\n  | '),
  );
  const showCommand = buildRunCommand('show', run);
  const argumentsJson = defangJson(toVisibleJson(approval.input, 2));
  return [
    ...proseLines,
    argumentsJson.length > MAX_ARGUMENT_CHARS ? `Arguments: Truncated. Show all with: ${showCommand}` : 'Arguments:',
    `\`\`\`\n${truncateText(argumentsJson, MAX_ARGUMENT_CHARS)}\n\`\`\``,
    // `references` and `request` may contain an entire document or step result, which these channels must not receive.
    approval.references && `It also sends values from the run. Show them: ${showCommand}`,
    runUrl && `Run: ${runUrl}`,
    link && `Approve or deny: ${link}`,
    `Approve: ${buildRunCommand('approve', run, approval.id)}`,
    `Deny: ${buildRunCommand('deny', run, approval.id)}`,
    `Expires: ${approval.expiresAt}`,
  ]
    .filter(Boolean)
    .join('\n');
}
