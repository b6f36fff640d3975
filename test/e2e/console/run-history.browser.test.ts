import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { MODEL } from '../../support/agent.ts';
import { startHttpServer } from '../../support/server.ts';
import { waitUntil } from '../../support/wait-until.ts';
import { clickButton, expectAccessible, getOutcomeCard, openConsole, waitForText } from './browser.ts';
import { MARKUP, openConsoleFixture } from './console-fixture.ts';

const calculator = { tool: { type: 'calculator' }, input: { expression: '1' } };
const createWriteTool = (url, fields) => ({
  type: 'http',
  method: 'POST',
  url,
  allowPrivate: true,
  description: 'Isolates a host.',
  ...fields,
});
const createAgentFiles = (name, definition, replies) => ({
  [`agents/${name}.yaml`]: { model: MODEL, task: 'Respond.', ...definition },
  [`agents/${name}.script.yaml`]: { replies },
});
const createWriterFiles = (url, toolFields) =>
  createAgentFiles('writer', { tools: { isolate: createWriteTool(url, toolFields) } }, [
    { calls: [{ tool: 'isolate' }] },
    { text: 'Finished.' },
  ]);
const getTimeline = (page) => page.locator('.timeline');
const getTotal = (page, name) => page.locator('.totals > div', { hasText: name }).locator('dd').innerText();

test('a run that is cancelled during a write shows its result, one duration, and a later label and resume', async () => {
  const writeResponse = Promise.withResolvers();
  const server = await startHttpServer(() => writeResponse.promise);
  const fixture = await openConsoleFixture(createWriterFiles(server.url, { approval: 'never' }));
  const { runId } = await fixture.client.runAgent('writer');
  await waitUntil(() => expect(server.requests).toHaveLength(1));
  const page = await openConsole(fixture, `runs/${runId}`);

  await page.getByLabel('Why you cancel or resume').fill('The wrong host.');
  await page.getByRole('button', { name: 'Cancel run' }).dblclick({ delay: 150 });
  await waitForText(getOutcomeCard(page), '1 write may or may not have happened');
  const resolveButton = page.getByRole('button', { name: 'It happened' });
  const resolveBox = await resolveButton.boundingBox();
  writeResponse.resolve({ isolated: true });
  await getTimeline(page).getByText('OK', { exact: true }).waitFor();
  expect(await page.getByText('may or may not').count()).toBe(0);
  await waitForText(page, 'The write has succeeded.');
  expect([await resolveButton.boundingBox(), await resolveButton.isDisabled()]).toEqual([resolveBox, true]);
  expect(await getTimeline(page).innerText()).toMatch(/Run cancelled by \S+.*\d:\d\d.*The wrong host\./s);
  expect((await fixture.client.getRun(runId)).timeline.map(({ type }) => type)).toEqual(['end']);

  await waitUntil(async () => expect((await fixture.client.listRuns()).runs[0].needsAttention).toBe(false));
  const duration = await getTotal(page, 'Duration');
  await waitForText((await openConsole(fixture, 'runs')).getByRole('table'), `${duration} ·`);

  await fixture.client.sendFeedback(runId, { label: 'benign' });
  await waitForText(page.getByRole('region', { name: 'Feedback' }), 'benign');
  await fixture.client.resume(runId, { comment: 'The right host after all.' });
  await waitForText(getOutcomeCard(page), 'Finished.');
  await page.getByLabel('Why you cancel or resume').and(page.locator(':disabled')).waitFor();
  expect(await getTimeline(page).innerText()).toMatch(/Run resumed by \S+.*The right host after all\./s);
});

test("a child agent's approved write that gets a 403 is shown on the workflow's page and in the list", async () => {
  const server = await startHttpServer((_, response) => response.writeHead(403).end('Access denied'));
  const fixture = await openConsoleFixture({
    ...createWriterFiles(server.url),
    'agents/respond.yaml': { steps: ['first', 'second'].map((id) => ({ id, agent: 'writer' })) },
  });
  const { runId } = await fixture.client.runWorkflow('respond', {}, { wait: 30 });
  const page = await openConsole(fixture, `runs/${runId}`);
  await clickButton(page, 'Approve');
  await waitUntil(async () => expect((await fixture.client.getRun(runId)).pending[0].id).toBe('second:c1'));
  await fixture.client.decide(runId, 'second:c1', { approved: false, comment: 'It would fail too.' });

  await waitForText(getOutcomeCard(page), 'Succeeded with 2 warnings');
  expect(await getOutcomeCard(page).innerText()).toMatch(/\(first:c1\) failed: .*403.*\(second:c1\) was denied/s);
  expect(await getOutcomeCard(page).locator('.success').count()).toBe(0);
  expect(await getTimeline(page).innerText()).toMatch(
    /isolate \(first:c1\) approved by \S+.*isolate \(second:c1\) denied by \S+.*It would fail too\./s,
  );
  expect(await getTimeline(page).getByText('OK', { exact: true }).count()).toBe(0);
  await expectAccessible(page);
  await page.getByRole('link', { name: 'Runs', exact: true }).first().click();
  await waitForText(page.getByRole('row', { name: /^respond/ }), 'Succeeded with 2 warnings');
});

