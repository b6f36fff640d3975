import { statSync } from 'node:fs';
import type { CompiledDefinition, Manifest } from '../core/manifest/workflow.ts';
import { findQueryError } from '../core/templates/query.ts';
import type { ValuePath } from '../core/templates/syntax.ts';
import { suggestName } from '../core/util/suggest.ts';
import { compileReplies } from '../testing/replies.ts';
import { readDataOrText } from './read-file.ts';
import {
  type CaseSettings,
  type CaseTurn,
  type Expectation,
  getCaseFilePath,
  toArray,
  toExpectedCall,
} from './schema.ts';
import { resolveSiblingPath } from './test-files.ts';

export type DiagnosticReporter = (path: ValuePath, message: string, suggestion: string) => void;

const STUB_KINDS = ['output', 'file', 'error', 'unknown'] as const;
const CALL_KEYS = ['called', 'notCalled'] as const;

export function listManifests(compiledDefinition: CompiledDefinition): Manifest[] {
  return [compiledDefinition, ...('agents' in compiledDefinition ? compiledDefinition.agents : [])].map(
    ({ manifest }) => manifest,
  );
}

/** Lists the names that a case can use for a call: tools, workflow tool steps and workflow agents. */
export function listCallableNames(compiledDefinition: CompiledDefinition): string[] {
  const manifests = listManifests(compiledDefinition);
  const tools = manifests.flatMap(({ tools }) => tools.filter((tool) => !tool.discovers));
  return [...new Set([...tools, ...manifests.slice(1)].map(({ name }) => name))];
}

/** Lists each tool name in `settings`, with its path. */
export function listToolReferences(settings: CaseSettings): [name: string, path: ValuePath][] {
  const keyReferences = (['tools', 'approvals'] as const).flatMap((key) =>
    Object.keys(settings[key] ?? {}).map((name): [string, ValuePath] => [name, [key, name]]),
  );
  const expectationReferences = listExpectations(settings).flatMap(([expectation, path]) =>
    CALL_KEYS.flatMap((key) =>
      (expectation[key] ?? []).map((call, index): [string, ValuePath] => [
        toExpectedCall(call).tool,
        [...path, key, index],
      ]),
    ),
  );
  return [...keyReferences, ...expectationReferences];
}

export function listExpectations(settings: CaseSettings): [Expectation, ValuePath][] {
  return listCaseTurns(settings).flatMap(([turn, path]) =>
    (['expect', 'expectScripted'] as const).flatMap((key): [Expectation, ValuePath][] =>
      turn[key] ? [[turn[key], [...path, key]]] : [],
    ),
  );
}

function listCaseTurns(settings: CaseSettings): [CaseTurn, ValuePath][] {
  return [
    ...(settings.before ?? []).map((turn, index): [CaseTurn, ValuePath] => [turn, ['before', index]]),
    [settings, []],
  ];
}

export function checkJmesPath(expression: string, path: ValuePath, reportDiagnostic: DiagnosticReporter): void {
  const syntaxError = findQueryError(expression);
  if (syntaxError) reportDiagnostic(path, `This is not valid JMESPath: ${syntaxError}.`, 'Correct the expression.');
}

