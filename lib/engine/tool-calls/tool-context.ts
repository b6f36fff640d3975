import type { Tool } from '../../core/manifest/tool.ts';
import type { Manifest } from '../../core/manifest/workflow.ts';
import { buildLogPattern } from '../../core/masking/log-pattern.ts';
import { addUsage, NO_USAGE, type Usage } from '../../core/messages/usage.ts';
import type { JsonObject } from '../../core/util/json.ts';
import { createModel } from '../../models/create-model.ts';
import { ModelError } from '../../models/model.ts';
import { readRunReview } from '../../runs/feedback/run-review.ts';
import { getUniqueId, type RunCall } from '../../runs/log/run.ts';
import { runners } from '../../tools/runners.ts';
import { type CallContext, type ConnectContext, ToolError, type ToolRunner } from '../../tools/tool-runner.ts';
import { getRemainingRunMs } from '../lifecycle/limits.ts';
import { readTenancy } from '../lifecycle/run-keys.ts';
import type { DeployedDefinition } from '../services.ts';
import { listEarlierCalls } from './earlier-calls.ts';
import { listEarlierRuns } from './earlier-runs.ts';
import type { ToolCallMetadata, ToolInvocation } from './tool-invocation.ts';

export async function loadRunner({ getToolStub }: DeployedDefinition<Manifest>, tool: Tool): Promise<ToolRunner> {
  const stub = getToolStub?.(tool);
  if (stub) return stub;
  const importRunner = runners[tool.runner];
  if (!importRunner) throw new ToolError(`This version of Stepagent has no runner called ${tool.runner}.`);
  return (await importRunner()).runner;
}

export function createConnectContext({
  services,
  deployedDefinition,
  run,
  tool,
  scope,
  signal,
  masker,
}: ToolInvocation): ConnectContext {
  return {
    signal,
    scope,
    lookup: services.lookup,
    scriptedUrl: deployedDefinition.getScriptedUrl?.(run, tool.name),
    registerSecret: (value) => masker.addSecret(value),
    async getSecret(name) {
      const value = await services.getSecret(name).catch((error: Error) => {
        throw new ToolError(error.message);
      });
      masker.addSecret(value);
      return value;
    },
  };
}

export function createCallContext(
  invocation: ToolInvocation,
  call: RunCall,
  callMetadata: ToolCallMetadata,
): CallContext {
  const { services, run, tool, signal, masker } = invocation;
  const deadline = services.now() + Math.min(tool.timeoutMs, getRemainingRunMs(run, services.now()));
  const connectionContext = createConnectContext(invocation);
  const { agent, caller, retentionMs, dryRun } = run.created;
  const recordUsage = (usage: Usage): void => {
    callMetadata.usage = addUsage(callMetadata.usage ?? NO_USAGE, usage);
  };
  return {
    ...connectionContext,
    runId: run.id,
    callId: call.id,
    tool,
    now: services.now,
    run: { uniqueId: getUniqueId(run), agent, retentionMs, dryRun },
    async openMemory(config) {
      const { openRunMemory } = await import('../lifecycle/run-memory.ts');
      return openRunMemory(services, run, config, {
        ...connectionContext,
        table: services.table,
        now: services.now,
        recordUsage,
      });
    },
    redactedNames: masker.redact || [],
    getAssetPath: services.getAssetPath,
    recordUsage,
    citeSource(source) {
      callMetadata.sources = [...(callMetadata.sources ?? []), masker.maskValues({ ...source })];
    },
    recordResponseMetadata(metadata) {
      if (Object.keys(metadata).length > 0)
        callMetadata.responseMetadata = masker.maskExternalData(metadata) as JsonObject;
    },
    buildLogPattern: (sentValues) => buildLogPattern(masker.listPrintableValues(sentValues)),
    invokeFunction: (target, payload) => services.functions.invoke(target, payload, signal),
    getModel: (config) => ({
      async generate(request, options) {
        const reply = await createModel(config, connectionContext)
          .generate(request, { remainingMs: deadline - services.now(), ...options })
          .catch((error: unknown) => {
            if (error instanceof ModelError && error.usage) recordUsage(error.usage);
            throw error;
          });
        recordUsage(reply.usage);
        return reply;
      },
    }),
    listEarlierCalls: () => listEarlierCalls(invocation, callMetadata),
    listEarlierRuns: () => listEarlierRuns(services, run),
    readRunReview: (runId) => readRunReview(services.runs, runId, run.created),
    async saveFile({ name, mediaType, bytes }) {
      const { saveFile } = await import('../../runs/files/files.ts');
      const reference = await saveFile(
        services,
        caller,
        { name: masker.maskValues(name), mediaType, bytes: masker.maskFile(bytes) },
        { retentionMs, tenantKey: (await readTenancy(services, run)).keys.tenant },
      );
      callMetadata.files = [...(callMetadata.files ?? []), reference.file];
      // A workflow step only forwards the reference, and the agent that receives it reads the file.
      if (call.stepKey === undefined) {
        const { storeFileContent } = await import('./file-content.ts');
        await storeFileContent(invocation, callMetadata, reference, bytes);
      }
      return reference;
    },
  };
}
