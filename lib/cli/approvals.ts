import { ApiError, type Approval, type Client, type Result } from '../client/index.ts';
import { CHILD_SEPARATOR } from '../runs/projections/pending.ts';

/** The statuses for a caller without the approve or operate permission, and from a stack without the route. */
const UNAVAILABLE_STATUSES = [403, 404];

/**
 * Returns every approval of the run and of its child runs, each with the `id` that decides it through `result.runId`.
 * If the API does not list them, returns the pending ones, with only the fields that `result` has.
 */
export async function fetchApprovals(client: Client, result: Result): Promise<Approval[]> {
  const { runId, agent, createdAt, steps, pending } = result;
  const calls = steps.flatMap(({ toolCalls }) => toolCalls);
  try {
    return (await client.listRunApprovals(runId)).map((approval) => {
      const stepCall = calls.findLast((call) => call.runId === approval.runId);
      return stepCall ? { ...approval, id: stepCall.id + CHILD_SEPARATOR + approval.id } : approval;
    });
  } catch (error) {
    if (!(error instanceof ApiError && UNAVAILABLE_STATUSES.includes(error.status))) throw error;
    return pending.flatMap(({ kind, tool, ...fields }): Approval[] =>
      kind === 'approval' && tool
        ? [{ ...fields, kind, tool, runId, agent, status: 'pending', requestedAt: createdAt }]
        : [],
    );
  }
}

/** Returns undefined if the run has no approval `id`. */
export async function findApproval(client: Client, result: Result, id: string): Promise<Approval | undefined> {
  return (await fetchApprovals(client, result)).find((approval) => approval.id === id);
}
