import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { handleStartState } from '../../../lib/engine/agent/start.ts';
import { buildRunEvent } from '../../../lib/engine/lifecycle/run-event.ts';
import { storeRun } from '../../../lib/engine/lifecycle/submit.ts';
import { listEarlierRuns } from '../../../lib/engine/tool-calls/earlier-runs.ts';
import { exportCase } from '../../../lib/evals/export.ts';
import { MODEL } from '../../support/agent.ts';
import { createRefundAgent, WAIT_OPTIONS } from '../../support/api.ts';
import { REPOSITORY_ROOT } from '../../support/cli.ts';
import { listMarkers } from '../../support/command-model.ts';
import { createHttpTool, createReplyScript, createToolCallReply, listToolCalls } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { buildAgent, listStoredMarkers, serveTenantApi } from '../../support/tenants.ts';

const ACME_REQUEST = { context: { tenant: 'acme' } };
const GLOBEX_REQUEST = { context: { tenant: 'globex' } };
const MEMORY_SETTINGS = { memory: { session: true, longTerm: true } };

const findFileId = (result) => /file_[\da-f]{32}/.exec(JSON.stringify(result))[0];
const expectStatus = (request, status) => expect(request).rejects.toMatchObject({ status });
const uploadText = async (client, text, tenant) =>
  (await client.uploadFile({ name: 'a.txt', bytes: Buffer.from(text), tenant })).file;

/** `runForMarkers` runs an agent or workflow, and returns the markers that the model received. */
async function serveAgents(definitions, options) {
  const api = await serveTenantApi(definitions, options);
  return { ...api, runForMarkers: async (...request) => listMarkers((await api.runToEnd(...request)).text) };
}

