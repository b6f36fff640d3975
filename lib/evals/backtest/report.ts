import { isSameVerdict } from '../../core/alerts/verdict.ts';
import { roundUsd } from '../../core/messages/usage.ts';

export type SkipReason = 'not_ended' | 'deleted' | 'attachment_unreadable' | 'input_masked';

export interface SkippedRun {
  runId: string;
  reason: SkipReason;
}

/** `fixed` and `regressed` also count as changes. A `failed` replay is excluded from the comparison of verdicts. */
export type ReplayOutcome = 'unchanged' | 'changed' | 'fixed' | 'regressed' | 'failed';

/** A stored run and its replay. The fields with the prefix `stored` describe the stored run. */
export interface ReplayedRun {
  runId: string;
  createdAt?: string;
  title?: string;
  outcome: ReplayOutcome;
  label: string | null;
  storedVerdict: string | null;
  verdict: string | null;
  /** Why the replay failed, or ended without a verdict. */
  reason?: string;
  unrecordedCallCount: number;
  /** Describes the first few unrecorded calls. */
  unrecordedCalls?: string[];
  /** Describes the stored data that the replay lacked. */
  warnings?: string[];
  costUsd: number | null;
  storedCostUsd: number | null;
  storedDefinitionHash: string | null;
}

export interface BacktestReport {
  agent: string;
  /** The number of entries in `runs`, including failed replays. */
  runCount: number;
  /** The runs whose replay did not fail, and that have a stored or a new verdict. */
  comparedCount: number;
  changedCount: number;
  fixedCount: number;
  regressedCount: number;
  failedCount: number;
  /** The labelled runs whose replay did not fail. */
  labelledCount: number;
  skippedCount: number;
  /** The selected runs that were not replayed because the backtest stopped early. */
  notRunCount: number;
  unrecordedCallCount: number;
  /** The fraction of `labelledCount` whose verdict equals its label, or null if there are no labels. */
  agreement: number | null;
  storedAgreement: number | null;
  /** Null if any price is unknown. */
  costUsd: number | null;
  storedCostUsd: number | null;
  definitionHash: string;
  /** Newest first. */
  storedDefinitionHashes: string[];
  /** Set if the replies came from a script, and `costUsd` is therefore an estimate. */
  scripted?: boolean;
  skipped: SkippedRun[];
  /** Newest first. */
  runs: ReplayedRun[];
}

type ComparedVerdicts = Pick<ReplayedRun, 'label' | 'storedVerdict' | 'verdict'>;

export function compareVerdicts({ label, storedVerdict, verdict }: ComparedVerdicts): ReplayOutcome {
  if (storedVerdict === verdict || areVerdictsEqual(storedVerdict, verdict)) return 'unchanged';
  if (areVerdictsEqual(storedVerdict, label)) return 'regressed';
  return areVerdictsEqual(verdict, label) ? 'fixed' : 'changed';
}

export function buildBacktestReport(
  details: Pick<BacktestReport, 'agent' | 'definitionHash' | 'scripted' | 'notRunCount' | 'skipped' | 'runs'>,
): BacktestReport {
  const { agent, definitionHash, scripted, notRunCount, skipped: skippedRuns, runs } = details;
  const completedRuns = runs.filter(({ outcome }) => outcome !== 'failed');
  const labelledRuns = completedRuns.filter(({ label }) => label !== null);
  const countOutcome = (expectedOutcome: ReplayOutcome): number =>
    runs.filter(({ outcome }) => outcome === expectedOutcome).length;
  const computeAgreement = (field: 'verdict' | 'storedVerdict'): number | null =>
    labelledRuns.length > 0
      ? labelledRuns.filter((run) => areVerdictsEqual(run[field], run.label)).length / labelledRuns.length
      : null;
  const sumCost = (field: 'costUsd' | 'storedCostUsd'): number | null =>
    runs.some((run) => run[field] === null) ? null : roundUsd(runs.reduce((sum, run) => sum + (run[field] ?? 0), 0));
  return {
    agent,
    runCount: runs.length,
    comparedCount: completedRuns.filter(({ verdict, storedVerdict }) => (verdict ?? storedVerdict) !== null).length,
    changedCount: completedRuns.length - countOutcome('unchanged'),
    fixedCount: countOutcome('fixed'),
    regressedCount: countOutcome('regressed'),
    failedCount: countOutcome('failed'),
    labelledCount: labelledRuns.length,
    skippedCount: skippedRuns.length,
    notRunCount,
    unrecordedCallCount: runs.reduce((sum, { unrecordedCallCount }) => sum + unrecordedCallCount, 0),
    agreement: computeAgreement('verdict'),
    storedAgreement: computeAgreement('storedVerdict'),
    costUsd: sumCost('costUsd'),
    storedCostUsd: sumCost('storedCostUsd'),
    definitionHash,
    storedDefinitionHashes: [...new Set(runs.flatMap(({ storedDefinitionHash }) => storedDefinitionHash ?? []))],
    scripted,
    skipped: skippedRuns,
    runs,
  };
}

function areVerdictsEqual(verdict: string | null, otherVerdict: string | null): boolean {
  return verdict !== null && otherVerdict !== null && isSameVerdict(verdict, otherVerdict);
}
