import { join } from 'node:path';
import pMap, { pMapSkip } from 'p-map';
import type { Client } from '../../client/index.ts';
import type { CompiledDefinition } from '../../core/manifest/workflow.ts';
import { computeFingerprint } from '../../core/util/hash.ts';
import { selectVerdict } from '../../engine/lifecycle/verdict-query.ts';
import type { RunError } from '../../runs/log/records.ts';
import type { Run } from '../../runs/log/run.ts';
import type { Environment } from '../../runtime/local/secrets.ts';
import type { ObjectScript } from '../../testing/index.ts';
import { describeRunStatus } from '../expect.ts';
import {
  fetchRecordedCase,
  MASKED_VALUES_WARNING,
  omitExpectations,
  type RecordedCase,
  type RunSource,
  writeCaseFiles,
} from '../export.ts';
import { type ExecutedCase, executeCase } from '../run-case.ts';
import { ignoreMissingRun, listStoredRuns, type RunFilter } from '../stored-runs.ts';
import { listManifests } from '../validate-case.ts';
import { CaseWorkspace } from '../workspace.ts';
import { FeedbackHistory } from './feedback-history.ts';
import {
  type BacktestReport,
  buildBacktestReport,
  compareVerdicts,
  type ReplayedRun,
  type SkippedRun,
} from './report.ts';

const MAX_LISTED_CALL_COUNT = 3;
/** After one of these errors every later replay would fail too. */
const ACCOUNT_ERROR_CODES = ['model_auth', 'model_access', 'model_quota'];

export interface BacktestOptions {
  /** The stored runs are only read. */
  source: RunSource & Pick<Client, 'listRuns'>;
  filter: Omit<RunFilter, 'agent'>;
  definitionFile: string;
  compiledDefinition: CompiledDefinition;
  /** If set, the replies come from these scripts, by agent name. */
  scripts?: Map<string, ObjectScript>;
  env: Environment;
  concurrency: number;
}

export interface RunSelection {
  /** The ended runs, newest first. */
  runIds: string[];
  skipped: SkippedRun[];
}

/** Replays stored runs on a definition. Each replay is a test case, with a separate temporary store. */
export class Backtest implements Disposable {
  readonly #options: BacktestOptions;
  readonly #workspace: CaseWorkspace;
  readonly #feedbackHistory: FeedbackHistory;
  #hasAccountError = false;

  constructor(options: BacktestOptions) {
    const { source, filter, compiledDefinition, env } = options;
    this.#options = options;
    this.#workspace = new CaseWorkspace(env);
    this.#feedbackHistory = new FeedbackHistory(source, listManifests(compiledDefinition), filter);
  }

  /** Selects the newest `limit` ended runs. */
  async selectRuns(limit = Infinity): Promise<RunSelection> {
    const { source, filter, compiledDefinition } = this.#options;
    const selection: RunSelection = { runIds: [], skipped: [] };
    const summaries = listStoredRuns(source, { ...filter, agent: compiledDefinition.manifest.name });
    for await (const { runId, stopReason } of summaries) {
      // A summary is written after its run's log, so the run may have just ended.
      const hasEnded = Boolean(stopReason ?? (await ignoreMissingRun(source.getRun(runId)))?.stopReason);
      if (!hasEnded) selection.skipped.push({ runId, reason: 'not_ended' });
      else if (selection.runIds.push(runId) === limit) break;
    }
    return selection;
  }