describe('sessions and memory', () => {
  test('in the support-chat example, a provided session id is scoped to its tenant and customer', async () => {
    const { memory } = parse(readFileSync(join(REPOSITORY_ROOT, 'agents/support-chat.yaml'), 'utf8'));
    const { runForMarkers, backend } = await serveAgents({ chat: buildAgent({ memory }) });
    const runAsCustomer = (tenant, customerId, message, sessionId = 'conv-1') =>
      runForMarkers('chat', message, { context: { tenant, customerId }, sessionId });
    await runAsCustomer('bookshop', 'c-100', 'marker_address');
    await runAsCustomer('bookshop', 'c-100', 'marker_default', '');
    expect(await runAsCustomer('bikeshop', 'c-999', 'Hello')).toEqual([]);
    expect(await runAsCustomer('bookshop', 'c-200', 'Hello')).toEqual([]);
    expect(await runAsCustomer('bookshop', 'c-200', 'Hello', 'bookshop/c-100')).toEqual([]);
    expect(await runAsCustomer('bookshop', 'c-100', 'Hello')).toEqual(['marker_address']);

    const context = { tenant: 'bookshop', customerId: 'c-100' };
    expect((await backend.getSession('chat', 'conv-1', { context })).turns).toHaveLength(2);
    await expect(backend.getSession('chat', 'conv-1', { tenant: 'bookshop' })).rejects.toThrow('?context=');
  });

  test("by default, sessions, memories and earlier runs are isolated between one caller's tenants", async () => {
    const { runForMarkers, backend } = await serveAgents({ a: buildAgent(MEMORY_SETTINGS) });
    await runForMarkers('a', 'marker_turn SAVE(marker_note)', { ...ACME_REQUEST, sessionId: 's' });
    for (const otherRequest of [GLOBEX_REQUEST, {}])
      expect(await runForMarkers('a', 'RECALL() SEARCH(marker_)', { ...otherRequest, sessionId: 's' })).toEqual([]);
    expect(await runForMarkers('a', 'RECALL()', ACME_REQUEST)).toEqual(['marker_note', 'marker_turn']);

    await backend.deleteSession('a', 's', { tenant: 'globex' });
    await expectStatus(backend.getSession('a', 's', { tenant: 'globex' }), 404);
    expect((await backend.getSession('a', 's', { tenant: 'acme' })).turns).toHaveLength(1);
  });

  test("a memory scope and a step's sessionId use the unmasked value of a redacted field", async () => {
    const redactedFields = ['email'];
    const { runForMarkers } = await serveAgents({
      a: buildAgent({ redact: redactedFields, memory: { longTerm: { scope: '{{input.email}}' } } }),
      b: buildAgent({ memory: { session: true } }),
      flow: {
        redact: redactedFields,
        steps: [{ id: 'b', agent: 'b', sessionId: 'user-{{input.email}}' }],
        result: '{{steps.b.text}}',
      },
    });
    const [annRequest, bobRequest] = ['ann', 'bob'].map((name) => ({ input: { email: `${name}@example.com` } }));
    for (const [name, message] of [
      ['a', 'RECALL()'],
      ['flow', 'Hello'],
    ]) {
      await runForMarkers(name, 'marker_ann', annRequest);
      expect(await runForMarkers(name, message, bobRequest)).toEqual([]);
      expect(await runForMarkers(name, message, annRequest)).toEqual(['marker_ann']);
    }
  });

  test.each([null, '', ' ', '[redacted]', {}])(
    'a session id with the part %j resolves to no session',
    async (thread) => {
      const id = 'slack-{{input.thread}}';
      const { runForMarkers } = await serveAgents({
        a: buildAgent({ memory: { session: { id } } }),
        b: buildAgent({ memory: { session: true } }),
        flow: { steps: [{ id: 'b', agent: 'b', sessionId: id }], result: '{{steps.b.text}}' },
      });
      for (const name of ['a', 'flow']) {
        await runForMarkers(name, 'marker_first', { input: { thread } });
        expect(await runForMarkers(name, 'marker_second', { input: { thread } })).toEqual(['marker_second']);
      }
    },
  );

  test.each(['{{input.a}}-{{input.b}}', '{{input.a}}{{input.b}}'])('the parts of %s do not collide', async (id) => {
    const { runForMarkers } = await serveAgents({ a: buildAgent({ memory: { session: { id } } }) });
    await runForMarkers('a', 'marker_first', { input: { a: '1-2', b: '-3' } });
    expect(await runForMarkers('a', 'Hello', { input: { a: '1', b: id.includes('-') ? '2--3' : '-2-3' } })).toEqual([]);
    expect(await runForMarkers('a', 'Hello', { input: { a: '1-2', b: '-3' } })).toEqual(['marker_first']);
  });

  test('a provided sessionId requires no value for session.id, but an invalid value or tenant disables the session', async () => {
    const { runForMarkers, backend } = await serveAgents({
      a: buildAgent({ memory: { session: { id: '{{context.user}}' } } }),
    });
    await runForMarkers('a', 'marker_first', { sessionId: 's' });
    expect(await runForMarkers('a', 'Hello', { sessionId: 's' })).toEqual(['marker_first']);
    for (const [context, expectedError] of [
      [{ user: null }, 'reads {{context.user}}'],
      [{ user: 'u', tenant: { id: 'acme' } }, 'add a "tenant" template'],
    ]) {
      const result = await backend.runAgent(
        'a',
        { input: { say: 'marker_lost' }, context, sessionId: 's' },
        { wait: 30 },
      );
      expect(result).toMatchObject({ status: 'succeeded', sessionError: expect.stringContaining(expectedError) });
      expect(await runForMarkers('a', 'Hello', { context, sessionId: 's' })).toEqual([]);
    }
  });

  test("a workflow's step with an unresolved tenant runs with no session", async () => {
    const { runForMarkers } = await serveAgents({
      a: buildAgent({ memory: { session: true } }),
      flow: { steps: [{ id: 'a', agent: 'a', sessionId: 's' }], result: '{{steps.a.text}}' },
    });
    await runForMarkers('flow', 'marker_first', { context: { tenant: null } });
    expect(await runForMarkers('flow', 'marker_second', { context: { tenant: null } })).toEqual(['marker_second']);
  });

  test("a session route that omits a session's tenant or scope is rejected, and deletes nothing", async () => {
    const { runForMarkers, backend } = await serveAgents({
      plain: buildAgent({ memory: { session: true } }),
      user: buildAgent({ memory: { session: { id: '{{context.user}}' } } }),
      pair: buildAgent({ memory: { session: { id: '{{context.tenant}}-{{context.user}}' } } }),
    });
    const context = { tenant: 'acme', user: 'u-1' };
    for (const [name, sessionId, id, owner] of [
      ['plain', 's', 's', {}],
      ['user', undefined, 'u-1', {}],
      ['user', 's', 's', { tenant: 'acme' }],
      ['user', 's', 's', { context: { tenant: 'acme' } }],
      ['user', 's', 's', { context: { user: 'u-1' } }],
      // The tenant "acme-u" with the user "1" has this id too.
      ['pair', undefined, 'acme-u-1', {}],
    ]) {
      await runForMarkers(name, 'marker_kept', { context, sessionId });
      await expectStatus(backend.getSession(name, id, owner), 400);
      await expectStatus(backend.deleteSession(name, id, owner), 400);
      expect((await backend.getSession(name, id, { context })).turns).not.toHaveLength(0);
    }
    await runForMarkers('plain', 'Hello', { context, sessionId: 'unused', dryRun: true });
    await backend.deleteSession('plain', 'unused');
    await expectStatus(backend.getSession('plain', 'unused'), 404);
  });

  test.each([
    ['{{context.user}}', 'u-1', { context: { user: 'u-1' } }],
    ['{{context.user}}', 's', { sessionId: 's' }],
    ['{{context.tenant}}/{{context.user}}', 'acme/u-1', { context: { tenant: 'acme', user: 'u-1' } }],
    ['{{input.a}}-{{input.b}}', '1-2-3', { input: { a: '1-2', b: '3' } }],
  ])('with the id template %s, the session routes require only the id %s', async (template, id, request) => {
    const { runForMarkers, backend } = await serveAgents({ a: buildAgent({ memory: { session: { id: template } } }) });
    await runForMarkers('a', 'marker_other', { context: { tenant: 'globex', user: 'u-2' }, sessionId: id });
    await runForMarkers('a', 'marker_own', request);
    expect((await backend.getSession('a', id)).turns).toMatchObject([{ input: { say: 'marker_own' } }]);
    await backend.deleteSession('a', id);
    expect(await runForMarkers('a', 'Hello', request)).toEqual([]);
    const otherSession = await backend.getSession('a', id, { context: { tenant: 'globex', user: 'u-2' } });
    expect(otherSession.turns).toMatchObject([{ input: { say: 'marker_other' } }]);
  });

  test.each(['SAVE(note)', 'SEARCH(note)'])('%s fails with an error if the tenant is unresolved', async (message) => {
    const { runToEnd } = await serveAgents({ a: buildAgent({ ...MEMORY_SETTINGS, tenant: '{{context.org}}' }) });
    const result = await runToEnd('a', message);
    expect(listToolCalls(result)).toMatchObject([{ status: 'error', output: expect.stringContaining('its tenant') }]);
  });

  test('a search of earlier runs reports "truncated" at its limit of other tenants\' rows', async () => {
    const { runToEnd, runtime } = await serveAgents({ a: buildAgent() });
    const runIds = [];
    for (const request of [ACME_REQUEST, GLOBEX_REQUEST, GLOBEX_REQUEST, ACME_REQUEST])
      runIds.push((await runToEnd('a', 'Hi', request)).runId);
    const currentRun = await runtime.runs.read(runIds[3]);
    const listIds = (limit) => Array.fromAsync(listEarlierRuns(runtime, currentRun, limit), (run) => run.runId ?? run);
    expect(await listIds(2)).toEqual([runIds[3], runIds[0]]);
    expect(await listIds(1)).toEqual([runIds[3], 'truncated']);
  });

  test("an export contains the session's earlier turns if the context comes from credentials", async () => {
    const { runToEnd, createIdentityClient } = await serveAgents({ a: buildAgent({ memory: { session: true } }) });
    const request = { client: createIdentityClient({ name: 'ann', ...ACME_REQUEST }), sessionId: 's' };
    await runToEnd('a', 'Hi', request);
    const { yaml, warnings } = await exportCase(request.client, (await runToEnd('a', 'Bye', request)).runId);
    expect(warnings).toEqual([]);
    expect(parse(yaml).cases[0].history[0]).toEqual({ role: 'user', text: '{"say":"Hi"}' });
  });
});

