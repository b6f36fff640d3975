import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { formatReportCsv } from '../../../lib/client/report-csv.ts';
import { TOKEN } from '../../support/dev.ts';
import { clickButton, openConsole, waitForText } from './browser.ts';
import { openStack } from './stack-fixture.ts';
import { openTriageFixture } from './triage-fixture.ts';

const getVolumeChart = (page) => page.getByRole('img', { name: /^Runs by verdict/ });

test('through dev --stack at 320 px, the overview matches the API, links to runs and downloads CSV', async () => {
  const fixture = await openTriageFixture();
  const runs = [
    await fixture.sendAlert('x'.repeat(200), 'benign', { host: 'y'.repeat(200) }),
    await fixture.sendAlert('Missed', 'benign'),
    await fixture.sendAlert('=1+1', 'malicious'),
  ];
  const stack = await openStack(async ({ url, method, body }, response) => {
    const apiResponse = await fetch(fixture.url + url.replace(/^\/v1\/as\/\w+/, ''), {
      method,
      headers: { authorization: `Bearer ${TOKEN}`, 'content-type': 'application/json' },
      body: method === 'POST' ? body : undefined,
    });
    response.writeHead(apiResponse.status, { 'content-type': 'application/json' }).end(await apiResponse.text());
  });
  await stack.client.sendFeedback(runs[1].runId, { label: 'malicious' });
  await stack.client.sendFeedback(runs[2].runId, { label: 'malicious' });
  const page = await openConsole(stack, 'overview', { viewport: { width: 320, height: 700 } });
  expect(await page.getByRole('region', { name: 'Key metrics' }).innerText()).toMatch(
    /Runs\s+3\s.*Labelled\s+2\s+Agreement\s+50%/s,
  );

  await page.getByLabel('Group by').selectOption('Title');
  await waitForText(page.getByRole('table', { name: 'Groups' }), '=1+1');
  const [download] = await Promise.all([page.waitForEvent('download'), clickButton(page, 'Download groups as CSV')]);
  const csv = readFileSync(await download.path(), 'utf8');
  expect(csv).toBe(formatReportCsv(await fixture.client.getReport({ groupBy: 'title' })));
  expect(csv).toContain("\n'=1+1,");

  const confusionTable = page.getByRole('table', { name: 'Confusion table' });
  await confusionTable
    .getByRole('row', { name: /^benign/ })
    .getByRole('link')
    .click();
  await waitForText(page, /^1 run$/);
  await waitForText(page.getByRole('table'), 'Missed');

  const expectedTextByRoute = {
    overview: 'Download groups as CSV',
    runs: '3 runs',
    [`runs/${runs[0].runId}`]: 'Save label',
    incidents: '3 incidents',
    [`incidents/${runs[0].incidentId}`]: 'Alerts, oldest first',
    review: 'Agree: benign',
    'agents/assessor': 'backtest assessor --since 30d --labelled --stack Agents',
  };
  for (const [route, text] of Object.entries(expectedTextByRoute)) {
    await page.goto(`${stack.url}/#/${route}`);
    await waitForText(page, text);
    expect([route, await page.evaluate('document.documentElement.scrollWidth')]).toEqual([route, 320]);
  }
});

test('the charts handle no data, one day, gaps and 20 verdicts', async () => {
  const fixture = await openTriageFixture();
  const page = await openConsole(fixture, 'overview');
  await waitForText(page, 'No cost was recorded.');
  expect(await getVolumeChart(page).count()).toBe(0);

  const { createdAt } = await fixture.runFreeText('constructor');
  const day = createdAt.slice(0, 10);
  await page.goto(`${fixture.url}/#/overview?since=${day}&until=${day}`);
  await getVolumeChart(page).waitFor();
  expect(await getVolumeChart(page).locator('rect').allTextContents()).toEqual([`${day}, constructor: 1`]);

  // The API cannot create runs in the past, so these days are derived from its report.
  const report = await fixture.client.getReport();
  const verdicts = Object.fromEntries(Array.from({ length: 20 }, (_, index) => [`verdict-${index}`, 1]));
  const days = [
    { ...report.days[0], day: '2027-01-01', runCount: 20, verdicts, agreement: 0 },
    { ...report.days[0], day: '2027-01-10', runCount: 10, verdicts: {}, agreement: null },
  ];
  const json = { ...report, since: '2027-01-01', until: '2027-01-10', runCount: 30, verdicts, days };
  await page.route(/\/report\b/, (route) => route.fulfill({ json }));
  await page.goto(`${fixture.url}/#/overview`);
  await waitForText(page, '2027-01-01 to 2027-01-10');
  const bars = await getVolumeChart(page)
    .locator('rect')
    .evaluateAll((rects) =>
      rects.map((rect) => [rect.textContent, ...['x', 'height'].map((name) => rect.getAttribute(name))]),
    );
  expect(bars.slice(4)).toEqual([
    ['2027-01-01, verdict-4: 1', '1.400%', '5.000%'],
    ['2027-01-01, Other verdicts: 15', '1.400%', '75.000%'],
    ['2027-01-10, No verdict: 10', '91.400%', '50.000%'],
  ]);
  expect(await page.locator('circle').allTextContents()).toEqual(['2027-01-01, Agreement with labels: 0%']);
  await page.getByText('Numbers by day').click();
  await waitForText(page.getByRole('table', { name: 'Numbers by day' }), 'verdict-19');
});

test('the overview shows `incomplete` until a repeated request completes, and shows `omittedGroupCount`', async () => {
  const fixture = await openTriageFixture();
  await fixture.sendAlert('Port probe', 'benign');
  const page = await openConsole(fixture, 'agents');
  // The API sets these fields only for more runs than a test can create.
  const overrides = { incomplete: true, omittedGroupCount: 1234 };
  await page.route(/\/report\b/, async (route) =>
    route.fulfill({ json: { ...(await (await route.fetch()).json()), ...overrides } }),
  );
  await page.goto(`${fixture.url}/#/overview`);
  await waitForText(page, 'Omits 1,234 more groups.');
  const banners = page.getByText('Some runs are not counted yet.');
  expect(await banners.count()).toBe(2);

  overrides.incomplete = undefined;
  await clickButton(banners.first(), 'Continue counting');
  await banners.nth(1).waitFor({ state: 'detached' });
  await clickButton(banners, 'Continue counting');
  await banners.waitFor({ state: 'detached' });
});
