import { compileFile } from '../../compiler/index.ts';
import { Backtest } from '../../evals/backtest/backtest.ts';
import type { BacktestReport } from '../../evals/backtest/report.ts';
import { loadScriptsAtPath } from '../../evals/scripts.ts';
import type { RunFilter } from '../../evals/stored-runs.ts';
import { listManifests } from '../../evals/validate-case.ts';
import type { Environment } from '../../runtime/local/secrets.ts';
import { EXIT_CODES } from '../exit.ts';
import { formatCountWithNoun, printBacktestReport } from '../output/backtest.ts';
import { BatchProgress } from '../output/batch-progress.ts';
import { printJson, printStderr } from '../output/terminal.ts';
import { resolvePathArgument } from '../paths.ts';
import { type TargetOptions, withTarget } from '../target.ts';

/** The number of runs between progress lines, if stderr is not a terminal. */
const PROGRESS_LINE_INTERVAL = 25;

interface BacktestCommandOptions extends TargetOptions, Omit<RunFilter, 'agent'> {
  limit?: number;
  concurrency: number;
  model?: string;
  script?: string;
  json?: boolean;
}

export async function runBacktestCommand(
  env: Environment,
  file: string,
  options: BacktestCommandOptions,
): Promise<number> {
  const { since, until, labelled, tenant, concurrency, model, stage, script, json } = options;
  const definitionFile = resolvePathArgument(file);
  const compiledDefinition = compileFile(definitionFile, { model, stage });
  const scripts = script === undefined ? undefined : loadScriptsAtPath(compiledDefinition, script);

  const report = await withTarget(
    env,
    { ...options, definitionPath: definitionFile },
    async ({ client, local: localTarget }) => {
      await localTarget?.runtime.executions.stop();
      // The in-process API reads the tenant of a run from release 0.1.0 with its agent's template in the catalog.
      for (const manifest of listManifests(compiledDefinition)) localTarget?.catalog.set(manifest.name, { manifest });
      const filter = { since, until, labelled, tenant };
      using backtest = new Backtest({
        source: client,
        filter,
        definitionFile,
        compiledDefinition,
        scripts,
        env,
        concurrency,
      });
      return await replayRunsWithProgress(backtest, options);
    },
  );
  if (json) printJson(report);
  else if (report.runCount + report.skippedCount > 0) printBacktestReport(report);

  const incompleteReason = describeIncompleteBacktest(report);
  if (incompleteReason) printStderr(['red', incompleteReason]);
  if (report.regressedCount > 0) return EXIT_CODES.failed;
  return incompleteReason ? EXIT_CODES.incomplete : EXIT_CODES.ok;
}

async function replayRunsWithProgress(
  backtest: Backtest,
  { limit, script }: BacktestCommandOptions,
): Promise<BacktestReport> {
  const selection = await backtest.selectRuns(limit);
  const runCount = selection.runIds.length;
  const modelText = script ? `the replies in ${script}` : 'a real model, which is billed';
  if (runCount > 0) printStderr(['yellow', `Replaying ${formatCountWithNoun(runCount, 'run')} with ${modelText}.`]);
  using progress = new BatchProgress(runCount, 'replays');
  let completedCount = 0;
  return await backtest.replayRuns(selection, progress.stopSignal, (result) => {
    progress.recordItem('outcome' in result && result.outcome === 'failed');
    if (++completedCount % PROGRESS_LINE_INTERVAL === 0 && !process.stderr.isTTY)
      printStderr(`Replayed ${completedCount} of ${runCount} runs.`);
  });
}

/** Returns why `report` cannot show that there is no regression. */
function describeIncompleteBacktest(report: BacktestReport): string | undefined {
  const { agent, runCount, comparedCount, failedCount, notRunCount, runs } = report;
  const firstFailure = runs.find(({ outcome }) => outcome === 'failed');
  if (firstFailure)
    return `${formatCountWithNoun(failedCount, 'replay')} failed. The first error is: ${firstFailure.reason}`;
  if (notRunCount > 0) return `The backtest was stopped with ${formatCountWithNoun(notRunCount, 'run')} left.`;
  if (runCount === 0)
    return `Nothing was compared: no ended run of ${agent} matches the filters and can be replayed. Check --stack, --stage, --since and --labelled.`;
  if (comparedCount === 0)
    return `Nothing was compared: no run of ${agent} has a verdict. Set "verdict" to its path, such as verdict: output.decision.`;
  return undefined;
}
