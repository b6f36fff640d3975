import type { TemplateScope } from '../../core/manifest/template.ts';
import { type ActionStep, flattenSteps, type LoopStep } from '../../core/manifest/workflow.ts';
import { REDACTED, replaceMasksWithText } from '../../core/masking/masks.ts';
import { MissingValueError, renderValue } from '../../core/templates/render.ts';
import { StepagentError } from '../../core/util/errors.ts';
import type { Json, JsonObject } from '../../core/util/json.ts';
import { toText } from '../../core/util/json.ts';
import type { RunError } from '../../runs/log/records.ts';
import { type Run, type RunCall, toTemplateScope } from '../../runs/log/run.ts';
import type { RunStore } from '../../runs/log/store.ts';
import { restoreMaskedFields } from '../../runs/masking/mask-result.ts';
import { getCachedValue } from '../../runs/value-cache.ts';
import { isSimulatedCall } from './dry-run.ts';
import { readPagedItem } from './list-pages.ts';
import { buildStepKey } from './step-payload.ts';
import { getReferencedStepIds } from './step-references.ts';

/** The value that later steps read as `steps.<id>`. */
export type StepOutcome = {
  status: 'succeeded' | 'failed' | 'skipped';
  text: string;
  output: Json;
  error: Pick<RunError, keyof RunError> | null;
  responseMetadata?: JsonObject;
};

/** A step has an invalid reference or item list. */
export class StepError extends StepagentError {
  override readonly name = 'StepError';
  readonly code = 'step_failed';
}

export function getStepAttempts(run: Run, key: string): RunCall[] {
  return [...run.calls.values()].filter((call) => call.stepKey === key && !call.isSuperseded);
}

export function hasSucceeded(run: Run, call: RunCall): boolean {
  return call.result?.status === 'ok' || isSimulatedCall(run, call);
}

/**
 * Builds the scope for references within `loops`. Only the steps that `expressionSource` references are loaded, because
 * results may be large.
 */
export async function buildWorkflowScope(
  runs: RunStore,
  run: Run,
  loops: LoopStep[],
  itemIndexes: number[],
  expressionSource: unknown,
): Promise<TemplateScope> {
  const referencedIds = getReferencedStepIds(expressionSource);
  const referencedSteps = flattenSteps(run.workflowSnapshot?.steps ?? []).filter(
    ({ step }) => referencedIds === 'all' || referencedIds.has(step.id),
  );
  const steps: JsonObject = {};
  for (const { step, loops: stepLoops } of referencedSteps) {
    if (step.kind !== 'agent' && step.kind !== 'tool') continue;
    const sharedLoopCount = stepLoops.filter((loop, depth) => loop.id === loops[depth]?.id).length;
    steps[step.id] = await readStepValue(runs, run, step, stepLoops, itemIndexes.slice(0, sharedLoopCount));
  }
  const scope = { ...toTemplateScope(run.created), steps };
  const loop = loops.at(-1);
  if (!loop) return scope;
  const [outerIndexes, index] = [itemIndexes.slice(0, -1), itemIndexes.at(-1) as number];
  const pages = run.loopItems.get(buildStepKey(loop.id, outerIndexes))?.pages;
  if (pages) return { ...scope, item: await readPagedItem(runs, run, pages, index) };
  return { ...scope, item: (await createItemGetter(runs, run, loops, outerIndexes))(index) };
}

/**
 * Returns a getter for the items of {@link readLoopItems}. In the masked view, each is a mask if the list is masked.
 */
export async function createItemGetter(
  runs: RunStore,
  run: Run,
  loops: LoopStep[],
  itemIndexes: number[],
): Promise<(index: number) => Json> {
  try {
    const items = await readLoopItems(runs, run, loops, itemIndexes);
    return (index) => items[index] ?? null;
  } catch (error) {
    if (run.views?.masked === run && (error instanceof StepError || error instanceof MissingValueError))
      return () => REDACTED;
    throw error;
  }
}

/**
 * Returns the items of the last of `loops`, at `itemIndexes` in the outer loops. It reads only steps that have ended.
 */
export function readLoopItems(runs: RunStore, run: Run, loops: LoopStep[], itemIndexes: number[]): Promise<Json[]> {
  const { id, items, once: isFirstItemOnly } = loops.at(-1) as LoopStep;
  return getCachedValue(runs, run, `items ${buildStepKey(id, itemIndexes)}`, async () => {
    const list = renderValue(items, await buildWorkflowScope(runs, run, loops.slice(0, -1), itemIndexes, items)) ?? [];
    if (!Array.isArray(list)) throw new StepError(`forEach requires a list, but received ${describeType(list)}.`);
    return isFirstItemOnly ? list.slice(0, 1) : list;
  });
}

