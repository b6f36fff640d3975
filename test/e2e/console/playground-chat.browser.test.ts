import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { REPOSITORY_ROOT } from '../../support/cli.ts';
import { clickButton, expectAccessible, getOutcomeCard, openConsole, waitForText } from './browser.ts';
import {
  BLOCK_TOOL,
  createAgentFiles,
  dropNextResponse,
  getChatLog,
  getMessageField,
  NUMBERED_REPLIES,
  sendMessage,
  setUpSharedDevServer,
  trackButtonPositions,
} from './playground-fixture.ts';

const memory = { session: true };
const SUPPORT_CHAT_FILES = ['.yaml', '.script.yaml', '/context.json', '/input.json']
  .concat(['/orders.ts', '/get-order.ts', '/refund-order.ts'])
  .map((suffix) => `agents/support-chat${suffix}`);

const fixture = setUpSharedDevServer({
  ...Object.fromEntries(SUPPORT_CHAT_FILES.map((path) => [path, readFileSync(join(REPOSITORY_ROOT, path))])),
  ...createAgentFiles('helper', { memory }, NUMBERED_REPLIES),
  'agents/helper/a.json': { message: 'Hello', customer: 'c-100' },
  'agents/helper/b.json': { message: 'Hello', customer: 'c-200' },
  ...createAgentFiles('interactive', { interactive: true }, [
    { text: 'Which host?' },
    { text: 'Since when?' },
    { text: 'Anything else?' },
  ]),
  ...createAgentFiles('reader', {}, [{ text: 'Read.' }]),
  ...createAgentFiles('blocker', { memory, tools: { block: BLOCK_TOOL } }, [
    {
      text: `**Blocking** it.\n\n${'- One more reason.\n'.repeat(30)}`,
      calls: [{ tool: 'block', input: { id: '{{input.message}}' } }],
    },
    { text: 'Blocked.' },
  ]),
  ...createAgentFiles('multi-blocker', { memory, tools: { block: BLOCK_TOOL } }, [
    ...[['first-host'], ['second-host', 'third-host']].map((ids) => ({
      text: 'Blocking it.',
      calls: ids.map((id) => ({ tool: 'block', input: { id } })),
    })),
    { text: 'All are blocked.' },
  ]),
});

const openPlayground = (agent, options) => openConsole(fixture, `agents/${agent}/playground`, options);
const countRuns = async (agent, search) => (await fixture.client.listRuns({ agent, search })).runs.length;
const getUrlRunId = (page) => new URLSearchParams(page.url().split('?')[1]).get('run');
const createUpload = (name, content) => ({ name, mimeType: 'text/csv', buffer: Buffer.from(content) });
const waitForError = (page) => page.getByRole('alert').first().waitFor();

/** Sends a session turn, and waits until the chat accepts the next one. */
async function completeTurn(page, text, expectedReply) {
  await sendMessage(page, text);
  await waitForText(getChatLog(page), expectedReply);
}

async function readAttachments(runId) {
  const { attachments = [] } = await fixture.client.getInput(runId);
  return Promise.all(attachments.map((id) => fixture.client.getFile(id, { runId })));
}

describe('a lost response', () => {
  test('a resent chat message is one turn, and a repeated one is another', async () => {
    const page = await openPlayground('helper');
    await dropNextResponse(page, /\/helper\/runs/);
    await sendMessage(page, 'lost-turn');
    await waitForError(page);
    await clickButton(page, 'Send');
    await waitForText(getChatLog(page), 'First: lost-turn');
    expect(await countRuns('helper', 'lost-turn')).toBe(1);
    await completeTurn(page, 'lost-turn', 'Second: lost-turn');
  });

  test('a resent reply to an interactive run is one message, and a reload shows the same run', async () => {
    const page = await openPlayground('interactive');
    await completeTurn(page, 'It is down.', 'Which host?');
    await dropNextResponse(page, /\/messages/);
    await sendMessage(page, 'web-1');
    await waitForError(page);
    await waitForText(getChatLog(page), 'Since when?');
    await clickButton(page, 'Send');
    await page.waitForFunction(() => document.querySelector('.composer textarea').value === '');

    await page.reload();
    await completeTurn(page, 'Noon.', 'Anything else?');
    const { steps } = await fixture.client.getRun(getUrlRunId(page));
    expect(steps.map(({ message }) => message)).toEqual([undefined, 'web-1', 'Noon.']);
    expect(await getChatLog(page).innerText()).toMatch(/It is down.*Which host.*web-1.*Since when.*Noon/s);
  });

  test('Run with a file starts one run, and a changed input starts another', async () => {
    const page = await openPlayground('reader');
    await page.getByLabel('Input (JSON)').fill('"lost-run"');
    await page.getByLabel('Attach files').setInputFiles(createUpload('hosts.csv', 'id\nweb-1\n'));
    await dropNextResponse(page, /\/reader\/runs/);
    await clickButton(page, 'Run');
    await waitForError(page);
    await clickButton(page, 'Run');
    await waitForText(getOutcomeCard(page), 'Read.');
    expect(await countRuns('reader', 'lost-run')).toBe(1);

    await dropNextResponse(page, /\/reader\/runs/);
    await clickButton(page, 'Run');
    await waitForError(page);
    await page.getByLabel('Input (JSON)').fill('"lost-run, changed"');
    await Promise.all([page.waitForResponse(/\/conversation/), clickButton(page, 'Run')]);
    expect(await countRuns('reader', 'lost-run')).toBe(3);
  });

  test("a first message whose response was lost is not in another customer's history", async () => {
    const page = await openPlayground('helper');
    await dropNextResponse(page, /\/helper\/runs/);
    await sendMessage(page, 'private');
    await waitForError(page);
    await page.getByLabel('Start from').selectOption('b.json');
    await completeTurn(page, 'other', 'First: other');
  });
});