describe('run tenant', () => {
  test('`tenant` is in the run result and run summary, unless it is redacted', async () => {
    const { runToEnd, backend, runtime } = await serveAgents({
      a: buildAgent(),
      b: buildAgent({ tenant: '{{input.email}}', redact: ['email'] }),
    });
    expect((await runToEnd('a', 'Hi', { context: { tenantId: 7 } })).tenant).toBe('7');
    const { runId } = await runToEnd('b', 'Hi', { input: { email: 'ann@example.com' } });
    expect((await backend.listRuns({ tenant: '7' })).runs).toMatchObject([{ agent: 'a', tenant: '7' }]);
    const { runs } = await backend.listRuns({ tenant: 'ann@example.com' });
    expect(runs).toMatchObject([{ runId }]);
    expect(JSON.stringify([runs, (await runtime.runs.read(runId)).records])).not.toContain('ann@');
    await expectStatus(backend.listRuns({ tenant: '' }), 400);
  });

  test("a child run inherits its workflow's tenant, or resolves its own template if the workflow has none", async () => {
    const { runToEnd, backend } = await serveAgents({
      a: buildAgent({ tenant: '{{input.org}}' }),
      flow: { steps: [{ agent: 'a' }] },
    });
    await runToEnd('flow', 'Hi', { ...ACME_REQUEST, input: { org: 'other' } });
    await runToEnd('flow', 'Hi', { input: { org: 'own' } });
    expect((await backend.listRuns({ agent: 'a' })).runs.map(({ tenant }) => tenant)).toEqual(['own', 'acme']);
  });

  test('a directly started execution resolves `tenant` from its context', async () => {
    const { runtime, catalog } = await serveAgents({ a: buildAgent() });
    const services = { ...runtime, getDeployedDefinition: async () => catalog.get('a') };
    const { runId } = await handleStartState(services, {
      agent: 'a',
      execution: 'e',
      request: { input: { say: 'Hi' }, ...ACME_REQUEST },
    });
    expect((await runtime.runs.read(runId)).created.tenant).toBe('acme');
  });

  test('a run that is triggered by a run event inherits `tenant`', async () => {
    const triggers = [{ type: 'eventbridge', pattern: { source: ['stepagent'], detail: { agent: ['a'] } } }];
    const { runToEnd, backend, runtime } = await serveAgents({
      a: buildAgent(),
      b: buildAgent({ task: 'Go.', triggers }),
    });
    const event = buildRunEvent(await runtime.runs.read((await runToEnd('a', 'Hi', ACME_REQUEST)).runId));
    expect(event.detail.tenant).toBe('acme');
    const [{ runId }] = await backend.sendEvent(event);
    expect((await backend.getRun(runId, WAIT_OPTIONS)).tenant).toBe('acme');
  });

  test('webhook alerts with the same id start one run per tenant, and a redelivery is detected', async () => {
    const alert = { id: '{{input.id}}', account: '{{input.account}}' };
    const triggers = [{ type: 'webhook', verify: { token: { secret: 'key' } }, alert }];
    const { backend } = await serveAgents(
      { a: buildAgent({ tenant: '{{alert.account}}', task: 'Go.', triggers }) },
      { env: { KEY: 'token' } },
    );
    const outcomes = [];
    for (const account of ['111', '222', '111'])
      outcomes.push(
        ...(await backend.webhook('a', JSON.stringify({ id: 1, account }), { authorization: 'Bearer token' })),
      );
    expect(outcomes.map(({ outcome }) => outcome)).toEqual(['started', 'started', 'redelivered']);
  });
});

