import { isSameVerdict } from '../core/alerts/verdict.ts';
import { type CompiledDefinition, flattenSteps, type Manifest } from '../core/manifest/workflow.ts';
import { addUsage, NO_USAGE } from '../core/messages/usage.ts';
import { toText } from '../core/util/json.ts';
import { suggestName } from '../core/util/suggest.ts';
import { cancelRun } from '../engine/lifecycle/cancel-and-resume.ts';
import { computeRunId, submitRun } from '../engine/lifecycle/submit.ts';
import type { DeployedDefinition } from '../engine/services.ts';
import type { Run } from '../runs/log/run.ts';
import { buildCallTrace, buildRunResult, type RunResult } from '../runs/projections/result.ts';
import type { LocalRuntime } from '../runtime/local/runtime.ts';
import type { ObjectScript } from '../testing/index.ts';
import { prepareBacktestManifest, relaxRecordedCalls } from './backtest/relax.ts';
import { buildCaseInput, TEST_CALLER } from './case-input.ts';
import {
  checkExpectation,
  describeRunStatus,
  type ExpectationFailure,
  hasStatus,
  type ObservedCall,
  type ObservedRun,
  queryObservedRun,
} from './expect.ts';
import type { CaseTurn, TestCase } from './schema.ts';
import { type StubModels, serveRecording, serveScripts } from './scripts.ts';
import { SimulatedUser } from './simulated-user.ts';
import { ToolStubs } from './stubs.ts';
import type { TestSuite } from './suite.ts';
import { listCallableNames, listManifests, listToolReferences } from './validate-case.ts';

/** The inputs of {@link executeCase}. */
export interface CaseExecution {
  suite: Pick<TestSuite, 'file' | 'definitionFile'>;
  case: TestCase;
  compiledDefinition: CompiledDefinition;
  isLive: boolean;
  /** If it is not empty, it takes precedence over the case's `recording`. */
  scripts: Map<string, ObjectScript>;
  /** By default, a run sees the feedback in the case's own store. */
  getFeedbackExamples?: DeployedDefinition['getFeedbackExamples'];
}

/** One case on one model. */
export interface Trial extends CaseExecution {
  suite: TestSuite;
  /** The model's label in reports. */
  model: string;
}

export interface ExecutedCase {
  /** One entry for each turn of `before`, and then one for the case itself. */
  turns: { turn: CaseTurn; observedRun: ObservedRun; unsentMessages: string[] }[];
  /** The run of each turn, followed by its child runs. */
  runs: Run[];
  /** The run of the case itself. */
  observedRun: ObservedRun;
  missingStubMessages: string[];
  costUsd: number | null;
  durationMs: number;
}

export interface CaseOutcome {
  failures: ExpectationFailure[];
  /** Informational messages, which do not fail the case. */
  notes: string[];
  /** The value that was compared with the case's label. */
  answer?: string;
  costUsd: number | null;
  durationMs: number;
  /** The result of the case's last run. */
  result?: RunResult;
}

/** Executes the case of `trial`, and checks its expectations and its label. */
export async function runCase(runtime: LocalRuntime, trial: Trial): Promise<CaseOutcome> {
  const { case: testCase, isLive } = trial;
  const { turns, runs, observedRun, missingStubMessages, costUsd, durationMs } = await executeCase(runtime, trial);
  const failures = turns.flatMap(({ turn, observedRun: turnRun, unsentMessages }, index) => {
    const turnFailures = checkTurn(trial, turn, turnRun);
    if (unsentMessages.length > 0 && !testCase.backtest)
      turnFailures.push({ message: `The run did not wait for the message "${unsentMessages[0]}".` });
    const messagePrefix = turn === testCase ? '' : `before[${index}]: `;
    return turnFailures.map((failure) => ({ ...failure, message: messagePrefix + failure.message }));
  });

  // A live model is expected to use different arguments in some calls, so those are notes and not failures.
  const notes = (isLive && testCase.recording) || testCase.backtest ? missingStubMessages : [];
  if (notes.length === 0) failures.unshift(...missingStubMessages.map((message) => ({ message })));
  failures.push(...findUnknownTools(trial, runs));
  const { calls: _calls, ...result } = observedRun;
  const outcome = { failures, notes, costUsd, durationMs, result };
  return testCase.label === undefined ? outcome : addLabelResult(outcome, trial, observedRun);
}