  /** No replay starts after `signal` aborts. */
  async replayRuns(
    { runIds, skipped: skippedRuns }: RunSelection,
    signal: AbortSignal,
    onResult: (result: ReplayedRun | SkippedRun) => void,
  ): Promise<BacktestReport> {
    const { compiledDefinition, scripts, concurrency } = this.#options;
    const replayRunUnlessStopped = async (runId: string): Promise<ReplayedRun | SkippedRun | typeof pMapSkip> => {
      if (signal.aborted || this.#hasAccountError) return pMapSkip;
      const result = await this.#replayRun(runId).catch((error: Error) => createFailedReplay(runId, error));
      onResult(result);
      return result;
    };
    const results = await pMap(runIds, replayRunUnlessStopped, { concurrency });
    return buildBacktestReport({
      agent: compiledDefinition.manifest.name,
      definitionHash: computeFingerprint(compiledDefinition.manifest),
      scripted: scripts && true,
      notRunCount: runIds.length - results.length,
      skipped: [...skippedRuns, ...results.filter((result): result is SkippedRun => !('outcome' in result))],
      runs: results.filter((result) => 'outcome' in result),
    });
  }

  [Symbol.dispose](): void {
    this.#workspace[Symbol.dispose]();
  }

  async #replayRun(runId: string): Promise<ReplayedRun | SkippedRun> {
    const { source, compiledDefinition } = this.#options;
    const recordedCase = await ignoreMissingRun(fetchRecordedCase(source, runId, 'files'));
    if (!recordedCase) return { runId, reason: 'deleted' };
    const { result: storedRun, warnings: exportWarnings, hasUnreadableAttachment } = recordedCase;
    // The run may have been resumed since it was listed.
    if (!storedRun.stopReason) return { runId, reason: 'not_ended' };
    if (hasUnreadableAttachment) return { runId, reason: 'attachment_unreadable' };

    const { observedRun, runs, missingStubMessages, costUsd } = await this.#executeRecordedCase(recordedCase);
    if (observedRun.error?.code === 'invalid_input' && exportWarnings.includes(MASKED_VALUES_WARNING))
      return { runId, reason: 'input_masked' };
    const environmentError = runs.map(findEnvironmentError).find(Boolean);
    this.#hasAccountError ||= ACCOUNT_ERROR_CODES.includes(environmentError?.code ?? '');

    const { output, text } = storedRun;
    const verdicts = {
      label: storedRun.label,
      storedVerdict: storedRun.verdict ?? selectVerdict(compiledDefinition.manifest.verdict, { output, text }),
      verdict: observedRun.verdict,
    };
    const warnings = exportWarnings.filter((warning) => warning !== MASKED_VALUES_WARNING);
    return {
      runId,
      createdAt: storedRun.createdAt,
      title: storedRun.alert?.title ?? undefined,
      outcome: environmentError ? 'failed' : compareVerdicts(verdicts),
      ...verdicts,
      reason: environmentError?.message ?? (verdicts.verdict === null ? describeRunStatus(observedRun) : undefined),
      unrecordedCallCount: missingStubMessages.length,
      unrecordedCalls: missingStubMessages.length > 0 ? missingStubMessages.slice(0, MAX_LISTED_CALL_COUNT) : undefined,
      warnings: warnings.length > 0 ? warnings : undefined,
      costUsd,
      storedCostUsd: storedRun.usage.costUsd,
      storedDefinitionHash: storedRun.definitionHash,
    };
  }

  async #executeRecordedCase(recordedCase: RecordedCase): Promise<ExecutedCase> {
    const { definitionFile, compiledDefinition, scripts } = this.#options;
    const getFeedbackExamples = await this.#feedbackHistory.createSelector(recordedCase.result);
    const isLive = scripts === undefined;
    return this.#workspace.withRuntime(isLive, (runtime, dataDirectory) => {
      // The case is not written, but the paths of its files are relative to `file`.
      const file = join(dataDirectory, 'case.test.yaml');
      writeCaseFiles(file, recordedCase.files);
      return executeCase(runtime, {
        suite: { file, definitionFile },
        case: { ...omitExpectations(recordedCase), backtest: true },
        compiledDefinition,
        isLive,
        scripts: scripts ?? new Map(),
        getFeedbackExamples,
      });
    });
  }
}

/** Returns the error of `run` if a provider, an MCP server or this process caused it, rather than a model reply. */
function findEnvironmentError({ closed, agentSnapshot }: Run): RunError | undefined {
  const { error } = closed?.ending ?? {};
  const isDiscoveryError = error?.code === 'tool_failed' && !agentSnapshot;
  return isDiscoveryError || /^(model_.*|internal|interrupted)$/.test(error?.code ?? '') ? error : undefined;
}

/** Describes a run that could not be read, or whose replay could not be started. */
function createFailedReplay(runId: string, { message }: Error): ReplayedRun {
  return {
    runId,
    outcome: 'failed',
    label: null,
    storedVerdict: null,
    verdict: null,
    reason: message,
    unrecordedCallCount: 0,
    costUsd: 0,
    storedCostUsd: 0,
    storedDefinitionHash: null,
  };
}
