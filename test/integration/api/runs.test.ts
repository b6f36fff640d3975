import { createHmac } from 'node:crypto';
import { describe, expect, it } from '@jest/globals';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { MAX_BODY_BYTES, MAX_DIRECT_FILE_BYTES } from '../../../lib/api/contract/limits.ts';
import { ROUTES } from '../../../lib/api/contract/routes.ts';
import { createTokenIdentityResolver } from '../../../lib/api/identity/token.ts';
import { ApiError, Client } from '../../../lib/client/index.ts';
import { replayRunLog } from '../../../lib/runs/log/replay.ts';
import { writeSummary } from '../../../lib/runs/projections/summaries.ts';
import { MAX_SCANNED_RUNS } from '../../../lib/runs/search/search-runs.ts';
import { collectEvents, createRefundAgent, createTextScript, serveApi, WAIT_OPTIONS } from '../../support/api.ts';
import { startHttpServer } from '../../support/server.ts';

const greetingAgent = { script: createTextScript('Hello there.') };
const slowAgent = { script: { replies: [{ text: 'Late.', delayMs: 1500 }] } };
const expectApiError = (promise, status) => expect(promise).rejects.toMatchObject({ name: 'ApiError', status });

describe('POST /agents/{name}/runs', () => {
  it('returns 202 immediately, and 200 with ?wait=', async () => {
    const { sendRequest, admin } = await serveApi({ hello: greetingAgent });
    const startResponse = await sendRequest('/agents/hello/runs', { body: '{"input":"Hi"}' });
    expect(startResponse.status).toBe(202);
    expect(await admin.getRun((await startResponse.json()).runId, WAIT_OPTIONS)).toMatchObject({
      text: 'Hello there.',
    });
    expect((await sendRequest('/agents/hello/runs?wait=20', { method: 'POST' })).status).toBe(200);
  });

  it('limits wait to maxWaitMs, and returns the current result', async () => {
    const { sendRequest } = await serveApi({ slow: slowAgent }, { maxWaitMs: 50 });
    const response = await sendRequest('/agents/slow/runs?wait=9999', { body: '{}' });
    expect([response.status, (await response.json()).stopReason]).toEqual([202, null]);
  });

  it('returns the first run for a repeated idempotency key, and 409 for a different body', async () => {
    const { admin, createClient, models } = await serveApi({ hello: greetingAgent });
    const options = { idempotencyKey: 'k', ...WAIT_OPTIONS };
    const [firstResult, secondResult] = await Promise.all(
      [1, 2].map(() => admin.runAgent('hello', { input: 1 }, options)),
    );
    expect(secondResult.runId).toBe(firstResult.runId);
    expect(models.hello.requests).toHaveLength(1);
    await expectApiError(admin.runAgent('hello', { input: 2 }, options), 409);
    expect((await createClient('bob run').runAgent('hello', { input: 1 }, options)).runId).not.toBe(firstResult.runId);
  });

  it('forwards history and dryRun', async () => {
    const { refundServer, agent } = await createRefundAgent();
    const { admin, models } = await serveApi({ agent, hello: { script: () => ({ text: 'Yes.' }) } });
    const history = [
      { role: 'user', text: 'I am Ann.' },
      { role: 'assistant', text: 'Hi.' },
    ];
    await admin.runAgent('hello', { history }, WAIT_OPTIONS);
    expect(models.hello.requests[0].prompt).toContain('I am Ann.');
    expect(await admin.runAgent('agent', { dryRun: true }, WAIT_OPTIONS)).toMatchObject({
      dryRun: true,
      status: 'succeeded',
    });
    expect(refundServer.requests).toEqual([]);
  });

  it('preserves large integers, and parses a body that starts with a byte-order mark', async () => {
    const { sendRequest, admin } = await serveApi({ hello: greetingAgent });
    const response = await sendRequest('/agents/hello/runs?wait=20', {
      body: '\ufeff{"input":{"id":12345678901234567890}}',
    });
    expect((await admin.getInput((await response.json()).runId)).input).toEqual({ id: '12345678901234567890' });
  });

  it('rejects invalid requests with problem documents, and starts no run', async () => {
    const { sendRequest, admin } = await serveApi({ hello: { ...greetingAgent, task: '{{input.question}}' } });
    const path = '/agents/hello/runs';
    const oversizedStream = new Blob(['x'.repeat(MAX_BODY_BYTES + 1)]).stream();
    for (const [target, init, status, detail] of [
      [path, { body: '{"input":' }, 400, /not JSON/],
      [path, { body: Buffer.from('{"input":"\xe9"}', 'latin1') }, 400, /UTF-8/],
      [path, { body: '{"inputs":1}' }, 400, /inputs/],
      [path, { body: '{"input":{}}' }, 400, /input\.question/],
      [path, { body: '{"input":{"question":"?"},"attachments":["nope"]}' }, 400, /nope/],
      [path, { body: '['.repeat(500_000) }, 400, /100 levels/],
      [path, { body: 'x'.repeat(MAX_BODY_BYTES + 1) }, 413, /limit/],
      [path, { body: oversizedStream, duplex: 'half' }, 413, /limit/],
      [`${path}?wait=soon`, { body: '{}' }, 400, /wait/],
      ['/workflows/hello/runs', { body: '{}' }, 404, /\/agents/],
      ['/runs?status=done', {}, 400, /succeeded/],
      ['/runs?cursor=zzz', {}, 400, /cursor/],
      [`/runs/${'x'.repeat(3000)}`, {}, 404, /no run/],
      ['/nowhere', {}, 404, /no route/],
    ]) {
      const response = await sendRequest(target, { ...init, headers: { connection: 'close' } });
      expect(response.headers.get('content-type')).toBe('application/problem+json');
      expect(await response.json()).toMatchObject({ status, detail: expect.stringMatching(detail) });
    }
    expect((await admin.listRuns()).runs).toEqual([]);
  });

  it('logs an unexpected error, and hides its details from the caller', async () => {
    const getCatalog = () => JSON.parse('table-arn');
    const { admin, logEntries } = await serveApi({ hello: greetingAgent }, { getCatalog });
    const error = await admin.listAgents().catch((caughtError) => caughtError);
    expect(error).toBeInstanceOf(ApiError);
    expect(error.status).toBe(500);
    expect(JSON.stringify(error.problem)).not.toContain('table-arn');
    expect(JSON.stringify(logEntries)).toContain('table-arn');
  });
});

