import type { CompiledAgent } from '../../core/manifest/agent.ts';
import type { Tool } from '../../core/manifest/tool.ts';
import { flattenSteps, type Step } from '../../core/manifest/workflow.ts';
import { getReferencedStepIds } from '../../engine/workflow/step-references.ts';

/** Sets `isAttached` on each of `tools` whose step is referenced by an agent step's `attachments` or task `file`. */
export function markAttachedTools(tools: Tool[], steps: Step[], agents: ReadonlyMap<string, CompiledAgent>): Tool[] {
  const attachmentTemplates = flattenSteps(steps).flatMap(({ step, loops }) => {
    if (step.kind !== 'agent') return [];
    const templates = [step.attachments, agents.get(step.agent)?.manifest.files && step.input];
    return templates.some(Boolean) ? [templates, loops.map(({ items }) => items)] : [];
  });
  const stepIds = getReferencedStepIds(attachmentTemplates);
  return tools.map((tool) => (stepIds === 'all' || stepIds.has(tool.name) ? { ...tool, isAttached: true } : tool));
}
