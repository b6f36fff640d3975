import { expect, jest, test } from '@jest/globals';
import { createApi } from '../../../lib/api/app.ts';
import { createJwtIdentityResolver } from '../../../lib/api/identity/jwt.ts';
import { verifySignedRequest } from '../../../lib/triggers/webhook-verification.ts';
import { WAIT_OPTIONS } from '../../support/api.ts';
import { startHttpServer } from '../../support/server.ts';
import { APPROVER, getMessageText, listButtons, SLACK_ENV, signSlackRequest } from '../../support/slack.ts';
import { waitUntil } from '../../support/wait-until.ts';
import { serveResponder } from './support.ts';

test('concurrent and repeated clicks decide once, as the Slack user, and the message shows the outcome', async () => {
  const { slack, admin, writes, startWaitingRun, clickButton, waitForText } = await serveResponder();
  const { runId, message } = await startWaitingRun();
  const responses = await Promise.all([1, 2, 3].map(() => clickButton(message, 'approve')));
  expect(responses.map(({ status }) => status)).toEqual([200, 200, 200]);
  await waitForText('Approved by approver (Slack U0APPROVER).\nThe call succeeded.');
  await clickButton(message, 'deny');

  await waitUntil(() => expect(slack.ephemeralTexts).toHaveLength(3));
  expect(slack.ephemeralTexts.at(-1)).toContain('already approved by approver');
  expect(listButtons(slack.messages[0])).toEqual([]);
  expect((await admin.getApproval(runId, 'c1')).decision.by).toBe('approver (Slack U0APPROVER)');
  expect(writes).toHaveLength(1);
});

test('a click needs no token in an API that requires a JWT', async () => {
  const issuer = await startHttpServer((_request, response) => response.writeHead(500).end());
  const { slack, runtime, catalog, startWaitingRun, waitForText } = await serveResponder();
  const jwtApi = createApi({
    services: runtime,
    getCatalog: () => catalog,
    readSecret: runtime.getSecret,
    identifyCaller: createJwtIdentityResolver({ issuer: issuer.url, audience: 'api' }),
  });
  const { message } = await startWaitingRun();
  expect((await jwtApi.request('/approvals')).status).toBe(401);
  expect((await jwtApi.request('/slack/interactions', slack.buildClick(message, 'approve'))).status).toBe(200);
  await waitForText('The call succeeded.');
});

test('a click that is not signed, not recent, not a button or not by an approver decides nothing', async () => {
  const { slack, admin, startWaitingRun, clickButton, sendInteraction } = await serveResponder();
  const { runId, message } = await startWaitingRun();
  const click = slack.buildClick(message, 'approve');
  const nowSeconds = Math.floor(Date.now() / 1000);
  const signBody = (body) => ({ method: 'POST', body, headers: signSlackRequest(body, SLACK_ENV.SLACK_SIGNING) });
  const rejectedRequests = [
    { ...click, headers: {} },
    { ...click, body: click.body.replace('approver', 'operator') },
    slack.buildClick(message, 'approve', { secret: 'another-secret' }),
    slack.buildClick(message, 'approve', { timestamp: nowSeconds - 360 }),
    slack.buildClick(message, 'approve', { timestamp: nowSeconds + 360 }),
    ...['', 'payload=%7B', 'payload=null', 'payload={"type":"block_actions","actions":[7]}'].map(signBody),
  ];
  for (const request of rejectedRequests) expect((await sendInteraction(request)).status).toBe(401);
  expect(slack.ephemeralTexts).toEqual([]);

  // A user can change their name, so only the id is checked.
  const response = await clickButton(message, 'approve', { user: { ...APPROVER, id: 'U0OPERATOR' } });
  expect(response.status).toBe(200);
  await waitUntil(() => expect(slack.ephemeralTexts).toEqual([expect.stringMatching(/U0OPERATOR.*"approvers"/)]));
  expect((await admin.getApproval(runId, 'c1')).status).toBe('pending');
  expect(slack.messages[0]).toEqual(message);
});

test("one target's signing secret cannot decide the call of another tool", async () => {
  const { slack, admin, startWaitingRun, clickButton } = await serveResponder({
    reply: { calls: [{ tool: 'isolate' }, { tool: 'comment' }] },
    env: { OTHER_SIGNING: 'other-secret' },
    createDefinitions({ tools: { isolate }, script }, { createTarget }) {
      const notify = { slack: createTarget({ channel: 'C0OTHERTEAM', signingSecret: { secret: 'other-signing' } }) };
      return { responder: { script, tools: { isolate, comment: { ...isolate, approval: { notify } } } } };
    },
  });
  const { runId } = await startWaitingRun();
  const [isolateMessage, commentMessage] = structuredClone(slack.messages).sort((a, b) =>
    a.channel.localeCompare(b.channel),
  );
  const secret = 'other-secret';
  expect((await clickButton(isolateMessage, 'approve', { secret })).status).toBe(401);
  await clickButton(commentMessage, 'approve', { secret, editValue: (value) => value.replace('"c2"', '"c1"') });
  await waitUntil(() =>
    expect(slack.messages.map(getMessageText)).toContainEqual(expect.stringMatching(/^This request/)),
  );
  expect((await admin.getApproval(runId, 'c1')).status).toBe('pending');

  await clickButton(commentMessage, 'deny', { secret });
  await waitUntil(async () => expect((await admin.getApproval(runId, 'c2')).status).toBe('denied'));
});

