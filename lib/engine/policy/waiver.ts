import pMap from 'p-map';
import type { ManifestBase } from '../../core/manifest/agent.ts';
import type { TemplateScope } from '../../core/manifest/template.ts';
import type { Tool } from '../../core/manifest/tool.ts';
import { isConditionMet } from '../../core/templates/condition.ts';
import { listResultNames } from '../../core/templates/read-paths.ts';
import { parseExpression } from '../../core/templates/syntax.ts';
import type { Json, JsonObject } from '../../core/util/json.ts';
import type { CallResult, ToolCallDecision } from '../../runs/log/records.ts';
import type { Run, RunCall } from '../../runs/log/run.ts';
import type { RunStore } from '../../runs/log/store.ts';
import { restoreMaskedFields } from '../../runs/masking/mask-result.ts';
import { getCachedValue } from '../../runs/value-cache.ts';
import { findSourceTool } from './deployed-tools.ts';

const READ_CONCURRENCY = 8;

/** Returns the decision to run a call without an approval, or undefined if `tool.approval` requires one. */
export function findWaiver(
  { approval: { when, unless }, effect }: Tool,
  args: JsonObject,
  scope: TemplateScope,
): ToolCallDecision | undefined {
  if (effect === 'read' && when !== 'always') return { args };
  if (when === 'never') return { args, waivedBy: 'approval: never' };
  return unless !== undefined && isConditionMet(unless, { ...scope, args })
    ? { args, waivedBy: `unless: ${unless.trim()}` }
    : undefined;
}

/**
 * Returns the `results` that the `unless` rule of `tool` reads from the unmasked `run`: for each name in the rule, the
 * full outputs in call order. To authorize the call `callId` again, only the results that preceded it are read.
 */
export async function loadRuleResults(
  runs: RunStore,
  run: Run,
  { tools }: ManifestBase,
  { approval: { when, unless }, effect }: Tool,
  callId?: string,
): Promise<JsonObject> {
  const isRuleApplicable = unless !== undefined && (effect === 'write' || when === 'always');
  const results: JsonObject = {};
  for (const name of isRuleApplicable ? listResultNames(parseExpression(unless)) : []) {
    const hasName = (call: RunCall): boolean => {
      const source = findSourceTool(run, tools, call);
      // The tools of an MCP server share one source, whose own name selects all of them.
      return Boolean(
        source?.resultNames?.includes(name) && (!source.discovers || [source.name, call.tool].includes(name)),
      );
    };
    const readOutput = ({ result }: RunCall): Promise<Json> => readUnmaskedOutput(runs, run, result as CallResult);
    results[name] = await pMap(listSucceededCalls(run, callId).filter(hasName), readOutput, {
      concurrency: READ_CONCURRENCY,
    });
  }
  return results;
}

/**
 * Lists the calls for which an external system returned an `ok` result before the call `callId` was requested. A
 * resolved write has no such record, because its output is an operator's.
 */
function listSucceededCalls(run: Run, callId: string | undefined): RunCall[] {
  const turnIndex = run.turns.findIndex(({ calls }) => calls.some(({ id }) => id === callId));
  const succeededIds = new Set<string>();
  let replyCount = 0;
  for (const record of run.records) {
    if (record.type === 'replied' && replyCount++ === turnIndex) break;
    if (record.type === 'planned' && record.callId === callId) break;
    if (record.type === 'finished' && record.status === 'ok' && record.isExternal) succeededIds.add(record.callId);
  }
  return [...run.calls.values()].filter(({ id }) => succeededIds.has(id));
}

/** A blob is cached, because each call of a reply, and each item of a loop, reads the same results. */
async function readUnmaskedOutput(runs: RunStore, run: Run, result: CallResult): Promise<Json> {
  const output = result.whole
    ? await getCachedValue(runs, run, `blob ${result.whole.blob}`, () => runs.readFullOutput(result))
    : result.output;
  return restoreMaskedFields(output, result);
}
