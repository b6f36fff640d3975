import type { Alert } from '../manifest/trigger.ts';
import type { JsonObject } from '../util/json.ts';

/** `withdrawn` is a request that can no longer be decided: its run ended, or it was replaced or superseded. */
export const APPROVAL_STATUSES = ['pending', 'approved', 'denied', 'expired', 'withdrawn'] as const;

/** The masked details of a call that requires approval, with its decision and outcome once they exist. */
export interface Approval {
  /** The `pendingId` that decides it. */
  id: string;
  kind: 'approval';
  /** The run that made the call. For a workflow's agent step, this is the child run. */
  runId: string;
  agent: string;
  tool: string;
  status: (typeof APPROVAL_STATUSES)[number];
  /** Set if `status` is `withdrawn`. */
  withdrawalReason?: string;
  requestedAt: string;
  expiresAt: string;
  /** The exact arguments, including `fixed` values. */
  input: JsonObject;
  /** The values that the tool's definition reads from the run, keyed by reference. */
  references?: JsonObject;
  /** What the tool will send, such as an HTTP request's `method`, `url` and `body`. It has no credentials. */
  request?: JsonObject;
  /** The tool's `approval.message`, rendered. */
  message?: string;
  /** The runtime's reason for the approval, if the tool's own `approval` rule is not the cause. */
  reason?: string;
  /**
   * The model's explanation. It is untrusted: any text that the model read may have influenced it. It is empty if the
   * model gave none, and undefined if no model led to the call, or if its output has no field for a reason.
   */
  modelReason?: string;
  alert?: Alert;
  /** The latest verdict before the request. */
  verdict?: string;
  /** Set if `verdict` is the label or the verdict of this earlier run of the incident or the session. */
  verdictRunId?: string;
  /** An earlier write that this call may repeat. `succeeded` is undefined while its outcome is unknown. */
  earlierAttempt?: { runId: string; callId: string; succeeded?: boolean };
  decision?: { by?: string; at: string; comment?: string };
  /** Set once the call is approved. `message` is set unless `status` is `running` or `ok`. */
  outcome?: { status: 'running' | 'ok' | 'error' | 'unknown' | 'cancelled'; message?: string };
}

/** Whether the approval has left `pending` and its call is not running, so that a reader can stop polling. */
export function isApprovalFinal({ status, outcome }: Approval): boolean {
  return status !== 'pending' && outcome?.status !== 'running';
}
