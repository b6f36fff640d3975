import pMap, { pMapSkip } from 'p-map';
import type { LocalRuntime } from '../runtime/local/runtime.ts';
import type { Environment } from '../runtime/local/secrets.ts';
import { type CaseOutcome, runCase, type Trial } from './run-case.ts';
import { loadCaseScripts } from './scripts.ts';
import type { TestSuite } from './suite.ts';
import { listManifests } from './validate-case.ts';
import { CaseWorkspace } from './workspace.ts';

export const SCRIPTED_MODEL_LABEL = 'scripted';

export interface TrialSelection {
  /** The ids of real models to run instead of the scripts. */
  model?: string[];
  /** Runs each agent's configured model. */
  live?: boolean;
  /** Selects the cases whose names contain this substring. */
  grep?: string;
}

export interface CaseReport extends CaseOutcome {
  file: string;
  name: string;
  model: string;
  label?: string;
  passed: boolean;
}

/** Throws for a missing script or an unknown model, before any billed model call. */
export function createTrials(
  suite: TestSuite,
  { model: overrideModelIds = [], live: usesConfiguredModel, grep = '' }: TrialSelection,
): Trial[] {
  const selectedModelIds = [...(usesConfiguredModel ? [undefined] : []), ...overrideModelIds];
  const cases = suite.cases.filter(({ name }) => name.toLowerCase().includes(grep.toLowerCase()));
  return cases.flatMap((testCase) => {
    const isLive = selectedModelIds.length > 0 || testCase.model !== undefined;
    const scripts = isLive || testCase.recording ? new Map() : loadCaseScripts(suite, testCase);
    const trials = (selectedModelIds.length > 0 ? selectedModelIds : [testCase.model]).map((id): Trial => {
      const compiledDefinition = suite.getCompiledDefinition(id);
      const ids = listManifests(compiledDefinition).flatMap((manifest) =>
        manifest.kind === 'agent' ? [manifest.model.id] : [],
      );
      const model = isLive && ids.length > 0 ? [...new Set(ids)].join(' + ') : SCRIPTED_MODEL_LABEL;
      return { suite, case: testCase, compiledDefinition, model, isLive, scripts };
    });
    return trials.filter(({ model }, index) => trials.findIndex((otherTrial) => otherTrial.model === model) === index);
  });
}

interface TrialRunOptions {
  env: Environment;
  concurrency: number;
  /** No case starts after this signal aborts. */
  signal?: AbortSignal;
  onReport?(report: CaseReport): void;
}

export async function runTrials(trials: Trial[], options: TrialRunOptions): Promise<CaseReport[]> {
  const { env, concurrency, signal, onReport } = options;
  using workspace = new CaseWorkspace(env);
  const runTrial = async (trial: Trial): Promise<CaseReport | typeof pMapSkip> => {
    if (signal?.aborted) return pMapSkip;
    const outcome = await workspace.withRuntime(trial.isLive, (runtime) => tryRunCase(runtime, trial));
    const report = toCaseReport(trial, outcome);
    onReport?.(report);
    return report;
  };
  return await pMap(trials, runTrial, { concurrency });
}

async function tryRunCase(runtime: LocalRuntime, trial: Trial): Promise<CaseOutcome> {
  try {
    return await runCase(runtime, trial);
  } catch (error) {
    return { failures: [{ message: (error as Error).message }], notes: [], costUsd: null, durationMs: 0 };
  }
}

function toCaseReport({ suite, case: { name, label }, model }: Trial, outcome: CaseOutcome): CaseReport {
  return { file: suite.file, name, model, passed: outcome.failures.length === 0, label: label?.toString(), ...outcome };
}
