import { isSameVerdict } from '../../core/alerts/verdict.ts';
import type { AssessmentReason, RunClosedRecord } from '../log/records.ts';
import type { Run } from '../log/run.ts';
import { findLabel } from './feedback.ts';
import { findVerdict } from './verdict.ts';

/** Explains why the model assessed a run of an agent that has `feedback.reuse`. */
export interface NotReused {
  /** `disputed` is a sample whose verdict differs from the confirmed one, until it is labelled. */
  reason: AssessmentReason | 'disputed';
  message: string;
  /** The confirmed run or, if `reason` is `suspended`, the run that contradicts it. */
  runId?: string;
}

const MESSAGE_BUILDERS: Record<NotReused['reason'], (runId?: string, confirmedVerdict?: string) => string> = {
  no_alert: () => 'The run has no alert.',
  no_key: () =>
    "A value of feedback.reuse.key, or the run's tenant, is missing, blank, masked or an object, or the input of a step in a loop is masked.",
  has_context: () => 'The run has a session, a history or attachments.',
  unknown_severity: (runId) => `The severity of ${runId ? `the confirmed run ${runId}` : 'the alert'} is unknown.`,
  hidden_entity: () => 'Some entities of the alert are masked or exceed the limit, so one may be new.',
  no_confirmation: () => 'No stored run with this key has a confirmed verdict that feedback.reuse.labels lists.',
  expired: (runId) => `The confirmation of run ${runId} is older than feedback.reuse.ttl.`,
  suspended: (runId) =>
    `Reuse was suspended for this key when this run started, because run ${runId} contradicted the confirmed verdict. To lift a suspension, label that run with the confirmed verdict, or confirm a run that was created after the contradiction.`,
  definition_changed: (runId) => `The agent's prompt, output, verdict or redact has changed since run ${runId}.`,
  source_wrote: (runId) => `The confirmed run ${runId} called a write tool, which a reused run would skip.`,
  higher_severity: (runId) => `The severity is higher than that of the confirmed run ${runId}.`,
  new_entity: (runId) =>
    `The alert has an entity, account, region or resource that the confirmed run ${runId} does not.`,
  missing_entity: (runId) => `The alert has no valid entity of a type that the confirmed run ${runId} has.`,
  incident: () => 'An earlier alert of the incident has another verdict, or has another type and no label.',
  sampled: (runId) => `The run is a sample, which checks the confirmed verdict of run ${runId}.`,
  disputed: (runId, verdict) =>
    `This sample disagrees with the confirmed verdict of run ${runId}, which suspended reuse for its key. Review and label this run: only the label ${verdict} lifts the suspension.`,
};

export function findReuseRecord({ agentSnapshot, closed: closedRecord }: Run): RunClosedRecord['reuse'] {
  return (agentSnapshot ?? closedRecord)?.reuse;
}

/** Returns the id of the run whose confirmed answer `run` copied. */
export function findReusedRunId({ closed: closedRecord }: Run): string | undefined {
  return closedRecord?.reuse?.runId;
}

/** Whether `run` is an unlabelled sample that contradicts the confirmed verdict. One with no verdict does not. */
export function isDisputedSample(run: Run): boolean {
  const confirmedVerdict = run.agentSnapshot?.reuse?.verdict;
  if (confirmedVerdict === undefined || findLabel(run) !== null) return false;
  return !isSameVerdict(findVerdict(run) ?? confirmedVerdict, confirmedVerdict);
}

export function explainNotReused(run: Run): NotReused | undefined {
  const { outcome, runId, verdict } = run.agentSnapshot?.reuse ?? {};
  if (!outcome || outcome === 'reused') return undefined;
  const reason = isDisputedSample(run) ? 'disputed' : outcome;
  return { reason, message: MESSAGE_BUILDERS[reason](runId, verdict), runId };
}
