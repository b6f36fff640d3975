import type { Table } from '../../io/storage/table.ts';
import { replayRunLog } from '../log/replay.ts';
import type { Run } from '../log/run.ts';
import { findVerdict } from '../projections/verdict.ts';
import { deleteIndexEntries } from './run-index.ts';
import { listCreationTerms, listStateTerms } from './terms.ts';

/** Deletes the entries that the summaries of `run` added, including those of its earlier verdicts and labels. */
export async function deleteSearchEntries(table: Table, run: Run): Promise<void> {
  const historicalTerms = run.records.flatMap((record, index) => {
    if (record.type === 'labelled') return listStateTerms({ label: record.label });
    if (record.type !== 'closed') return [];
    return listStateTerms({ verdict: findVerdict(replayRunLog(run.id, run.records.slice(0, index + 1))) });
  });
  const terms = [...listCreationTerms(run), ...historicalTerms, ...listStateTerms({ needsAttention: true })];
  await deleteIndexEntries(table, run, terms);
}
