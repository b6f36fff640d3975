import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { clickButton, getOutcomeCard, openConsole, waitForText } from './browser.ts';
import { openConsoleFixture } from './console-fixture.ts';

const sendMessage = async (page, text) => {
  await page.getByLabel('Message', { exact: true }).fill(text);
  await clickButton(page, 'Send');
};

test('the graphs of agents and workflows show their tools, branches and loops', async () => {
  const fixture = await openConsoleFixture();
  const page = await openConsole(fixture, 'agents/responder');
  const graph = page.getByRole('region', { name: 'Graph' });
  expect(await graph.innerText()).toMatch(/API.*claude-sonnet-5.*block\s+Writes\s+Needs approval.*Output/s);
  await page.goto(`${fixture.url}/#/agents/sweep`);
  await waitForText(graph, 'For each item');
  expect(await graph.innerText()).toMatch(/For each item.*judge.*triage.*Switch.*deep.*sum.*otherwise/s);
});

test('the input picker fills the input from a sample, a test case, the schema or an earlier run', async () => {
  const fixture = await openConsoleFixture();
  const { runId } = await fixture.client.runAgent('triage', { input: { id: 'earlier' } }, { wait: 30 });
  const page = await openConsole(fixture, 'agents/triage/playground');
  const readInput = async () => JSON.parse(await page.getByLabel('Input (JSON)').inputValue());
  const source = page.getByLabel('Start from');
  expect(await readInput()).toEqual({ id: 'web-1' });
  expect(await source.innerText()).not.toContain('inventory.json');
  await source.selectOption('Test: a database');
  expect(await readInput()).toEqual({ id: 'db-1' });
  await source.selectOption('The input schema');
  expect(await readInput()).toEqual({ id: '' });
  await source.selectOption(runId);
  await page.waitForFunction(() => document.querySelector('textarea').value.includes('earlier'));
  await clickButton(page, 'Run');
  await waitForText(getOutcomeCard(page), 'Benign: earlier');
});

test('an invalid input shows an error, and a valid input is sent with its attachment', async () => {
  const page = await openConsole(await openConsoleFixture(), 'agents/triage/playground');
  const input = page.getByLabel('Input (JSON)');
  await input.fill('{ id: 1 }');
  await clickButton(page, 'Run');
  await waitForText(page, 'The input is not JSON');
  await input.fill('{}');
  await clickButton(page, 'Run');
  await waitForText(page, 'does not match the input schema');
  await input.fill('{ "id": 12345678901234567890 }');
  await page
    .getByLabel('Attach files')
    .setInputFiles({ name: 'notes.txt', mimeType: 'text/plain', buffer: Buffer.from('A note.') });
  await clickButton(page, 'Run');
  await waitForText(getOutcomeCard(page), 'Benign: 12345678901234567890');
  await page.getByRole('link', { name: 'Open the run' }).click();
  await page.getByText('Input', { exact: true }).click();
  const [download] = await Promise.all([page.waitForEvent('download'), clickButton(page, 'Download')]);
  expect(readFileSync(await download.path(), 'utf8')).toBe('A note.');
});

test('a dry run is labelled, and executes no write', async () => {
  const fixture = await openConsoleFixture();
  const page = await openConsole(fixture, 'agents/responder/playground');
  await page.getByLabel('Input (JSON)').fill('{ "id": "web-1" }');
  await page.getByLabel('Context').fill(JSON.stringify(fixture.context));
  await page.getByLabel('Dry run').check();
  await clickButton(page, 'Run');
  await waitForText(getOutcomeCard(page), 'Succeeded');
  await waitForText(page, 'Not executed: dry run');
  await waitForText(page, 'No real model is called');
  expect(readFileSync(fixture.context.log, 'utf8')).toBe('');
});

test('a chat continues its session until a new conversation is started', async () => {
  const page = await openConsole(await openConsoleFixture(), 'agents/helper/playground');
  await sendMessage(page, 'one');
  await waitForText(page, 'Succeeded');
  await sendMessage(page, 'two');
  await waitForText(page.getByRole('log'), 'Second: two');
  await clickButton(page, 'New conversation');
  await sendMessage(page, 'three');
  await waitForText(page, 'First: three');
  expect(await page.getByRole('log').innerText()).not.toContain('two');
});

test('a chat with an interactive agent uses one run', async () => {
  const fixture = await openConsoleFixture();
  const page = await openConsole(fixture, 'agents/dialogue/playground');
  await sendMessage(page, 'It is down.');
  await waitForText(page, 'Which host?');
  await sendMessage(page, 'web-1');
  await waitForText(page, 'Since when?');
  expect(await page.getByRole('log').innerText()).toMatch(/It is down.*Which host.*web-1.*Since when/s);
  expect((await fixture.client.listRuns()).runs).toHaveLength(1);
});

test('a tool trial validates its arguments, and a write waits for approval', async () => {
  const fixture = await openConsoleFixture();
  const page = await openConsole(fixture, 'agents/triage/tools/find');
  await page.getByLabel('Arguments (JSON)').fill('{}');
  await clickButton(page, 'Call the tool');
  await waitForText(getOutcomeCard(page), 'Invalid arguments');
  await page.getByLabel('Arguments (JSON)').fill('{ "id": "web-1" }');
  await clickButton(page, 'Call the tool');
  await waitForText(getOutcomeCard(page), 'platform');

  await page.goto(`${fixture.url}/#/agents/responder/tools/block`);
  await page.getByText('Input and context').click();
  await page.getByLabel('Context (JSON)').fill(JSON.stringify(fixture.context));
  await page.getByLabel('Arguments (JSON)').fill('{ "id": "web-2" }');
  await clickButton(page, 'Call the tool');
  await waitForText(page.getByRole('region', { name: 'Approval of block' }), 'blocked.txt');
  expect(readFileSync(fixture.context.log, 'utf8')).toBe('');
  await clickButton(page, 'Approve');
  await waitForText(getOutcomeCard(page), 'Succeeded');
  expect(readFileSync(fixture.context.log, 'utf8')).toBe('web-2');
  expect((await fixture.client.listAgents()).map(({ name }) => name)).not.toContain('responder.block');
});
