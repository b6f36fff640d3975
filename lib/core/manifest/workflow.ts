import type { AgentManifest, CompiledAgent, ManifestBase } from './agent.ts';
import type { Asset } from './requirements.ts';
import type { Template } from './template.ts';

interface StepBase {
  /** Unique in the workflow, and the name of its state. Letters, digits, `_` and `-`. */
  id: string;
  /** A JMESPath condition. The step is skipped unless it evaluates to exactly `true`. */
  if?: string;
}

interface ActionBase extends StepBase {
  input: Template;
  retry: { maxTries: number; waitMs: number };
  /** A list of steps replaces the remaining steps of the list that contains this step. */
  onError: 'stop' | 'continue' | Step[];
  /** If true, a step that fails or has no output has the output `{}` instead of null. */
  alwaysOutput: boolean;
}

export interface AgentStep extends ActionBase {
  kind: 'agent';
  agent: string;
  sessionId?: Template;
  /** Renders to a file reference, a list of them, or null. */
  attachments?: Template;
}

export interface ToolStep extends ActionBase {
  kind: 'tool';
  /** The name of one of the workflow's `tools`. */
  tool: string;
}

export interface SwitchStep extends StepBase {
  kind: 'switch';
  on: Template;
  /** A case is selected if its `value` equals the rendered `on`, converted to a string. */
  cases: { value: string; steps: Step[] }[];
  default: Step[];
}

export interface LoopStep extends StepBase {
  kind: 'forEach';
  items: Template;
  steps: Step[];
  concurrency: number;
  /** If true, only the first item is processed. */
  once: boolean;
}

export type ActionStep = AgentStep | ToolStep;
export type Step = ActionStep | SwitchStep | LoopStep;

export interface WorkflowManifest extends ManifestBase {
  kind: 'workflow';
  steps: Step[];
  /** Defaults to the output of the last step that ran. */
  result?: Template;
  /** The fingerprint of each agent's manifest, by name, so that this manifest's fingerprint covers its agents. */
  agentHashes?: Record<string, string>;
}

export interface CompiledWorkflow {
  manifest: WorkflowManifest;
  assets: Asset[];
  /** The agents that the workflow's steps run. */
  agents: CompiledAgent[];
}

export type Manifest = AgentManifest | WorkflowManifest;
export type CompiledDefinition = CompiledAgent | CompiledWorkflow;

export interface StepWithLoops {
  step: Step;
  /** The enclosing loops, outermost first. */
  loops: LoopStep[];
}

/** Lists `steps` and their nested steps, at any depth, in source order. */
export function flattenSteps(steps: Step[], loops: LoopStep[] = []): StepWithLoops[] {
  return steps.flatMap((step) => [
    { step, loops },
    ...flattenSteps(listChildSteps(step), step.kind === 'forEach' ? [...loops, step] : loops),
  ]);
}

function listChildSteps(step: Step): Step[] {
  if (step.kind === 'forEach') return step.steps;
  if (step.kind === 'switch') return [...step.cases.flatMap(({ steps }) => steps), ...step.default];
  return Array.isArray(step.onError) ? step.onError : [];
}