describe('permissions', () => {
  it('requires the token on every route except the webhook', async () => {
    const { sendRequest, url } = await serveApi(
      { hello: greetingAgent },
      { identifyCaller: createTokenIdentityResolver('right') },
    );
    for (const { method, path } of Object.values(ROUTES).filter((route) => route !== ROUTES.webhook)) {
      expect((await sendRequest(path.replace(/[{}]/g, ''), { method, token: 'wrong' })).status).toBe(401);
    }
    const localClient = new Client({ url, token: 'right' });
    const { runId } = await localClient.runAgent('hello', { context: { tenant: 't' } }, WAIT_OPTIONS);
    expect((await localClient.getInput(runId)).context).toEqual({ tenant: 't' });
    expect((await localClient.listRuns()).runs[0].caller).toBe('local');
  });

  it('enforces the run, operate and approve permissions separately', async () => {
    const { refundServer, agent } = await createRefundAgent();
    const { createClient } = await serveApi({ agent, hello: greetingAgent });
    const [annClient, bobClient, operator, approver] = ['ann run', 'bob run', 'olga operate', 'abe approve'].map(
      createClient,
    );
    const { runId, pending } = await annClient.runAgent('agent', {}, WAIT_OPTIONS);
    const helloRun = await annClient.runAgent('hello', {}, WAIT_OPTIONS);
    const approvalArgs = [runId, pending[0].id, { approved: true, comment: 'Fine.' }];

    for (const client of [annClient, operator]) await expectApiError(client.decide(...approvalArgs), 403);
    for (const client of [operator, approver]) await expectApiError(client.runAgent('hello'), 403);
    for (const method of ['getRun', 'getInput', 'cancel', 'resume'])
      await expectApiError(bobClient[method](runId), 404);
    await expectApiError(collectEvents(bobClient.events(runId)), 404);
    await expectApiError(createClient('bob run approve').cancel(runId), 404);
    await expectApiError(approver.getRun(helloRun.runId), 404);
    await expectApiError(annClient.sendEvent({}), 403);
    await expectApiError(annClient.listApprovals(), 403);
    expect((await bobClient.listRuns()).runs).toEqual([]);
    expect((await operator.listRuns()).runs).toHaveLength(2);
    expect(refundServer.requests).toEqual([]);

    const input = { order: 'A1', account: 'private-account' };
    expect((await approver.listApprovals()).approvals).toMatchObject([{ runId, id: 'c1', input }]);
    const endedResult = await approver.decide(...approvalArgs, WAIT_OPTIONS);
    expect(endedResult.steps[0].toolCalls[0]).toMatchObject({
      status: 'ok',
      approval: { by: 'abe', comment: 'Fine.' },
    });
    await expectApiError(approver.decide(...approvalArgs), 409);
    expect(refundServer.requests).toHaveLength(1);
  });

  it('hides arguments, results and approvers from a caller with only the run permission', async () => {
    const { agent } = await createRefundAgent();
    const { createClient, admin } = await serveApi({ agent });
    const annClient = createClient('ann run');
    const waitingResult = await annClient.runAgent('agent', {}, WAIT_OPTIONS);
    const eventsBeforeApproval = await collectEvents(annClient.events(waitingResult.runId), 'waiting');
    const adminResult = await admin.decide(waitingResult.runId, 'c1', { approved: true }, WAIT_OPTIONS);
    const endedResult = await annClient.getRun(waitingResult.runId);
    expect(endedResult).toMatchObject({
      text: 'All done now.',
      steps: [{ toolCalls: [{ tool: 'refund', status: 'ok' }] }, {}],
    });
    const visibleJson = JSON.stringify([
      waitingResult,
      eventsBeforeApproval,
      endedResult,
      await collectEvents(annClient.events(waitingResult.runId)),
    ]);
    for (const hiddenText of ['private-account', 'private-ledger', 'admin']) {
      expect(JSON.stringify(adminResult)).toContain(hiddenText);
      expect(visibleJson).not.toContain(hiddenText);
    }
    await expectApiError(annClient.getCall(waitingResult.runId, 'c1'), 403);
  });

  it('lets a caller resume a run that it cancelled, but not one that an operator cancelled', async () => {
    const { createClient, admin } = await serveApi({ slow: slowAgent });
    const annClient = createClient('ann run');
    const { runId } = await annClient.runAgent('slow');
    expect((await annClient.cancel(runId)).status).toBe('cancelled');
    expect((await annClient.resume(runId)).stopReason).toBeNull();
    await admin.cancel(runId);
    await expectApiError(annClient.resume(runId), 403);
  });
});

