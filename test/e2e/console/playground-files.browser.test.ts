import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { waitUntil } from '../../support/wait-until.ts';
import { clickButton, expectAccessible, getOutcomeCard, openConsole, waitForText } from './browser.ts';
import {
  BLOCK_TOOL,
  createAgentFiles,
  dropNextResponse,
  getChatLog,
  MODEL,
  NUMBERED_REPLIES,
  sendMessage,
  setUpSharedDevServer,
  trackButtonPositions,
} from './playground-fixture.ts';

const VALID_YAML = `model: ${MODEL}\ntask: Go.\n`;
const INVALID_YAML = `${VALID_YAML}limitz: 3\n`;
const tools = { block: BLOCK_TOOL, add: { type: 'calculator' } };

const fixture = setUpSharedDevServer({
  ...createAgentFiles('edited', {}, [{ text: 'Old reply.' }]),
  ...createAgentFiles('growing', { description: 'Short.' }, NUMBERED_REPLIES),
  ...createAgentFiles('listed', {}, [{ text: 'Listed.' }]),
  ...createAgentFiles('responder', { tools }, [{ text: 'Done.' }]),
  ...createAgentFiles('triggered', { triggers: [{ type: 'eventbridge', pattern: { source: ['monitor'] } }] }, [
    { text: 'Done.' },
  ]),
  'agents/added.script.yaml': { replies: [{ text: 'Added.' }] },
});

describe('editing files', () => {
  test('Run reports a definition error by file and line, and runs the version that was just saved', async () => {
    const page = await openConsole(fixture, 'agents/edited/playground');
    const form = page.getByRole('form', { name: 'Run' });
    await form.getByRole('button', { name: 'Run' }).evaluate((button) => button.scrollIntoView({ block: 'end' }));
    fixture.saveFile('agents/edited.yaml', INVALID_YAML);
    await page.getByLabel('Input (JSON)').press('Control+Enter');
    await waitForText(form, /edited\.yaml:3:1: .*limitz/);
    const { y, height } = await form.getByRole('alert').boundingBox();
    expect(Math.floor(y + height)).toBeLessThanOrEqual(page.viewportSize().height);
    await waitForText(page, 'No run starts until you fix them');
    expect((await fixture.client.listRuns({ agent: 'edited' })).runs).toEqual([]);
    await expectAccessible(page);

    fixture.saveFile('agents/edited.yaml', VALID_YAML);
    await form.getByRole('alert').waitFor({ state: 'detached' });
    fixture.saveFile('agents/edited.script.yaml', { replies: [{ text: 'New reply.' }] });
    await clickButton(page, 'Run');
    await waitForText(getOutcomeCard(page), 'New reply.');
  });

  test("the URL of a trigger's run, a missing run or an unknown tab shows a specific error", async () => {
    const [{ runId }] = await fixture.client.sendEvent({ source: 'monitor', 'detail-type': 'Alarm', detail: {} });
    const page = await openConsole(fixture, `agents/triggered/playground?run=${runId}`);
    await waitForText(page, 'Another user or a trigger started run');
    await page.goto(`${fixture.url}/#/agents/triggered/playground?run=missing`);
    await waitForText(page, 'There is no run missing');
    await page.goto(`${fixture.url}/#/agents/triggered/missing`);
    await waitForText(page, 'There is no such tab');
  });

  test('the list shows invalid, new and removed files without moving a tile', async () => {
    const page = await openConsole(fixture, 'agents');
    const getTile = (name) => page.getByRole('listitem').filter({ has: page.getByRole('link', { name }) });
    const initialBox = await getTile('responder').boundingBox();
    fixture.saveFile('agents/listed.yaml', INVALID_YAML);
    fixture.saveFile('agents/added.yaml', VALID_YAML);
    fixture.saveFile('agents/a draft.yaml', 'model: [');
    await waitForText(getTile('listed'), 'listed.yaml:3:1');
    await waitForText(getTile('a draft'), 'File has errors');
    await waitForText(getTile('added'), 'Scripted');
    expect(await fixture.client.runAgent('added', {}, { wait: 30 })).toMatchObject({ text: 'Added.' });
    rmSync(join(fixture.directory, 'agents/listed.yaml'));
    await waitForText(getTile('listed'), 'Removed');
    expect(await getTile('responder').boundingBox()).toEqual(initialBox);
    await expectAccessible(page);
    await page.getByRole('link', { name: 'a draft' }).click();
    await waitForText(page.getByRole('alert'), 'a draft.yaml:1:');
  });

  test('adding memory.session enables a chat with history, and keeps the typed input and the position of Run', async () => {
    const page = await openConsole(fixture, 'agents/growing/playground', { viewport: { width: 320, height: 700 } });
    await page.getByLabel('Input (JSON)').fill('{ "message": "typed" }');
    await clickButton(page, 'Run');
    await waitForText(getOutcomeCard(page), 'First: typed');
    const countPositions = await trackButtonPositions(page, ['Run']);
    const description = 'A much longer description. '.repeat(20);
    fixture.saveFile('agents/growing.yaml', {
      model: MODEL,
      task: '{{input}}',
      description,
      memory: { session: true },
    });
    await waitForText(page, 'Say something');
    expect(await page.getByLabel('Input (JSON)').inputValue()).toBe('{ "message": "typed" }');
    expect(await countPositions()).toEqual({ Run: 1 });
    await sendMessage(page, 'one');
    await waitForText(getChatLog(page), 'First: one');
    await sendMessage(page, 'two');
    await waitForText(getChatLog(page), 'Second: two');

    await page.reload();
    await waitForText(getChatLog(page), 'Second: two');
    const countLaterPositions = await trackButtonPositions(page, ['Run']);
    fixture.saveFile('agents/growing.yaml', VALID_YAML);
    await getChatLog(page).waitFor({ state: 'detached' });
    expect(await countLaterPositions()).toEqual({ Run: 1 });
  });
});

