import { createHmac } from 'node:crypto';
import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { describe, expect, test } from '@jest/globals';
import { DELIVERY_CONCURRENCY, deliverMatchesConcurrently } from '../../../lib/triggers/delivery-order.ts';
import { buildTriggerInputs } from '../../../lib/triggers/trigger-inputs.ts';
import { MAX_FOR_EACH_ITEMS } from '../../../lib/triggers/webhook.ts';
import { serveApi } from '../../support/api.ts';
import { compileTriggerManifest } from './support.ts';

const SECRET_REFERENCE = { secret: 'hook-key' };
const TOKEN_VERIFICATION = { token: SECRET_REFERENCE };
const FORM_HEADERS = { 'content-type': 'application/x-www-form-urlencoded' };

async function serveWebhook(trigger, secret = 'k3y') {
  const triggers = [trigger].flat().map((fields) => ({ type: 'webhook', verify: TOKEN_VERIFICATION, ...fields }));
  const api = await serveApi({ hook: { triggers, script: () => ({ text: 'Done.' }) } }, { env: { HOOK_KEY: secret } });
  const postWebhook = async (body, headers) => {
    const text = typeof body === 'string' ? body : JSON.stringify(body);
    const response = await api.sendRequest('/hooks/hook', { token: secret, body: text, headers });
    return { status: response.status, ...(await response.json()) };
  };
  const readCreatedRecords = ({ deliveries }) =>
    Promise.all(deliveries.map(async ({ runId }) => (await api.runtime.runs.read(runId)).created));
  const setClock = (epochSeconds) => Object.assign(api.clock, { offsetMs: epochSeconds * 1000 - Date.now() });
  return { ...api, postWebhook, readCreatedRecords, setClock };
}

const listOutcomes = ({ deliveries }) => deliveries.map(({ outcome }) => outcome);

describe('forEach', () => {
  const trigger = { forEach: 'input.alerts', where: "input.state != 'resolved'", alert: { id: '{{input.key}}' } };
  const alerts = [{ key: 'a' }, { key: 'b', state: 'resolved' }, { key: 'c' }];

  test('each item is the input of its own run, with its own filters and id', async () => {
    const { postWebhook, readCreatedRecords } = await serveWebhook(trigger);
    const response = await postWebhook({ alerts });
    expect(listOutcomes(response)).toEqual(['started', 'skipped', 'started']);
    const createdRecords = await readCreatedRecords({ deliveries: response.deliveries.filter(({ runId }) => runId) });
    expect(createdRecords.map(({ input }) => input)).toEqual([{ key: 'a' }, { key: 'c' }]);
    expect(listOutcomes(await postWebhook({ alerts: [{ key: 'c' }, { key: 'd' }] }))).toEqual([
      'redelivered',
      'started',
    ]);
    expect(await postWebhook({ alerts: [] })).toEqual({ status: 202, deliveries: [] });
  });

  test('a result that is not a list, or is too long, gets status 400 and starts no run', async () => {
    const { postWebhook, admin } = await serveWebhook(trigger);
    for (const [body, expectedText] of [
      [{}, 'input.alerts, must return a list, but it matches nothing'],
      [{ alerts: { key: 'a' } }, 'a value of type object'],
      [{ alerts: Array(MAX_FOR_EACH_ITEMS + 1).fill({}) }, `501 items, which exceeds the limit of 500`],
    ])
      expect(await postWebhook(body)).toMatchObject({ status: 400, detail: expect.stringContaining(expectedText) });
    expect((await admin.listRuns()).runs).toEqual([]);
  });

  test.each([
    ['dedupe key', { dedupe: { key: '{{input.host}}', window: '1h' } }],
    ['incident', { incident: { entities: ['host'], window: '1h' } }],
  ])('items with the same %s are delivered in list order', async (_name, fields) => {
    const alert = { id: '{{input.key}}', type: 'scan', entities: { host: '{{input.host}}' } };
    const { postWebhook } = await serveWebhook({ forEach: 'input.alerts', alert, ...fields });
    const items = ['high', 'medium', 'low'].flatMap((severity) =>
      ['web-1', 'web-2'].map((host) => ({ key: `${host} ${severity}`, host, severity })),
    );
    const response = await postWebhook({ alerts: items });
    expect(listOutcomes(response)).toEqual(['started', 'started', ...Array(4).fill('repeat')]);
  });

  test('unrelated items are delivered concurrently, and updates of one alert sequentially', async () => {
    const manifest = compileTriggerManifest([{ type: 'webhook', verify: TOKEN_VERIFICATION, ...trigger }]);
    const measureConcurrency = async (keys) => {
      const matches = keys.map((key) => ({
        deployedDefinition: { manifest },
        triggers: manifest.triggers,
        input: { key },
      }));
      let activeCount = 0;
      const activeCounts = await deliverMatchesConcurrently(matches, async () => {
        activeCount++;
        await yieldToEventLoop();
        return activeCount--;
      });
      return Math.max(...activeCounts);
    };
    expect(await measureConcurrency(Array.from({ length: 40 }, (_, index) => index))).toBe(DELIVERY_CONCURRENCY);
    expect(await measureConcurrency(Array(40).fill('a'))).toBe(1);
  });

  test('the first trigger that can split a body receives it', async () => {
    const { postWebhook, readCreatedRecords } = await serveWebhook([{ forEach: 'input.alerts' }, {}]);
    expect(await readCreatedRecords(await postWebhook({ alerts: [1, 2] }))).toMatchObject([{ input: 1 }, { input: 2 }]);
    expect(await readCreatedRecords(await postWebhook({ key: 'a' }))).toMatchObject([{ input: { key: 'a' } }]);
  });

  test('the input of the run command is split too, unless it is one item', () => {
    const manifest = compileTriggerManifest([{ type: 'webhook', verify: TOKEN_VERIFICATION, ...trigger }]);
    expect(buildTriggerInputs(manifest, { alerts })).toMatchObject(
      alerts.map((input) => ({ input, alert: { id: input.key } })),
    );
    expect(buildTriggerInputs(manifest, alerts[0])).toMatchObject([{ input: alerts[0], alert: { id: 'a' } }]);
  });
});