describe('read routes', () => {
  it('paginates runs, and scans at most MAX_SCANNED_RUNS for each page', async () => {
    const { admin, runtime } = await serveApi({ hello: greetingAgent });
    const { runId } = await admin.runAgent('hello', {}, WAIT_OPTIONS);
    const { created: createdRecord } = await runtime.runs.read(runId);
    for (let index = 1; index <= MAX_SCANNED_RUNS; index++) {
      await writeSummary(
        runtime.table,
        replayRunLog(`r${index}`, [{ ...createdRecord, agent: 'other', at: createdRecord.at + index }]),
      );
    }
    const firstPage = await admin.listRuns({ limit: 2 });
    const secondPage = await admin.listRuns({ limit: 2, cursor: firstPage.cursor });
    expect([...firstPage.runs, ...secondPage.runs].map((run) => run.runId)).toEqual(['r1000', 'r999', 'r998', 'r997']);
    const { runs, cursor } = await admin.listRuns({ status: 'succeeded' });
    expect(runs).toEqual([]);
    expect(await admin.listRuns({ status: 'succeeded', cursor })).toMatchObject({ runs: [{ runId }], cursor: null });
  }, 60_000);

  it('returns the full output of a call whose result is a preview', async () => {
    const rows = Array.from({ length: 5000 }, (_, index) => ({ n: index, note: 'a long row of data' }));
    const { url } = await startHttpServer(() => rows);
    const tools = { list: { type: 'http', method: 'GET', url, allowPrivate: true, description: 'Lists.' } };
    const { admin } = await serveApi({
      a: { tools, script: { replies: [{ calls: [{ tool: 'list' }] }, { text: 'Ok.' }] } },
    });
    const { runId, steps } = await admin.runAgent('a', {}, WAIT_OPTIONS);
    expect(steps[0].toolCalls[0].outputBytes).toBeGreaterThan(100_000);
    expect((await admin.getCall(runId, 'c1')).output).toEqual(rows);
    await expectApiError(admin.getCall(runId, 'c9'), 404);
  });

  it('sets `trimmed` on a result over MAX_RESULT_BYTES, and getCall still returns the arguments', async () => {
    const { agent } = await createRefundAgent({ order: 'x'.repeat(2_000_000) });
    const { admin } = await serveApi({ agent });
    const result = await admin.runAgent('agent', {}, WAIT_OPTIONS);
    expect(result).toMatchObject({ trimmed: true, status: 'waiting' });
    expect(result.steps[0].toolCalls[0].input).toEqual({});
    expect((await admin.getCall(result.runId, 'c1')).input.order).toHaveLength(2_000_000);
  });

  it("getCall returns a child run's call by its id in the workflow's `pending`", async () => {
    const { agent } = await createRefundAgent();
    const { admin } = await serveApi({ agent, flow: { steps: [{ id: 'ask', agent: 'agent' }] } });
    const { runId, pending } = await admin.runWorkflow('flow', {}, WAIT_OPTIONS);
    expect(await admin.getCall(runId, pending[0].id)).toMatchObject({ id: 'ask:c1', input: { order: 'A1' } });
    await expect(admin.getCall(runId, 'ask:c9')).rejects.toMatchObject({ status: 404 });
  });

  it('listAgents returns agents and workflows without prompts, URLs or secrets', async () => {
    const { agent, refundServer } = await createRefundAgent();
    const triggers = [{ type: 'webhook', verify: { hmac: { secret: 'private-key' } } }];
    const flow = { steps: [{ id: 'ask', agent: 'agent', input: 'private-input' }] };
    const { createClient } = await serveApi({ agent: { ...agent, system: 'private-prompt', triggers }, flow });
    const agents = await createClient('ann run').listAgents();
    expect(agents).toMatchObject([
      {
        name: 'agent',
        triggers: ['webhook'],
        tools: expect.arrayContaining([
          { name: 'refund', type: 'http', effect: 'write', approval: expect.any(String) },
        ]),
      },
      { name: 'flow', kind: 'workflow', steps: [{ id: 'ask', kind: 'agent', agent: 'agent' }] },
    ]);
    expect(JSON.stringify(agents)).not.toMatch(new RegExp(`private|${refundServer.port}`));
  });

  it('returns responses that match its OpenAPI document', async () => {
    const { agent } = await createRefundAgent();
    const flow = { steps: [{ id: 'ask', agent: 'agent' }] };
    const { admin } = await serveApi({ agent: { ...agent, memory: { session: {} } }, flow });
    const document = await admin.openApi();
    const ajv = new Ajv2020({ strict: false, validateFormats: false });
    const waitingResult = await admin.runAgent('agent', { sessionId: 's' }, WAIT_OPTIONS);
    const responseBodies = {
      runAgent: waitingResult,
      runWorkflow: await admin.runWorkflow('flow', {}, WAIT_OPTIONS),
      listApprovals: await admin.listApprovals(),
      decide: await admin.decide(waitingResult.runId, 'c1', { approved: true }, WAIT_OPTIONS),
      getCall: await admin.getCall(waitingResult.runId, 'c1'),
      getInput: await admin.getInput(waitingResult.runId),
      getSession: await admin.getSession('agent', 's'),
      listRuns: await admin.listRuns(),
      listAgents: { agents: await admin.listAgents() },
      uploadFile: await admin.uploadFile({ name: 'a.txt', bytes: Buffer.from('a') }),
    };
    for (const [id, responseBody] of Object.entries(responseBodies)) {
      const { responses } = document.paths[ROUTES[id].path][ROUTES[id].method.toLowerCase()];
      const { schema } = Object.values(responses)[0].content['application/json'];
      const validateBody = ajv.compile({ ...schema, components: document.components });
      validateBody(responseBody);
      expect([id, validateBody.errors, validateBody('text')]).toEqual([id, null, false]);
    }
  });
});

