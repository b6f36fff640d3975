import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { MODEL } from '../../support/agent.ts';
import { createTool, startMcpServer } from '../../support/mock-mcp-server.ts';
import { clickButton, getOutcomeCard, openConsole, waitForText } from './browser.ts';
import { MARKUP, openConsoleFixture } from './console-fixture.ts';

async function openRun(fixture, agent, request = {}, waitSeconds = 30) {
  const { runId } = await fixture.client.runAgent(agent, request, { wait: waitSeconds });
  return openConsole(fixture, `runs/${runId}`);
}

test('a run page shows the outcome, then the calls, and escapes markup', async () => {
  const page = await openRun(await openConsoleFixture(), 'triage', { input: { id: MARKUP } });
  await waitForText(getOutcomeCard(page), `Benign: ${MARKUP}`);
  await page.getByText('find', { exact: true }).click();
  await waitForText(page, '"owner": "platform"');
  expect(await page.getByRole('main').innerText()).toMatch(
    /Succeeded.*Timeline.*1\. Model call.*\d+ in, \d+ out.*\$0\.\d+.*Looking it up/s,
  );
  expect(await page.locator('main img, main b').count()).toBe(0);
});

test('a large result is loaded on request, and rendered incrementally', async () => {
  const page = await openRun(await openConsoleFixture(), 'reader');
  await waitForText(page, 'A call of dump was skipped: {{input.hosts[*].ips[*]}} has no value.');
  await page.getByText('dump', { exact: true }).click();
  await clickButton(page, /Load the full output/);
  await waitForText(page, /characters left/);
  expect(await page.getByText('the very end').count()).toBe(0);
  for (let clickCount = 0; clickCount < 3; clickCount++) await clickButton(page, /Show more/);
  await waitForText(page, 'the very end');
});

test('the run page lists skippedTools with their reasons', async () => {
  const tools = [createTool('act'), createTool('broken', { inputSchema: { type: 'string' } })];
  const { definition } = await startMcpServer({ 'tools/list': { result: { tools } } });
  const fixture = await openConsoleFixture({
    'agents/lister.yaml': { model: MODEL, task: 'List.', tools: { srv: definition } },
    'agents/lister.script.yaml': { replies: [{ text: 'Listed.' }] },
  });
  await waitForText(await openRun(fixture, 'lister'), 'srv_broken: Its `inputSchema` does not describe an object.');
});

test('an SVG file is rendered from a data URL, and its script does not execute', async () => {
  const svg = '<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7"><script>top.ran=1</script></svg>';
  const fixture = await openConsoleFixture({
    'agents/pass.mjs': 'export const handler = async ({ file }) => file;',
    'agents/draw.yaml': {
      steps: [{ id: 'pass', tool: { type: 'code', file: './pass.mjs', effect: 'read' }, input: { file: '{{input}}' } }],
    },
  });
  const input = await fixture.client.uploadFile({
    name: 'chart.svg',
    mediaType: 'image/svg+xml',
    bytes: Buffer.from(svg),
  });
  const { runId } = await fixture.client.runWorkflow('draw', { input }, { wait: 30 });
  const page = await openConsole(fixture, `runs/${runId}`);
  await clickButton(page, 'Show image');
  const image = page.getByRole('img', { name: 'chart.svg' });
  expect(
    await image.evaluate((img) => img.decode().then(() => [img.naturalWidth, img.src.slice(0, 5), window.ran])),
  ).toEqual([7, 'data:', undefined]);
});

test('a write with status "unknown" shows an alert', async () => {
  const page = await openRun(await openConsoleFixture(), 'hanger');
  await waitForText(page.getByRole('alert'), '1 write may or may not have happened');
  await waitForText(page, 'Outcome unknown');
});

test('a write with status "unknown" matches the needsAttention filter, and is resolved on the run page', async () => {
  const fixture = await openConsoleFixture();
  await fixture.client.runAgent('hanger', {}, { wait: 30 });
  const page = await openConsole(fixture, 'runs?needsAttention=true');
  await waitForText(page.getByRole('table'), 'Needs attention');
  await page.getByRole('link', { name: /^hanger/ }).click();
  await page.getByLabel('What you checked').fill('It is in the audit log.');
  await clickButton(page, 'It happened');
  await page.getByRole('alert').waitFor({ state: 'detached' });
  expect((await fixture.client.listRuns({ needsAttention: true })).runs).toEqual([]);
});

