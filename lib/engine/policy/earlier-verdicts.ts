import { flattenSteps } from '../../core/manifest/workflow.ts';
import { isObject } from '../../core/util/json.ts';
import { truncateText } from '../../core/util/text.ts';
import type { ApprovalDetails } from '../../runs/log/records.ts';
import type { Run } from '../../runs/log/run.ts';
import type { RunStore } from '../../runs/log/store.ts';
import { getLatestAnswerText } from '../../runs/projections/answer-text.ts';
import { MAX_MODEL_REASON_CHARS } from '../../runs/projections/approval.ts';
import { findLabel } from '../../runs/projections/feedback.ts';
import { findReusedRunId } from '../../runs/projections/reuse.ts';
import { findVerdict, toVerdict } from '../../runs/projections/verdict.ts';
import { readEarlierRuns } from '../../runs/sessions/sessions.ts';

/** The fields of an agent's output that state its reason, in order of preference. */
const REASON_FIELDS = ['reason', 'reasoning', 'rationale', 'justification', 'explanation', 'summary'];

type VerdictDetails = Pick<ApprovalDetails, 'verdict' | 'verdictRunId' | 'modelReason'>;

/** If no agent of the run's workflow has a verdict, uses that of an earlier run of its session or its incident. */
export async function readEarlierVerdict(runs: RunStore, run: Run, stepKey?: string): Promise<VerdictDetails> {
  const verdictDetails = await readWorkflowVerdict(runs, run, stepKey);
  return verdictDetails.verdict ? verdictDetails : { ...verdictDetails, ...(await readEarlierRunVerdict(runs, run)) };
}

/** As in an incident's `verdict`, a label takes precedence, because it corrects its run's verdict. */
async function readEarlierRunVerdict(runs: RunStore, run: Run): Promise<VerdictDetails | undefined> {
  const sessionRuns = (await readEarlierRuns(runs, run)).map((earlierRun) => ({
    runId: earlierRun.id,
    label: findLabel(earlierRun),
    verdict: findVerdict(earlierRun),
  }));
  return [...(run.created.incident?.alerts ?? []), ...sessionRuns]
    .flatMap(({ runId, label, verdict }) => {
      const earlierVerdict = toVerdict(label ?? verdict);
      return earlierVerdict === null ? [] : { verdict: earlierVerdict, verdictRunId: String(runId) };
    })
    .at(-1);
}

/**
 * Reads the verdict and `modelReason` of the agent steps that precede the step `stepKey` of the workflow `run`. Without
 * `stepKey`, `run` is a child agent, whose own reply has the reason, so only the verdict is returned.
 */
async function readWorkflowVerdict(runs: RunStore, run: Run, stepKey?: string): Promise<VerdictDetails> {
  if (stepKey !== undefined) return readPrecedingStepVerdict(runs, run, stepKey);
  const workflow = run.created.parent && (await runs.find(run.created.parent.runId));
  const parentStepKey = workflow?.calls.values().find(({ child }) => child?.runId === run.id)?.stepKey;
  if (!workflow || !parentStepKey) return {};
  const { verdict, verdictRunId } = await readPrecedingStepVerdict(runs, workflow, parentStepKey);
  return { verdict, verdictRunId };
}

/** The reason is that of the latest agent, and the verdict that of the latest agent that has one. */
async function readPrecedingStepVerdict(runs: RunStore, workflow: Run, stepKey: string): Promise<VerdictDetails> {
  let modelReason: string | undefined;
  for (const [index, runId] of listPrecedingChildRunIds(workflow, stepKey).toReversed().entries()) {
    const child = await runs.find(runId);
    // An earlier agent's verdict may be one that the deleted run overturned.
    if (!child) break;
    const statedReason = index === 0 ? findStatedReason(child) : undefined;
    if (statedReason !== undefined) modelReason = truncateText(statedReason.trim(), MAX_MODEL_REASON_CHARS);
    const verdict = findVerdict(child);
    if (verdict !== null) return { modelReason, verdict, verdictRunId: findReusedRunId(child) };
  }
  return { modelReason };
}

/** Lists the agent steps that succeeded, except those of loop iterations that do not enclose `stepKey`. */
function listPrecedingChildRunIds(workflow: Run, stepKey: string): string[] {
  const steps = flattenSteps(workflow.workflowSnapshot?.steps ?? []);
  const loopsByStepId = new Map(steps.map(({ step, loops }) => [step.id, loops]));
  const getIterationPath = (key = ''): string => {
    const [id = '', ...itemIndexes] = key.split('.');
    return itemIndexes.map((index, depth) => `${loopsByStepId.get(id)?.[depth]?.id}.${index}/`).join('');
  };
  const iterationPath = getIterationPath(stepKey);
  return [...workflow.calls.values()].flatMap(({ child, result, stepKey: key }) =>
    child && result?.status === 'ok' && iterationPath.startsWith(getIterationPath(key)) ? child.runId : [],
  );
}

/** Returns undefined, not '', for an output with none of `REASON_FIELDS`: another field may state the reason. */
function findStatedReason(run: Run): string | undefined {
  const output = run.closed?.output ?? null;
  if (!isObject(output)) return output === null ? getLatestAnswerText(run) : undefined;
  return REASON_FIELDS.map((name) => output[name]).find((value) => typeof value === 'string');
}