test('the timeline and the graph show a switch, a skipped step, a waived approval and a retry', async () => {
  const server = await startHttpServer(({ url }, response) =>
    url === '/flaky' && server.requests.length === 1 ? response.writeHead(409).end('Locked') : {},
  );
  const flakyStep = {
    id: 'flaky',
    tool: createWriteTool(`${server.url}/flaky`, { approval: { unless: "input.severity == 'high'" } }),
    retry: { maxTries: 2, wait: '1s' },
  };
  const fixture = await openConsoleFixture({
    'agents/route.yaml': {
      steps: [
        {
          id: 'rank',
          switch: '{{input.severity}}',
          cases: { high: [flakyStep], low: [{ id: 'note', ...calculator }] },
        },
        { id: 'page', if: 'input.isOnCall', ...calculator },
      ],
    },
  });
  const { runId } = await fixture.client.runWorkflow('route', { input: { severity: 'high' } }, { wait: 30 });
  const page = await openConsole(fixture, `runs/${runId}`);
  await page.getByText('Graph', { exact: true }).click();
  const graph = page.getByRole('region', { name: 'Path of the run' });
  await graph.waitFor();

  expect(await getTimeline(page).getByRole('heading').allInnerTexts()).toEqual([
    'rank: took case high',
    'flaky',
    'page: skipped',
  ]);
  expect(await getTimeline(page).innerText()).toMatch(
    /\{\{input\.severity\}\} was "high".*2 attempts.*Attempt 2, a retry after .*409.*not met: input\.isOnCall/s,
  );
  expect(await getTotal(page, 'Steps')).toBe('1');
  await getOutcomeCard(page).getByRole('heading', { name: 'Succeeded', exact: true }).waitFor();
  expect(await graph.innerText()).toMatch(/Took high.*"high".*flaky\s+OK.*note\s+Not run.*Skipped.*input\.isOnCall/s);
  expect(await graph.locator('.visited > .branch-label').allInnerTexts()).toEqual(['high']);
  await page.getByText('Approval waived').last().click();
  await waitForText(page, "The rule unless: input.severity == 'high' waived the approval.");
  await expectAccessible(page);
});

test('a model retry is shown with its cause', async () => {
  const fixture = await openConsoleFixture(createAgentFiles('throttled', {}, [{ error: 'throttled' }]));
  const { runId } = await fixture.client.runAgent('throttled');
  const page = await openConsole(fixture, `runs/${runId}`);
  await waitForText(getTimeline(page), /Retrying the model call \(attempt \d\)/);
  await waitForText(getTimeline(page), 'Model call failed (model_throttled)');
  expect(await page.getByText('Waiting for the model').count()).toBe(0);
});