describe('tool trials', () => {
  async function callTool(page, args) {
    await page.getByLabel('Arguments (JSON)').fill(JSON.stringify(args));
    await clickButton(page, 'Call the tool');
  }

  test("an unknown tool's URL shows an error, and a trial whose response was lost runs once", async () => {
    const page = await openConsole(fixture, 'agents/responder/tools/blokk');
    await waitForText(page, 'There is no tool named blokk');
    await page.getByLabel('Tool', { exact: true }).selectOption('add');
    await dropNextResponse(page, /\/trials\//);
    await callTool(page, { expression: '6 * 7' });
    await page.getByRole('alert').waitFor();
    await clickButton(page, 'Call the tool');
    await waitForText(getOutcomeCard(page), '42');
    expect((await fixture.client.listRuns({ agent: 'responder.add' })).runs).toHaveLength(1);
  });

  test('a dry-run trial shows no text that is meant for the model', async () => {
    const page = await openConsole(fixture, 'agents/responder/tools/block');
    await page.getByLabel('Dry run').check();
    await callTool(page, { id: 'dry-host' });
    await waitForText(getOutcomeCard(page), 'Succeeded');
    await waitForText(page.getByRole('region', { name: 'Recorded writes' }), 'dry-host');
    expect(await page.getByRole('main').innerText()).not.toContain('Dry run: this write');
  });

  test('another trial offers to keep or cancel a waiting write, and the inbox decides a kept one', async () => {
    const page = await openConsole(fixture, 'agents/responder/tools/block');
    const waitForApproval = (hostId) => waitForText(page.getByRole('region', { name: /^Approval of/ }), hostId);
    await callTool(page, { id: 'cancelled-host' });
    await waitForApproval('cancelled-host');
    await callTool(page, { id: 'kept-host' });
    await page.getByRole('dialog').waitFor();
    await expectAccessible(page);
    await clickButton(page, 'Cancel it');
    await waitForApproval('kept-host');
    await page.getByLabel('Tool', { exact: true }).selectOption('add');
    await page.getByText('Try this tool by itself').waitFor();
    await callTool(page, { expression: '1 + 1' });
    await clickButton(page, 'Keep it waiting');
    await waitForText(getOutcomeCard(page), 'Succeeded');

    await page.getByRole('link', { name: /^Approvals/ }).click();
    await page.getByRole('heading', { name: 'Approvals', level: 1 }).waitFor();
    await waitForApproval('kept-host');
    await clickButton(page, 'Approve');
    await waitUntil(() => expect(fixture.readBlockedIds()).toEqual(['kept-host', '']));
  });
});