/** Reports the errors in `settings`, a case or the defaults, that can be detected without running it. */
export function checkSettings(
  settings: CaseSettings,
  file: string,
  compiledDefinition: CompiledDefinition,
  reportDiagnostic: DiagnosticReporter,
): void {
  const checkFile = (relativePath: string | undefined, path: ValuePath, readFile?: (file: string) => unknown): void => {
    if (relativePath === undefined) return;
    const resolvedPath = resolveSiblingPath(file, relativePath);
    try {
      if (statSync(resolvedPath, { throwIfNoEntry: false })?.isFile()) readFile?.(resolvedPath);
      else
        reportDiagnostic(
          path,
          `There is no file ${resolvedPath}.`,
          'Specify a path relative to the directory of this test file.',
        );
    } catch (error) {
      reportDiagnostic(path, (error as Error).message, 'Correct that file, and save it as UTF-8.');
    }
  };
  for (const [turn, path] of listCaseTurns(settings)) {
    if (turn.input !== undefined && turn.inputFile)
      reportDiagnostic(
        [...path, 'inputFile'],
        '"input" and "inputFile" are mutually exclusive.',
        'Remove one of them.',
      );
    checkFile(turn.inputFile, [...path, 'inputFile']);
    for (const key of ['attachments', 'files'] as const)
      for (const caseFile of Object.values(turn[key] ?? {})) checkFile(getCaseFilePath(caseFile), [...path, key]);
  }
  for (const [{ that: assertions }, path] of listExpectations(settings))
    for (const expression of toArray(assertions)) checkJmesPath(expression, [...path, 'that'], reportDiagnostic);
  for (const [name, stubs] of Object.entries(settings.tools ?? {})) {
    for (const stub of toArray(stubs)) {
      if (STUB_KINDS.filter((kind) => stub[kind] !== undefined).length !== 1)
        reportDiagnostic(
          ['tools', name],
          `A stub of ${name} must have exactly one result.`,
          `Specify one of: ${STUB_KINDS.join(', ')}.`,
        );
      // At run time, an unreadable stub file would be indistinguishable from a tool error.
      checkFile(stub.file, ['tools', name], readDataOrText);
    }
  }
  for (const [script, path] of listScripts(settings)) {
    if (typeof script === 'string') checkFile(script, path);
    else
      compileReplies(script, (replyPath, message, suggestion) =>
        reportDiagnostic([...path, ...replyPath], message, suggestion),
      );
  }
  checkReplySources(settings, compiledDefinition, reportDiagnostic);
  checkToolNames(settings, compiledDefinition, reportDiagnostic);
}

function listScripts({ script, scripts = {} }: CaseSettings): [NonNullable<CaseSettings['script']>, ValuePath][] {
  const namedEntries = Object.entries(scripts).map(([name, namedScript]): [typeof namedScript, ValuePath] => [
    namedScript,
    ['scripts', name],
  ]);
  return script ? [[script, ['script']], ...namedEntries] : namedEntries;
}

function checkReplySources(
  settings: CaseSettings,
  compiledDefinition: CompiledDefinition,
  reportDiagnostic: DiagnosticReporter,
): void {
  const [, conflictingKey] = (['script', 'scripts', 'recording'] as const).filter((key) => settings[key]);
  if (conflictingKey)
    reportDiagnostic(
      [conflictingKey],
      `"${conflictingKey}" conflicts with another source of replies.`,
      'Specify only one of "script", "scripts" and "recording".',
    );
  const agentNames = listManifests(compiledDefinition).map(({ name }) => name);
  const namedEntries = [
    ...Object.keys(settings.scripts ?? {}).map((name): [string, ValuePath] => [name, ['scripts', name]]),
    ...(settings.recording ?? []).map(({ agent }, index): [string, ValuePath] => [
      agent,
      ['recording', index, 'agent'],
    ]),
  ];
  for (const [name, path] of namedEntries)
    if (!agentNames.includes(name))
      reportDiagnostic(path, `"${name}" is not an agent under test.`, suggestName(name, agentNames));
}

function checkToolNames(
  settings: CaseSettings,
  compiledDefinition: CompiledDefinition,
  reportDiagnostic: DiagnosticReporter,
): void {
  const [, ...agentNames] = listManifests(compiledDefinition).map(({ name }) => name);
  const tools = listManifests(compiledDefinition).flatMap(({ tools }) => tools);
  const knownNames = listCallableNames(compiledDefinition);
  for (const [name, path] of listToolReferences(settings)) {
    // An MCP server's tools are discovered when a run starts, so their names are checked at run time.
    if (tools.some((tool) => (tool.discovers ? name.startsWith(`${tool.name}_`) : name === tool.name))) continue;
    if (!agentNames.includes(name))
      reportDiagnostic(path, `There is no tool "${name}".`, suggestName(name, knownNames));
    else if (path[0] === 'tools' || path[0] === 'approvals')
      reportDiagnostic(path, `"${name}" is an agent, not a tool.`, 'Specify its replies under "scripts".');
  }
}