describe('conversations', () => {
  test('another sample or context starts a new session, and the chat shows a banner', async () => {
    const page = await openPlayground('helper');
    await completeTurn(page, 'one', 'First: one');
    await page.getByLabel('Input (JSON)').fill('{ "customer": "c-100", "message": "Reformatted" }');
    await completeTurn(page, 'two', 'Second: two');

    await page.getByLabel('Start from').selectOption('b.json');
    await waitForText(page, 'your next message starts a new session');
    await completeTurn(page, 'three', 'First: three');
    expect(await getChatLog(page).innerText()).toMatch(/^New session/);
    await page.getByLabel('Context').fill('{ "account": "other" }');
    await completeTurn(page, 'four', 'First: four');
    expect(await getChatLog(page).innerText()).not.toContain('three');
  });

  test('a reload and the list of earlier conversations restore a conversation with its form', async () => {
    const page = await openPlayground('helper');
    await page.getByLabel('Context').fill('{ "tenant": "bookshop" }');
    await completeTurn(page, 'restored', 'First: restored');
    await page.reload();
    await waitForText(getChatLog(page), 'First: restored');
    await completeTurn(page, 'again', 'Second: again');

    await clickButton(page, 'New conversation');
    await page.getByLabel('Context').fill('');
    await completeTurn(page, 'unrelated', 'First: unrelated');
    await page.getByText('Earlier conversations').click();
    await page.getByRole('link', { name: 'restored' }).click();
    await waitForText(getChatLog(page), 'Second: again');
    await completeTurn(page, 'last', 'Third: last');
    await expectAccessible(page);
  });

  test('a reloaded dry-run chat is still a dry run, and reports that it has no history', async () => {
    const page = await openPlayground('helper');
    await page.getByLabel('Dry run').check();
    await completeTurn(page, 'one', 'First: one');
    await page.reload();
    await waitForText(getChatLog(page), 'First: one');
    await completeTurn(page, 'two', 'First: two');
    await waitForText(getChatLog(page), 'The agent did not receive the earlier messages');
  });

  test('New conversation offers to keep or cancel a waiting write', async () => {
    const page = await openPlayground('blocker');
    const abandonPendingWrite = async (hostId, choice) => {
      await sendMessage(page, hostId);
      await page.getByRole('button', { name: 'Approve', exact: true }).waitFor();
      const runId = getUrlRunId(page);
      await clickButton(page, 'New conversation');
      await clickButton(page.getByRole('dialog'), 'Go back');
      await clickButton(page, 'New conversation');
      await clickButton(page.getByRole('dialog'), choice);
      await waitForText(page, 'Say something');
      return (await fixture.client.getRun(runId)).status;
    };
    expect(await abandonPendingWrite('cancelled-host', 'Cancel it')).toBe('cancelled');
    expect(await abandonPendingWrite('kept-host', 'Keep it waiting')).not.toBe('cancelled');
    await page.getByRole('link', { name: /^Approvals/ }).click();
    await waitForText(page, 'kept-host');
  });

  test('at 320 px, the chat precedes the form, renders Markdown, and its buttons do not move', async () => {
    const page = await openPlayground('blocker', { viewport: { width: 320, height: 700 } });
    await getMessageField(page).waitFor();
    const countPositions = await trackButtonPositions(page, ['Send', 'New conversation', 'Run']);
    await sendMessage(page, 'moving-host');
    await page.getByRole('button', { name: 'Approve', exact: true }).waitFor();
    const countCardPositions = await trackButtonPositions(page, ['Approve']);
    await waitForText(getChatLog(page), 'A call needs approval');
    expect(await countCardPositions()).toEqual({ Approve: 1 });
    expect(await countPositions()).toEqual({ Send: 1, 'New conversation': 1, Run: 1 });
    expect(await getChatLog(page).locator('.markdown strong').innerText()).toBe('Blocking');
    const [chatBox, formBox] = [
      await getChatLog(page).boundingBox(),
      await page.getByLabel('Start from').boundingBox(),
    ];
    expect(chatBox.y).toBeLessThan(formBox.y);
    await expectAccessible(page);

    await clickButton(page, 'Approve');
    const reply = getChatLog(page).locator('.markdown', { hasText: 'Blocked.' });
    await reply.waitFor();
    expect((await reply.boundingBox()).y).toBeGreaterThan((await getChatLog(page).boundingBox()).y);
  });

  test('a later approval card does not take the position of one that another user decided', async () => {
    const page = await openPlayground('multi-blocker', { viewport: { width: 1280, height: 900 } });
    const getCard = (hostId) => page.getByRole('region', { name: /^Approval of/ }).filter({ hasText: hostId });
    await sendMessage(page, 'Block all.');
    const approveButton = getCard('first-host').getByRole('button', { name: 'Approve', disabled: false });
    const { x, y } = await approveButton.boundingBox();
    const cardBox = await getCard('first-host').boundingBox();

    const runId = getUrlRunId(page);
    await fixture.client.decide(runId, 'c1', { approved: false });
    await getCard('second-host').getByRole('button', { name: 'Approve', disabled: false }).waitFor();
    await page.mouse.click(x + 10, y + 10);
    expect(await getCard('first-host').boundingBox()).toEqual(cardBox);
    expect((await fixture.client.getApproval(runId, 'c2')).status).toBe('pending');

    await clickButton(page, 'Show the latest');
    const [footerBox, logBox] = [
      await getCard('second-host').locator('footer').boundingBox(),
      await getChatLog(page).boundingBox(),
    ];
    expect(footerBox.y + footerBox.height).toBeLessThan(logBox.y + logBox.height);
    expect(footerBox.y).toBeGreaterThan(logBox.y);
  });

  test('the support-chat script reads "order #1001" and "Refund order 1001", and an opened call stays in position', async () => {
    const page = await openPlayground('support-chat');
    await completeTurn(page, 'Where is order #1001?', 'That order is shipped.');
    await waitForText(getChatLog(page), 'Succeeded');
    const callRow = getChatLog(page).locator('.call > summary');
    const readRowBox = () => page.evaluate(() => new Promise(requestAnimationFrame)).then(() => callRow.boundingBox());
    await callRow.focus();
    const rowBox = await readRowBox();
    await page.keyboard.press('Enter');
    await waitForText(getChatLog(page), 'Arguments');
    expect(await readRowBox()).toEqual(rowBox);
    await sendMessage(page, 'Refund order 1001');
    await waitForText(getChatLog(page), 'refund_order');
  });
});

