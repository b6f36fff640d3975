import { execFileSync } from 'node:child_process';
import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { deployAgent, runAgent } from '../../../support/agent.ts';
import { REPOSITORY_ROOT, spawnProcess } from '../../../support/cli.ts';
import { createTempDirectory } from '../../../support/files.ts';
import { createReplyScript, createToolCallReply, listToolCalls } from '../../../support/scripts.ts';
import { startHttpServer } from '../../../support/server.ts';

const SUITE_ARGUMENTS = [
  '--require',
  './test/integration/tools/mcp/listen-on-loopback.cjs',
  'node_modules/@modelcontextprotocol/conformance/dist/index.js',
];

const EXCLUSIONS = [
  { pattern: /^auth\//, reason: 'It requires OAuth.' },
  { pattern: /^elicitation-/, reason: 'It requires elicitation, which is interactive user input.' },
];

/** Scenarios that check only the handshake. Their servers list no tools, so the run fails after it. */
const SCENARIOS_WITHOUT_TOOLS = ['initialize', 'request-metadata'];

const SKILL_MISMATCHES = {
  'sep-2640-client-verify-digest': 'digest differs',
  'sep-2640-client-verify-size': 'bytes, and the server listed',
  'sep-2640-client-verify-frontmatter': 'frontmatter differs',
};

const listOutput = execFileSync(process.execPath, [...SUITE_ARGUMENTS, 'list', '--client'], {
  cwd: REPOSITORY_ROOT,
  encoding: 'utf8',
});
const scenarios = listOutput
  .split('\n')
  .filter((line) => /^\s+- /.test(line))
  .map((line) => /- (?<name>\S+) \[(?<revisions>.+)\]/.exec(line).groups);
const cases = scenarios
  .filter(({ name }) => !EXCLUSIONS.some(({ pattern }) => pattern.test(name)))
  .flatMap(({ name, revisions }) => revisions.split(',').map((revision) => [name, revision]));

test('the suite lists scenarios for the legacy and modern protocol revisions', () => {
  expect(cases).toEqual(
    expect.arrayContaining([
      ['tools_call', '2025-11-25'],
      ['tools_call', '2026-07-28'],
    ]),
  );
});

test.each(EXCLUSIONS)('excludes $pattern, which is in the suite. $reason', ({ pattern }) => {
  expect(scenarios.map(({ name }) => name)).toContainEqual(expect.stringMatching(pattern));
});

test.each(cases)('passes %s at revision %s', async (scenario, revision) => {
  let result = null;
  const relayServer = await startHttpServer(async ({ body }) => {
    const target = JSON.parse(body);
    const runPromise = revision === 'extension' ? runSkillReader(target, scenario) : runScenarioAgent(target);
    result = await runPromise.catch((error) => ({ error }));
    return {};
  });
  const outputDirectory = createTempDirectory({});
  const command = `node test/integration/tools/mcp/conformance-relay.mjs ${relayServer.url}`;
  const version = revision !== 'extension' && { 'spec-version': revision };
  const options = { command, scenario, ...version, 'output-dir': outputDirectory, timeout: '100000' };
  const flags = Object.entries(options).flatMap(([name, value]) => [`--${name}`, value]);
  const { code, stderr } = await spawnProcess(process.execPath, [...SUITE_ARGUMENTS, 'client', ...flags], {
    cwd: REPOSITORY_ROOT,
  });

  const [checksFile] = globSync(join(outputDirectory, '**/checks.json'));
  const checks = JSON.parse(readFileSync(checksFile, 'utf8'));
  expect(checks.filter(({ status }) => status === 'FAILURE' || status === 'WARNING')).toEqual([]);
  expect(checks).toContainEqual(expect.objectContaining({ status: 'SUCCESS' }));
  expect({ code, stderr }).toMatchObject({ code: 0 });
  expect(result).toMatchObject(
    SCENARIOS_WITHOUT_TOOLS.includes(scenario)
      ? { error: { message: expect.stringContaining('offers no tools') } }
      : { status: 'succeeded' },
  );
  // The suite would also accept a client that fails to read the skill for any other reason.
  const mismatch = SKILL_MISMATCHES[scenario];
  if (mismatch)
    expect(listToolCalls(result).map(({ output }) => output)).toEqual(Array(2).fill(expect.stringContaining(mismatch)));
});

/** Runs an agent whose scripted model makes the scenario's `toolCalls`, or else calls each of the server's tools once. */
async function runScenarioAgent({ serverUrl, toolCalls }) {
  const runId = Promise.withResolvers();
  const createReply = async ({ step }) => {
    const { agentSnapshot } = await agent.runtime.runs.read(await runId.promise);
    const tools = agentSnapshot.tools.filter(({ source }) => source === 'srv');
    const calls =
      toolCalls?.map(({ name, arguments: input }) => ({ tool: `srv_${name}`, input })) ??
      tools.map((tool) => ({ tool: tool.name, input: buildArguments(tool, tools) }));
    return step === 1 && calls.length > 0 ? { calls } : { text: 'Done.' };
  };
  const srv = { type: 'mcp', url: serverUrl, allowPrivate: true, approval: 'never' };
  const agent = await deployAgent({ tools: { srv } }, { script: createReply });
  runId.resolve(await agent.submitRun());
  return agent.waitForEndOrPause(await runId.promise);
}

/** Runs an agent that loads the first skill and then a supporting file, unless `scenario` checks that nothing is read. */
async function runSkillReader({ serverUrl }, scenario) {
  const uri = 'skill://pdf-processing/SKILL.md';
  const readReplies = [
    createToolCallReply('srv_read', { uri }),
    createToolCallReply('srv_read', { uri, path: 'references/FORMS.md' }),
  ];
  const script = createReplyScript(...(scenario.endsWith('no-prefetch') ? [] : readReplies), { text: 'Done.' });
  const srv = { type: 'mcp_skills', url: serverUrl, allowPrivate: true };
  return (await runAgent({ tools: { srv } }, { script })).result;
}

function buildArguments({ name, parameters }, tools) {
  // The schema comes from the run's log, because the model receives one that is rewritten for its provider.
  if (name === 'srv_json_schema_echo') return { schema: tools.find((tool) => tool.name !== name).parameters };
  const samples = { string: 'text', number: 1, integer: 1, boolean: true };
  return Object.fromEntries((parameters.required ?? []).map((key) => [key, samples[parameters.properties[key].type]]));
}