test('a click returns 200 while table writes are blocked, and its decision is recorded after the response', async () => {
  const runAfterResponse = jest.fn();
  const { runtime, admin, startWaitingRun, clickButton } = await serveResponder({ runAfterResponse });
  const { runId, message } = await startWaitingRun();
  const stall = Promise.withResolvers();
  const putItem = runtime.table.put.bind(runtime.table);
  runtime.table.put = (...args) => stall.promise.then(() => putItem(...args));

  expect((await clickButton(message, 'deny')).status).toBe(200);
  expect((await admin.getApproval(runId, 'c1')).status).toBe('pending');
  stall.resolve();
  await runAfterResponse.mock.calls[0][0];
  expect((await admin.getApproval(runId, 'c1')).status).toBe('denied');
});

test('a click that cannot be recorded tells its user to click again', async () => {
  const { slack, runtime, startWaitingRun, clickButton } = await serveResponder();
  const { message } = await startWaitingRun();
  jest.spyOn(runtime.runs, 'append').mockRejectedValueOnce(new Error('The table is unavailable.'));
  await clickButton(message, 'approve');
  await waitUntil(() => expect(slack.ephemeralTexts).toEqual([expect.stringContaining('Click again')]));
});

test('a click after the expiry, or on a renewed request, decides nothing and corrects the message', async () => {
  const { slack, runtime, admin, clock, writes, startWaitingRun, clickButton, waitForText } = await serveResponder({
    approval: { expiresIn: '1m' },
  });
  const renewedRun = await startWaitingRun();
  await runtime.runs.append(await runtime.runs.read(renewedRun.runId), ({ calls }) => ({
    type: 'rescreened',
    callId: 'c1',
    approval: { ...calls.get('c1').approval, isRenewal: true },
  }));
  await clickButton(renewedRun.message, 'approve');
  await waitForText('c1@2 replaced this one');
  expect((await admin.getApproval(renewedRun.runId, 'c1@2')).status).toBe('pending');

  const expiredRun = await startWaitingRun();
  clock.offsetMs = 61_000;
  await clickButton(expiredRun.message, 'approve');
  await waitForText('Expired without a decision', 1);
  expect(slack.messages.flatMap(listButtons)).toEqual([]);
  expect(writes).toEqual([]);
});

test('a click on the message of a deleted run, or of an earlier run with the same id, replaces the message', async () => {
  const { slack, admin, clock, writes, startWaitingRun, clickButton, waitForText } = await serveResponder({
    reply: { calls: [{ tool: 'isolate' }] },
    createDefinitions: (responder) => ({
      responder: { ...responder, retention: '7d', script: () => ({ calls: [{ tool: 'isolate' }] }) },
    }),
  });
  const deletedRun = await startWaitingRun();
  await admin.cancel(deletedRun.runId);
  await waitForText('Withdrawn');
  await admin.deleteRun(deletedRun.runId);
  await clickButton(deletedRun.message, 'approve');
  await waitForText('its run was deleted');

  const earlierRun = await startWaitingRun({}, { idempotencyKey: 'finding-1' });
  await admin.cancel(earlierRun.runId, WAIT_OPTIONS);
  await waitForText('Withdrawn', 1);
  clock.offsetMs = 8 * 86_400_000;
  const laterRun = await startWaitingRun({}, { idempotencyKey: 'finding-1' });
  expect(laterRun).toMatchObject({ runId: earlierRun.runId, status: 'waiting' });
  await clickButton(earlierRun.message, 'approve', { timestamp: Math.floor((Date.now() + clock.offsetMs) / 1000) });
  await waitForText('its run was deleted, or has expired', 1);
  expect(slack.messages.map((message) => listButtons(message).length)).toEqual([0, 0, 2]);
  expect(writes).toEqual([]);
});

test('a click on a message whose post lost its response decides the call, and both messages are updated', async () => {
  const { slack, startWaitingRun, clickButton, waitForText } = await serveResponder();
  slack.interceptCall = (_call, response) => {
    slack.interceptCall = undefined;
    response.end = () => response.destroy();
  };
  await startWaitingRun();
  expect(slack.messages).toHaveLength(2);
  await clickButton(slack.messages[0], 'deny');
  for (const index of [0, 1]) await waitForText('Denied by approver', index);
});

test("the signature in Slack's guide to verifying requests is accepted, and the loopback Slack reproduces it", async () => {
  const [secret, timestamp] = ['8f742231b10e8888abcd99yyyzzz85a5', 1531420618];
  const body =
    'token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow&channel_id=G8PSS9T3V&channel_name=foobar&user_id=U2CERLKJA&user_name=roadrunner&command=%2Fwebhook-collect&text=&response_url=https%3A%2F%2Fhooks.slack.com%2Fcommands%2FT1DC2JH3J%2F397700885554%2F96rGlfmibIGlgcZRskXaIFfN&trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447fce8b6703c';
  const headers = new Headers(signSlackRequest(body, secret, timestamp));
  expect(headers.get('x-slack-signature')).toBe('v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503');
  const services = { getSecret: async () => secret, now: () => timestamp * 1000 };
  expect(await verifySignedRequest(services, 'name', 'slack', { headers, body: Buffer.from(body) })).toBe('verified');
});
