import type { TemplateScope } from '../../core/manifest/template.ts';
import { flattenSteps, type Step, type SwitchStep } from '../../core/manifest/workflow.ts';
import { MASKS, type Mask } from '../../core/masking/masks.ts';
import { evaluateQuery } from '../../core/templates/query.ts';
import { MissingValueError, renderValue } from '../../core/templates/render.ts';
import { toText } from '../../core/util/json.ts';
import { truncateText } from '../../core/util/text.ts';
import { createFailedOutcome } from '../../runs/log/records.ts';
import { isCurrentAttempt, isWaitingForSlot, type Run } from '../../runs/log/run.ts';
import { getMasker, getUnmaskedRun } from '../../runs/masking/views.ts';
import { EVENTS_PER_TASK } from '../lifecycle/execution-history.ts';
import { SLOT_WAIT_FIELDS } from '../lifecycle/state-payload.ts';
import { renderMaskedView } from '../policy/masked-rendering.ts';
import type { Services } from '../services.ts';
import { advanceActionStep } from './action.ts';
import { findUnrecordedBranches } from './branches.ts';
import { insertPlaceholders, mayReadSimulatedStep } from './dry-run.ts';
import { computeLayoutHash } from './layout.ts';
import { advanceLoop, type LoopPayload } from './loop.ts';
import { hasRecordedLoopItems } from './loop-items.ts';
import { hasMaskedOperand } from './masked-condition.ts';
import { buildWorkflowScope, getStepAttempts, StepError } from './scope.ts';
import { buildStepKey, type StepPayload, type StepRouting } from './step-payload.ts';

const MAX_SWITCH_VALUE_CHARS = 80;
const LAYOUT_CHANGED_MESSAGE =
  'The run cannot continue in a new execution, because a deployment has added, removed or reordered steps since it started. Run `stepagent runs resume` to continue it with the deployed steps.';
const MASKED_OPERAND_MESSAGE =
  'reads a mask, whose real value is not available, as in an agent\'s output. Remove that field from "redact", or read it from the input or a tool step.';

export interface StepEvent {
  step: string;
  /** Undefined if the execution's definition has no state that continues in a new execution. */
  maxEventCount?: number;
  /** The layout hash of the execution's definition. Only the first step's event has it. */
  layoutHash?: string;
  cursor: StepPayload;
}

/** Handles the state of one workflow step. It does only unfinished work, so re-entering it repeats nothing. */
export async function handleWorkflowStep(services: Services, event: StepEvent): Promise<StepPayload> {
  const { step: id, maxEventCount = Infinity, layoutHash, cursor: payload } = event;
  const { runId, attempt, lane: itemIndexes = [], parallelCount = 1, ending: outcome } = payload;
  const eventCount = estimateEventCount(payload);
  const run = await services.runs.read(runId);
  const createPayload = (routing: StepRouting): StepPayload => {
    const branches = findUnrecordedBranches(run, [...(payload.branches ?? []), ...(routing.branches ?? [])]);
    return { runId, attempt, lane: itemIndexes, parallelCount, eventCount, ...routing, branches };
  };
  if (outcome || !isCurrentAttempt(run, attempt)) return createPayload({ next: 'stop', ending: outcome });
  if (layoutHash && run.continuationCount > 0 && layoutHash !== computeLayoutHash(run.workflowSnapshot?.steps ?? []))
    return createPayload({ next: 'stop', ending: createFailedOutcome('interrupted', LAYOUT_CHANGED_MESSAGE) });
  const isHistoryFull = eventCount > maxEventCount;
  // A loop first records the items that have ended. A step within an item proceeds, or the item might never progress
  // beyond its replay.
  if (isHistoryFull && itemIndexes.length === 0 && !payload.lanes) return createPayload({ next: 'continue' });
  try {
    return createPayload(
      await advanceStep(services, run, id, { ...payload, lane: itemIndexes, parallelCount, eventCount, isHistoryFull }),
    );
  } catch (error) {
    if (!(error instanceof MissingValueError || error instanceof StepError)) throw error;
    return createPayload({
      next: 'stop',
      ending: createFailedOutcome(
        'step_failed',
        `Step ${buildStepKey(id, itemIndexes)} failed: ${getMasker(run).maskMessage(error.message)}`,
      ),
    });
  }
}

