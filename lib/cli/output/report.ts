import type { Result, RunEvent } from '../../client/index.ts';
import { stringifyJson } from '../../core/util/json.ts';
import { toVisibleJson } from '../../core/util/visible-json.ts';
import type { RunStatus } from '../../runs/log/records.ts';
import type { CallTrace, StepTrace } from '../../runs/projections/result.ts';
import { fetchApprovals } from '../approvals.ts';
import type { CommandTarget } from '../target.ts';
import { printApproval } from './approval.ts';
import { printFailedCalls, printTimelineEntries } from './history.ts';
import { formatPreview, type Printer, printStderr, printStdout } from './terminal.ts';
import { formatUsage } from './usage.ts';

const STEP_TITLES = { prefetch: 'Prefetch', closing: 'Closing call', format: 'Formatting call' };
const DRY_RUN_LABELS = {
  recorded: 'recorded, not executed: dry run',
  skipped: 'skipped: it reads the result of a write that the dry run recorded',
};

export function getStatusColor(status: RunStatus | CallTrace['status']): 'green' | 'red' | 'yellow' {
  if (status === 'succeeded' || status === 'ok') return 'green';
  return status === 'failed' || status === 'error' || status === 'unknown' ? 'red' : 'yellow';
}

export function printProgress({ event, data }: RunEvent): void {
  if (event === 'tool') printCallResult(printStderr, data);
  if (event === 'compaction') printStderr(['dim', '(older messages were summarized)']);
  if (event !== 'step') return;
  printStep(printStderr, data);
  if (data.text.trim() && data.toolCalls.length > 0) printStderr(`  ${formatPreview(data.text, 300)}`);
  for (const call of data.toolCalls)
    printStderr('  → ', ['cyan', formatPreview(call.tool)], ` ${formatPreview(toVisibleJson(call.input))}`);
  // A rejected call already has its result in the step event.
  for (const call of data.toolCalls) if (call.startedAt) printCallResult(printStderr, call);
}

function printStep(printLine: Printer, { step, id, purpose, serviceTier, usage, durationMs }: StepTrace): void {
  const tierText = serviceTier ? `, ${serviceTier} tier` : '';
  const title = id ?? (purpose === 'step' ? `Step ${step}` : STEP_TITLES[purpose]);
  printLine(
    ['bold', title],
    ['dim', usage.modelCalls > 0 ? `  ${durationMs} ms, ${formatUsage(usage)}${tierText}` : ''],
  );
}

export function printCallResult(
  printLine: Printer,
  { id, tool, status, durationMs, query, output, outputBytes, dryRun }: CallTrace,
): void {
  const sizeText = outputBytes ? `, ${outputBytes.toLocaleString('en-US')} bytes stored` : '';
  const queryText = query === undefined ? '' : `, query ${formatPreview(query)}`;
  const details = durationMs === null ? id : `${id}, ${durationMs} ms${sizeText}${queryText}`;
  const outputPreview =
    dryRun || (output === null && status !== 'ok') ? '' : ` ${formatPreview(output, status === 'ok' ? 100 : 400)}`;
  printLine(
    '  ← ',
    ['cyan', formatPreview(tool)],
    ' ',
    [getStatusColor(status), dryRun ? DRY_RUN_LABELS[dryRun] : status],
    ['dim', ` (${details})`],
    outputPreview,
  );
}

export function printTrace(result: Result): void {
  const { steps, feedback = [] } = result;
  if (steps[0]?.purpose !== 'prefetch') printTimelineEntries(result, 0);
  for (const step of steps) {
    if (step.message) printStdout(['dim', 'you> '], step.message);
    printStep(printStdout, step);
    // Every line is indented, so that a model's text cannot imitate the approval that is printed below it.
    if (step !== steps.at(-1) && step.text.trim()) printStdout(step.text.trim().replace(/^/gm, '  '));
    for (const call of step.toolCalls) {
      printStdout('  → ', ['cyan', formatPreview(call.tool)], ` ${toVisibleJson(call.input)}`);
      const { decision, by: approver, at: decidedAt, comment, noticeError } = call.approval ?? {};
      if (decision)
        printStdout([
          'dim',
          `    ${decision}${approver ? ` by ${approver}` : ''} at ${decidedAt}${comment ? `: ${comment}` : ''}`,
        ]);
      if (call.waivedBy) printStdout(['dim', `    approval waived by ${toVisibleJson(call.waivedBy)}`]);
      if (call.resolution)
        printStdout([
          'dim',
          `    resolved${call.resolution.by ? ` by ${call.resolution.by}` : ''} at ${call.resolution.at}`,
        ]);
      if (noticeError) printStdout(['yellow', `    The notification was not sent: ${noticeError}`]);
      printCallResult(printStdout, call);
    }
    printTimelineEntries(result, step.step);
  }
  for (const { label, by: analyst, at: labelledAt, comment } of feedback) {
    const details = `${analyst ? ` by ${analyst}` : ''} at ${labelledAt}${comment ? `: ${toVisibleJson(comment)}` : ''}`;
    if (label) printStdout('Labelled ', ['bold', formatPreview(label)], details);
  }
}

