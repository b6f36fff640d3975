import { expect, it } from '@jest/globals';
import { buildApprovalLink } from '../../../lib/runs/approval-link.ts';
import { createRefundAgent, serveApi, WAIT_OPTIONS } from '../../support/api.ts';

async function createPendingApproval(input) {
  const { refundServer, agent } = await createRefundAgent(input);
  const api = await serveApi({ agent });
  const { runId } = await api.admin.runAgent('agent', {}, WAIT_OPTIONS);
  return { ...api, refundServer, runId, link: buildApprovalLink(api.url, await api.runtime.runs.read(runId), 'c1') };
}

async function openLink(link, form) {
  const response = await fetch(link, form && { method: 'POST', body: new URLSearchParams(form) });
  return [response.status, (await response.text()).match(/<h1>(.*)<\/h1>/)[1]];
}

it('shows the exact arguments with markup escaped, and records no decision on GET', async () => {
  const { link, admin, runId } = await createPendingApproval({ order: '<script>alert(1)</script>\u202e' });
  const response = await fetch(link);
  const page = await response.text();
  expect(page).toContain('&lt;script&gt;alert(1)&lt;/script&gt;\\u202e');
  expect(page).toContain('private-account');
  expect(page).not.toContain('<script');
  expect(Object.fromEntries(response.headers)).toMatchObject({
    'content-security-policy': expect.stringContaining("default-src 'none'"),
    'referrer-policy': 'no-referrer',
    'cache-control': 'no-store',
  });
  expect((await admin.getRun(runId)).status).toBe('waiting');
});

it.each([
  ['approve', 'approved', 1],
  ['deny', 'denied', 0],
])('accepts only one decision: %s', async (decision, expectedDecision, requestCount) => {
  const { link, admin, runId, refundServer } = await createPendingApproval();
  expect((await openLink(link, {}))[0]).toBe(400);
  expect(await openLink(link, { decision, comment: 'Café' })).toEqual([
    200,
    expect.stringMatching(new RegExp(expectedDecision, 'i')),
  ]);
  expect(await openLink(link, { decision: 'approve', name: 'operator' })).toEqual([
    409,
    'Your decision was not recorded',
  ]);
  expect(await openLink(link)).toEqual([200, expect.stringMatching(new RegExp(`^${expectedDecision}`, 'i'))]);
  const { steps } = await admin.getRun(runId, WAIT_OPTIONS);
  expect(steps[0].toolCalls[0].approval).toMatchObject({
    decision: expectedDecision,
    by: 'approval link',
    comment: 'Café',
  });
  expect(refundServer.requests).toHaveLength(requestCount);
});

it('returns 404 for a forged link and 410 for an expired link', async () => {
  const { link, runId, clock, refundServer } = await createPendingApproval();
  const approveForm = { decision: 'approve' };
  for (const forgedLink of [link.slice(0, -1), link.replace('/c1/', '/c2/'), link.replace(runId, 'other')]) {
    expect(await openLink(forgedLink, approveForm)).toEqual([404, 'This link is not valid']);
  }
  clock.offsetMs = 20 * 24 * 3600_000;
  for (const form of [undefined, approveForm])
    expect(await openLink(link, form)).toEqual([410, 'This link has expired']);
  expect(refundServer.requests).toEqual([]);
});

it('returns 410 if the run has ended', async () => {
  const { link, admin, runId } = await createPendingApproval();
  await admin.cancel(runId);
  expect(await openLink(link, { decision: 'approve' })).toEqual([410, 'This request was withdrawn']);
});
