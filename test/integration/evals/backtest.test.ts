import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, jest, test } from '@jest/globals';
import { WAIT_OPTIONS } from '../../support/api.ts';
import { createCliProject } from '../../support/cli.ts';
import { createHttpTool, createReplyScript, createToolCallReply } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { waitUntil } from '../../support/wait-until.ts';
import { serveProject, VERDICT_OUTPUT } from './backtest-support.ts';
import { createHttpAgent, createIpCallReply, startService } from './support.ts';

jest.setTimeout(120_000);

const createVerdictScript = (verdict) => ({ replies: [{ json: { verdict } }], cycle: true });
const ECHO_AGENT = { task: 'Judge {{input}}', output: VERDICT_OUTPUT, script: createVerdictScript('{{input.old}}') };
const getOutcomesByRunId = ({ runs }) => Object.fromEntries(runs.map(({ runId, outcome }) => [runId, outcome]));

test('lists changed, fixed and regressed verdicts, from the local store or a stack, and stores nothing', async () => {
  const project = await serveProject({ a: ECHO_AGENT });
  const { storeRun, runBacktest, runCli, admin } = project;
  const expectedOutcomes = {};
  for (const [outcome, storedVerdict, newVerdict, label] of [
    ['unchanged', 'benign', 'benign', 'benign'],
    ['fixed', 'benign', 'malicious', 'malicious'],
    ['fixed', 'invalid', 'benign', 'benign'],
    ['regressed', 'malicious', 'benign', 'malicious'],
    ['regressed', 'benign', 'invalid', 'benign'],
    ['changed', 'benign', 'malicious'],
  ])
    expectedOutcomes[(await storeRun('a', { input: { old: storedVerdict, now: newVerdict } }, label)).runId] = outcome;
  project.writeJsonFile('a.script.yaml', createVerdictScript('{{input.now}}'));
  project.editDefinition('a', { system: 'Be careful.' });
  await waitUntil(async () => expect((await admin.listRuns()).runs[0].status).toBe('succeeded'));
  const { runs: storedRuns } = await admin.listRuns();

  const report = await runBacktest('a.yaml', '--script', '.');
  expect(getOutcomesByRunId(report)).toEqual(expectedOutcomes);
  expect(report).toMatchObject({
    ...{ code: 1, runCount: 6, changedCount: 5, fixedCount: 2, regressedCount: 2, labelledCount: 5 },
    ...{ agreement: 0.6, storedAgreement: 0.6, unrecordedCallCount: 0, failedCount: 0 },
    storedDefinitionHashes: [(await admin.getRun(storedRuns[0].runId)).definitionHash],
  });
  expect(report.storedDefinitionHashes).not.toContain(report.definitionHash);
  expect(report.storedCostUsd).toBeCloseTo(
    storedRuns.reduce((sum, { costUsd }) => sum + costUsd, 0),
    8,
  );
  expect(report.costUsd).toBeGreaterThan(0);
  expect((await admin.listRuns()).runs).toEqual(storedRuns);

  const outputsXml = `<Outputs><member><OutputKey>ApiUrl</OutputKey><OutputValue>${project.url}/</OutputValue></member></Outputs>`;
  const cloudFormation = await startHttpServer((_request, response) =>
    response.end(
      `<DescribeStacksResponse><DescribeStacksResult><Stacks><member>${outputsXml}</member></Stacks></DescribeStacksResult></DescribeStacksResponse>`,
    ),
  );
  const { code, stdout } = await runCli('backtest a --script a.script.yaml --stack S --labelled --limit 2'.split(' '), {
    ...{ AWS_ENDPOINT_URL: cloudFormation.url, AWS_REGION: 'us-east-1', AWS_ACCESS_KEY_ID: 'a' },
    ...{ AWS_SECRET_ACCESS_KEY: 'b', STEPAGENT_JWT: 'admin operate', STEPAGENT_HOME: 'empty' },
  });
  expect(code).toBe(1);
  expect(stdout).toContain(`${storedRuns[2].runId}  malicious -> benign, labelled malicious`);
  expect(stdout).toContain('2 runs of a replayed: 2 changed, 0 fixed, 2 regressed');
  expect(stdout).toContain('100% stored, 0% now, on 2 labelled runs');
});