/** Prints the run's answer, its status, and the commands for any pending action. */
export async function printOutcome(result: Result, { client, flags }: CommandTarget): Promise<void> {
  const { runId, status, stopReason, output, text, usage, error } = result;
  const hasEnded = stopReason !== null;
  const answer = output === null ? text : typeof output === 'string' ? output : stringifyJson(output, 2);
  printStderr();
  if (hasEnded && answer && status !== 'failed') printStdout(answer, '\n');

  const reason = status === 'incomplete' ? ` (${stopReason})` : '';
  const callCountText = `${usage.modelCalls} model call${usage.modelCalls === 1 ? '' : 's'}`;
  const color = status === 'succeeded' && result.failedCalls ? 'yellow' : getStatusColor(status);
  printStdout([color, `${status}${reason}`], `: ${callCountText}, ${formatUsage(usage)}`, ['dim', `  run ${runId}`]);
  if (error) printStdout(['red', error.message]);
  else printFailedCalls(result);
  if (result.label)
    printStdout(`Label: ${formatPreview(result.label)} (verdict: ${formatPreview(result.verdict ?? 'none')})`);
  if (result.reusedFrom)
    printStdout([
      'yellow',
      `Reused from run ${result.reusedFrom}: the answer describes that run's alert, and no model or tool was called.`,
    ]);
  if (result.notReused)
    printStdout([result.notReused.reason === 'disputed' ? 'red' : 'dim', `Not reused. ${result.notReused.message}`]);
  if (result.repeats)
    printStdout(`The same alert was received ${result.repeats} more time${result.repeats === 1 ? '' : 's'}.`);
  for (const { title, location } of result.sources ?? [])
    printStdout(['dim', `Source: ${title}${location ? ` (${location})` : ''}`]);
  if (result.scripted)
    printStdout([
      'yellow',
      'Scripted model: no real model was called, so tokens and cost are estimates and nothing was billed.',
    ]);
  if (result.sessionError) printStdout(['yellow', `This run had no session. ${result.sessionError}`]);
  for (const { tool, reason } of result.skippedTools ?? [])
    printStdout(['yellow', `The tool ${tool} was skipped. ${reason}`]);
  if (result.dryRun) printStdout(['yellow', 'Dry run: no write was executed, except by tools with dryRun: false.']);
  for (const call of result.steps.flatMap((step) => step.toolCalls)) {
    if (call.status !== 'unknown') continue;
    printStdout([
      'red',
      `Verify manually: ${call.tool} (${call.id}) may or may not have happened. Then record the outcome:`,
    ]);
    for (const flag of ['--succeeded', '--failed'])
      printStdout(`  stepagent runs resolve ${runId} ${call.id} ${flag}${flags}`);
  }
  const hasApprovals = result.pending.some(({ kind }) => kind === 'approval');
  const approvals = hasApprovals ? await fetchApprovals(client, result) : [];
  for (const { id, kind, tool, input, expiresAt } of result.pending) {
    if (kind === 'message') {
      printStdout(
        `\nThe run waits for a message until ${expiresAt}: ${input.text}\n  stepagent runs reply ${runId} "…"${flags}`,
      );
      continue;
    }
    const approval = approvals.find((candidate) => candidate.id === id);
    if (approval) printApproval(printStdout, approval);
    printStdout(`${tool} waits for approval until ${expiresAt}:`);
    for (const subcommand of ['approve', 'deny']) printStdout(`  stepagent runs ${subcommand} ${runId} ${id}${flags}`);
  }
}
