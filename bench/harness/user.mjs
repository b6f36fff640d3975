// The user of a deployed run. It makes the calls that the API makes for an approval and for a message.
import { createLifecycleServices } from '../../lambdas/shared/handler.ts';
import { decideCall } from '../../lib/engine/approvals/decide-call.ts';
import { sendMessage } from '../../lib/engine/approvals/send-message.ts';
import { listPendingRequests } from '../../lib/runs/projections/pending.ts';

const services = createLifecycleServices();

/** Sends `text` to the run, or without `text`, approves its pending calls. */
export async function handler({ runId, text }) {
  const run = await services.runs.read(runId);
  if (text !== undefined) await sendMessage(services, run, { text });
  else
    for (const { id } of listPendingRequests(run))
      await decideCall(services, runId, id, { approved: true, by: 'user' });
}
