import { appendFileSync, mkdirSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { pMapIterable } from 'p-map';
import type { Client, RunSummary } from '../client/index.ts';
import { stringifyJson } from '../core/util/json.ts';
import {
  fetchRecordedCase,
  omitExpectations,
  type RecordedCase,
  type RunSource,
  toYaml,
  writeCaseFiles,
} from './export.ts';
import type { TestCase } from './schema.ts';
import { ignoreMissingRun, listStoredRuns, type RunFilter } from './stored-runs.ts';
import { getFilesDirectory, resolveSiblingPath } from './test-files.ts';

const FETCH_CONCURRENCY = 4;
/** Cases beyond this size as JSON go to a dataset, so that the test file stays within its size limit as YAML. */
const MAX_INLINE_BYTES = 2 ** 19;

export interface LabelledExport {
  caseCount: number;
  /** The number of labelled runs that were omitted because they have not ended or no longer exist. */
  skippedCount: number;
  warnings: Set<string>;
}

/** Writes the labelled runs that match `filter` to the test file `file`. Writes nothing if there are none. */
export async function exportLabelledRuns(
  source: RunSource & Pick<Client, 'listRuns'>,
  filter: RunFilter,
  file: string,
): Promise<LabelledExport> {
  const filesDirectory = getFilesDirectory(file);
  const fetchCase = async ({ runId, stopReason }: RunSummary): Promise<RecordedCase | undefined> =>
    stopReason ? ignoreMissingRun(fetchRecordedCase(source, runId, `${filesDirectory}/${runId}`)) : undefined;
  const labelledExport: LabelledExport = { caseCount: 0, skippedCount: 0, warnings: new Set() };
  const inlineCases: TestCase[] = [];
  let dataset: string | undefined;
  let totalBytes = 0;
  const summaries = listStoredRuns(source, { ...filter, labelled: true });
  for await (const recordedCase of pMapIterable(summaries, fetchCase, { concurrency: FETCH_CONCURRENCY })) {
    if (!recordedCase?.result.label) {
      labelledExport.skippedCount++;
      continue;
    }
    const { name, ...settings } = omitExpectations(recordedCase);
    const testCase = { name, label: recordedCase.result.label, ...settings };
    const line = `${stringifyJson(testCase)}\n`;
    writeCaseFiles(file, recordedCase.files);
    totalBytes += Buffer.byteLength(line);
    if (totalBytes <= MAX_INLINE_BYTES) inlineCases.push(testCase);
    else {
      const isFirstRow = dataset === undefined;
      dataset = `${filesDirectory}/cases.jsonl`;
      const datasetPath = resolveSiblingPath(file, dataset);
      mkdirSync(dirname(datasetPath), { recursive: true });
      appendFileSync(datasetPath, line, { flag: isFirstRow ? 'w' : 'a' });
    }
    labelledExport.caseCount++;
    for (const warning of recordedCase.warnings) labelledExport.warnings.add(warning);
  }
  if (labelledExport.caseCount === 0) return labelledExport;

  const yaml = toYaml({
    agent: filter.agent,
    compare: 'verdict',
    // A run that reaches a limit may still give a verdict.
    defaults: { backtest: true, expect: { status: ['succeeded', 'incomplete'] } },
    dataset,
    cases: inlineCases,
  });
  writeCaseFiles(file, new Map([[basename(file), yaml]]));
  return labelledExport;
}
