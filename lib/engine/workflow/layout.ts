import type { Step } from '../../core/manifest/workflow.ts';
import { computeFingerprint } from '../../core/util/hash.ts';
import type { Json } from '../../core/util/json.ts';

/** Equal for two lists of steps that have the same states and routes. Deployed state machines store it. */
export function computeLayoutHash(steps: Step[]): string {
  return computeFingerprint(steps.map(describeStep)).slice(0, 12);
}

function describeStep(step: Step): Json {
  if (step.kind === 'forEach') return [step.id, step.kind, step.steps.map(describeStep)];
  if (step.kind === 'switch') {
    const branches = [...step.cases.map(({ steps }) => steps), step.default];
    return [step.id, step.kind, branches.map((steps) => steps.map(describeStep))];
  }
  return [step.id, step.retry.maxTries > 1, Array.isArray(step.onError) && step.onError.map(describeStep)];
}
