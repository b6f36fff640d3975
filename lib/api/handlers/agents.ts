import type { Manifest } from '../../core/manifest/workflow.ts';
import type { DeployedDefinition } from '../../engine/services.ts';
import type { AgentInfo } from '../contract/types.ts';
import { createJsonResponse } from '../json-response.ts';
import type { RequestContext } from '../options.ts';
import { toStepOutline } from '../step-outline.ts';

export async function listAgents({ getCatalog }: RequestContext): Promise<Response> {
  return createJsonResponse({ agents: [...getCatalog().values()].map(toAgentInfo) });
}

/** Copies fields explicitly, so that no prompt, template, URL or secret name is exposed. */
function toAgentInfo({ manifest, getScriptedUrl, definitionError }: DeployedDefinition<Manifest>): AgentInfo {
  const { name, kind, description, input, tools, triggers = [] } = manifest;
  const agent = manifest.kind === 'agent' ? manifest : undefined;
  return {
    name,
    kind,
    description,
    model: agent?.model.id,
    input,
    // `output.format` is text for the model, so it is hidden like the rest of the prompt.
    output: agent?.output && ('schema' in agent.output ? agent.output : { format: 'text' }),
    tools: tools
      .filter(({ onlyForStored }) => !onlyForStored)
      .map(({ name, runner, effect, approval }) => ({
        name,
        type: runner,
        effect,
        approval: approval.unless ? 'conditional' : approval.when,
      })),
    memory: { session: Boolean(agent?.session), longTerm: Boolean(agent?.longTerm) },
    interactive: Boolean(agent?.interactive),
    verdicts: manifest.verdict?.values,
    dryRun: manifest.dryRun,
    triggers: triggers.map(({ type }) => type),
    steps: manifest.kind === 'workflow' ? manifest.steps.map(toStepOutline) : undefined,
    definitionError,
    scripted: getScriptedUrl && true,
  };
}