describe('files', () => {
  test("a file's tenant is set by its upload, by its first attachment, or by the run that created it", async () => {
    const { runToEnd, runForMarkers, backend } = await serveAgents({ a: buildAgent() });
    const taggedFile = await uploadText(backend, 'marker_file', 'acme');
    const untaggedFile = await uploadText(backend, 'marker_file');
    const generatedFile = findFileId(await runToEnd('a', 'WRITE(marker_file)', ACME_REQUEST));
    await runForMarkers('a', 'Read', { ...ACME_REQUEST, attachments: [untaggedFile] });
    const { runId } = await runToEnd('a', 'Hi', GLOBEX_REQUEST);
    for (const file of [taggedFile, untaggedFile, generatedFile]) {
      for (const otherRequest of [GLOBEX_REQUEST, {}])
        await expectStatus(runForMarkers('a', 'Read', { ...otherRequest, attachments: [file] }), 400);
      for (const query of [{}, { tenant: 'globex' }, { runId }]) await expectStatus(backend.getFile(file, query), 404);
      expect(await (await backend.getFile(file, { tenant: 'acme' })).text()).toBe('marker_file');
      expect(await runForMarkers('a', 'Read', { ...ACME_REQUEST, attachments: [file] })).toEqual(['marker_file']);
    }
  });

  test("a task or user message that references another tenant's file is rejected", async () => {
    const { runToEnd, backend } = await serveAgents({
      a: buildAgent({ task: ['Read.', { file: '{{input.file}}' }] }),
      b: buildAgent({ interactive: true }),
    });
    const file = await uploadText(backend, 'marker_file', 'acme');
    expect((await runToEnd('a', '', { ...GLOBEX_REQUEST, input: { file } })).error.code).toBe('invalid_input');
    const { runId } = await backend.runAgent('b', { ...GLOBEX_REQUEST, input: { say: 'Hi' } }, WAIT_OPTIONS);
    await expectStatus(backend.sendMessage(runId, { text: 'Read.', attachments: [file] }), 400);
  });
});