/** Runs each turn of the case with stubs in place of its tools and approvers. It then stops `runtime`'s executions. */
export async function executeCase(runtime: LocalRuntime, execution: CaseExecution): Promise<ExecutedCase> {
  const { suite, case: testCase, compiledDefinition, isLive } = execution;
  const stubbedCase = testCase.backtest ? relaxRecordedCalls(testCase, compiledDefinition) : testCase;
  let runId = '';
  let cancellation: Promise<unknown> | undefined;
  const cancelCurrentRun = async (): Promise<void> => {
    cancellation ??= cancelRun(runtime, runId, TEST_CALLER);
    await cancellation;
  };
  // If the recorded run was stopped externally, cancel its replay when the recording ends.
  const onRecordingEnd = testCase.cutShort ? cancelCurrentRun : undefined;
  const stubs = new ToolStubs(stubbedCase, suite.file, isLive, onRecordingEnd);
  const simulatedUser = new SimulatedUser(runtime, stubbedCase);
  const turns: ExecutedCase['turns'] = [];
  const runs: Run[] = [];
  const models = await startStubModels(execution, onRecordingEnd);
  let usage = NO_USAGE;
  let durationMs = 0;
  try {
    const deployedDefinition = await deployStubbedDefinition(runtime, execution, stubs, models);
    for (const turn of [...(testCase.before ?? []), testCase]) {
      const runInput = await buildCaseInput(runtime, deployedDefinition.manifest, suite.file, testCase, turn);
      const unsentMessages = [...(turn.messages ?? [])];
      runId = computeRunId(TEST_CALLER, deployedDefinition.manifest.name);
      await submitRun(runtime, deployedDefinition, {
        ...runInput,
        id: runId,
        caller: TEST_CALLER,
        dryRun: testCase.dryRun,
      });
      const run = await simulatedUser.respondToRun(runId, unsentMessages);
      const runWithChildren = await readRunWithChildren(runtime, run);
      runs.push(...runWithChildren);
      const observedRun = {
        ...buildRunResult(run),
        calls: runWithChildren.flatMap((memberRun) => listObservedCalls(memberRun, stubs)),
      };
      usage = addUsage(usage, observedRun.usage);
      durationMs += (run.closed?.at ?? run.updatedAt) - run.created.at;
      turns.push({ turn, observedRun, unsentMessages });
    }
  } finally {
    await runtime.executions.stop();
    await models?.close();
  }
  const observedRun = turns.at(-1)?.observedRun as ObservedRun;
  const { missingStubMessages } = stubs;
  return { turns, runs, observedRun, missingStubMessages, costUsd: usage.costUsd, durationMs };
}

function startStubModels(
  { case: testCase, isLive, scripts }: CaseExecution,
  onRecordingEnd?: () => Promise<void>,
): Promise<StubModels> | undefined {
  if (isLive) return undefined;
  return testCase.recording && scripts.size === 0
    ? serveRecording(testCase.recording, onRecordingEnd)
    : serveScripts(scripts);
}

async function deployStubbedDefinition(
  { deployments }: LocalRuntime,
  { suite, case: testCase, compiledDefinition, isLive, getFeedbackExamples }: CaseExecution,
  stubs: ToolStubs,
  models: StubModels | undefined,
): Promise<DeployedDefinition<Manifest>> {
  const origin = { file: suite.definitionFile };
  deployments.set(origin, compiledDefinition, () => undefined);
  for (const { name } of listManifests(compiledDefinition)) {
    const deployedDefinition = await deployments.get(origin, name);
    const manifest = structuredClone(deployedDefinition.manifest);
    for (const tool of manifest.tools) tool.approval.notify = [];
    // The case's own `dryRun` applies, so that a shadow stage does not bypass its stubs and approvals.
    manifest.dryRun = undefined;
    // A case tests the model, so it must not reuse a verdict.
    if (manifest.kind === 'agent') manifest.reuse = undefined;
    if (testCase.history && manifest.kind === 'agent') manifest.session = undefined;
    // A scripted or recorded run needs no delay between step attempts.
    if (!isLive && manifest.kind === 'workflow')
      for (const { step } of flattenSteps(manifest.steps)) if ('retry' in step) step.retry.waitMs = 0;
    if (testCase.backtest) prepareBacktestManifest(manifest, testCase);
    deployedDefinition.manifest = manifest;
    deployedDefinition.getFeedbackExamples = getFeedbackExamples;
    deployedDefinition.getScriptedUrl = models?.getUrl;
    deployedDefinition.getToolStub = (tool) => stubs.createRunner(manifest, tool);
  }
  return deployments.get(origin);
}