test('serves recorded results and decisions in any order, and sends no request for any call', async () => {
  const { url, requestLines } = await startService((path) => ({ path }));
  const { tools, task } = createHttpAgent(url);
  const pairSchema = { type: 'object', properties: { x: {}, y: {} } };
  const script = createReplyScript(
    createIpCallReply('lookup', 'first', 'second'),
    createToolCallReply('note', { x: 1, y: 2 }),
    createIpCallReply('block', 'denied'),
    { json: { verdict: 'benign' } },
  );
  const noteTool = createHttpTool(`${url}/note`, {
    method: 'POST',
    parameters: pairSchema,
    approval: 'never',
    dryRun: false,
  });
  const { storeRun, admin, replaceModel, runBacktest } = await serveProject({
    a: { task, tools: { ...tools, note: noteTool }, output: VERDICT_OUTPUT, script },
  });
  const { runId, pending } = await storeRun('a', { input: 'real' });
  await admin.decide(runId, pending[0].id, { approved: false, comment: 'Our scanner.' }, WAIT_OPTIONS);
  const dryRunResult = await storeRun('a', { input: 'dry', dryRun: true });
  const waitingRun = await storeRun('a', { input: 'waiting' });
  await waitUntil(() => expect(requestLines.filter((line) => line.includes('notice'))).toHaveLength(2));
  requestLines.length = 0;

  const requests = await replaceModel(
    'a',
    createReplyScript(
      { calls: [{ tool: 'note', input: { y: 2, x: 1 } }, ...createIpCallReply('block', 'denied', 'new').calls] },
      { calls: [...createIpCallReply('lookup', 'second', 'new', 'first').calls, { tool: 'note', input: { x: 3 } }] },
      { json: { verdict: 'benign' } },
    ),
  );
  const report = await runBacktest('a');
  expect(report).toMatchObject({
    code: 0,
    unrecordedCallCount: 5,
    skipped: [{ runId: waitingRun.runId, reason: 'not_ended' }],
    runs: [
      { runId: dryRunResult.runId, outcome: 'unchanged', unrecordedCallCount: 2 },
      { runId, outcome: 'unchanged', unrecordedCallCount: 3 },
    ],
  });
  const unrecordedResult = expect.stringContaining('no result for these arguments');
  const { results } = requests.findLast(({ messages }) => messages[0].text.includes('real'));
  expect(results.map(({ value }) => value)).toEqual([
    ...[{ path: '/note' }, expect.stringContaining('Our scanner.'), unrecordedResult],
    ...[{ path: '/lookup?ip=second' }, unrecordedResult, { path: '/lookup?ip=first' }, unrecordedResult],
  ]);
  expect(requestLines).toEqual([]);
});

test("a replay receives only its tenant's feedback that is older than the stored run", async () => {
  const { storeRun, admin, clock, replaceModel, runBacktest } = await serveProject({
    a: { ...ECHO_AGENT, redact: ['tenantId'], triggers: [{ type: 'guardduty' }] },
  });
  const event = JSON.parse(readFileSync(new URL('../../../agents/guardduty-triage/finding.json', import.meta.url)));
  const storeAlertRun = (marker, context, comment) => {
    clock.offsetMs += 1000;
    return storeRun('a', { input: { ...event, old: 'benign', marker }, context }, comment && 'malicious', comment);
  };
  const [acmeContext, maskedTenantContext] = [{ tenant: 'acme' }, { tenantId: 'secret-tenant' }];
  const relabelledRun = await storeAlertRun('', acmeContext, 'comment-first');
  const lateRun = await storeAlertRun('', acmeContext);
  await storeAlertRun('', { tenant: 'globex' }, 'comment-globex');
  await storeAlertRun('', maskedTenantContext, 'comment-masked');
  const { createdAt } = await storeAlertRun('marker-acme', acmeContext, 'comment-own');
  await storeAlertRun('marker-none', {});
  await storeAlertRun('marker-masked', { tenantId: 'other-tenant' });
  await admin.sendFeedback(relabelledRun.runId, { label: 'benign', comment: 'comment-second' });
  await admin.sendFeedback(lateRun.runId, { label: 'benign', comment: 'comment-late' });

  const requests = await replaceModel('a', createVerdictScript('benign'));
  expect(await runBacktest('a', '--since', createdAt)).toMatchObject({ code: 0, runCount: 3 });
  const listComments = (marker) => requests.find(({ prompt }) => prompt.includes(marker)).prompt.match(/comment-\w+/g);
  expect(['marker-acme', 'marker-none', 'marker-masked'].map(listComments)).toEqual([['comment-first'], null, null]);
});

test('a workflow keeps its new verdict when a write step has new arguments or was never recorded', async () => {
  const { url, requestLines } = await startService(() => ({ id: 7 }));
  const tool = { type: 'http', method: 'POST', url, allowPrivate: true };
  const { storeRun, editDefinition, writeJsonFile, runBacktest, admin } = await serveProject({
    judge: ECHO_AGENT,
    flow: {
      steps: [
        { id: 'judge', agent: 'judge', input: '{{input}}' },
        { id: 'ticket', tool: { ...tool, approval: 'required' }, input: { text: '{{steps.judge.output.verdict}}' } },
        { id: 'page', if: "steps.judge.output.verdict == 'malicious'", tool, input: {} },
      ],
      result: { decision: '{{steps.judge.output.verdict}}', ticket: '{{steps.ticket.output.id}}' },
    },
  });
  const { runId, pending } = await storeRun('flow', { input: { old: 'benign' } }, 'malicious');
  const { definitionHash } = await admin.decide(runId, pending[0].id, { approved: true }, WAIT_OPTIONS);
  requestLines.length = 0;
  writeJsonFile('judge.script.yaml', createVerdictScript('malicious'));
  expect(await runBacktest('flow', '--script', '.')).toMatchObject({
    code: 3,
    definitionHash,
    stderr: expect.stringContaining('no run of flow has a verdict'),
  });

  editDefinition('flow', { verdict: 'output.decision' });
  expect(await runBacktest('flow', '--script', '.')).toMatchObject({
    code: 0,
    runs: [{ runId, outcome: 'fixed', storedVerdict: 'benign', verdict: 'malicious', unrecordedCallCount: 1 }],
  });
  expect(await runBacktest('judge', '--script', '.')).toMatchObject({ code: 0, runs: [{ outcome: 'changed' }] });
  expect(requestLines).toEqual([]);
});