describe('tenant-restricted credentials', () => {
  test.each([
    ['tenantId', {}],
    ['org', { tenant: '{{context.org}}' }],
  ])(
    'with the claim %s, cannot specify or read another tenant, even as the same user with every permission',
    async (claim, rule) => {
      const { agent } = await createRefundAgent();
      const api = await serveAgents({ a: buildAgent({ ...MEMORY_SETTINGS, ...rule }), refund: { ...agent, ...rule } });
      const [acmeClient, globexClient, malformedClaimClient] = ['acme', 'globex', ['acme']].map((tenant) =>
        api.createIdentityClient({ name: 'ann', context: { [claim]: tenant } }),
      );
      const file = await uploadText(acmeClient, 'text');
      await api.runToEnd('a', 'Hi', { client: acmeClient, sessionId: 's' });
      const { runId, pending } = await acmeClient.runAgent('refund', {}, WAIT_OPTIONS);

      for (const otherClient of [globexClient, malformedClaimClient]) {
        expect((await otherClient.listRuns()).runs).toEqual([]);
        expect((await otherClient.listApprovals()).approvals).toEqual([]);
        for (const method of ['getRun', 'getInput', 'cancel', 'deleteRun'])
          await expectStatus(otherClient[method](runId), 404);
        await expectStatus(otherClient.decide(runId, pending[0].id, { approved: true }), 404);
        await expectStatus(otherClient.getFile(file), 404);
        await expectStatus(otherClient.listRuns({ tenant: 'acme' }), 403);
        await expectStatus(otherClient.getSession('a', 's', { tenant: 'acme' }), 403);
        await expectStatus(otherClient.getSession('a', 's', { context: { [claim]: 'acme' } }), 400);
        await expectStatus(otherClient.getFile(file, { tenant: 'acme' }), 403);
        await expectStatus(uploadText(otherClient, 'text', 'acme'), 403);
        await expectStatus(otherClient.deleteTenant('acme'), 403);
        await expectStatus(otherClient.sendEvent({}), 403);
      }
      await expectStatus(globexClient.getSession('a', 's'), 404);
      expect((await acmeClient.getSession('a', 's')).turns).toHaveLength(1);
      expect(await (await acmeClient.getFile(file)).text()).toBe('text');
      expect((await api.createIdentityClient({ name: 'staff', context: {} }).listRuns()).runs).toHaveLength(2);
    },
  );

  test('cannot select another tenant through the input', async () => {
    const { createIdentityClient, runToEnd } = await serveAgents({ a: buildAgent({ tenant: '{{input.org}}' }) });
    const client = createIdentityClient({ name: 'ann', ...ACME_REQUEST });
    await expectStatus(runToEnd('a', 'Hi', { client, input: { org: 'globex' } }), 403);
    expect((await runToEnd('a', 'Hi', { client, input: { org: 'acme' } })).tenant).toBe('acme');
  });
});

test('tenantDailyCostUsd stops only the runs of the tenant that exceeds it, until the next day', async () => {
  const model = { id: MODEL, price: { input: 0, output: 1e6 } };
  const { runToEnd, clock } = await serveAgents({ a: buildAgent({ model, limits: { tenantDailyCostUsd: 0.5 } }) });
  const stopReasons = [];
  for (const request of [ACME_REQUEST, ACME_REQUEST, GLOBEX_REQUEST, {}, { context: { tenant: null } }])
    stopReasons.push((await runToEnd('a', 'Hi', request)).stopReason);
  expect(stopReasons).toEqual(['done', 'budget', 'done', 'done', 'budget']);
  clock.offsetMs = 24 * 3600_000;
  expect((await runToEnd('a', 'Hi', ACME_REQUEST)).stopReason).toBe('done');
});

