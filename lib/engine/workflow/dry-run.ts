import type { Template, TemplateScope } from '../../core/manifest/template.ts';
import { flattenSteps, type Step } from '../../core/manifest/workflow.ts';
import { MissingValueError, resolveReference } from '../../core/templates/render.ts';
import { getRootIdentifiers, parseExpression } from '../../core/templates/syntax.ts';
import type { Json } from '../../core/util/json.ts';
import type { Run, RunCall } from '../../runs/log/run.ts';
import { MODEL_MESSAGES } from '../model-messages.ts';
import { collectExpressions, getReferencedStepIds, hasStepReferences } from './step-references.ts';

/** Whether a dry run recorded the call instead of running it. */
export function isSimulatedCall({ created }: Run, { child, result }: RunCall): boolean {
  return created.dryRun === true && !child && result?.status === 'cancelled';
}

/**
 * Returns the expressions, at any depth of `expressionSource`, that have no value because a dry run skipped a write.
 */
export function findUnavailableExpressions(run: Run, expressionSource: unknown, scope: TemplateScope): string[] {
  if (!run.created.dryRun) return [];
  return collectExpressions(expressionSource).filter((expression) => {
    if (!mayReadSimulatedStep(run, expression)) return false;
    try {
      const value = resolveReference({ expression, written: expression }, scope);
      if (expression.endsWith('.error')) return false;
      return isSimulatedValue(value);
    } catch (error) {
      if (error instanceof MissingValueError) return true;
      throw error;
    }
  });
}

/** A simulated call's output is null, or `{}` under `alwaysOutput`. A query may wrap that, or filter it out. */
function isSimulatedValue(value: Json): boolean {
  if (typeof value === 'string') return ['null', MODEL_MESSAGES.dryRun, MODEL_MESSAGES.dryRunDependent].includes(value);
  return typeof value === 'object' && Object.values(value ?? {}).every(isSimulatedValue);
}

/** Also true for a step that never ran, because its `if` or its loop may have read a simulated step. */
export function mayReadSimulatedStep(run: Run, expression: string): boolean {
  const calls = [...run.calls.values()];
  if (!calls.some((call) => isSimulatedCall(run, call))) return false;
  const stepIds = getReferencedStepIds({ expression });
  if (stepIds === 'all') return true;
  if (getRootIdentifiers(parseExpression(expression)).includes('item') && mayListSimulatedItems(run)) return true;
  return stepIds.values().some((id) => {
    const stepAttempts = calls.filter(({ stepKey }) => stepKey?.split('.')[0] === id);
    return stepAttempts.length === 0 || stepAttempts.some((call) => isSimulatedCall(run, call));
  });
}

/** Whether an `if` or `switch` that guards `step` may have read a simulated step, so that a real run may skip it. */
export function hasSimulatedCondition(run: Run, step: Step): boolean {
  return flattenSteps(run.workflowSnapshot?.steps ?? [])
    .map((entry) => entry.step)
    .filter((candidate) => flattenSteps([candidate]).some((entry) => entry.step.id === step.id))
    .flatMap((ancestor) => collectExpressions([{ expression: ancestor.if }, ancestor.kind === 'switch' && ancestor.on]))
    .some((expression) => mayReadSimulatedStep(run, expression));
}

function mayListSimulatedItems({ workflowSnapshot }: Run): boolean {
  return flattenSteps(workflowSnapshot?.steps ?? []).some(
    ({ step }) => step.kind === 'forEach' && hasStepReferences(step.items),
  );
}

/** Replaces each reference in `template` that a dry run cannot resolve with its source text. */
export function insertPlaceholders(run: Run, template: Template, scope: TemplateScope): Template {
  const unavailableExpressions = findUnavailableExpressions(run, template, scope);
  const replaceReferences = (node: Template): Template => {
    if ('literal' in node) return node;
    if ('list' in node) return { list: node.list.map(replaceReferences) };
    if ('object' in node)
      return {
        object: Object.fromEntries(Object.entries(node.object).map(([key, item]) => [key, replaceReferences(item)])),
      };
    return {
      text: node.text.map((segment) =>
        typeof segment !== 'string' && unavailableExpressions.includes(segment.expression) ? segment.written : segment,
      ),
    };
  };
  return unavailableExpressions.length > 0 ? replaceReferences(template) : template;
}
