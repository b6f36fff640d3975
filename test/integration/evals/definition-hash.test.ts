import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, jest, test } from '@jest/globals';
import { App, Stack } from 'aws-cdk-lib';
import { compileFile } from '../../../lib/compiler/index.ts';
import { Agents } from '../../../lib/constructs/index.ts';
import { computeFingerprint } from '../../../lib/core/util/hash.ts';
import { MANIFESTS_FILE } from '../../../lib/runtime/aws/settings.ts';
import { MODEL } from '../../support/agent.ts';
import { createTempDirectory } from '../../support/files.ts';

jest.setTimeout(120_000);

const TOOL = { type: 'code', file: './tool.ts', description: 'Looks up.', parameters: { type: 'object' } };
const AGENT = { model: MODEL, task: 'Judge.', tools: { lookup: TOOL } };
const FILES = {
  'judge.yaml': AGENT,
  'flow.yaml': { steps: [{ agent: 'judge' }] },
  'tool.ts': 'export const handler = () => 1;',
};

/** Compiles the files in a new directory, and hashes each manifest as the Start state does. */
function computeHashes(changedFiles) {
  const { manifest, agents } = compileFile(join(createTempDirectory({ ...FILES, ...changedFiles }), 'flow.yaml'));
  return { flow: computeFingerprint(manifest), judge: computeFingerprint(agents[0].manifest) };
}

const baseHashes = computeHashes();

test('a stack deploys manifests with the hashes of a local compilation in another directory', () => {
  const outputDirectory = createTempDirectory();
  const app = new App({ outdir: outputDirectory });
  new Agents(new Stack(app, 'Test'), 'Agents', { path: createTempDirectory(FILES) });
  app.synth();
  const deployedHashes = readdirSync(outputDirectory, { recursive: true })
    .filter((path) => path.endsWith(MANIFESTS_FILE))
    .flatMap((path) => JSON.parse(readFileSync(join(outputDirectory, path), 'utf8')).map(computeFingerprint));
  expect(new Set(deployedHashes)).toEqual(new Set(Object.values(baseHashes)));
});

test.each([
  ['prompt', { 'judge.yaml': { ...AGENT, system: 'Be careful.' } }],
  ['model', { 'judge.yaml': { ...AGENT, model: 'openai/gpt-6-luna' } }],
  ['tool', { 'judge.yaml': { ...AGENT, tools: { lookup: { ...TOOL, description: 'Finds.' } } } }],
  ['tool code', { 'tool.ts': 'export const handler = () => 2;' }],
])("a changed %s changes the agent's hash and its workflow's", (_name, changedFiles) => {
  const { flow: workflowHash, judge: agentHash } = computeHashes(changedFiles);
  expect(agentHash).not.toBe(baseHashes.judge);
  expect(workflowHash).not.toBe(baseHashes.flow);
});
