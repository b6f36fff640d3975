import { expect, test } from '@jest/globals';
import { buildApprovalLink } from '../../../lib/runs/approval-link.ts';
import { serveApi, WAIT_OPTIONS } from '../../support/api.ts';
import { createHttpTool, createReplyScript } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { clickButton, expectAccessible, openTab, waitForText } from './browser.ts';

const FINDING_EVENT = {
  source: 'aws.guardduty',
  'detail-type': 'GuardDuty Finding',
  detail: {
    id: 'finding-1',
    accountId: '111122223333',
    region: 'eu-west-1',
    severity: 8,
    type: 'CryptoCurrency:EC2/BitcoinTool.B!DNS',
    title: 'An instance queries a mining domain',
    resource: { resourceType: 'Instance', instanceDetails: { instanceId: 'i-0123456789abcdef0' } },
  },
};

async function openApprovalLink(handleWrite) {
  const server = await startHttpServer(handleWrite);
  const approval = { message: 'Isolate {{args.id}}?' };
  const calls = [{ tool: 'isolate', input: { id: 'i-0123456789abcdef0' } }];
  const { admin, url, runtime } = await serveApi({
    responder: {
      triggers: [{ type: 'guardduty' }],
      tools: { isolate: createHttpTool(`${server.url}/instances/{id}/isolate`, { method: 'POST', approval }) },
      script: createReplyScript({ text: 'It queried a <b>mining</b> pool.', calls }, { text: 'Done.' }),
    },
  });
  const [{ runId }] = await admin.sendEvent(FINDING_EVENT);
  await admin.getRun(runId, WAIT_OPTIONS);
  const page = await openTab(buildApprovalLink(url, await runtime.runs.read(runId), 'c1'));
  return { admin, runId, server, page };
}

const waitForHeading = (page, name) => page.getByRole('heading', { level: 1, name, exact: true }).waitFor();

test("the link's page shows the finding and the request, updates with the write's status, and shows a 403 as a failure", async () => {
  const writeResponse = Promise.withResolvers();
  const { admin, runId, server, page } = await openApprovalLink(async (_request, response) => {
    await writeResponse.promise;
    return response.writeHead(403).end('Not allowed');
  });
  const text = await page.locator('main').innerText();
  for (const expectedText of [
    'Isolate i-0123456789abcdef0?',
    'An instance queries a mining domain',
    '111122223333',
    'eu-west-1',
    'high',
    'It queried a <b>mining</b> pool.',
    `${server.url}/instances/i-0123456789abcdef0/isolate`,
    'Expires in 3 days',
  ])
    expect(text).toContain(expectedText);
  await expectAccessible(page);

  await page.getByLabel('Your name').fill('approver');
  await page.getByLabel('Your name').press('Enter');
  await clickButton(page, 'Approve');
  await waitForHeading(page, 'Approved, and in progress');
  writeResponse.resolve();
  await waitForHeading(page, 'Approved, but the call failed');
  await waitForText(page, 'HTTP 403 Forbidden: Not allowed');
  await waitForText(page, 'Approved by approval link (unverified name: approver).');
  await expectAccessible(page);

  const response = await page.reload();
  expect([response.request().method(), response.headers().refresh]).toEqual(['GET', undefined]);
  expect((await admin.getApproval(runId, 'c1')).outcome.status).toBe('error');
  expect(server.requests).toHaveLength(1);
});

test("the link's page accepts a duplicate form submission, and reports to another approver that a decision was not recorded", async () => {
  const { page, server } = await openApprovalLink(() => ({}));
  const form = { decision: 'deny', name: 'operator' };
  for (let count = 0; count < 2; count++)
    expect(await (await page.request.post(page.url(), { form })).text()).toContain('<h1>Denied</h1>');

  await page.getByLabel('Your name').fill('approver');
  await clickButton(page, 'Approve');
  await waitForHeading(page, 'Your decision was not recorded');
  await waitForText(page, 'Denied by approval link (unverified name: operator).');
  expect(server.requests).toEqual([]);
});