describe('attachments', () => {
  test("the form's files are sent with the next message only, and again from that run", async () => {
    const page = await openPlayground('helper');
    await page.getByLabel('Attach files').setInputFiles(createUpload('form.csv', 'id\nweb-1\n'));
    await page.getByLabel('Attach', { exact: true }).setInputFiles(createUpload('chat.csv', 'id\nweb-2\n'));
    await completeTurn(page, 'files', 'First: files');
    const firstRunId = getUrlRunId(page);
    await completeTurn(page, 'none', 'Second: none');
    expect((await readAttachments(firstRunId)).map(({ name }) => name)).toEqual(['form.csv', 'chat.csv']);
    expect(await readAttachments(getUrlRunId(page))).toEqual([]);

    const [, expiredId] = (await fixture.client.getInput(firstRunId)).attachments;
    await page.route(`**/files/${expiredId}*`, (route) => route.fulfill({ status: 404 }));
    await page.reload();
    await waitForText(getChatLog(page), 'Second: none');
    await page.getByLabel('Start from').selectOption(firstRunId);
    await waitForText(page, new RegExp(`No longer available.*${expiredId}`));
    await clickButton(page, 'Run');
    await waitForText(getChatLog(page), 'Third: files');
    const files = await readAttachments(getUrlRunId(page));
    expect(await Promise.all(files.map((file) => file.text()))).toEqual(['id\nweb-1\n']);
  });

  test.each([
    ['Windows-1252', 'windows-1252', Buffer.from('name\ncaf\xe9 \x80\n', 'latin1')],
    ['UTF-16 LE', 'utf-16le', Buffer.from('\ufeffname\ncafé €\n', 'utf16le')],
  ])('a %s file runs once its charset is chosen, which clears the error', async (label, charset, bytes) => {
    const page = await openPlayground('reader');
    await page.getByLabel('Attach files').setInputFiles(createUpload('menu.csv', bytes));
    await clickButton(page, 'Run');
    await waitForText(page, 'menu.csv is not UTF-8 text. Choose its charset');
    await page.getByLabel('Charset of menu.csv').selectOption({ label });
    await page.getByRole('alert').waitFor({ state: 'detached' });
    await clickButton(page, 'Run');
    await waitForText(getOutcomeCard(page), 'Succeeded');
    expect((await readAttachments(getUrlRunId(page)))[0].type).toContain(`charset=${charset}`);
  });

  test('a file that changed on disk after it was attached is reported as changed', async () => {
    const page = await openPlayground('reader');
    const path = join(fixture.directory, 'hosts.csv');
    writeFileSync(path, 'id\n');
    await page.getByLabel('Attach files').setInputFiles(path);
    await waitForText(page, '3 B');
    writeFileSync(path, 'id\nweb-1\n');
    await clickButton(page, 'Run');
    await waitForText(page.getByRole('alert'), 'hosts.csv was changed or deleted after you attached it');
  });
});
