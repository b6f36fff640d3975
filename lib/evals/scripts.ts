import { dirname, join } from 'node:path';
import { DefinitionError, NO_POSITION } from '../compiler/diagnostics.ts';
import type { CompiledDefinition } from '../core/manifest/workflow.ts';
import { computeFingerprint } from '../core/util/hash.ts';
import type { DeployedDefinition } from '../engine/services.ts';
import { type Run, toTemplateScope } from '../runs/log/run.ts';
import { loadScript, type ObjectScript, type ScriptedModel, startScriptedModel } from '../testing/index.ts';
import { SUMMARY_REPLY } from '../testing/replies.ts';
import type { RecordedRun, TestCase } from './schema.ts';
import type { TestSuite } from './suite.ts';
import { findDataFile, isDirectory, resolveSiblingPath } from './test-files.ts';
import { listManifests } from './validate-case.ts';

const NO_REPLIES: ObjectScript = { replies: [] };

/** The scripted model servers that replace the models of a case's runs. */
export interface StubModels {
  getUrl: NonNullable<DeployedDefinition['getScriptedUrl']>;
  close(): Promise<void>;
}

/**
 * Loads a script for each agent and for a workflow's tool steps: the script in `testCase`, or else
 * `<name>.script.yaml` in the directory of `suite.definitionFile`.
 */
export function loadCaseScripts(suite: TestSuite, testCase: TestCase): Map<string, ObjectScript> {
  const { manifest } = suite.getCompiledDefinition();
  return new Map(
    listManifests(suite.getCompiledDefinition()).map(({ name }) => {
      const caseScript = new Map(Object.entries(testCase.scripts ?? {})).get(name) ?? testCase.script;
      if (caseScript)
        return [
          name,
          typeof caseScript === 'string' ? loadScript(resolveSiblingPath(suite.file, caseScript)) : caseScript,
        ];
      const defaultScriptFile = findDataFile(join(dirname(suite.definitionFile), `${name}.script`));
      // A workflow may never reach this agent, and its tool steps rarely call a model.
      if (defaultScriptFile || manifest.kind === 'workflow')
        return [name, defaultScriptFile ? loadScript(defaultScriptFile) : NO_REPLIES];
      const message = `The test case "${testCase.name}" specifies neither a script nor a model.`;
      const suggestion = `Add a "script", add ${name}.script.yaml, or call a real model with --live or --model.`;
      throw new DefinitionError([{ file: suite.file, ...NO_POSITION, message, suggestion }]);
    }),
  );
}

/** `path` is one script for all agents, or a directory with a `<name>.script.yaml` for each. */
export function loadScriptsAtPath(compiledDefinition: CompiledDefinition, path: string): Map<string, ObjectScript> {
  return new Map(
    listManifests(compiledDefinition).map(({ name }) => {
      const stem = join(path, `${name}.script`);
      const file = isDirectory(path) ? findDataFile(stem) : path;
      if (!file && compiledDefinition.manifest.kind === 'workflow') return [name, NO_REPLIES];
      return [name, loadScript(file ?? `${stem}.yaml`)];
    }),
  );
}

export async function serveScripts(scripts: Map<string, ObjectScript>): Promise<StubModels> {
  const models = new Map<string, ScriptedModel>();
  for (const [name, script] of scripts) models.set(name, await startScriptedModel(script, { record: false }));
  return {
    getUrl: ({ created }, tool) =>
      (models.get(created.agent) as ScriptedModel).urlFor({ scope: toTemplateScope(created), tool }),
    close: async () => void (await Promise.all([...models.values()].map((model) => model.close()))),
  };
}

/** Serves each run the exact replies of a recorded run. Calls `onRecordingEnd` when they are exhausted. */
export async function serveRecording(
  recording: RecordedRun[],
  onRecordingEnd?: () => Promise<void>,
): Promise<StubModels> {
  const unusedRecordings = new Set(recording);
  const replaysByRunId = new Map<string, { recordedRun?: RecordedRun; replyIndex: number }>();
  const model = await startScriptedModel(
    // One server handles every run, so the run id is passed as `tool`, the only URL parameter that a script receives.
    async ({ tool: runId = '', isSummaryRequest }) => {
      if (isSummaryRequest) return SUMMARY_REPLY;
      const replay = replaysByRunId.get(runId);
      const reply = replay?.recordedRun?.replies[replay.replyIndex++];
      // An error without `times` ended the recorded run, so it must also fail each retry.
      if (reply?.error && !reply.times && replay) replay.replyIndex--;
      if (reply) return reply;
      await onRecordingEnd?.();
      throw new Error('The recorded replies are exhausted. Export the run again, or run the test case with --live.');
    },
    { record: false },
  );
  const takeRecordedRun = ({ created }: Run): RecordedRun | undefined => {
    const candidates = [...unusedRecordings].filter(({ agent }) => agent === created.agent);
    const recordedRun =
      candidates.find(({ input = null }) => computeFingerprint(input) === computeFingerprint(created.input)) ??
      candidates[0];
    if (recordedRun) unusedRecordings.delete(recordedRun);
    return recordedRun;
  };
  return {
    getUrl(run, tool) {
      if (tool) return model.url;
      if (!replaysByRunId.has(run.id)) replaysByRunId.set(run.id, { recordedRun: takeRecordedRun(run), replyIndex: 0 });
      return model.urlFor({ scope: {}, tool: run.id });
    },
    close: model.close,
  };
}
