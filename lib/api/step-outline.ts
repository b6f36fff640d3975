import type { Step } from '../core/manifest/workflow.ts';
import type { StepOutline } from './contract/types.ts';

/** Copies fields explicitly, so that no template or condition is exposed. */
export function toStepOutline(step: Step): StepOutline {
  const commonFields = { id: step.id, kind: step.kind, conditional: step.if ? true : undefined };
  if (step.kind === 'forEach') return { ...commonFields, steps: step.steps.map(toStepOutline) };
  if (step.kind === 'switch') {
    const cases = step.cases.map(({ value, steps }) => ({ value, steps: steps.map(toStepOutline) }));
    return { ...commonFields, cases, default: step.default.map(toStepOutline) };
  }
  const onError = Array.isArray(step.onError) ? step.onError.map(toStepOutline) : step.onError;
  return { ...commonFields, ...(step.kind === 'agent' ? { agent: step.agent } : { tool: step.tool }), onError };
}
