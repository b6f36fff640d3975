import { existsSync } from 'node:fs';
import { basename } from 'node:path';
import { escapeControlCharacters } from '../../core/util/visible-json.ts';
import { type ExportedCase, exportCase, writeCaseFiles } from '../../evals/export.ts';
import { exportLabelledRuns } from '../../evals/export-labelled.ts';
import type { RunFilter } from '../../evals/stored-runs.ts';
import { getFilesDirectory } from '../../evals/test-files.ts';
import type { Environment } from '../../runtime/local/secrets.ts';
import { UsageError } from '../exit.ts';
import { formatCountWithNoun } from '../output/backtest.ts';
import { printStderr } from '../output/terminal.ts';
import type { TargetOptions } from '../target.ts';
import { withInspectionTarget } from './inspect.ts';

/**
 * A larger export requires `--out`, which stores results in separate files, so that the test file does not exceed
 * its size limit.
 */
const MAX_PRINTED_BYTES = 4 * 2 ** 20;

const FILTER_NAMES = ['agent', 'tenant', 'since', 'until'] as const;

interface ExportOptions extends TargetOptions, RunFilter {
  out?: string;
}

export async function exportRun(env: Environment, runId: string | undefined, options: ExportOptions): Promise<number> {
  const { out: outputPath, labelled: isLabelledExport } = options;
  if (Boolean(runId) === Boolean(isLabelledExport))
    throw new UsageError('Pass either a run id, or --labelled with --agent <name> and --out <file>.');
  const filterName = FILTER_NAMES.find((name) => options[name] !== undefined);
  if (runId && filterName)
    throw new UsageError(`--${filterName} requires --labelled, and cannot be combined with a run id.`);
  if (outputPath && !/\.test\.ya?ml$/i.test(outputPath))
    throw new UsageError(
      `--out must end in .test.yaml, such as agents/<name>.first.test.yaml; received "${outputPath}".`,
    );
  if (outputPath && existsSync(outputPath))
    throw new UsageError(`The --out file ${outputPath} already exists. Pass another path, or delete the file.`);
  if (!runId) return exportLabelledSet(env, options);

  const filesDirectory = outputPath && getFilesDirectory(outputPath);
  return withInspectionTarget(env, options, async (target) => {
    const exportedCase = await exportCase(target.client, runId, filesDirectory);
    if (outputPath) saveExport(outputPath, exportedCase);
    else printExport(exportedCase);
    for (const warning of exportedCase.warnings) printStderr(['yellow', warning]);
  });
}

function exportLabelledSet(env: Environment, options: ExportOptions): Promise<number> {
  const { out: outputPath, agent, tenant, since, until } = options;
  if (!agent)
    throw new UsageError('--labelled requires --agent <name>, since a test file tests one agent or workflow.');
  if (!outputPath) throw new UsageError(`--labelled requires --out, such as --out agents/${agent}.labelled.test.yaml.`);
  return withInspectionTarget(env, options, async (target) => {
    const filter = { agent, tenant, since, until };
    const { caseCount, skippedCount, warnings } = await exportLabelledRuns(target.client, filter, outputPath);
    if (skippedCount > 0)
      printStderr(['yellow', `Skipped ${formatCountWithNoun(skippedCount, 'labelled run')}: not ended, or deleted.`]);
    if (caseCount === 0)
      throw new UsageError(
        `No ended run of ${agent} that matches the filters has a label. Label one with: stepagent runs label <runId> <label>`,
      );
    for (const warning of warnings) printStderr(['yellow', warning]);
    printStderr(
      `Wrote ${formatCountWithNoun(caseCount, 'case')} to ${outputPath}. It contains the runs' inputs and tool results, so review it before you commit it.`,
    );
    printStderr(['dim', `Run it with the current prompt and model: stepagent test ${outputPath} --live`]);
  });
}

function printExport({ yaml, files }: ExportedCase): void {
  if (files.size > 0 || Buffer.byteLength(yaml) > MAX_PRINTED_BYTES)
    throw new UsageError(
      `The export has separate files or exceeds ${MAX_PRINTED_BYTES} bytes, so it cannot be printed. Add --out agents/<name>.<label>.test.yaml.`,
    );
  process.stdout.write(process.stdout.isTTY ? escapeControlCharacters(yaml) : yaml);
}

function saveExport(file: string, { yaml, files }: ExportedCase): void {
  writeCaseFiles(file, new Map([...files, [basename(file), yaml]]));
  printStderr(`Wrote ${file}. It contains the run's input and tool results, so review it before you commit it.`);
  printStderr(['dim', `Replay it: stepagent test ${file}`]);
}
