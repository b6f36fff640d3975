import type { Tool } from '../../core/manifest/tool.ts';
import { REDACTED } from '../../core/masking/masks.ts';
import { readsWorkflowData } from '../../core/templates/syntax.ts';
import { computeFingerprint } from '../../core/util/hash.ts';
import { type JsonObject, parseJson, stringifyJson } from '../../core/util/json.ts';
import type { UnknownWrite } from '../../runs/log/records.ts';
import { getArguments, type Run, type RunCall } from '../../runs/log/run.ts';
import type { RunStore } from '../../runs/log/store.ts';
import { getEffectiveResult } from '../../runs/projections/result.ts';
import { listReferences } from './outbound.ts';
import { computeToolFingerprint } from './tool-fingerprint.ts';
import { matchesWriteTarget, mayRepeatWrite } from './write-identity.ts';

/** Finds a write with an unknown outcome, in `run`, its session or its workflow, that this call may repeat. */
export async function findRepeatedWrite(
  runs: RunStore,
  run: Run,
  { tool, args, stepKey }: { tool: Tool; args: JsonObject; stepKey?: string },
): Promise<UnknownWrite | undefined> {
  // `run.id` and `run.url` differ between runs that send the same write. A masked value identifies nothing.
  const comparableArgs = parseJson(stringifyJson(args).replaceAll(run.id, REDACTED));
  const hasSameTarget = (write: UnknownWrite): boolean => matchesWriteTarget(write, tool, comparableArgs);
  if (stepKey === undefined) {
    const inheritedWrites = run.created.unknownWrites ?? [];
    const earlierWrites = [
      ...listUnknownWrites(run),
      ...(run.agentSnapshot?.earlier?.unknownWrites ?? []),
      ...inheritedWrites,
    ];
    return (
      earlierWrites.findLast((write) => mayRepeatWrite(write, tool.name, comparableArgs)) ??
      inheritedWrites.find(hasSameTarget)
    );
  }
  // A workflow's arguments come from its author, so any difference between two steps or items is deliberate.
  const isRepeat = (call: RunCall): boolean =>
    call.stepKey === stepKey ||
    (call.fingerprint === computeToolFingerprint(tool) &&
      computeFingerprint(getArguments(call)) === computeFingerprint(args) &&
      (getItemIndexes(call.stepKey) === getItemIndexes(stepKey) || !mayVaryByItem(tool)));
  const repeatedWrite = listUnknownWrites(run).find(({ callId }) => isRepeat(run.calls.get(callId) as RunCall));
  return repeatedWrite ?? (await collectChildWrites(runs, run)).find(hasSameTarget);
}

function getItemIndexes(stepKey = ''): string {
  return stepKey.split('.').slice(1).join('.');
}

/**
 * Whether equal arguments may produce a different request for each loop item, as with the URL `/orders/{{item.id}}`.
 */
function mayVaryByItem({ config }: Tool): boolean {
  return listReferences(config).some(({ expression }) => readsWorkflowData(expression));
}

/** Returns the unknown writes of `earlierRuns`, and the unresolved ones of older session turns. */
export async function collectSessionWrites(runs: RunStore, earlierRuns: Run[]): Promise<UnknownWrite[]> {
  const inheritedRunIds = new Set(
    earlierRuns.flatMap(({ agentSnapshot }) => agentSnapshot?.earlier?.unknownWrites ?? []).map(({ runId }) => runId),
  );
  const olderIds = inheritedRunIds.difference(new Set(earlierRuns.map(({ id }) => id)));
  const olderRuns = await Promise.all([...olderIds].map((id) => runs.find(id)));
  const unresolvedWrites = olderRuns.flatMap((run) =>
    run ? listUnknownWrites(run).filter(({ callId }) => !run.calls.get(callId)?.resolution) : [],
  );
  return [...unresolvedWrites, ...earlierRuns.flatMap(listUnknownWrites)];
}

/** Returns the unknown writes of the steps and child runs of `workflow`, or undefined if there are none. */
export async function collectWorkflowWrites(runs: RunStore, workflow: Run): Promise<UnknownWrite[] | undefined> {
  const writes = [...listUnknownWrites(workflow), ...(await collectChildWrites(runs, workflow))];
  return writes.length > 0 ? writes : undefined;
}

async function collectChildWrites(runs: RunStore, { records }: Run): Promise<UnknownWrite[]> {
  const runIds = records.flatMap((record) =>
    record.type === 'reported' && record.unknown?.length ? record.runId : [],
  );
  const children = await Promise.all([...new Set(runIds)].map((id) => runs.find(id)));
  return children.flatMap((child) => (child ? listUnknownWrites(child) : []));
}

/** Includes writes that an operator has resolved as succeeded, because the model may not have received that result. */
function listUnknownWrites(run: Run): UnknownWrite[] {
  return [...run.calls.values()]
    .filter((call) => call.resolution?.succeeded ?? getEffectiveResult(run, call)?.status === 'unknown')
    .map((call) => ({
      runId: run.id,
      callId: call.id,
      tool: call.tool,
      target: call.claim?.target,
      args: getArguments(call) ?? call.input,
    }));
}
