import { REDACTED } from '../../core/masking/masks.ts';
import { isProse } from '../../core/masking/prose.ts';
import { listScalars } from '../../core/masking/walk.ts';
import { type Json, stringifyJson } from '../../core/util/json.ts';
import type { Run, RunCall } from '../log/run.ts';
import { getMaskedRun } from './views.ts';

/** Whether `[redacted]` replaces a value anywhere in the data of `run`. If not, that string is ordinary text. */
export function hasRedactedData(run: Run): boolean {
  const { created, agentSnapshot, userMessages, calls } = getMaskedRun(run);
  if (created.encrypted || !created.keys) return true;
  // A request may derive from a masked request: through a workflow, a run event, or a caller that resends it.
  const isFromRun = created.parent !== undefined || created.lineage !== undefined;
  const requestTexts = listScalars([created.input, created.context, { ...created.alert }] as Json);
  return (
    requestTexts.some((text) => text.includes(REDACTED) && (isFromRun || !isProse(text))) ||
    includesMask([created.history, created.incident, agentSnapshot?.earlier, agentSnapshot?.attached, userMessages]) ||
    Boolean(agentSnapshot?.attached?.stored.length || agentSnapshot?.earlier?.stored.length) ||
    calls.values().some(mayHaveRedactedResult)
  );
}

function mayHaveRedactedResult({ refusal: rejection, result, decided: decisionRecord, resolution }: RunCall): boolean {
  if (includesMask([decisionRecord, resolution])) return true;
  return !rejection && !result?.hasLiteralMask && (result?.whole !== undefined || includesMask(result?.output ?? null));
}

export function includesMask(value: unknown): boolean {
  return stringifyJson(value).includes(REDACTED);
}
