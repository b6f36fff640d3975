import { existsSync } from 'node:fs';
import { DefinitionError, type Diagnostic, throwIfDiagnostics } from '../compiler/diagnostics.ts';
import { compileFile } from '../compiler/index.ts';
import { readSource, readValidatedFile } from '../compiler/parse/source.ts';
import type { CompiledDefinition } from '../core/manifest/workflow.ts';
import type { ValuePath } from '../core/templates/syntax.ts';
import { readDataset } from './dataset.ts';
import { type CaseSettings, type SuiteDefinition, suiteSchema, type TestCase } from './schema.ts';
import { findDefinitionFile, resolveSiblingPath } from './test-files.ts';
import { checkJmesPath, checkSettings, type DiagnosticReporter, listExpectations } from './validate-case.ts';

/** One test file, with its defaults merged into each case. */
export interface TestSuite extends Pick<SuiteDefinition, 'compare' | 'minAccuracy'> {
  file: string;
  /** The file of the agent or workflow under test. */
  definitionFile: string;
  cases: TestCase[];
  /** Compiles `definitionFile`, with `model` overriding the model of every agent. */
  getCompiledDefinition(model?: string): CompiledDefinition;
}

/** Throws a `DefinitionError` with the file, line, message and suggestion of each diagnostic. */
export function loadSuite(file: string, { stage }: { stage?: string } = {}): TestSuite {
  const definition = readValidatedFile(file, suiteSchema);
  const { agent, defaults = {}, cases: inlineCases = [], dataset, compare, minAccuracy } = definition;
  const diagnostics: Diagnostic[] = [];
  const createDiagnostic = (path: ValuePath, message: string, suggestion: string): Diagnostic => ({
    ...readSource(file).findPosition(path),
    message,
    suggestion,
  });
  const createReporter =
    (...prefix: ValuePath): DiagnosticReporter =>
    (path, message, suggestion) =>
      diagnostics.push(createDiagnostic([...prefix, ...path], message, suggestion));

  const definitionFile = findDefinitionFile(file, agent);
  if (!definitionFile) {
    const suggestion =
      'Save <name>.test.yaml in the same directory as <name>.yaml, or set "agent" to the path of that file.';
    throw new DefinitionError([
      createDiagnostic(['agent'], 'The agent or workflow to test was not found.', suggestion),
    ]);
  }
  const compiledByModel = new Map<string | undefined, CompiledDefinition>();
  const getCompiledDefinition = (model?: string): CompiledDefinition =>
    compiledByModel.getOrInsertComputed(model, () => compileFile(definitionFile, { model, stage }));

  checkSettings(defaults, file, getCompiledDefinition(), createReporter('defaults'));
  for (const [index, testCase] of inlineCases.entries()) {
    const reportDiagnostic = createReporter('cases', index);
    checkSettings(testCase, file, getCompiledDefinition(), reportDiagnostic);
    if (inlineCases.findIndex(({ name }) => name === testCase.name) < index)
      reportDiagnostic(['name'], `The case name "${testCase.name}" is a duplicate.`, 'Use a unique name.');
    if (!hasExpectation(applyDefaults(testCase, defaults)))
      reportDiagnostic(
        [],
        `The case "${testCase.name}" has no expectations.`,
        'Add "expect", such as expect: { status: succeeded }.',
      );
  }
  const rows =
    dataset === undefined ? [] : readDatasetCases(resolveSiblingPath(file, dataset), createReporter('dataset'));
  const cases = [...inlineCases, ...rows].map((testCase) => applyDefaults(testCase, defaults));
  if (cases.length === 0 && !dataset)
    createReporter()([], 'There are no cases.', 'Add at least one test case under "cases".');
  checkLabels(definition, cases, createReporter());
  throwIfDiagnostics(diagnostics);
  return { file, definitionFile, cases, compare, minAccuracy, getCompiledDefinition };
}

function readDatasetCases(path: string, reportDiagnostic: DiagnosticReporter): TestCase[] {
  const rows = existsSync(path) ? readDataset(path) : [];
  if (rows.length === 0)
    reportDiagnostic(
      [],
      `There are no labelled inputs at ${path}.`,
      'Set "dataset" to a JSON Lines file or a directory of labelled inputs.',
    );
  return rows;
}

function applyDefaults(testCase: TestCase, defaults: CaseSettings): TestCase {
  const { input, inputFile, script, scripts, recording, model, ...otherDefaults } = defaults;
  const hasInput = testCase.input !== undefined || testCase.inputFile;
  const hasReplies = testCase.script || testCase.scripts || testCase.recording;
  return {
    ...otherDefaults,
    ...(!hasInput && { input, inputFile }),
    ...(!hasReplies && { script, recording, model }),
    ...testCase,
    scripts: testCase.script ? undefined : { ...scripts, ...testCase.scripts },
    context: { ...defaults.context, ...testCase.context },
    tools: { ...defaults.tools, ...testCase.tools },
    approvals: { ...defaults.approvals, ...testCase.approvals },
    expect: { ...defaults.expect, ...testCase.expect },
  };
}

function hasExpectation(testCase: TestCase): boolean {
  const values = listExpectations(testCase).flatMap(([expectation]) => Object.entries(expectation));
  return testCase.label !== undefined || values.some(([key, value]) => key === 'output' || [value].flat().length > 0);
}

function checkLabels(
  { compare, minAccuracy }: SuiteDefinition,
  cases: TestCase[],
  reportDiagnostic: DiagnosticReporter,
): void {
  const isLabelled = cases.some(({ label }) => label !== undefined);
  if (compare) checkJmesPath(compare, ['compare'], reportDiagnostic);
  if (isLabelled && !compare)
    reportDiagnostic(
      [],
      'Cases have labels, but "compare" is missing.',
      'Add a path, such as compare: output.verdict.',
    );
  if (!isLabelled && cases.length > 0 && (compare || minAccuracy !== undefined))
    reportDiagnostic(
      [compare ? 'compare' : 'minAccuracy'],
      'No case has a label.',
      'Add a "label" to the cases, or add a "dataset".',
    );
}