describe('DELETE /tenants/{tenant}', () => {
  test('deletes all data of one tenant, cancels its open runs, and is idempotent', async () => {
    const { agent, refundServer } = await createRefundAgent();
    const triggers = [
      { type: 'eventbridge', pattern: { source: ['test'] }, dedupe: { key: '{{input.source}}', window: '1h' } },
    ];
    const api = await serveAgents({
      a: buildAgent(MEMORY_SETTINGS),
      flow: { steps: [{ agent: 'refund' }] },
      refund: agent,
      alerts: buildAgent({ tenant: '{{input.org}}', triggers }),
    });
    const { backend, createIdentityClient, runToEnd, runForMarkers } = api;
    for (const tenant of ['acme', 'globex']) {
      const [marker, context] = [`marker_${tenant}`, { tenant }];
      await uploadText(backend, marker, tenant);
      const attachments = [await uploadText(backend, marker)];
      await runToEnd('a', `WRITE(${marker}) SAVE(${marker})`, { context, attachments, sessionId: 's' });
      // A saved memory remains after the run that saved it is deleted.
      await backend.deleteRun(
        (await runToEnd('a', `SAVE(${marker})`, { context, client: createIdentityClient({ name: 'b' }) })).runId,
      );
      await backend.runWorkflow('flow', { context, input: marker }, WAIT_OPTIONS);
      for (const id of [1, 2]) await backend.sendEvent({ source: 'test', org: tenant, say: marker, detail: { id } });
    }
    await expectStatus(createIdentityClient({ name: 'b', permissions: ['run', 'approve'] }).deleteTenant('acme'), 403);
    const remainingRuns = (await backend.listRuns({ tenant: 'globex' })).runs;

    await backend.deleteTenant('acme');
    expect(await listStoredMarkers(api)).toEqual(['marker_globex']);
    await backend.deleteTenant('acme');
    expect((await backend.listRuns()).runs.map(({ runId }) => runId)).toEqual(remainingRuns.map(({ runId }) => runId));
    expect(refundServer.requests).toEqual([]);
    expect(await runForMarkers('a', 'RECALL() SEARCH(marker_)', { ...ACME_REQUEST, sessionId: 's' })).toEqual([]);
    expect(await runForMarkers('a', 'RECALL()', GLOBEX_REQUEST)).toEqual(['marker_globex']);
  });

  test('returns 202 while a write is in progress, and 204 after it has ended', async () => {
    const [requestReceived, deferredResponse] = [Promise.withResolvers(), Promise.withResolvers()];
    const server = await startHttpServer(() => {
      requestReceived.resolve();
      return deferredResponse.promise;
    });
    const tools = { post: createHttpTool(server.url, { method: 'POST', approval: 'never' }) };
    const { backend, sendRequest } = await serveAgents(
      { a: { tools, script: createReplyScript(createToolCallReply('post'), { text: 'Done.' }) } },
      { maxWaitMs: 1 },
    );
    const { runId } = await backend.runAgent('a', ACME_REQUEST);
    await requestReceived.promise;
    const response = await sendRequest('/tenants/acme', { method: 'DELETE', token: '{"name":"operator"}' });
    expect([response.status, await response.json()]).toEqual([202, { finished: false }]);
    expect((await backend.getRun(runId)).status).toBe('cancelled');
    deferredResponse.resolve({});
    await backend.deleteTenant('acme');
    await expectStatus(backend.getRun(runId), 404);
  });

  test('continues from its cursor after a request reaches its deadline', async () => {
    const statuses = [];
    const wrapFetch = (app) => async (request) => {
      const response = await app.fetch(request);
      statuses.push(response.status);
      return response;
    };
    const { backend, runtime, catalog } = await serveAgents(
      { a: buildAgent() },
      { maxWaitMs: 0, createFetchHandler: wrapFetch },
    );
    for (let index = 0; index < 110; index++) {
      const request = {
        id: `run${index}`,
        caller: 'backend',
        input: {},
        ...(index % 2 ? ACME_REQUEST : GLOBEX_REQUEST),
      };
      await storeRun(runtime, catalog.get('a'), request);
    }
    await backend.deleteTenant('acme');
    expect(statuses).toEqual([202, 204]);
    const { runs } = await backend.listRuns({ limit: 100 });
    expect(runs.map(({ tenant }) => tenant)).toEqual(Array(55).fill('globex'));
  });
});
