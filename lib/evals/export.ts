import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { Document, visit } from 'yaml';
import type { Client, Result } from '../client/index.ts';
import { REDACTED, replaceMasksWithText } from '../core/masking/masks.ts';
import { mapStrings } from '../core/masking/walk.ts';
import { parseJson, stringifyJson, toText } from '../core/util/json.ts';
import type { RunInput } from '../runs/log/records.ts';
import type { CallTrace } from '../runs/projections/result.ts';
import {
  buildExpectations,
  listCallTraces,
  listReplayedCalls,
  toApprovalStub,
  toRecordedRun,
  toToolStub,
  wasStoppedExternally,
} from './recording.ts';
import type { CaseFile, SuiteDefinition, TestCase, ToolStub } from './schema.ts';
import { groupByKey } from './score.ts';
import { ignoreMissingRun } from './stored-runs.ts';
import { resolveSiblingPath } from './test-files.ts';

const MAX_INLINE_CHARS = 20_000;
const FILE_ID_PATTERN = /(?<=")file_[0-9a-f]{32}(?=")/g;

/** The client methods that an export uses, which behave the same on a local and a deployed API. */
export type RunSource = Pick<Client, 'getRun' | 'getInput' | 'getCall' | 'getFile'>;

export const MASKED_VALUES_WARNING =
  'Masked values are written as "(redacted)". Replace any that the input schema rejects with test data.';

/** The files that a case references, by path relative to its test file. */
export type CaseFiles = Map<string, string | Uint8Array>;

/** A stored run, as a test case. */
export interface RecordedCase {
  testCase: TestCase;
  result: Result;
  files: CaseFiles;
  /** Describes the data that could not be exported. */
  warnings: string[];
  hasUnreadableAttachment: boolean;
}

export interface ExportedCase extends Pick<RecordedCase, 'files' | 'warnings'> {
  yaml: string;
}

/** Converts run `runId` to a test file. See {@link fetchRecordedCase} for `filesDirectory`. */
export async function exportCase(source: RunSource, runId: string, filesDirectory?: string): Promise<ExportedCase> {
  const { testCase, result, files, warnings } = await fetchRecordedCase(source, runId, filesDirectory);
  return { yaml: toYaml({ agent: result.agent, cases: [testCase] }), files, warnings };
}

/** Omits the expectations of the recorded case, since a backtest and a labelled test set compare only the verdict. */
export function omitExpectations({ testCase }: RecordedCase): TestCase {
  const { expect: _expect, expectScripted: _expectScripted, cutShort: _cutShort, ...recordedSettings } = testCase;
  return recordedSettings;
}

