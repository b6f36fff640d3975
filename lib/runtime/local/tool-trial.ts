import { buildTrialName, TRIAL_ARGUMENTS_KEY } from '../../api/contract/trial.ts';
import type { Tool } from '../../core/manifest/tool.ts';
import type { Manifest, WorkflowManifest } from '../../core/manifest/workflow.ts';
import type { DeployedDefinition } from '../../engine/services.ts';

/** Runners that read data stored by a run of the agent, and so cannot run in a trial. */
const RUN_SCOPED_RUNNERS = ['analyse_tool_result', 'memory_tool'];

/**
 * Creates a one-step workflow for each agent tool that can run without an agent run, so that a trial uses the normal
 * tool call path.
 */
export function createToolTrials({
  manifest,
  ...deploymentFields
}: DeployedDefinition<Manifest>): DeployedDefinition<WorkflowManifest>[] {
  return (manifest.kind === 'agent' ? manifest.tools : [])
    .filter(
      ({ discovers: discoversTools, ends: endsRun, runner }) =>
        !discoversTools && !endsRun && !RUN_SCOPED_RUNNERS.includes(runner),
    )
    .map((tool) => ({ ...deploymentFields, manifest: buildTrialWorkflow(manifest, tool) }));
}

function buildTrialWorkflow(
  { version, name, tenant, retentionMs, redact, dryRun }: Manifest,
  tool: Tool,
): WorkflowManifest {
  // The user who starts a trial approves its write, so no notification is sent and no `unless` condition applies.
  const when = tool.effect === 'write' ? 'always' : 'never';
  return {
    kind: 'workflow',
    version,
    name: buildTrialName(name, tool.name),
    tenant,
    retentionMs,
    redact,
    dryRun,
    limits: {},
    tools: [{ ...tool, approval: { when, notify: [], expiresInMs: tool.approval.expiresInMs } }],
    steps: [
      {
        kind: 'tool',
        id: tool.name,
        tool: tool.name,
        input: {
          text: [{ expression: `context.${TRIAL_ARGUMENTS_KEY}`, written: `{{context.${TRIAL_ARGUMENTS_KEY}}}` }],
        },
        retry: { maxTries: 1, waitMs: 0 },
        onError: 'stop',
        alwaysOutput: false,
      },
    ],
  };
}