/**
 * Estimates the events up to the end of this state. Each iteration of a Map has multiplied its own count by
 * `parallelCount`, so their mean is the total.
 */
function estimateEventCount({ eventCount = 0, parallelCount = 1, lanes: iterations }: StepPayload): number {
  const previousEventCount = iterations
    ? iterations.reduce((sum, item) => sum + (item.eventCount ?? 0), 0) / iterations.length
    : eventCount;
  return Math.ceil(previousEventCount) + parallelCount * EVENTS_PER_TASK;
}

async function advanceStep(services: Services, run: Run, id: string, payload: LoopPayload): Promise<StepRouting> {
  const { lane: itemIndexes } = payload;
  const stepLocation = flattenSteps(run.workflowSnapshot?.steps ?? []).find(({ step }) => step.id === id);
  if (!stepLocation) throw new StepError('the workflow was redeployed while this run was starting. Resume the run.');
  const { step, loops } = stepLocation;
  // Only top-level steps other than `switch` have a wait state.
  if (isWaitingForSlot(run) && loops.length === 0 && step.kind !== 'switch')
    return { next: 'blocked', ...SLOT_WAIT_FIELDS };
  const buildScope = (expressionSource: unknown): Promise<TemplateScope> =>
    buildWorkflowScope(services.runs, getUnmaskedRun(run), loops, itemIndexes, expressionSource);
  const buildMaskedScope = (expressionSource: unknown): Promise<TemplateScope> =>
    buildWorkflowScope(services.runs, run, loops, itemIndexes, expressionSource);

  const key = buildStepKey(id, itemIndexes);
  const hasStarted =
    payload.lanes !== undefined || hasRecordedLoopItems(run, key) || getStepAttempts(run, key).length > 0;
  if (step.if && !hasStarted && !evaluateStepCondition(run, step, await buildScope({ expression: step.if })))
    return { next: 'done', branches: [{ stepKey: key, route: 'skip' }] };
  if (step.kind === 'switch')
    return selectSwitchCase(run, step, key, await buildScope(step.on), run.views && (await buildMaskedScope(step.on)));
  if (step.kind === 'forEach') return advanceLoop(services.runs, run, step, loops, payload);
  return advanceActionStep(services, run, { step, key, buildScope, buildMaskedScope, branches: payload.branches });
}

/**
 * A missing value is false. Any other non-boolean value throws `StepError`, because skipping the step would hide the
 * error.
 */
function evaluateStepCondition(run: Run, step: Step, scope: TemplateScope): boolean {
  let value: unknown;
  try {
    value = evaluateQuery(step.if as string, scope) ?? false;
  } catch (error) {
    if (mayReadSimulatedStep(run, step.if as string)) return false;
    throw new StepError(`its "if" cannot be evaluated: ${(error as Error).message}`);
  }
  if (hasMaskedOperand(step.if as string, scope)) throw new StepError(`its "if" ${MASKED_OPERAND_MESSAGE}`);
  if (typeof value === 'boolean') return value;
  throw new StepError(
    'its "if" evaluates to a non-boolean value. Use a comparison, such as length(input.items) > `0`.',
  );
}

function selectSwitchCase(
  run: Run,
  { on: selector, cases }: SwitchStep,
  stepKey: string,
  scope: TemplateScope,
  maskedScope: TemplateScope | undefined,
): StepRouting {
  const template = insertPlaceholders(run, selector, scope);
  const renderedValue = renderValue(template, scope);
  const value = toText(renderedValue).trim();
  const index = cases.findIndex((candidate) => candidate.value === value);
  if (index < 0 && MASKS.includes(value as Mask)) throw new StepError(`its "switch" ${MASKED_OPERAND_MESSAGE}`);
  const maskedValue = maskedScope ? renderMaskedView(renderValue, template, renderedValue, maskedScope) : value;
  const storedValue = truncateText(getMasker(run).maskMessage(toText(maskedValue).trim()), MAX_SWITCH_VALUE_CHARS);
  return {
    next: index < 0 ? 'default' : `case ${index}`,
    branches: [{ stepKey, route: index < 0 ? 'default' : index, value: storedValue }],
  };
}
