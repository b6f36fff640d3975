import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { formatFailureLines, toJunitXml } from '../../evals/junit.ts';
import type { Trial } from '../../evals/run-case.ts';
import { computeScores, describeAccuracyFailure, type ModelScore } from '../../evals/score.ts';
import { loadSuite } from '../../evals/suite.ts';
import { formatConfusionMatrix, formatScoreTable } from '../../evals/tables.ts';
import { findTestFiles } from '../../evals/test-files.ts';
import {
  type CaseReport,
  createTrials,
  runTrials,
  SCRIPTED_MODEL_LABEL,
  type TrialSelection,
} from '../../evals/trials.ts';
import type { Environment } from '../../runtime/local/secrets.ts';
import { EXIT_CODES, UsageError } from '../exit.ts';
import { BatchProgress } from '../output/batch-progress.ts';
import { formatPreview, printJson, printStderr, printStdout } from '../output/terminal.ts';
import { formatUsd } from '../output/usage.ts';
import { resolvePathArgument } from '../paths.ts';

interface TestOptions extends TrialSelection {
  stage?: string;
  concurrency?: number;
  junit?: string;
  json?: boolean;
}

export async function testAgents(env: Environment, path: string | undefined, options: TestOptions): Promise<number> {
  const { concurrency = 4, junit, json, grep, stage } = options;
  const searchPath = resolvePathArgument(path);
  const suites = findTestFiles(searchPath).map((file) => loadSuite(file, { stage }));
  if (suites.length === 0)
    throw new UsageError(
      `There are no test cases at ${searchPath}. Define them in <name>.test.yaml, in the same directory as <name>.yaml.`,
    );
  const trials = suites.flatMap((suite) => createTrials(suite, options));
  if (trials.length === 0) throw new UsageError(`No test case name matches --grep "${grep}".`);
  if (junit) {
    // Fail on an unwritable `junit` path before any billed model call.
    mkdirSync(dirname(junit), { recursive: true });
    writeFileSync(junit, '');
  }
  const liveTrialCount = trials.filter(({ isLive }) => isLive).length;
  if (liveTrialCount > 0)
    printStderr(['yellow', `${liveTrialCount} of ${trials.length} cases call a real model, which is billed.`]);

  const reports = await runTrialsWithProgress(trials, env, concurrency);
  const scores = suites.flatMap((suite) => computeScores(suite, reports));
  const notRunCount = trials.length - reports.length;
  const hasPassed =
    notRunCount === 0 && reports.every((report) => report.passed) && !scores.some(describeAccuracyFailure);
  if (junit) writeFileSync(junit, toJunitXml(scores, reports));
  if (json) printJson({ passed: hasPassed, notRun: notRunCount, scores, cases: reports });
  else {
    for (const { file } of suites) printFileResults(file, scores, reports);
    printTotals(reports, scores, notRunCount);
  }
  return hasPassed ? EXIT_CODES.ok : EXIT_CODES.failed;
}

async function runTrialsWithProgress(trials: Trial[], env: Environment, concurrency: number): Promise<CaseReport[]> {
  using progress = new BatchProgress(trials.length, 'cases');
  const onReport = ({ passed: hasPassed }: CaseReport): void => progress.recordItem(!hasPassed);
  return await runTrials(trials, { env, concurrency, signal: progress.stopSignal, onReport });
}

function printFileResults(file: string, allScores: ModelScore[], reports: CaseReport[]): void {
  const scores = allScores.filter((score) => score.file === file);
  if (scores.length === 0) return;
  printStdout(['bold', file]);
  for (const { name, model, passed: hasPassed, label, failures, notes, durationMs } of reports.filter(
    (report) => report.file === file,
  )) {
    // Omit passing labelled cases: a dataset may be large, and the score table summarizes them.
    if (hasPassed && label !== undefined && notes.length === 0) continue;
    const details = `  ${model === SCRIPTED_MODEL_LABEL ? '' : `${model}, `}${durationMs} ms`;
    const statusLabel = hasPassed ? (notes.length > 0 ? 'note' : 'pass') : 'FAIL';
    printStdout('  ', [hasPassed ? 'green' : 'red', statusLabel], ` ${formatPreview(name, 200)}`, ['dim', details]);
    for (const line of failures.flatMap(formatFailureLines)) printStdout(`       ${line}`);
    for (const note of notes) printStdout(['yellow', `       ${note}`]);
  }
  if (scores.some(({ model, labelled: accuracyStats }) => accuracyStats || model !== SCRIPTED_MODEL_LABEL))
    printTable(formatScoreTable(scores, formatUsd));
  for (const score of scores) {
    if (score.labelled) printTable(formatConfusionMatrix(score.labelled), scores.length > 1 ? score.model : undefined);
    const accuracyFailure = describeAccuracyFailure(score);
    if (accuracyFailure) printStdout('  ', ['red', 'FAIL'], ` ${accuracyFailure}`);
  }
  printStdout();
}

function printTable([heading = '', ...rows]: string[], title?: string): void {
  printStdout();
  if (title) printStdout(`  ${title}`);
  printStdout(['dim', `  ${heading}`]);
  for (const row of rows) printStdout(`  ${row}`);
}

function printTotals(reports: CaseReport[], scores: ModelScore[], notRunCount: number): void {
  const failedCount = reports.filter(({ passed: hasPassed }) => !hasPassed).length;
  const lowAccuracyCount = scores.filter(describeAccuracyFailure).length;
  const failureSummaries = Object.entries({
    failed: failedCount,
    'below the minimum accuracy': lowAccuracyCount,
    'not run': notRunCount,
  })
    .filter(([, count]) => count > 0)
    .map(([label, count]) => `, ${count} ${label}`);
  printStdout([
    failureSummaries.length > 0 ? 'red' : 'green',
    `${reports.length - failedCount} passed${failureSummaries.join('')}`,
  ]);
  if (reports.some(({ model }) => model === SCRIPTED_MODEL_LABEL))
    printStdout([
      'dim',
      'Scripted cases call no real model: they test everything except model behaviour, and costs are estimates.',
    ]);
}
