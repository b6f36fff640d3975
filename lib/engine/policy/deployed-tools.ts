import type { ManifestBase } from '../../core/manifest/agent.ts';
import type { TemplateScope } from '../../core/manifest/template.ts';
import type { Tool } from '../../core/manifest/tool.ts';
import { renderValue } from '../../core/templates/render.ts';
import type { JsonObject } from '../../core/util/json.ts';
import { getArguments, isAwaitingDecision, type Run, type RunCall } from '../../runs/log/run.ts';
import { compareFingerprint } from './tool-fingerprint.ts';
import { mayRepeatWrite } from './write-identity.ts';

export interface DeployedTool extends Tool {
  /** Whether it is unknown if the tool has changed since the run recorded its fingerprint. */
  isUnverified?: boolean;
}

/**
 * Returns the deployed tool of `call`, or undefined if it has been changed or removed. An agent's call has its own
 * `fingerprint` only if the one in the agent snapshot could not be verified.
 */
export function findDeployedTool(
  run: Run,
  manifest: ManifestBase,
  call: Pick<RunCall, 'tool' | 'fingerprint'>,
): DeployedTool | undefined {
  const snapshotTool = run.agentSnapshot?.tools.find(({ name }) => name === call.tool);
  const sourceName = run.created.kind === 'agent' ? snapshotTool?.source : call.tool;
  const tool = manifest.tools.find(({ name }) => name === sourceName);
  const storedFingerprint = call.fingerprint ?? snapshotTool?.fingerprint;
  if (!tool || !storedFingerprint) return undefined;
  const match = compareFingerprint(tool, storedFingerprint);
  if (match === 'changed') return undefined;
  const isUnverified = match === 'unverifiable';
  if (!snapshotTool) return { ...tool, isUnverified };
  if (Boolean(snapshotTool.config) !== Boolean(tool.discovers)) return undefined;
  const isSnapshotCurrent =
    (call.fingerprint ? compareFingerprint(tool, snapshotTool.fingerprint) : match) === 'unchanged';
  return {
    ...tool,
    isUnverified,
    name: snapshotTool.name,
    isQueryable: snapshotTool.isQueryable,
    unusedFixed: snapshotTool.unusedFixed ?? tool.unusedFixed,
    config: snapshotTool.config ? { ...(tool.config as object), ...snapshotTool.config } : tool.config,
    parameters: isSnapshotCurrent || tool.discovers ? snapshotTool.parameters : tool.parameters,
    effect: isSnapshotCurrent ? snapshotTool.effect : tool.effect,
  };
}

/** Finds the one of `tools` from which the tool of `call` derives, even if it has changed since. */
export function findSourceTool({ created, agentSnapshot }: Run, tools: Tool[], call: RunCall): Tool | undefined {
  const source =
    created.kind === 'agent'
      ? agentSnapshot?.tools.find(({ name }) => name === call.tool)?.source
      : !call.child && call.tool;
  return tools.find(({ name }) => name === source);
}

/**
 * Whether `call` must be authorized again: it may repeat a write that its session has made since, or it is ready to run
 * and release 0.1.0 recorded it with an unverified tool or without resolved arguments.
 */
export function isAuthorizationStale(call: RunCall, tool: DeployedTool | undefined): boolean {
  if (!tool || call.result || call.claim) return false;
  const args = getArguments(call);
  if (call.laterWrites?.some((write) => mayRepeatWrite(write, call.tool, args ?? call.input))) return true;
  return !isAwaitingDecision(call) && (tool.isUnverified || !args);
}

/** Returns `input` without the keys of `tool.fixed`, which the model must not set. */
export function omitFixedArguments(tool: Tool, input: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(input).filter(([name]) => !Object.hasOwn(tool.fixed, name)));
}

export function renderFixedArguments(tool: Tool, scope: TemplateScope): JsonObject {
  return Object.fromEntries(Object.entries(tool.fixed).map(([name, value]) => [name, renderValue(value, scope)]));
}