describe('sessions, messages and files', () => {
  it("reads and deletes only the caller's own session", async () => {
    const { createClient } = await serveApi({
      chat: { memory: { session: {} }, script: createTextScript('One.', 'Two.') },
    });
    const [annClient, bobClient] = ['ann run', 'bob run'].map(createClient);
    const sessionId = 'ticket/7 é%';
    for (const input of ['a', 'b']) await annClient.runAgent('chat', { input, sessionId }, WAIT_OPTIONS);
    await expectApiError(bobClient.getSession('chat', sessionId), 404);
    await bobClient.deleteSession('chat', sessionId);
    const { turns } = await annClient.getSession('chat', sessionId);
    expect(turns.map(({ input, result }) => input + result.text)).toEqual(['aOne.', 'bTwo.']);
    await annClient.deleteSession('chat', sessionId);
    await expectApiError(annClient.getSession('chat', sessionId), 404);
  });

  it('continues an interactive run with a message and its attachment', async () => {
    const { createClient, models } = await serveApi({
      chat: { interactive: true, script: createTextScript('Which order?', 'Thanks.') },
    });
    const annClient = createClient('ann run');
    const { runId, pending } = await annClient.runAgent('chat', {}, WAIT_OPTIONS);
    expect(pending).toMatchObject([{ kind: 'message', input: { text: 'Which order?' } }]);
    const { file } = await annClient.uploadFile({ name: 'order.txt', bytes: Buffer.from('Order 4711') });
    await expectApiError(createClient('bob run').sendMessage(runId, { text: 'Mine.' }), 404);
    await expectApiError(annClient.sendMessage(runId, { text: ' ' }), 400);
    const nextResult = await annClient.sendMessage(runId, { text: 'This one.', attachments: [file] }, WAIT_OPTIONS);
    expect(nextResult).toMatchObject({ status: 'waiting', text: 'Thanks.' });
    const { prompt, files } = models.chat.requests[1];
    expect(prompt + files.map(({ bytes }) => bytes)).toContain('Order 4711');
  });

  it('serves a file as an attachment, to its owner or an operator', async () => {
    const { createClient, sendRequest } = await serveApi({ hello: greetingAgent });
    const [annClient, bobClient] = ['ann run', 'bob run'].map(createClient);
    const { file } = await annClient.uploadFile({
      name: 'é "x".svg',
      mediaType: 'image/svg+xml',
      bytes: Buffer.from('<svg/>'),
    });
    const { headers } = await sendRequest(`/files/${file}`, { token: 'ann run' });
    expect(headers.get('content-disposition')).toBe("attachment; filename*=UTF-8''%C3%A9%20%22x%22.svg");
    expect(headers.get('x-content-type-options')).toBe('nosniff');
    const { runId } = await annClient.runAgent('hello', {}, WAIT_OPTIONS);
    await expectApiError(bobClient.getFile(file), 404);
    await expectApiError(bobClient.getFile(file, { runId }), 404);
    await expectApiError(bobClient.runAgent('hello', { attachments: [file] }), 400);
    expect(await (await createClient('olga operate').getFile(file, { runId })).text()).toBe('<svg/>');
  });

  it('accepts a large file directly, or through an upload URL if createUploadUrl is set', async () => {
    const largeFile = { name: 'large.txt', bytes: Buffer.alloc(MAX_DIRECT_FILE_BYTES + 1, 'x') };
    const localApi = await serveApi({ hello: greetingAgent });
    expect((await localApi.admin.getFile((await localApi.admin.uploadFile(largeFile)).file)).size).toBe(
      largeFile.bytes.length,
    );

    const bucket = await startHttpServer(async ({ url, body }) => {
      await presigningApi.runtime.blobs.put(url.slice(1), body);
      return {};
    });
    const presigningApi = await serveApi(
      { hello: greetingAgent },
      { createUploadUrl: async (blobKey) => `${bucket.url}/${blobKey}` },
    );
    expect((await presigningApi.admin.getFile((await presigningApi.admin.uploadFile(largeFile)).file)).size).toBe(
      largeFile.bytes.length,
    );
    expect(bucket.requests.map(({ method, headers }) => [method, headers.authorization])).toEqual([['PUT', undefined]]);
    const pendingUpload = await (
      await presigningApi.sendRequest('/files?name=a.txt&bytes=9', { method: 'POST' })
    ).json();
    await expectApiError(presigningApi.admin.getFile(pendingUpload.file), 400);
    expect((await presigningApi.sendRequest('/files?name=a.txt&bytes=999999999', { method: 'POST' })).status).toBe(413);
  });
});

