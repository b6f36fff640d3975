import type { Client, Result, RunEvent } from '../client/index.ts';
import type { PendingRequest } from '../runs/log/records.ts';
import { findApproval } from './approvals.ts';
import { DecisionReporter } from './decision-reporter.ts';
import { printApproval } from './output/approval.ts';
import { printProgress } from './output/report.ts';
import { printStderr, printStdout } from './output/terminal.ts';
import { isInteractiveTerminal, readLine } from './stdin.ts';
import type { CommandTarget } from './target.ts';

const STOP_SIGNALS = ['SIGINT', 'SIGTERM'] as const;
const SUPERVISE_INTERVAL_MS = 2000;

export interface FollowOptions {
  /** Skips the events up to and including this event id. */
  afterEventId?: number;
  /**
   * Prints each event, including the agent's questions. If it is set, messages are read from stdin even without a
   * TTY.
   */
  onChatEvent?: (event: RunEvent) => void;
  /** Has the approvals that the command has already answered. */
  decisionReporter?: DecisionReporter;
}

/** Follows run `runId` and prompts for its pending requests, until it ends or a request is left unanswered. */
export async function followRunInteractively(
  { client, local: localTarget }: CommandTarget,
  runId: string,
  { afterEventId, onChatEvent, decisionReporter = new DecisionReporter(client) }: FollowOptions = {},
): Promise<Result> {
  const interruptController = new AbortController();
  let cancelPromise: Promise<unknown> | undefined;
  let supervisePromise: Promise<void> | undefined;
  const cancelRunOnSignal = (): void => {
    printStderr(['yellow', '\nCancelling. Waiting for any write in progress; press Ctrl-C again to exit immediately.']);
    interruptController.abort();
    cancelPromise = client.cancel(runId).catch(printWarning);
  };
  for (const signal of STOP_SIGNALS) process.once(signal, cancelRunOnSignal);
  // Another process may be executing the run, and that process may crash.
  const superviseTimer =
    localTarget &&
    setInterval(() => {
      supervisePromise = localTarget.runtime.runs
        .read(runId)
        .then(localTarget.runtime.superviseRun)
        .catch(printWarning);
    }, SUPERVISE_INTERVAL_MS);

  try {
    for await (const event of client.events(runId, { after: afterEventId })) {
      (onChatEvent ?? printProgress)(event);
      if (event.event !== 'text') await decisionReporter.printFinalDecisions();
      if (event.event !== 'waiting') continue;
      const request = event.data.pending[0] as PendingRequest;
      const isAnswered = await (request.kind === 'message'
        ? promptForMessage(client, runId, request, Boolean(onChatEvent), interruptController.signal)
        : promptForDecision(client, runId, request, decisionReporter, interruptController.signal));
      if (!isAnswered && !interruptController.signal.aborted) break;
    }
    await localTarget?.runtime.executions.drainRun(runId);
  } finally {
    clearInterval(superviseTimer);
    for (const signal of STOP_SIGNALS) process.off(signal, cancelRunOnSignal);
    // The run may have ended first, and the caller closes the table that these promises use.
    await Promise.all([cancelPromise, supervisePromise]);
  }
  return client.getRun(runId);
}

/** Returns false if there is no TTY outside a chat, or if stdin is at EOF. */
async function promptForMessage(
  client: Client,
  runId: string,
  { input }: PendingRequest,
  isChat: boolean,
  signal: AbortSignal,
): Promise<boolean> {
  if (!isChat && !isInteractiveTerminal()) return false;
  if (!isChat) printStdout(`\n${input.text}`);
  const text = await readMessage(signal);
  if (text !== undefined) await client.sendMessage(runId, { text }).catch(ignoreConflict);
  return text !== undefined;
}

/** Returns false if there is no TTY, if stdin is at EOF, or if the user defers the decision. */
async function promptForDecision(
  client: Client,
  runId: string,
  { id }: PendingRequest,
  decisionReporter: DecisionReporter,
  signal: AbortSignal,
): Promise<boolean> {
  if (!isInteractiveTerminal()) return false;
  const approval = await findApproval(client, await client.getRun(runId), id);
  // It was decided or has expired since the event, so the run continues.
  if (approval?.status !== 'pending') return true;
  printApproval(printStderr, approval);
  for (;;) {
    const choice = (await readLine('Approve? [y]es, [n]o, or [l]ater: ', signal))?.trim().toLowerCase() ?? 'later';
    if (['l', 'later'].includes(choice)) return false;
    if (!['y', 'yes', 'n', 'no'].includes(choice)) continue;
    await client.decide(runId, id, { approved: choice.startsWith('y') }).catch(ignoreConflict);
    decisionReporter.addApproval(runId, id);
    return true;
  }
}

/** Returns the next non-blank line of stdin, or undefined at the end of input. */
export async function readMessage(signal?: AbortSignal): Promise<string | undefined> {
  for (;;) {
    const line = await readLine('\nyou> ', signal);
    if (line === undefined || line.trim()) return line;
  }
}

/** Ignores HTTP 409: another user answered the pending request first, so the run continues. */
function ignoreConflict(error: Error & { status?: number }): void {
  if (error.status !== 409) throw error;
  printWarning(error);
}

function printWarning(error: Error): void {
  printStderr(['yellow', error.message]);
}
