import { splitQuery } from '../../core/manifest/result-query.ts';
import type { Tool } from '../../core/manifest/tool.ts';
import { type Json, stringifyJson } from '../../core/util/json.ts';
import { isSpacedJsonLine } from '../../core/util/json-text.ts';
import type { CallResult } from '../../runs/log/records.ts';
import { getRunCall, listPrefetchedCalls, type Run } from '../../runs/log/run.ts';
import type { RunStore } from '../../runs/log/store.ts';
import { getUnmaskedRun } from '../../runs/masking/views.ts';
import type { PreviewLimits } from '../../tools/preview.ts';
import { summarizers } from '../../tools/runners.ts';
import { getMaxInlineResultChars, MAX_INLINE_RESULT_CHARS } from '../lifecycle/context-window.ts';
import type { ToolExecutionContext } from './tool-invocation.ts';

const DEFAULT_LIMITS: PreviewLimits = { inlineChars: MAX_INLINE_RESULT_CHARS, previewChars: 2000 };

/**
 * In recorded investigations a model uses few values of a long data result, so these limits cost less than the
 * defaults, even with a model call for each value that a preview hides. A lower `inlineChars` than one page of
 * `analyse_tool_result` saves only about 1% more, and adds model calls.
 */
const DATA_LIMITS: PreviewLimits = { inlineChars: 6000, previewChars: 1000 };

/** The runners that return records. The others return text to be read in full, or limit the size of their results. */
const DATA_RUNNERS = ['http', 'mcp', 'code', 'lambda', 'aws', 'sql'];

type ResultOutput = Pick<CallResult, 'output' | 'whole' | 'isQueryResult' | 'isSpacedJson'>;

/**
 * Returns the `output` to record for the call `id`, which is what a model receives: the masked output of `outcome`, a
 * summary or preview of it, or the value of the call's query. In all but the first case, `whole` is the full output.
 */
export async function buildResultOutput(
  context: ToolExecutionContext,
  id: string,
  outcome: Pick<CallResult, 'status' | 'output' | 'files'>,
): Promise<ResultOutput> {
  const { services, deployedDefinition, run, tool } = context;
  const { manifest } = deployedDefinition;
  if (manifest.kind !== 'agent') return offloadLargeResult(services.runs, run, id, outcome.output, tool.runner);

  // The author prefetches a result so that the model can use it without another call.
  const isPrefetched = listPrefetchedCalls(run).some((call) => call.id === id);
  const { inlineChars, previewChars } = isDataTool(tool) && !isPrefetched ? DATA_LIMITS : DEFAULT_LIMITS;
  const maxChars = getMaxInlineResultChars(run, manifest.model);
  const limits = { inlineChars: Math.min(inlineChars, maxChars), previewChars: Math.min(previewChars, maxChars) };
  // The query is unmasked, because masking it would confirm that the model had guessed a redacted value.
  const { query } = splitQuery(tool, getRunCall(getUnmaskedRun(run), id).input);
  // The output of a call that saved a file is a reference to the file, which the model needs.
  if (query !== undefined && outcome.status === 'ok' && !outcome.files) {
    const { evaluateCallQuery } = await import('../../tools/results/call-query.ts');
    return {
      output: evaluateCallQuery(outcome.output, query, id, limits),
      whole: await saveFullOutput(services.runs, run, stringifyJson(outcome.output)),
      isQueryResult: true,
    };
  }
  const result = await offloadLargeResult(services.runs, run, id, outcome.output, tool.runner, limits);
  return typeof result.output === 'string' && isSpacedJsonLine(result.output)
    ? { ...result, isSpacedJson: true }
    : result;
}

/** If `runner` summarizes `output`, or it exceeds `limits`, stores it as a blob and returns a summary or preview. */
export async function offloadLargeResult(
  runs: RunStore,
  run: Run,
  id: string,
  output: Json,
  runner = '',
  { inlineChars, previewChars }: PreviewLimits = DEFAULT_LIMITS,
): Promise<ResultOutput> {
  const json = stringifyJson(output);
  const summary = (await summarizers[runner]?.())?.summarizeResult(output, { id, maxChars: inlineChars });
  if (!summary && (typeof output === 'string' ? output : json).length <= inlineChars) return { output };
  const { buildPreview } = await import('../../tools/preview.ts');
  return {
    output: summary ?? buildPreview(output, { id, maxChars: previewChars }),
    whole: await saveFullOutput(runs, run, json),
  };
}

/** An MCP skill is a set of instructions, which the model needs in full. */
function isDataTool({ runner, config }: Tool): boolean {
  return DATA_RUNNERS.includes(runner) && !('isSkillReader' in (config as object));
}

async function saveFullOutput(runs: RunStore, run: Run, json: string): Promise<CallResult['whole']> {
  return { blob: await runs.saveBlob(run, json), bytes: Buffer.byteLength(json) };
}
