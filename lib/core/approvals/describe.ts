import { escapeControlCharacters, toVisibleJson } from '../util/visible-json.ts';
import type { Approval } from './approval.ts';

/** The wording of an approval, as plain text without control characters. Each interface only formats it. */
export interface ApprovalDescription {
  title: string;
  /** The author's `approval.message`. */
  message?: string;
  /** Display it prominently, before the controls. */
  warning?: string;
  /** Single-line values: the alert's fields and the verdict. */
  facts: LabelledText[];
  /** The label marks the text as the model's. Undefined if no model led to the call. */
  modelReason?: LabelledText;
  /** Indented JSON: the arguments, then the references and the request, if the approval has them. */
  payloads: LabelledText[];
  /** The decision and its approver, or the expiry or withdrawal. Undefined while the approval is pending. */
  decision?: string;
  /** Set once the call is approved. Display it as a failure if `isFailure` is true. */
  outcome?: { text: string; isFailure: boolean };
}

export interface LabelledText {
  label: string;
  value: string;
}

const OUTCOME_SENTENCES = {
  running: 'The call has not finished yet.',
  ok: 'The call succeeded.',
  error: 'The call failed.',
  unknown: 'The outcome of the call is unknown. Check whether it took effect.',
  cancelled: 'The call did not run.',
};

const EXPIRY_UNITS = [
  ['day', 86_400_000],
  ['hour', 3_600_000],
  ['minute', 60_000],
] as const;

export function describeApproval(approval: Approval): ApprovalDescription {
  const { agent, tool, message, reason, modelReason, outcome } = approval;
  return {
    title: `${agent} ${approval.status === 'pending' ? 'asks' : 'asked'} to call ${toSingleLine(tool)}`,
    message: message && escapeControlCharacters(message),
    // The warning asks for a check, which a withdrawn call does not need.
    warning: reason && approval.status !== 'withdrawn' ? escapeControlCharacters(reason) : undefined,
    facts: listFacts(approval),
    modelReason:
      modelReason === undefined
        ? undefined
        : {
            label: "Model's reason (unverified)",
            value: escapeControlCharacters(modelReason) || 'The model gave no reason.',
          },
    payloads: listPayloads(approval),
    decision: describeDecision(approval),
    outcome: outcome && {
      text: toSingleLine(`${OUTCOME_SENTENCES[outcome.status]} ${outcome.message ?? ''}`),
      isFailure: outcome.status !== 'ok' && outcome.status !== 'running',
    },
  };
}

export function describeRepeatedWrite({ runId, callId, succeeded }: NonNullable<Approval['earlierAttempt']>): string {
  if (succeeded === false) return `The earlier write ${callId} of run ${runId} did not happen.`;
  const outcome = succeeded ? 'did happen.' : 'may have happened. Check that first.';
  return `This call may repeat the write ${callId} of run ${runId}, which ${outcome}`;
}

/** Returns the time from `nowMs` to `expiresAt`, such as "in 2 days", rounded to the nearest unit. */
export function describeExpiry({ expiresAt }: Pick<Approval, 'expiresAt'>, nowMs: number): string {
  const remainingMs = Date.parse(expiresAt) - nowMs;
  const [unit, unitMs] = EXPIRY_UNITS.find(([, ms]) => Math.abs(remainingMs) >= 1.5 * ms) ?? ['second', 1000];
  return new Intl.RelativeTimeFormat('en').format(Math.round(remainingMs / unitMs), unit);
}

function listFacts({ alert, verdict, verdictRunId }: Approval): LabelledText[] {
  return Object.entries({
    Alert: alert && (alert.title ?? alert.id),
    Type: alert?.type,
    Severity: alert?.severity,
    Account: alert?.account,
    Region: alert?.region,
    Resource: alert?.resource,
    'Verdict so far': verdictRunId ? `${verdict} (from an earlier run, ${verdictRunId})` : verdict,
  }).flatMap(([label, value]) => (value ? { label, value: toSingleLine(value) } : []));
}

function listPayloads({ input, references, request }: Approval): LabelledText[] {
  return Object.entries({ Arguments: input, 'Values from the run': references, Request: request }).flatMap(
    ([label, value]) => (value ? { label, value: toVisibleJson(value, 2) } : []),
  );
}

function describeDecision({ status, decision, withdrawalReason }: Approval): string | undefined {
  if (status === 'pending') return undefined;
  if (status === 'expired') return 'Expired without a decision. The call did not run.';
  if (status === 'withdrawn') return `Withdrawn. ${withdrawalReason}`;
  const actor = decision?.by ? ` by ${decision.by}` : '';
  const comment = decision?.comment ? ` Comment: ${decision.comment}` : '';
  return toSingleLine(`${status === 'approved' ? 'Approved' : 'Denied'}${actor}.${comment}`);
}

/** A line break in an untrusted value could imitate another fact. */
export function toSingleLine(text: string): string {
  return escapeControlCharacters(text.replace(/\s+/g, ' ').trim());
}
