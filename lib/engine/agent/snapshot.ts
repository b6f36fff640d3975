import { canRequireApproval, type Tool } from '../../core/manifest/tool.ts';
import { escapeFeedbackTags, FEEDBACK_INSTRUCTION } from '../../core/templates/feedback-tag.ts';
import { renderPrompt } from '../../core/templates/prompt.ts';
import { renderValue } from '../../core/templates/render.ts';
import { computeFingerprint } from '../../core/util/hash.ts';
import { buildOutputInstructions } from '../../models/structured-output/instructions.ts';
import type { AgentSnapshotRecord, ToolSnapshot } from '../../runs/log/records.ts';
import { type Run, toTemplateScope } from '../../runs/log/run.ts';
import { toUniqueToolName } from '../../tools/names.ts';
import type { DiscoveryResult } from '../../tools/tool-runner.ts';
import { getRemainingContextTokens } from '../lifecycle/context-window.ts';
import { loadSessionHistory } from '../lifecycle/session-history.ts';
import { MODEL_MESSAGES } from '../model-messages.ts';
import type { DeployedDefinition, Services } from '../services.ts';
import { discoverServer } from './discovery.ts';
import { loadFeedbackText } from './feedback.ts';
import { addIncidentContext } from './incident-context.ts';
import { toSnapshotTool } from './tool-snapshot.ts';

/** Snapshots the prompt, tools, limits, session history, feedback and attachments of the first model call. */
export async function createAgentSnapshot(
  services: Services,
  deployedDefinition: DeployedDefinition,
  run: Run,
): Promise<AgentSnapshotRecord> {
  const { runs } = services;
  const { manifest } = deployedDefinition;
  const { model, output, limits, interactive } = manifest;
  const scope = toTemplateScope(run.created);
  const prompt = renderPrompt(manifest, scope);
  const discoveries = await Promise.all(
    manifest.tools.map((tool) =>
      tool.discovers ? discoverServer(services, deployedDefinition, run, tool) : undefined,
    ),
  );
  const tools = buildSnapshotTools(manifest.tools, discoveries);
  const skippedTools = discoveries.flatMap((discovery) => discovery?.skippedTools ?? []);
  for (const skippedTool of skippedTools) services.log('tool skipped', { runId: run.id, ...skippedTool });
  const hasApprovableTool = manifest.tools.some((tool, index) =>
    (discoveries[index]?.tools ?? [tool]).some(({ effect }) => canRequireApproval({ ...tool, effect })),
  );
  const sections = [
    prompt.system,
    // Many models otherwise call a tool with no text, which leaves the approver without a reason.
    hasApprovableTool && MODEL_MESSAGES.stateReason,
    ...discoveries.map((discovery) => discovery?.instructions),
    // In an interactive run the model replies to a user, and the output is requested only at the end.
    output && !interactive && buildOutputInstructions(output),
  ];
  const system = sections.filter(Boolean).join('\n\n');
  const isFeedbackEnabled = run.created.alert !== undefined && manifest.feedbackExampleCount !== 0;
  const snapshot: AgentSnapshotRecord = {
    type: 'started',
    manifest: computeFingerprint(manifest),
    system: isFeedbackEnabled ? `${escapeFeedbackTags(system)}\n\n${FEEDBACK_INSTRUCTION}`.trimStart() : system,
    task: addIncidentContext(prompt.task, manifest, run),
    tools,
    output,
    limits,
    interactive,
    ...(skippedTools.length > 0 && { skippedTools }),
  };

  const maxHistoryTokens = getRemainingContextTokens({ ...run, agentSnapshot: snapshot }, model) / 2;
  if (manifest.session?.summarize && run.created.session) {
    const { loadSummarizedHistory } = await import('../compaction/session-summary.ts');
    Object.assign(snapshot, await loadSummarizedHistory(runs, run, maxHistoryTokens));
  } else snapshot.earlier = await loadSessionHistory(runs, run, maxHistoryTokens);
  // The feedback is added after the history is fitted, so that it cannot change the history's cached prefix.
  if (isFeedbackEnabled) {
    const maxTokens = getRemainingContextTokens({ ...run, agentSnapshot: snapshot }, model) / 4;
    snapshot.feedback = await loadFeedbackText(services, deployedDefinition, run, maxTokens);
  }
  const files = [
    ...(manifest.files ?? []).flatMap((file) => renderValue(file, scope) ?? []),
    ...(run.created.attachments ?? []),
  ];
  if (files.length > 0) {
    const { buildAttachmentParts } = await import('../attachments/attach.ts');
    snapshot.attached = await buildAttachmentParts(
      services,
      { ...run, agentSnapshot: snapshot },
      model,
      files,
      getRemainingContextTokens({ ...run, agentSnapshot: snapshot }, model),
    );
  }

  if (interactive || snapshot.attached?.stored.length || snapshot.earlier?.stored.length) return snapshot;
  const unusedToolNames = manifest.tools.filter((tool) => tool.onlyForStored).map((tool) => tool.name);
  return { ...snapshot, tools: tools.filter(({ source }) => !unusedToolNames.includes(source)) };
}

/** Declared tools keep their names. Each discovered tool gets a valid, unique name. */
function buildSnapshotTools(tools: Tool[], discoveries: (DiscoveryResult | undefined)[]): ToolSnapshot[] {
  const usedNames = new Set(tools.filter((tool) => !tool.discovers).map((tool) => tool.name));
  return tools.flatMap((tool, index) => {
    const discoveredTools = discoveries[index]?.tools;
    if (!discoveredTools) return [toSnapshotTool(tool, tool)];
    return discoveredTools.map((discoveredTool) => {
      const name = toUniqueToolName(discoveredTool.name, usedNames);
      usedNames.add(name);
      return {
        ...toSnapshotTool(tool, discoveredTool),
        name,
        config: discoveredTool.config,
        unusedFixed: discoveredTool.unusedFixed,
      };
    });
  });
}