describe('triggers', () => {
  it('accepts a signed webhook without credentials, and shows its run only to operators', async () => {
    const triggers = [{ type: 'webhook', verify: { hmac: { secret: 'hook-key' } } }];
    const { createClient } = await serveApi(
      { hooked: { ...greetingAgent, triggers }, hello: greetingAgent },
      { env: { HOOK_KEY: 'key' } },
    );
    const body = '{ "rule": "sqli" }';
    const signatureHeaders = {
      'x-hub-signature-256': `sha256=${createHmac('sha256', 'key').update(body).digest('hex')}`,
    };
    await expectApiError(createClient().webhook('hooked', `${body} `, signatureHeaders), 401);
    await expectApiError(createClient().webhook('hello', body, signatureHeaders), 404);
    const [{ runId }] = await createClient().webhook('hooked', body, signatureHeaders);
    expect((await createClient('olga operate').getRun(runId, WAIT_OPTIONS)).status).toBe('succeeded');
    await expectApiError(createClient('ann run').getRun(runId), 404);
  });

  it('delivers an event, and counts its repeats', async () => {
    const triggers = [{ type: 'guardduty', dedupe: { key: '{{alert.type}}', window: '1h' } }];
    const { admin } = await serveApi({ triage: { ...greetingAgent, triggers } });
    const createFinding = (id) => ({
      id,
      source: 'aws.guardduty',
      'detail-type': 'GuardDuty Finding',
      detail: {
        schemaVersion: '2.0',
        id,
        accountId: '111122223333',
        type: 'Recon:EC2/Portscan',
        severity: 5,
        service: { serviceName: 'guardduty' },
      },
    });
    const [{ runId }] = await admin.sendEvent(createFinding('f1'));
    expect(await admin.sendEvent(createFinding('f2'))).toMatchObject([{ outcome: 'repeat', runId }]);
    expect(await admin.getRun(runId, WAIT_OPTIONS)).toMatchObject({ repeats: 1, alert: { id: 'f1' } });
  });
});
