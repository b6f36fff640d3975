import type { Manifest } from '../lib/core/manifest/workflow.ts';
import { buildAgentStateMachine } from './agent-loop.ts';
import type { StateMachineTargets } from './common.ts';
import type { StateMachineDefinition } from './states.ts';
import { buildWorkflowStateMachine } from './workflow.ts';

export type { HandlerName, StateMachineTargets } from './common.ts';

/** Builds the States Language definition of `manifest`, which the constructs deploy and the local runtime executes. */
export function buildStateMachine(manifest: Manifest, targets: StateMachineTargets): StateMachineDefinition {
  return manifest.kind === 'agent'
    ? buildAgentStateMachine(manifest, targets)
    : buildWorkflowStateMachine(manifest, targets);
}