test('a body with the form content type is parsed as a form, unless it is JSON', async () => {
  const { postWebhook, readCreatedRecords } = await serveWebhook({});
  for (const [body, expectedInput] of [
    ['text=caf%C3%A9+open&tag=a&tag=b&empty=', { text: 'café open', tag: ['a', 'b'], empty: '' }],
    [`payload=${encodeURIComponent('{"type":"block_actions"}')}`, { type: 'block_actions' }],
    ['payload=text', { payload: 'text' }],
    [' {"query": "a=b&c=d"}', { query: 'a=b&c=d' }],
  ])
    expect((await readCreatedRecords(await postWebhook(body, FORM_HEADERS)))[0].input).toEqual(expectedInput);
  expect(await postWebhook('{"query": "a=b"', FORM_HEADERS)).toMatchObject({ status: 400 });
  expect(await postWebhook('a=b', { 'content-type': 'application/json' })).toMatchObject({ status: 400 });
});

test("openapi.json describes a webhook's form body and the response to Slack's challenge", async () => {
  const { sendRequest } = await serveWebhook({});
  const { requestBody, responses } = (await (await sendRequest('/openapi.json')).json()).paths['/hooks/{name}'].post;
  expect(Object.keys(requestBody.content)).toEqual(['application/json', FORM_HEADERS['content-type']]);
  expect(responses[200].content['application/json'].schema.$ref).toMatch(/SlackChallenge$/);
});