test('the run page cancels and resumes a run, and updates until the run ends', async () => {
  const fixture = await openConsoleFixture();
  const page = await openRun(fixture, 'responder', { input: { id: 'web-1' }, context: fixture.context });
  await clickButton(page, 'Cancel run');
  await waitForText(getOutcomeCard(page), 'Cancelled');
  await clickButton(page, 'Resume');
  await clickButton(page, 'Approve');
  await waitForText(getOutcomeCard(page), 'Dealt with.');
});

test('a workflow run and its child runs link to each other', async () => {
  const fixture = await openConsoleFixture();
  const { runId } = await fixture.client.runWorkflow(
    'sweep',
    { input: { ids: ['a', 'b'], mode: 'deep' } },
    { wait: 30 },
  );
  const page = await openConsole(fixture, `runs/${runId}`);
  await page.getByRole('link', { name: 'Open its run' }).last().click();
  await waitForText(getOutcomeCard(page), 'Benign: b');
  await page.getByRole('link', { name: 'Workflow run' }).click();
  expect(page.url()).toContain(runId);
});

test('the run list is paginated, and filters by status and agent', async () => {
  const fixture = await openConsoleFixture();
  await fixture.client.runAgent('dialogue', {}, { wait: 30 });
  for (let runIndex = 0; runIndex < 25; runIndex++)
    await fixture.client.runAgent('helper', { input: { message: 'Hi' } });
  const page = await openConsole(fixture, 'runs');
  await page.getByRole('link', { name: 'Older' }).click();
  await waitForText(page.getByRole('table'), 'dialogue');
  expect(await page.locator('tbody tr').count()).toBe(1);
  await page.getByLabel('Status', { exact: true }).selectOption('Waiting');
  await waitForText(page.getByRole('table'), 'dialogue');
  await page.getByLabel('Agent or workflow').selectOption('helper');
  await waitForText(page, 'No runs match');
});

test('the approvals page shows the exact arguments, and only the approved call is executed', async () => {
  const fixture = await openConsoleFixture();
  const startRun = (id) =>
    fixture.client.runAgent('responder', { input: { id }, context: fixture.context }, { wait: 30 });
  const [approvedRun, deniedRun] = [await startRun('web-1'), await startRun('web-\u202e2')];
  const page = await openConsole(fixture, 'approvals');
  const getApprovalCard = (text) => page.getByRole('region', { name: 'Approval of block' }).filter({ hasText: text });
  expect(JSON.parse(await getApprovalCard('web-\\u202e2').locator('.code .text').innerText())).toEqual({
    id: 'web-\u202e2',
    ...fixture.context,
  });
  await getApprovalCard('u202e').getByLabel('Comment').fill('An odd name.');
  await clickButton(getApprovalCard('u202e'), 'Deny');
  await waitForText(getApprovalCard('u202e'), 'Denied by local. Comment: An odd name.');
  await getApprovalCard('web-1').getByRole('button', { name: 'Deny' }).dispatchEvent('click', { detail: 2 });
  await clickButton(getApprovalCard('web-1'), 'Approve');
  await waitForText(page, '0 calls waiting');
  await clickButton(page, 'Clear decided');
  await waitForText(page, 'Nothing to approve');
  await fixture.client.getRun(approvedRun.runId, { wait: 30 });
  expect(readFileSync(fixture.context.log, 'utf8')).toBe('web-1');
  const { steps } = await fixture.client.getRun(deniedRun.runId);
  expect(steps[0].toolCalls[0].approval).toMatchObject({ decision: 'denied', comment: 'An odd name.' });
});

test('the run page lists grouped alerts with pagination', async () => {
  const dedupe = { key: '{{input.host}}', window: '1h' };
  const triggers = [{ type: 'eventbridge', pattern: { source: ['siem'] }, dedupe }];
  const fixture = await openConsoleFixture({
    'agents/alerts.yaml': {
      triggers,
      steps: [{ id: 'sum', tool: { type: 'calculator' }, input: { expression: '1' } }],
    },
  });
  const sendAlert = (index) => fixture.client.sendEvent({ source: 'siem', host: 'web-1', id: `alert-${index}` });
  const [{ runId }] = await sendAlert(0);
  for (let index = 1; index <= 51; index++) await sendAlert(index);
  const page = await openConsole(fixture, `runs/${runId}`);
  await page.getByText('Grouped alerts').click();
  await clickButton(page, 'Show later alerts');
  await page.getByText(/alert-51$/).click();
  await waitForText(page, '"id": "alert-51"');
});