export function writeCaseFiles(testFile: string, files: CaseFiles): void {
  for (const [name, content] of files) {
    const path = resolveSiblingPath(testFile, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
  }
}

/** `filesDirectory` receives the run's attachments and, if it is set, its large results. */
export async function fetchRecordedCase(
  source: RunSource,
  runId: string,
  filesDirectory?: string,
): Promise<RecordedCase> {
  const files: CaseFiles = new Map();
  const warnings: string[] = [];
  const catchReadError = <T>(promise: Promise<T>, description: string): Promise<T | undefined> =>
    promise.catch((error: Error) => void warnings.push(`${description} could not be read: ${error.message}`));
  const addFile = (name: string, content: string | Uint8Array): string => {
    files.set(`${filesDirectory}/${name}`, content);
    return `${filesDirectory}/${name}`;
  };
  const fetchFiles = async (ids: string[]): Promise<[string, CaseFile][]> => {
    const fetchedFiles: [string, CaseFile][] = [];
    for (const id of ids) {
      const blob = await catchReadError(source.getFile(id, { runId }), `The file ${id}`);
      if (!blob) continue;
      fetchedFiles.push([
        id,
        { path: addFile(id, new Uint8Array(await blob.arrayBuffer())), mediaType: blob.type || undefined },
      ]);
    }
    return fetchedFiles;
  };
  const offloadLargeOutput = (stub: ToolStub | undefined): ToolStub | undefined => {
    const json = stringifyJson(stub?.output ?? null);
    if (!filesDirectory || json.length <= MAX_INLINE_CHARS) return stub;
    return { ...stub, output: undefined, file: addFile(`result-${files.size + 1}.json`, json) };
  };

  const [result, runInput] = await Promise.all([fetchFullRun(source, runId), source.getInput(runId)]);
  const children = await fetchChildRuns(source, result);
  const allResults = [result, ...children.map(({ child }) => child)];
  for (const { runId: reusingRunId, reusedFrom } of allResults)
    if (reusedFrom)
      warnings.push(
        `Run ${reusingRunId} reused the verdict of run ${reusedFrom}, so it has no recorded replies or tool results.`,
      );
  const calls = allResults.flatMap(listReplayedCalls);
  const usedToolNames = new Set(allResults.flatMap(({ toolsUsed }) => toolsUsed));
  const executedCalls = calls.filter(({ tool }) => usedToolNames.has(tool));
  const stepCalls = new Set(result.kind === 'workflow' ? listCallTraces(result) : []);
  const attachments = await fetchFiles(runInput.attachments ?? []);
  const inputFiles = await fetchFiles([...new Set(stringifyJson(runInput.input).match(FILE_ID_PATTERN))]);

  // A replay would reject a tool call whose arguments contain a mask.
  const request: RunInput = parseJson(replaceMasksWithText(stringifyJson(runInput)));
  if (stringifyJson(request) !== stringifyJson(runInput)) warnings.push(MASKED_VALUES_WARNING);

  const testCase: TestCase = {
    name: `run ${runId}`,
    input: request.input,
    context: omitEmptyValue(request.context),
    alert: request.alert,
    incident: request.incident,
    history:
      runInput.history ?? (await catchReadError(fetchSessionHistory(source, result), "The session's earlier turns")),
    attachments: omitEmptyValue(attachments.map(([, file]) => file)),
    files: omitEmptyValue(Object.fromEntries(inputFiles)),
    messages: omitEmptyValue(allResults.flatMap(({ steps }) => steps.flatMap(({ message }) => message ?? []))),
    dryRun: result.dryRun,
    cutShort: allResults.some(wasStoppedExternally) || undefined,
    ...buildExpectations(result, allResults),
    approvals: groupCallsByTool(calls, toApprovalStub),
    tools: groupCallsByTool(executedCalls, (call) =>
      offloadLargeOutput(toToolStub(stepCalls.has(call) ? replaceRedactedOutput(call) : call)),
    ),
    recording:
      result.kind === 'agent'
        ? [toRecordedRun(result, undefined)]
        : children.map(({ child, input }) => toRecordedRun(child, input)),
  };
  const hasUnreadableAttachment = attachments.length < (runInput.attachments?.length ?? 0);
  return { testCase, result, files, warnings, hasUnreadableAttachment };
}

/** Later steps read the unmasked values of a step's result, and would reject a mask. */
function replaceRedactedOutput(call: CallTrace): CallTrace {
  return { ...call, output: mapStrings(call.output, (text) => text.replaceAll(REDACTED, replaceMasksWithText)) };
}

/** Fetches the run with the full arguments and output of each call, which `getRun` may truncate or omit. */
async function fetchFullRun(source: RunSource, runId: string): Promise<Result> {
  const result = await source.getRun(runId);
  for (const { toolCalls } of result.steps) {
    for (const [index, { id, outputBytes }] of toolCalls.entries()) {
      // Always fetch the first call: without read permission, `getCall` fails, but `getRun` returns empty fields.
      if (outputBytes || result.trimmed || index === 0) toolCalls[index] = await source.getCall(runId, id);
    }
  }
  return result;
}

async function fetchChildRuns(
  source: RunSource,
  result: Result,
): Promise<{ child: Result; input: RunInput['input'] }[]> {
  const inputs = new Map(
    listCallTraces(result).flatMap(({ runId, input }) => (runId ? [[runId, input] as const] : [])),
  );
  const children = [];
  for (const [runId, input] of inputs) children.push({ child: await fetchFullRun(source, runId), input });
  return children;
}

async function fetchSessionHistory(
  source: RunSource,
  { earlierRunIds = [], tenant }: Result,
): Promise<RunInput['history']> {
  const history: RunInput['history'] = [];
  for (const runId of earlierRunIds) {
    const result = await ignoreMissingRun(source.getRun(runId));
    // A session of release 0.1.0 may contain the runs of several tenants.
    if (!result?.text || result.dryRun || result.tenant !== tenant) continue;
    const { input } = await source.getInput(runId);
    history.push({ role: 'user', text: toText(input) }, { role: 'assistant', text: result.text });
  }
  return omitEmptyValue(history);
}

function groupCallsByTool<T>(
  calls: CallTrace[],
  toEntry: (call: CallTrace) => T | undefined,
): Record<string, T[]> | undefined {
  const entries = groupByKey(calls, ({ tool }) => tool)
    .map((toolCalls) => [toolCalls[0].tool, toolCalls.flatMap((call) => toEntry(call) ?? [])] as const)
    .filter(([, toolEntries]) => toolEntries.length > 0);
  return omitEmptyValue(Object.fromEntries(entries));
}

function omitEmptyValue<T extends object>(value: T): T | undefined {
  return Object.keys(value).length > 0 ? value : undefined;
}

/** Strings are quoted as in JSON, so that every character survives a round trip. */
export function toYaml(suite: SuiteDefinition): string {
  const document = new Document(suite, { aliasDuplicateObjects: false });
  visit(document, {
    Scalar(position, node) {
      const isPlainKey = position === 'key' && /^[A-Za-z][\w-]*$/.test(String(node.value));
      if (typeof node.value === 'string' && !isPlainKey) node.type = 'QUOTE_DOUBLE';
    },
  });
  return document.toString({ doubleQuotedAsJSON: true, lineWidth: 0 });
}
