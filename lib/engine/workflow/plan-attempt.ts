import type { TemplateScope } from '../../core/manifest/template.ts';
import { isSkippedInDryRun, type Tool } from '../../core/manifest/tool.ts';
import type { ActionStep, AgentStep, WorkflowManifest } from '../../core/manifest/workflow.ts';
import { UnsafeValueError } from '../../core/templates/embed.ts';
import { MissingValueError, renderValue } from '../../core/templates/render.ts';
import { getArgumentRenderer } from '../../core/templates/render-arguments.ts';
import { readsWorkflowData } from '../../core/templates/syntax.ts';
import { isObject, type Json } from '../../core/util/json.ts';
import type { DryRunEffect, StepAttemptRecord, ToolCallDecision } from '../../runs/log/records.ts';
import type { Run, RunCall } from '../../runs/log/run.ts';
import { InvalidInputError, validateRunInput } from '../lifecycle/input.ts';
import { MODEL_MESSAGES } from '../model-messages.ts';
import { authorizeCall, rejectCall } from '../policy/authorize-call.ts';
import { renderMaskedInput } from '../policy/masked-rendering.ts';
import { bindOutboundReferences } from '../policy/outbound-references.ts';
import { computeToolFingerprint } from '../policy/tool-fingerprint.ts';
import type { Services } from '../services.ts';
import { selectNextChildRun } from './child.ts';
import { findUnavailableExpressions, hasSimulatedCondition, insertPlaceholders } from './dry-run.ts';
import { getStepAttempts } from './scope.ts';
import { collectExpressions } from './step-references.ts';

type StepAttemptPlan = Omit<StepAttemptRecord, 'type' | 'callId' | 'stepKey'>;

interface StepAttemptRequest {
  step: ActionStep;
  key: string;
  tool: Tool | undefined;
  scope: TemplateScope;
  buildMaskedScope(expressionSource: unknown): Promise<TemplateScope>;
}

/** Plans the next step attempt. Returns undefined for an agent that cannot be retried without repeating its writes. */
export async function planStepAttempt(
  services: Services,
  run: Run,
  manifest: WorkflowManifest,
  { step, key, tool, scope, buildMaskedScope }: StepAttemptRequest,
): Promise<StepAttemptPlan | undefined> {
  const name = step.kind === 'agent' ? step.agent : step.tool;
  const hasUnavailableValue = (expressionSource: unknown): boolean =>
    findUnavailableExpressions(run, expressionSource, scope).length > 0;
  try {
    // A dry run's placeholders would be parsed as syntax, and a step that has one sends nothing.
    const renderTemplate = tool && !hasUnavailableValue(step.input) ? getArgumentRenderer(tool) : renderValue;
    const template = insertPlaceholders(run, step.input, scope);
    const input = renderTemplate(tool ? bindOutboundReferences(template, { run, tool, scope }) : template, scope);
    const maskedScope = run.views
      ? await buildMaskedScope([step.input, tool?.fixed, tool?.config, tool?.approval.message])
      : scope;
    const maskedInput = renderMaskedInput(run, tool, { renderTemplate, template, input }, { scope, maskedScope });
    const createAttemptPlan = (decision: ToolCallDecision): StepAttemptPlan => ({
      tool: name,
      input,
      maskedInput,
      ...decision,
    });
    if (step.kind === 'agent') {
      const isSimulated =
        hasUnavailableValue([step.sessionId, step.attachments]) ||
        ((hasUnavailableValue(step.input) || hasSimulatedCondition(run, step)) &&
          !(await canRunOnSimulatedData(services, run, step, input)));
      if (isSimulated) return createAttemptPlan(createSimulatedDecision('skipped'));
      const child = await selectNextChildRun(services, run, step, key, getStepAttempts(run, key));
      return child && { tool: name, input, maskedInput, child };
    }
    if (!tool) return createAttemptPlan(rejectCall('The tool of this step is no longer deployed.'));
    if (hasUnavailableValue([step.input, tool.fixed, tool.config]))
      return createAttemptPlan(createSimulatedDecision(isSkippedInDryRun(tool) ? 'recorded' : 'skipped'));
    if (tool.runsInDryRun && hasSimulatedCondition(run, step))
      return createAttemptPlan(createSimulatedDecision('skipped'));
    if (!isObject(input))
      return createAttemptPlan(rejectCall('The input of a tool step must be an object of its arguments.'));
    const isAuthored = !mayContainModelText(run, manifest, [step.input, tool.fixed]);
    const decision = await authorizeCall(services, run, manifest, {
      tool,
      input,
      scope,
      masked: { input: maskedInput, scope: maskedScope },
      stepKey: key,
      isAuthored,
    });
    return createAttemptPlan({ ...decision, fingerprint: computeToolFingerprint(tool) });
  } catch (error) {
    if (error instanceof MissingValueError || error instanceof UnsafeValueError)
      return { tool: name, input: null, ...rejectCall(error.message) };
    throw error;
  }
}

function createSimulatedDecision(effect: DryRunEffect): ToolCallDecision {
  const message = effect === 'recorded' ? MODEL_MESSAGES.dryRun : MODEL_MESSAGES.dryRunDependent;
  return { refusal: { status: 'cancelled', message, dryRun: effect } };
}

/** Whether the agent accepts `input`, and has no tool that would execute a write that a real run may not make. */
async function canRunOnSimulatedData(
  services: Services,
  { created }: Run,
  { agent }: AgentStep,
  input: Json,
): Promise<boolean> {
  const { manifest } = await services.getDeployedDefinition({ agent, origin: created.origin });
  if (manifest.tools.some((tool) => tool.runsInDryRun)) return false;
  try {
    await validateRunInput(manifest, { ...created, input });
    return true;
  } catch (error) {
    if (error instanceof InvalidInputError) return false;
    throw error;
  }
}

/**
 * Whether `expressionSource` reads a step's result or an item, after a model has generated one of the run's results.
 */
function mayContainModelText(run: Run, { tools }: WorkflowManifest, expressionSource: unknown): boolean {
  const usesModel = ({ child, tool }: RunCall): boolean =>
    child !== undefined || tools.some(({ name, runner }) => name === tool && runner === 'llm');
  return collectExpressions(expressionSource).some(readsWorkflowData) && run.calls.values().some(usesModel);
}