function describeType(value: Json): string {
  if (typeof value === 'bigint') return 'a number';
  return typeof value === 'object' ? 'an object' : `a ${typeof value}`;
}

/** Returns `steps.<id>` at `itemIndexes`. From outside a loop, its `text`, `output` and `error` are lists. */
async function readStepValue(
  runs: RunStore,
  run: Run,
  step: ActionStep,
  loops: LoopStep[],
  itemIndexes: number[],
): Promise<JsonObject> {
  const key = buildStepKey(step.id, itemIndexes);
  const loop = loops[itemIndexes.length];
  if (loop) {
    const indexes = run.completedLoopItems.get(buildStepKey(loop.id, itemIndexes)) ?? new Set();
    return getCachedValue(runs, run, `outcomes ${key} ${indexes.size}`, () =>
      collectOutcomes(runs, run, step, loops, itemIndexes, indexes),
    );
  }
  const call = getStepAttempts(run, key).at(-1);
  const readOutcome = async (): Promise<JsonObject> => {
    const { error, ...outcome } = await readStepOutcome(runs, run, step, call);
    // An error message is never written back as data, and a mask in it must not fail the step that reports it.
    return { ...outcome, error: error && { ...error, message: replaceMasksWithText(error.message) } };
  };
  return call?.result?.whole
    ? getCachedValue(runs, run, `outcome ${call.id} ${call.resolution?.at}`, readOutcome)
    : readOutcome();
}

/** Each list has an entry at the index of each item. It is null if the item skipped the step, or a loop around it. */
async function collectOutcomes(
  runs: RunStore,
  run: Run,
  step: ActionStep,
  loops: LoopStep[],
  itemIndexes: number[],
  finishedIndexes: Set<number>,
): Promise<JsonObject> {
  const innerLoop = loops[itemIndexes.length + 1];
  const readEntry = async (index: number): Promise<JsonObject | undefined> => {
    if (!finishedIndexes.has(index)) return undefined;
    const outcome = await readStepValue(runs, run, step, loops, [...itemIndexes, index]);
    const hasEntry =
      outcome.status !== 'skipped' ||
      (innerLoop && run.loopItems.has(buildStepKey(innerLoop.id, [...itemIndexes, index])));
    return hasEntry ? outcome : undefined;
  };
  const length = Math.max(-1, ...finishedIndexes) + 1;
  const outcomes = await Promise.all(Array.from({ length }, (_, index) => readEntry(index)));
  const status = ['failed', 'succeeded'].find((candidateStatus) =>
    outcomes.some((outcome) => outcome?.status === candidateStatus),
  );
  const listField = (field: keyof StepOutcome): Json[] => outcomes.map((outcome) => outcome?.[field] ?? null);
  return {
    status: status ?? 'skipped',
    text: listField('text'),
    output: listField('output'),
    error: listField('error'),
    ...(outcomes.some((outcome) => outcome?.responseMetadata) && { responseMetadata: listField('responseMetadata') }),
  };
}

export async function readStepOutcome(
  runs: RunStore,
  run: Run,
  step: ActionStep,
  call: RunCall | undefined,
): Promise<StepOutcome> {
  if (!call?.result) return { status: 'skipped', text: '', output: null, error: null };
  const value = restoreMaskedFields(await runs.readFullOutput(call.result), call.result);
  const result = call.resolution ? (call.resolution.output ?? null) : value;
  const status = hasSucceeded(run, call) ? 'succeeded' : 'failed';
  const stepResult =
    typeof value === 'object' && call.child
      ? (value as Omit<StepOutcome, 'status'>)
      : status === 'succeeded'
        ? { text: toText(value), output: call.result.status === 'ok' ? result : null, error: null }
        : { text: '', output: null, error: { code: call.result.status, message: toText(value) } };
  // A failed agent's partial output stays in its own run, so that later steps do not treat it as an answer.
  const output = status === 'succeeded' ? stepResult.output : null;
  const { responseMetadata } = call.result;
  return {
    status,
    text: stepResult.text,
    error: stepResult.error,
    output: output ?? (step.alwaysOutput ? {} : null),
    ...(responseMetadata && { responseMetadata }),
  };
}