test('an answer is rendered as safe Markdown, and an attachment is downloaded under its name', async () => {
  const answer = [
    '## Summary',
    '**Benign** &amp; `closed`',
    '| Host | Port |\n|---|--:|\n| web-1 | 22 |',
    '1. First\n2. Second',
    '```\n<raw> &amp;\n```',
    MARKUP,
    '![chart](https://example.com/leak.png)',
    '[https://bank.example](https://example.com/a) [script](javascript:void(0)) [user](https://a.example@example.com)',
  ].join('\n\n');
  const pathologicalTexts = [
    '_a*'.repeat(10_000),
    '> '.repeat(5000),
    `${'|a'.repeat(3000)}\n${'|-'.repeat(3000)}${'\na'.repeat(9000)}`,
  ];
  const fixture = await openConsoleFixture({
    ...createAgentFiles('author', {}, [{ text: answer }]),
    'agents/echo.yaml': { steps: [{ id: 'sum', ...calculator }], result: '{{input}}' },
  });
  const { file } = await fixture.client.uploadFile({ name: 'hosts.csv', bytes: Buffer.from('host\nweb-1\n') });
  const { runId } = await fixture.client.runAgent('author', { attachments: [file] }, { wait: 30 });
  const page = await openConsole(fixture, `runs/${runId}`);
  const markdown = getOutcomeCard(page).locator('.markdown');
  await markdown.getByRole('cell', { name: 'web-1' }).waitFor();
  expect(await markdown.locator('strong, code, li, pre').allInnerTexts()).toEqual([
    'Benign',
    'closed',
    'First',
    'Second',
    '<raw> &amp;',
  ]);
  for (const text of ['Benign & closed', MARKUP, '[Image: chart] (https://example.com/leak.png)', 'javascript:void'])
    expect(await markdown.innerText()).toContain(text);
  expect(await markdown.locator('img, b').count()).toBe(0);
  expect(await markdown.locator('a').evaluateAll((links) => links.map((a) => [a.href, a.text, a.rel]))).toEqual([
    ['https://example.com/a', 'https://example.com/a', 'noopener noreferrer'],
  ]);

  await page.getByText('Input', { exact: true }).click();
  await waitForText(page, 'hosts.csv');
  const [download] = await Promise.all([page.waitForEvent('download'), clickButton(page, 'Download')]);
  expect([download.suggestedFilename(), readFileSync(await download.path(), 'utf8')]).toEqual([
    'hosts.csv',
    'host\nweb-1\n',
  ]);

  const singleLineText = 's3:*,ec2:* __init__.py';
  const input = [singleLineText, ...pathologicalTexts.map((text) => `${text}\n`)];
  const echoRun = await fixture.client.runWorkflow('echo', { input }, { wait: 30 });
  await page.goto(`${fixture.url}/#/runs/${echoRun.runId}`);
  await waitForText(getOutcomeCard(page), '_a*_a*');
  await waitForText(getOutcomeCard(page), singleLineText);
  expect(
    await getOutcomeCard(page)
      .getByRole('button', { name: /Show more/ })
      .count(),
  ).toBe(3);
  const textRun = await fixture.client.runWorkflow('echo', { input: singleLineText }, { wait: 30 });
  await page.goto(`${fixture.url}/#/runs/${textRun.runId}`);
  await waitForText(page, textRun.runId);
  await waitForText(getOutcomeCard(page), singleLineText);
});

test.each([1280, 320])('at %i px, no control moves while steps, requests and an answer arrive', async (width) => {
  const server = await startHttpServer((_, response) => response.writeHead(500).end());
  const tool = createWriteTool(server.url);
  const fixture = await openConsoleFixture(
    createAgentFiles('writer', { tools: { isolate: tool, revoke: { ...tool, url: `${server.url}/revoke` } } }, [
      { calls: [{ tool: 'isolate' }] },
      { text: 'A line.\n\n'.repeat(20), calls: [{ tool: 'revoke' }] },
      { text: 'The answer.\n\n'.repeat(20) },
    ]),
  );
  const { runId } = await fixture.client.runAgent('writer', {}, { wait: 30 });
  const page = await openConsole(fixture, `runs/${runId}`, { viewport: { width, height: 5000 } });
  const getButton = (name, container = page) => container.getByRole('button', { name, exact: true });
  const getCard = (toolName) => page.getByRole('region', { name: new RegExp(`^Approval of ${toolName}`) });
  const boxes = new Map();
  const recordBoxes = async (...locators) => {
    for (const locator of locators) boxes.set(locator, await locator.boundingBox());
  };
  const expectBoxesUnchanged = async () => {
    for (const [locator, box] of boxes)
      expect([String(locator), await locator.boundingBox()]).toEqual([String(locator), box]);
  };

  await getButton('Approve').waitFor();
  await recordBoxes(...['Cancel run', 'Resume', 'Save label'].map((name) => getButton(name)), getCard('isolate'));
  await recordBoxes(getTimeline(page).getByText('isolate', { exact: true }));
  await clickButton(page, 'Approve');
  await getButton('Deny', getCard('revoke')).waitFor();
  await expectBoxesUnchanged();
  await recordBoxes(getButton('It happened'), getCard('revoke'));
  await clickButton(page, 'It did not happen');
  await waitForText(page, 'recorded that it did not happen');
  await expectBoxesUnchanged();
  await clickButton(page, 'Cancel run');
  await waitForText(getOutcomeCard(page), 'Cancelled');
  await expectBoxesUnchanged();
  await clickButton(page, 'Resume');
  await waitForText(getOutcomeCard(page), 'A call needs approval');
  await fixture.client.decide(runId, 'c2', { approved: false, comment: 'Not this key.' });
  await waitForText(getOutcomeCard(page), 'The answer.');
  await expectBoxesUnchanged();
});
