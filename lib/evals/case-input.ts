import { readFileSync } from 'node:fs';
import { readDataFile } from '../compiler/parse/source.ts';
import { completeAlert, type PartialAlert } from '../core/alerts/complete-alert.ts';
import { buildEntities } from '../core/alerts/entities.ts';
import type { Alert } from '../core/manifest/trigger.ts';
import type { Manifest } from '../core/manifest/workflow.ts';
import { mapStrings } from '../core/masking/walk.ts';
import type { Json } from '../core/util/json.ts';
import { saveFile } from '../runs/files/files.ts';
import type { RunInput } from '../runs/log/records.ts';
import type { Stores } from '../runs/stores.ts';
import { buildTriggerInputs } from '../triggers/trigger-inputs.ts';
import { type CaseFile, type CaseTurn, getCaseFilePath, type TestCase } from './schema.ts';
import { resolveSiblingPath } from './test-files.ts';

export const TEST_CALLER = 'test';

/** Builds the run input for one `turn` of `testCase`, and stores its files under `TEST_CALLER`. */
export async function buildCaseInput(
  stores: Stores,
  manifest: Manifest,
  file: string,
  testCase: TestCase,
  turn: CaseTurn,
): Promise<RunInput> {
  const storeFile = async (caseFile: CaseFile): Promise<string> => {
    const path = resolveSiblingPath(file, getCaseFilePath(caseFile));
    const { name = path, mediaType } = typeof caseFile === 'string' ? {} : caseFile;
    return (await saveFile(stores, TEST_CALLER, { name, mediaType, bytes: readFileSync(path) })).file;
  };
  const fileIds = new Map<string, string>();
  for (const [placeholder, caseFile] of Object.entries(turn.files ?? {}))
    fileIds.set(placeholder, await storeFile(caseFile));
  const { input: inlineInput = {}, inputFile } = turn;
  const rawInput = inputFile ? readDataFile(resolveSiblingPath(file, inputFile)) : inlineInput;
  const input = mapStrings(rawInput, (text) => fileIds.get(text) ?? text);

  // A recorded input has already been mapped by its trigger.
  const alert = turn.alert && completeCaseAlert(turn.alert, input);
  const findings = testCase.recording || alert ? [{ input, alert }] : buildTriggerInputs(manifest, input);
  const [finding] = findings;
  if (!finding || findings.length > 1)
    throw new Error(
      `The input contains ${findings.length} findings, and each would start a run. Use one finding per case.`,
    );
  return {
    ...finding,
    incident: turn.incident && { id: 'test-incident', isNew: true, alerts: [], ...turn.incident },
    context: { ...testCase.context, ...turn.context },
    attachments: turn.attachments && (await Promise.all(turn.attachments.map(storeFile))),
    history: turn.history,
    sessionId: turn.sessionId ?? testCase.sessionId,
  };
}

/** A case may omit the `title`, the `entities` or some entity types of its `alert`. */
function completeCaseAlert({ entities, ...alert }: PartialAlert, input: Json): Alert {
  return completeAlert({ ...alert, entities: entities && buildEntities((type) => [entities[type] ?? []]) }, input);
}
