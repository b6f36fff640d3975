import { listScalars } from '../../core/masking/walk.ts';
import type { Json } from '../../core/util/json.ts';
import type { RunSummary } from '../projections/summaries.ts';

/** Splits the `search` filter into distinct lower-case words. */
export function splitWords(text: string): string[] {
  return [...new Set(normalizeText(text).match(/\S+/g))];
}

/** Returns the `words` that occur in no string or number of `value`. Keys are not searched. */
export function listMissingWords(words: string[], value: Json): string[] {
  const text = normalizeText(listScalars(value).join('\n'));
  return words.filter((word) => !text.includes(word));
}

export function getSummaryContent({ runId, agent, alert, verdict, label }: RunSummary): Json {
  return [runId, agent, alert ?? null, verdict, label];
}

function normalizeText(text: string): string {
  return text.normalize('NFKC').toLowerCase();
}