test('replays session history and attachments, and skips a masked input that the schema rejects', async () => {
  const { storeRun, admin, replaceModel, runBacktest } = await serveProject({
    a: {
      ...ECHO_AGENT,
      input: { type: 'object', properties: { pin: { type: 'integer' } } },
      redact: ['pin'],
      memory: { session: { id: '{{input.chat}}' } },
    },
  });
  const { file } = await admin.uploadFile({ name: 'log.txt', bytes: Buffer.from('attached text') });
  const maskedRun = await storeRun('a', { input: { old: 'benign', pin: 1234, chat: 'c', text: 'first turn' } });
  await storeRun('a', { input: { old: 'benign', chat: 'c' }, attachments: [file] });
  const requests = await replaceModel('a', createVerdictScript('benign'));
  expect(await runBacktest('a')).toMatchObject({
    ...{ code: 0, runCount: 1 },
    skipped: [{ runId: maskedRun.runId, reason: 'input_masked' }],
  });
  expect(requests[0].prompt).toMatch(/first turn.*attached text/s);
});

test('exits with 3 if a key is missing, no run matches, or Ctrl-C stops the backtest', async () => {
  const { storeRun, editDefinition, replaceModel, runBacktest, runCli } = await serveProject({ a: ECHO_AGENT });
  for (let index = 0; index < 3; index++) await storeRun('a', { input: { old: 'benign' } }, 'benign');
  editDefinition('a', { model: 'openai/gpt-6-luna' });
  expect(await runBacktest('a', '--concurrency', '1')).toMatchObject({
    ...{ code: 3, failedCount: 1, regressedCount: 0, notRunCount: 2 },
    stderr: expect.stringContaining('OPENAI_API_KEY'),
  });
  expect(await runBacktest('a', '--until', '1d')).toMatchObject({ code: 3, runCount: 0 });

  const firstReply = Promise.withResolvers();
  const requestReceived = Promise.withResolvers();
  await replaceModel('a', () => {
    requestReceived.resolve();
    return firstReply.promise;
  });
  const command = runCli(['backtest', 'a', '--json', '--concurrency', '1']);
  await requestReceived.promise;
  command.child.kill('SIGINT');
  await waitUntil(() => expect(command.currentOutput.stderr).toContain('Stopping'));
  firstReply.resolve({ json: { verdict: 'benign' } });
  const { code, parseStdout } = await command;
  expect([code, parseStdout()]).toMatchObject([3, { runCount: 1, notRunCount: 2, agreement: 1 }]);
});

test('replays a run from release 0.1.0, with the current verdict expression and stage', async () => {
  const { ended: endedResult, writtenAt } = JSON.parse(
    readFileSync(new URL('../../fixtures/format-1.json', import.meta.url)),
  );
  const { runCli, directory } = createCliProject({
    'stepagent.yaml': { vars: { suffix: '' }, stages: { staging: { vars: { suffix: 'staging' } } } },
    'keeper.yaml': { model: 'openai/gpt-6-luna', task: 'Name it. {{vars.suffix}}', verdict: 'text' },
    'keeper.script.yaml': { replies: [{ text: 'crane' }], cycle: true },
  });
  cpSync(new URL('../../fixtures/format-1', import.meta.url), join(directory, '.stepagent/stages/staging'), {
    recursive: true,
  });
  // The fixture's runs expire 90 days after `writtenAt`.
  const clockFile = join(directory, 'clock.cjs');
  writeFileSync(clockFile, `const { now } = Date, offsetMs = ${writtenAt} - now(); Date.now = () => now() + offsetMs;`);
  const env = { NODE_OPTIONS: `${process.env.NODE_OPTIONS} --require ${JSON.stringify(clockFile)}` };
  const { parseStdout } = await runCli('backtest', 'keeper', '--script', '.', '--stage', 'staging', '--json', { env });
  expect(parseStdout().runs).toContainEqual(
    expect.objectContaining({
      runId: endedResult.runId,
      outcome: 'changed',
      storedVerdict: endedResult.text,
      verdict: 'crane',
    }),
  );
});