/** Returns `run` and the child runs of its steps. */
async function readRunWithChildren({ runs }: LocalRuntime, run: Run): Promise<Run[]> {
  const ids = new Set([...run.calls.values()].flatMap(({ child }) => child?.runId ?? []));
  const children = await Promise.all([...ids].map((id) => runs.find(id)));
  return [run, ...children.filter((child) => child !== undefined)];
}

function listObservedCalls(run: Run, stubs: ToolStubs): ObservedCall[] {
  return [...run.calls.values()].map((call) => {
    const { tool, input, status, output, waivedBy } = buildCallTrace(run, call);
    const args = stubs.getCallArgs(run.id, call.id);
    return { tool, args: args ?? input, status, output, waivedBy, ran: Boolean(args ?? call.child) };
  });
}

function checkTurn(
  { suite, case: testCase, isLive }: Trial,
  turn: CaseTurn,
  observedRun: ObservedRun,
): ExpectationFailure[] {
  const { expect = {}, expectScripted = {} } = turn;
  const scriptedExpectation = isLive ? {} : expectScripted;
  // With `minAccuracy`, a run with no answer counts as a label mismatch.
  const isMismatchAllowed = turn === testCase && testCase.label !== undefined && suite.minAccuracy !== undefined;
  // Without this default, a run that fails immediately would satisfy every `notCalled`.
  const defaultExpectation = scriptedExpectation.status || isMismatchAllowed ? {} : { status: 'succeeded' as const };
  return [
    ...checkExpectation({ ...defaultExpectation, ...expect }, observedRun),
    ...checkExpectation(scriptedExpectation, observedRun),
  ];
}

function findUnknownTools({ case: testCase, compiledDefinition }: Trial, runs: Run[]): ExpectationFailure[] {
  const availableTools = runs.flatMap(({ agentSnapshot }) => agentSnapshot?.tools ?? []);
  const knownNames = [
    ...new Set([...listCallableNames(compiledDefinition), ...availableTools.map(({ name }) => name)]),
  ];
  const serverPrefixes = availableTools.flatMap(({ config, source }) => (config ? [`${source}_`] : []));
  return [...new Set(listToolReferences(testCase).map(([name]) => name))]
    .filter((name) => !knownNames.includes(name) && serverPrefixes.some((prefix) => name.startsWith(prefix)))
    .map((name) => ({ message: `There is no tool "${name}". ${suggestName(name, knownNames)}` }));
}

function addLabelResult(outcome: CaseOutcome, trial: Trial, observedRun: ObservedRun): CaseOutcome {
  const { suite, case: testCase } = trial;
  const { compare = '', minAccuracy } = suite;
  const label = String(testCase.label);
  const hasAnswered = hasStatus(observedRun, testCase.expect?.status ?? 'succeeded');
  const answer = hasAnswered ? toText(queryObservedRun(compare, observedRun)).trim() : `(${observedRun.status})`;
  if (answer === label || (compare === 'verdict' && isSameVerdict(answer, label))) return { ...outcome, answer: label };
  const actual = hasAnswered ? answer : describeRunStatus(observedRun);
  // No change to the agent could correct a recorded reply, so only a new reply fails an exported case.
  const isRecordedReply = testCase.backtest && !trial.isLive && trial.scripts.size === 0;
  return minAccuracy === undefined && !isRecordedReply
    ? { ...outcome, answer, failures: [...outcome.failures, { message: compare, expected: label, actual }] }
    : {
        ...outcome,
        answer,
        notes: [...outcome.notes, `Label mismatch: the label is ${label}, and ${compare} is ${actual}.`],
      };
}
