import { ConflictError } from '../../runs/conflict.ts';
import type { UserMessageRecord } from '../../runs/log/records.ts';
import { getMessageDeadline, type Run } from '../../runs/log/run.ts';
import { includesMask } from '../../runs/masking/masked-data.ts';
import { CHILD_SEPARATOR, listPendingRequests } from '../../runs/projections/pending.ts';
import { commitRecord } from '../lifecycle/commit.ts';
import type { LifecycleServices } from '../services.ts';

/** Returns the run that waits for a message: `run` itself or, for a workflow, a child run. */
export async function findRunAwaitingMessage({ runs }: LifecycleServices, run: Run): Promise<Run> {
  const [pendingRequest] = listPendingRequests(run).filter(({ kind }) => kind === 'message');
  if (!pendingRequest) throw new ConflictError(`Run ${run.id} is ${run.status}, and does not wait for a message.`);
  const child = run.calls.get(pendingRequest.id.split(CHILD_SEPARATOR)[0] as string)?.child;
  return child ? runs.read(child.runId) : run;
}

/**
 * Whether `run`, or a child run that requested a message, has recorded the message with `keyHash`. Throws
 * `ConflictError` if that message has another `text`.
 */
export async function isMessageRecorded(
  { runs }: LifecycleServices,
  run: Run,
  { text, keyHash }: Omit<UserMessageRecord, 'type'>,
): Promise<boolean> {
  if (!keyHash) return false;
  const childRunIds = run.records.flatMap((record) =>
    record.type === 'reported' && record.pending.some(({ kind }) => kind === 'message') ? record.runId : [],
  );
  const childRuns = await Promise.all([...new Set(childRunIds)].map((id) => runs.find(id)));
  return [run, ...childRuns].some((candidateRun) => candidateRun && hasMessage(candidateRun, { text, keyHash }));
}

function hasMessage({ id, userMessages }: Run, { text, keyHash }: Omit<UserMessageRecord, 'type'>): boolean {
  const storedMessage = keyHash && userMessages.find((message) => message.keyHash === keyHash);
  if (!storedMessage) return false;
  // A masked text cannot be compared.
  if (storedMessage.text === text || includesMask(storedMessage.text)) return true;
  throw new ConflictError(`This idempotency key was used for a message to run ${id}, with a different text.`);
}

/**
 * Records the next user message of `recipientRun`, which {@link findRunAwaitingMessage} returned. Of two concurrent
 * messages for one turn, one throws `ConflictError`, unless they have the same `keyHash`.
 */
export async function sendMessage(
  services: LifecycleServices,
  recipientRun: Run,
  message: Omit<UserMessageRecord, 'type'>,
): Promise<Run> {
  const { run } = await commitRecord(services, recipientRun, (latestRun): UserMessageRecord | undefined => {
    if (hasMessage(latestRun, message)) return undefined;
    const messageDeadline =
      latestRun.userMessages.length === recipientRun.userMessages.length ? getMessageDeadline(latestRun) : undefined;
    if (!messageDeadline)
      throw new ConflictError(`Run ${latestRun.id} is ${latestRun.status}, and does not wait for a message.`);
    if (services.now() >= messageDeadline)
      throw new ConflictError(`Run ${latestRun.id} exceeded its idle timeout, and is ending.`);
    return { type: 'said', ...message };
  });
  return run;
}
