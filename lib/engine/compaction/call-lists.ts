/** Lists calls from the run log, so that their outcomes never depend on a model's summary. */
import { stringifyJson, toText } from '../../core/util/json.ts';
import { truncateText } from '../../core/util/text.ts';
import type { CompactedCall } from '../../runs/log/records.ts';
import { getAgentSnapshot, type Run, type RunCall } from '../../runs/log/run.ts';
import { findDryRunEffect } from '../../runs/projections/dry-run.ts';
import { getEffectiveResult } from '../../runs/projections/result.ts';

const MAX_DETAIL_CHARS = 200;
/** The details of these writes are listed in preference to those of later ones. */
const STATUS_PRIORITIES: Partial<Record<CompactedCall['status'], number>> = { unknown: 2, denied: 1 };

const STATUS_TEXTS: Record<CompactedCall['status'], string> = {
  ok: 'done',
  error: 'failed',
  denied: 'denied, and did not run',
  expired: 'not approved in time, and did not run',
  cancelled: 'did not run',
  unknown: 'outcome unknown: it may have happened, so do not repeat it',
  dryRun: 'recorded by the dry run, as if done',
};

/** Lists the writes of `run`, and any other call whose approval was denied or expired. */
export function listWrites(run: Run): CompactedCall[] {
  const writeTools = new Set(
    getAgentSnapshot(run).tools.flatMap(({ name, effect }) => (effect === 'write' ? name : [])),
  );
  return [...run.calls.values()]
    .filter(({ tool, result }) => writeTools.has(tool) || result?.status === 'denied' || result?.status === 'expired')
    .map((call) => toCompactedCall(run, call));
}

/**
 * Lists the id and status of every write, and as many details as fit in `maxChars`. All arguments precede any result,
 * because a model that does not see the arguments of a write may repeat it.
 */
export function formatWrites(writes: CompactedCall[], maxChars: number): string {
  if (writes.length === 0) return '';
  const getPriority = ({ status }: CompactedCall): number => STATUS_PRIORITIES[status] ?? 0;
  const prioritizedWrites = writes.toReversed().sort((a, b) => getPriority(b) - getPriority(a));
  const lines = new Map<CompactedCall, string>();
  let remainingChars = maxChars;
  for (const formatLine of [formatCall, formatCallWithResult]) {
    for (const write of prioritizedWrites) {
      const line = formatLine(write);
      const addedChars = line.length - (lines.get(write)?.length ?? 0);
      if (addedChars > remainingChars) continue;
      remainingChars -= addedChars;
      lines.set(write, line);
    }
  }
  const groups = Map.groupBy(
    writes.filter((write) => !lines.has(write)),
    ({ tool, status }) => `${tool}: ${STATUS_TEXTS[status]}`,
  );
  return [
    'Every write so far, from the run log, which overrides the text above:',
    ...[...groups].map(([outcome, group]) => `- ${group.map(({ id }) => id).join(', ')} ${outcome}`),
    ...writes.flatMap((write) => lines.get(write) ?? []),
  ].join('\n');
}

/** Lists as many of the latest results as fit in `maxChars`. The tool `readerToolName` can list and read them all. */
export function formatResultIndex(run: Run, readerToolName: string, maxChars: number): string {
  const writeIds = new Set(listWrites(run).map(({ id }) => id));
  const lines = [...run.calls.values()]
    .filter(({ id, tool, result }) => result?.status === 'ok' && tool !== readerToolName && !writeIds.has(id))
    .map(({ id, tool, input }) => `- ${id} ${tool} ${truncateText(stringifyJson(input), MAX_DETAIL_CHARS / 2)}`);
  let charCount = 0;
  const lastOmittedIndex = lines.findLastIndex((line) => {
    charCount += line.length + 1;
    return charCount > maxChars;
  });
  const heading = `${readerToolName} reads the result of any earlier call by its id, and lists them all if given no id.`;
  return [heading, ...lines.slice(lastOmittedIndex + 1)].join('\n');
}

/** `input` is the model's own, because the resolved arguments include `fixed` values that it must not see. */
function toCompactedCall(run: Run, call: RunCall): CompactedCall {
  const { status = 'cancelled', output = null } = getEffectiveResult(run, call) ?? {};
  return {
    id: call.id,
    tool: call.tool,
    status: findDryRunEffect(run, call) ? 'dryRun' : status,
    input: truncateText(stringifyJson(call.input), MAX_DETAIL_CHARS),
    // A line break in a result would let it forge an entry of the list.
    output: truncateText(toText(output), MAX_DETAIL_CHARS).replace(/[\s\u0085]+/g, ' '),
  };
}

function formatCall({ id, tool, status, input }: CompactedCall): string {
  return `- ${id} ${tool} ${input}: ${STATUS_TEXTS[status]}`;
}

function formatCallWithResult(call: CompactedCall): string {
  return `${formatCall(call)}. Result: ${stringifyJson(call.output)}`;
}
