import type { VerdictSpec } from '../../core/manifest/agent.ts';
import { evaluateQuery } from '../../core/templates/query.ts';
import type { Json } from '../../core/util/json.ts';
import type { RunClosedRecord, Timestamped } from '../../runs/log/records.ts';
import type { Run } from '../../runs/log/run.ts';
import { maskEntry } from '../../runs/masking/mask-entry.ts';
import { getMaskedRun, getMasker } from '../../runs/masking/views.ts';
import { getLatestAnswerText } from '../../runs/projections/answer-text.ts';
import { DEFAULT_VERDICT_QUERY, toVerdict } from '../../runs/projections/verdict.ts';

/** Returns `record` with the verdict of `run`. The query reads the masked result, so it cannot reveal a masked value. */
export function addVerdict(run: Run, record: RunClosedRecord): RunClosedRecord {
  const maskedRecord = maskEntry(record, getMasker(run)).masked as Timestamped<RunClosedRecord>;
  const text = getLatestAnswerText({ ...getMaskedRun(run), closed: maskedRecord });
  return { ...record, verdict: selectVerdict(run.created.verdictSpec, { output: maskedRecord.output, text }) };
}

export function selectVerdict(spec: VerdictSpec | undefined, result: { output: Json; text: string }): string | null {
  try {
    return toVerdict(evaluateQuery(spec?.query ?? DEFAULT_VERDICT_QUERY, result));
  } catch {
    // A function in the query rejects the null `output` of a failed run.
    return null;
  }
}