describe('signature schemes', () => {
  const SECRET = `whsec_${Buffer.from('a key').toString('base64')}`;
  const computeSignature = (key, text, encoding) => createHmac('sha256', key).update(text).digest(encoding);
  /** Stripe and Standard Webhooks also sign with the previous key during rotation. */
  const SIGNERS = {
    slack: (body, timestamp) => ({
      'x-slack-request-timestamp': timestamp,
      'x-slack-signature': `v0=${computeSignature(SECRET, `v0:${timestamp}:${body}`, 'hex')}`,
    }),
    stripe: (body, timestamp) => ({
      'stripe-signature': `t=${timestamp},${['old', SECRET].map((key) => `v1=${computeSignature(key, `${timestamp}.${body}`, 'hex')}`)}`,
    }),
    'standard-webhooks': (body, timestamp, id) => ({
      'webhook-id': id,
      'webhook-timestamp': timestamp,
      'webhook-signature': ['old', 'a key']
        .map((key) => `v1,${computeSignature(key, `${id}.${timestamp}.${body}`, 'base64')}`)
        .join(' '),
    }),
  };
  const ID_FIELDS = { slack: 'event_id', stripe: 'id' };

  async function serveSignedWebhook(scheme, trigger) {
    const webhook = await serveWebhook({ verify: { hmac: SECRET_REFERENCE, scheme }, ...trigger }, SECRET);
    const signMessage = (id, fields, ageSeconds = 0) => {
      const body = JSON.stringify({ ...(scheme in ID_FIELDS && { [ID_FIELDS[scheme]]: id }), ...fields });
      return [body, SIGNERS[scheme](body, Math.floor(webhook.runtime.now() / 1000) - ageSeconds, id)];
    };
    return { ...webhook, signMessage };
  }

  test("the example in Slack's documentation is verified", async () => {
    const webhook = await serveWebhook(
      { verify: { hmac: SECRET_REFERENCE, scheme: 'slack' } },
      '8f742231b10e8888abcd99yyyzzz85a5',
    );
    const body =
      'token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow&channel_id=G8PSS9T3V&channel_name=foobar&user_id=U2CERLKJA&user_name=roadrunner&command=%2Fwebhook-collect&text=&response_url=https%3A%2F%2Fhooks.slack.com%2Fcommands%2FT1DC2JH3J%2F397700885554%2F96rGlfmibIGlgcZRskXaIFfN&trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447fce8b6703c';
    webhook.setClock(1531420618);
    const response = await webhook.postWebhook(body, {
      ...FORM_HEADERS,
      'x-slack-request-timestamp': '1531420618',
      'x-slack-signature': 'v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503',
    });
    expect(await webhook.readCreatedRecords(response)).toMatchObject([{ input: { command: '/webhook-collect' } }]);
  });

  test('the test vector of the Standard Webhooks libraries is verified', async () => {
    const webhook = await serveWebhook(
      { verify: { hmac: SECRET_REFERENCE, scheme: 'standard-webhooks' } },
      'whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw',
    );
    webhook.setClock(1614265330);
    const response = await webhook.postWebhook('{"test": 2432232314}', {
      'webhook-id': 'msg_p5jXN8AQM9LWM0D4loKWxJek',
      'webhook-timestamp': '1614265330',
      'webhook-signature': 'v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=',
    });
    expect(response.deliveries).toMatchObject([{ outcome: 'started', alertId: 'msg_p5jXN8AQM9LWM0D4loKWxJek' }]);
  });

  test.each(Object.keys(SIGNERS))('%s: a message starts one run, and only with a current signature', async (scheme) => {
    const { postWebhook, signMessage, clock } = await serveSignedWebhook(scheme);
    const [body, headers] = signMessage('m1', { attempt: 1 }, 200);
    const unverifiedResponse = { status: 401, detail: expect.stringContaining('does not contain') };
    expect(await postWebhook(body)).toMatchObject(unverifiedResponse);
    expect(await postWebhook(`${body} `, headers)).toMatchObject(unverifiedResponse);
    for (const ageSeconds of [310, -400])
      expect(await postWebhook(...signMessage('m1', {}, ageSeconds))).toMatchObject({
        status: 401,
        detail: expect.stringContaining('more than 5 minutes'),
      });

    expect(listOutcomes(await postWebhook(body, headers))).toEqual(['started']);
    expect(listOutcomes(await postWebhook(body, headers))).toEqual(['redelivered']);
    // Content is deduplicated for only an hour, and Stripe's `pending_webhooks` may differ in a retry.
    clock.offsetMs += 24 * 3600_000;
    expect(listOutcomes(await postWebhook(...signMessage('m1', { attempt: 2 })))).toEqual(['redelivered']);
    expect(listOutcomes(await postWebhook(...signMessage('m2', { attempt: 1 })))).toEqual(['started']);
  });

  test('each item of a signed message starts one run, even if the items are equal', async () => {
    const { postWebhook, signMessage } = await serveSignedWebhook('standard-webhooks', { forEach: 'input.alerts' });
    const message = { alerts: [{ name: 'a' }, { name: 'a' }] };
    expect(listOutcomes(await postWebhook(...signMessage('m1', message)))).toEqual(['started', 'started']);
    expect(listOutcomes(await postWebhook(...signMessage('m1', message, 60)))).toEqual(['redelivered', 'redelivered']);
  });

  test("Slack's challenge is answered only if it is signed, and starts no run", async () => {
    const { postWebhook, signMessage, admin } = await serveSignedWebhook('slack', { forEach: 'input.alerts' });
    const [body, headers] = signMessage(undefined, { type: 'url_verification', challenge: 'c1' });
    expect(await postWebhook(body)).toMatchObject({ status: 401 });
    expect(await postWebhook(body, headers)).toEqual({ status: 200, challenge: 'c1' });
    expect((await admin.listRuns()).runs).toEqual([]);
  });
});

test.each([
  [{ verify: { token: SECRET_REFERENCE, scheme: 'slack' } }, '"scheme" does not apply to "token"'],
  [
    { verify: { hmac: SECRET_REFERENCE, scheme: 'stripe', header: 'X-Sig' } },
    '"header" conflicts with the scheme stripe',
  ],
  [{ verify: { hmac: SECRET_REFERENCE, scheme: 'slack', prefix: '' } }, '"prefix" conflicts'],
  [{ verify: { hmac: SECRET_REFERENCE, scheme: 'github' } }, 'standard-webhooks'],
  [{ forEach: '{{input.alerts}}' }, '"forEach" is not valid JMESPath'],
  [{ forEach: 'alerts' }, '"forEach" reads "alerts"'],
  [{ alert: { entities: { user: '{{input.user}}' } } }, 'principal'],
  [{ alert: { entities: { host: ['input.host'] } } }, '"input.host" is not an entity of type host'],
])('the trigger %j does not compile', (fields, expectedText) => {
  expect(() => compileTriggerManifest([{ type: 'webhook', verify: TOKEN_VERIFICATION, ...fields }])).toThrow(
    expectedText,
  );
});
