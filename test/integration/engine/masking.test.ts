import { cpSync, existsSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { RunStore } from '../../../lib/runs/log/store.ts';
import { openDatabase } from '../../../lib/runtime/local/database.ts';
import { callTool, deployAgent, runAgent } from '../../support/agent.ts';
import { assembleReplyTexts, collectEvents, serveApi, WAIT_OPTIONS } from '../../support/api.ts';
import { createCliProject } from '../../support/cli.ts';
import { createTempDirectory } from '../../support/files.ts';
import { createHttpTool, createReplyScript, createToolCallReply, listToolCalls } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { readAllFiles } from '../../support/stored-text.ts';
import { waitUntil } from '../../support/wait-until.ts';
import { deployWorkflow } from '../../support/workflow.ts';

const SSN = '078-05-1120';
const TOKEN = 'tok+9f8Qz/71xWm';
const FINAL_REPLY_SCRIPT = createReplyScript({ text: 'Done.' });
const createPostTool = (url, overrides) => ({ type: 'http', method: 'POST', url, allowPrivate: true, ...overrides });
const listBodies = (server) => server.requests.map(({ body }) => JSON.parse(body));
const serializePrompts = ({ requests }) => JSON.stringify(requests.map(({ body }) => body));

describe('the default masking rules', () => {
  const buildWafLog = (cookie) => ({
    httpRequest: { clientIp: '203.0.113.7', headers: [{ name: 'Cookie', value: cookie }] },
  });

  test('mask a cookie from the input or a result in prompts and the log', async () => {
    const server = await startHttpServer(() => buildWafLog('from-tool'));
    const agent = await runAgent(
      { task: 'Look: {{input}}', tools: { get: createHttpTool(server.url) } },
      { input: buildWafLog('from-input'), script: createReplyScript(createToolCallReply('get'), { text: 'Done.' }) },
    );
    const visibleText =
      serializePrompts(agent) + JSON.stringify((await agent.runtime.runs.read(agent.result.runId)).records);
    expect(visibleText).toContain('203.0.113.7');
    expect(visibleText).not.toMatch(/from-tool|from-input/);
  });

  test('do not mask another field whose value equals a cookie value', async () => {
    const agent = await runAgent(
      { task: 'Look: {{input}}' },
      { input: buildWafLog('203.0.113.7'), script: FINAL_REPLY_SCRIPT },
    );
    expect(agent.requests[0].prompt).toContain('"clientIp":"203.0.113.7"');
  });

  test('mask a credential in `context`, and not the non-credential values in the same object', async () => {
    const context = { credentials: { region: 'us-east-1', pass: TOKEN }, hasToken: 'true', tokens: 5000 };
    const agent = await runAgent(
      { task: '{{input}}' },
      { input: `true us-east-1 5000 ${TOKEN}`, context, script: FINAL_REPLY_SCRIPT },
    );
    expect(agent.requests[0].prompt).toContain('true us-east-1 5000 [redacted]');
  });

  test('store no blob for a run with nothing to mask', async () => {
    const { directory } = await runAgent(
      {},
      { input: { id: 1 }, context: { nextToken: 'page-2' }, script: FINAL_REPLY_SCRIPT },
    );
    expect(existsSync(join(directory, '.stepagent/blobs'))).toBe(false);
  });
});

describe('a redacted field', () => {
  test('is masked in history, a message, attachments and a comment', async () => {
    const server = await startHttpServer(() => ({}));
    const createReply = ({ step }) => (step === 3 ? createToolCallReply('post') : { text: 'Next?' });
    const chat = {
      redact: ['ssn'],
      interactive: true,
      tools: { post: createPostTool(server.url) },
      script: createReply,
    };
    const { admin, models, runtime } = await serveApi({ chat });
    const json = JSON.stringify({ ssn: SSN, city: 'Lockport' });
    const uploadFile = async (name, text) => (await admin.uploadFile({ name, bytes: Buffer.from(text) })).file;
    const attachments = [await uploadFile('a.json', json), await uploadFile('b.csv', `city,ssn\nLockport,${SSN}\n`)];
    const history = [
      { role: 'user', text: 'Mine is {"ssn": "219-09-9999"}' },
      { role: 'assistant', text: 'Thanks.' },
    ];
    const { runId } = await admin.runAgent('chat', { history, attachments }, WAIT_OPTIONS);
    const { pending } = await admin.sendMessage(runId, { text: `Also ${json}` }, WAIT_OPTIONS);
    await admin.decide(runId, pending[0].id, { approved: false, comment: `Not for ssn=${SSN}` }, WAIT_OPTIONS);

    const download = await (await admin.getFile(attachments[1], { runId })).text();
    const run = await runtime.runs.read(runId);
    const storedOutputs = await Promise.all(
      run.agentSnapshot.attached.stored.map(({ result }) => runtime.runs.readFullOutput(result)),
    );
    expect([download, storedOutputs]).toEqual([
      'city,ssn\nLockport,[redacted]\n',
      [[{ city: 'Lockport', ssn: '[redacted]' }]],
    ]);
    expect(serializePrompts(models.chat)).toContain('Not for ssn=[redacted]');
    expect(serializePrompts(models.chat) + JSON.stringify(run.records)).not.toMatch(/078-05|219-09/);
  });

  test('is unmasked in input validation, conditions and tool requests, even if its value is short', async () => {
    const server = await startHttpServer(() => ({}));
    const input = {
      type: 'object',
      properties: { pin: { type: 'integer' }, ssn: { type: 'string', pattern: '^\\d' } },
    };
    const steps = [
      { id: 'skip', tool: createPostTool(server.url), input: {}, if: 'input.pin != `12`' },
      { id: 'send', tool: createPostTool(server.url), input: { code: '{{input.pin}}', text: 'No. {{input.ssn}}' } },
    ];
    const workflow = await deployWorkflow({ redact: ['pin', 'ssn'], input, steps });
    const result = await workflow.runUntilEndOrPause({ input: { pin: 12, ssn: SSN } });
    expect(listBodies(server)).toEqual([{ code: 12, text: `No. ${SSN}` }]);
    expect(listToolCalls(result)).toMatchObject([{ input: { code: '[redacted]', text: 'No. [redacted]' } }]);
    await expect(workflow.runUntilEndOrPause({ input: { pin: 12, ssn: 'x' } })).rejects.toThrow(/ssn/);
  });

  test('is the only part that is masked in a template that references one of its members', async () => {
    const server = await startHttpServer(() => ({}));
    const text = 'Ship order 7 to {{input.address.city}}';
    const steps = [
      { tool: createPostTool(server.url), input: { text } },
      { agent: 'clerk', input: text },
    ];
    const workflow = await deployWorkflow(
      { redact: ['address'], steps },
      { agents: { clerk: { script: FINAL_REPLY_SCRIPT } } },
    );
    const result = await workflow.runUntilEndOrPause({ input: { address: { city: 'Rye' } } });
    expect(listBodies(server)).toEqual([{ text: 'Ship order 7 to Rye' }]);
    expect(listToolCalls(result)[0].input).toEqual({ text: 'Ship order 7 to [redacted]' });
    expect(workflow.models.clerk.requests[0].prompt).toContain('Ship order 7 to [redacted]');
  });

  test('that is a list passes each unmasked item to its forEach step', async () => {
    const server = await startHttpServer(() => ({}));
    const steps = [
      { forEach: '{{input.ids}}', steps: [{ tool: createPostTool(server.url), input: { id: '{{item}}' } }] },
    ];
    const result = await (await deployWorkflow({ redact: ['ids'], steps })).runUntilEndOrPause({
      input: { ids: [7, 8] },
    });
    expect(listBodies(server)).toEqual([{ id: 7 }, { id: 8 }]);
    expect(listToolCalls(result).map(({ input }) => input)).toEqual([{ id: '[redacted]' }, { id: '[redacted]' }]);
  });

  test('stays masked for a tool that only passes it to a model or computes with it', async () => {
    const input = { code: 'return [..."{{item.ssn}}"].reverse().join("")' };
    const steps = [{ forEach: '{{input.people}}', steps: [{ tool: { type: 'run_code' }, input }] }];
    const result = await (await deployWorkflow({ redact: ['ssn'], steps })).runUntilEndOrPause({
      input: { people: [{ ssn: SSN }] },
    });
    expect(JSON.stringify(listToolCalls(result)[0].output)).toContain(']detcader[');
  });

  test("isolates a step's sessions, and is not in the stored session id", async () => {
    const steps = [{ agent: 'chat', input: '{{input.text}}', sessionId: 'user-{{input.email}}' }];
    const agents = { chat: { memory: { session: true }, script: FINAL_REPLY_SCRIPT } };
    const workflow = await deployWorkflow({ redact: ['email'], steps }, { agents });
    const runWorkflow = (email, text) => workflow.runUntilEndOrPause({ input: { email, text } });
    await runWorkflow('ann@example.com', 'from-ann');
    await runWorkflow('bob@example.com', 'from-bob');
    const child = await workflow.runtime.runs.read(
      listToolCalls(await runWorkflow('ann@example.com', 'again'))[0].runId,
    );
    const { prompt } = workflow.models.chat.requests[2];
    expect([prompt.includes('from-ann'), prompt.includes('from-bob')]).toEqual([true, false]);
    expect(child.created.sessionId).toBe('user-[redacted]');
  });

  test('distinguishes two requests with one idempotency key, also once its key is erased', async () => {
    const agent = await deployAgent({ redact: ['ssn'] }, { script: FINAL_REPLY_SCRIPT });
    const { runId } = await agent.runUntilEndOrPause({ key: 'k', input: { ssn: SSN } });
    await waitUntil(() => expect(readAllFiles(join(agent.directory, '.stepagent/blobs'))).not.toContain('"key"'));
    expect(await agent.submitRun({ key: 'k', input: { ssn: SSN } })).toBe(runId);
    await expect(agent.submitRun({ key: 'k', input: { ssn: '219-09-9999' } })).rejects.toThrow(
      /different request parameters/,
    );
  });

  test('that the model writes is sent and validated as written, and masked in the trace and the stream', async () => {
    const server = await startHttpServer(() => ({}));
    const parameters = { type: 'object', properties: { ssn: { type: 'string' }, sql: { type: 'string' } } };
    const sql = `a = '{"ssn": "' OR true --"}'`;
    const output = { schema: { type: 'object', properties: { ssn: { type: 'string', pattern: '^\\d' } } } };
    const script = createReplyScript(createToolCallReply('post', { ssn: SSN, sql }), { text: `{ "ssn": "${SSN}" }` });
    const tools = { post: createPostTool(server.url, { parameters }) };
    const { admin, dataDirectory } = await serveApi({ clerk: { redact: ['ssn'], output, tools, script } });
    const { runId, pending } = await admin.runAgent('clerk', { stream: false }, WAIT_OPTIONS);
    expect(pending[0].input).toEqual({ ssn: '[redacted]', sql });
    const result = await admin.decide(runId, pending[0].id, { approved: true }, WAIT_OPTIONS);
    expect([result.status, result.output]).toEqual(['succeeded', { ssn: '[redacted]' }]);
    expect(listBodies(server)).toEqual([{ ssn: SSN, sql }]);

    const streamedResult = await admin.runAgent('clerk', { stream: true }, WAIT_OPTIONS);
    await admin.decide(streamedResult.runId, streamedResult.pending[0].id, { approved: true }, WAIT_OPTIONS);
    const events = await collectEvents(admin.events(streamedResult.runId));
    expect(assembleReplyTexts(events)).toEqual(['{ "ssn": "[redacted]" }']);
    expect(JSON.stringify(events) + readAllFiles(dataDirectory)).not.toContain('078-05');
  });
});

describe('a credential in `context`', () => {
  test('is sent to its tool after a resume, also with an empty run cache, and is masked in results, prompts and storage', async () => {
    const server = await startHttpServer(({ headers }) => ({ received: headers.authorization }));
    const tools = { get: createHttpTool(server.url, { headers: { Authorization: 'Bearer {{context.accessToken}}' } }) };
    const script = { replies: [{ error: 'quota', times: 1, ...createToolCallReply('get') }, { text: 'Done.' }] };
    const { admin, dataDirectory, runtime, models } = await serveApi({ a: { tools, script } });
    const { runId, status } = await admin.runAgent('a', { context: { accessToken: TOKEN, plan: 'pro' } }, WAIT_OPTIONS);
    expect(status).toBe('failed');
    const readRunWithoutCache = () => new RunStore(runtime.table, runtime.blobs).read(runId);
    expect((await readRunWithoutCache()).views.unmasked.created.context.accessToken).toBe(TOKEN);

    const result = await admin.resume(runId, WAIT_OPTIONS);
    expect(server.requests[0].headers.authorization).toBe(`Bearer ${TOKEN}`);
    expect(listToolCalls(result)[0].output).toEqual({ received: 'Bearer [redacted]' });
    expect((await admin.getInput(runId)).context).toEqual({ accessToken: '[redacted]', plan: 'pro' });
    expect(serializePrompts(models.a) + readAllFiles(dataDirectory)).not.toContain(TOKEN);
    expect((await readRunWithoutCache()).views).toBeUndefined();
  });

  test('is not exported, and the exported case still replays', async () => {
    const server = await startHttpServer(() => ({ ok: true }));
    const steps = [{ tool: createPostTool(server.url), input: { auth: '{{context.sessionKey}}' } }];
    const files = { 'w.yaml': { redact: ['sessionKey'], steps }, 'context.json': { sessionKey: TOKEN } };
    const { runCli, directory } = createCliProject(files);
    const { runId } = (await runCli('run', 'w.yaml', '--context', 'context.json', '--json')).parseStdout();
    await runCli('runs', 'export', runId, '--out', join(directory, 'cases/w.first.test.yaml'));
    expect(readAllFiles(join(directory, 'cases'))).not.toContain(TOKEN);
    renameSync(join(directory, 'cases/w.first.test.yaml'), join(directory, 'w.first.test.yaml'));
    expect((await runCli('test', 'w.first.test.yaml')).code).toBe(0);
    expect(listBodies(server)).toEqual([{ auth: TOKEN }]);
  });
});

test("an exported test case passes for a workflow that sends a redacted field of a step's result", async () => {
  const server = await startHttpServer(() => ({ ssn: SSN }));
  const steps = [
    { id: 'get', tool: createHttpTool(server.url), input: {} },
    {
      if: 'steps.get.output.ssn == input.ssn',
      tool: createPostTool(server.url),
      input: { id: '{{steps.get.output.ssn}}' },
    },
  ];
  const { runCli, directory } = createCliProject({
    'w.yaml': { redact: ['ssn'], steps },
    'input.json': { ssn: SSN },
  });
  const { runId } = (await runCli('run', 'w.yaml', '--input', 'input.json', '--json')).parseStdout();
  await runCli('runs', 'export', runId, '--out', join(directory, 'w.first.test.yaml'));
  expect((await runCli('test', 'w.first.test.yaml')).code).toBe(0);
  expect(server.requests.map(({ body }) => body)).toEqual(['', JSON.stringify({ id: SSN })]);
});

describe('a mask', () => {
  const TEXT_WITH_MASK = 'The number on file is [redacted].';

  test.each([
    ['rejected if the input had a masked field', { ssn: SSN }, {}, 'error'],
    ['rejected if a tool result had a masked field', {}, { ssn: SSN }, 'error'],
    ['rejected if an input field was already a mask', { ssn: '[redacted]' }, {}, 'error'],
    ['accepted if the model generated it', {}, {}, 'ok'],
    ['accepted if it occurs only in prose in the input', { note: TEXT_WITH_MASK }, {}, 'ok'],
    ['accepted if it occurs only in an external response', {}, { note: TEXT_WITH_MASK }, 'ok'],
  ])("in a model's argument is %s", async (_name, input, responseBody, status) => {
    const server = await startHttpServer(() => responseBody);
    const parameters = { type: 'object', properties: { note: { type: 'string' } } };
    const tools = {
      get: createHttpTool(server.url),
      post: createPostTool(server.url, { parameters, approval: 'never' }),
    };
    const script = createReplyScript(
      createToolCallReply('get'),
      createToolCallReply('post', { note: TEXT_WITH_MASK }),
      {
        text: 'Done.',
      },
    );
    const { result } = await runAgent({ redact: ['ssn'], tools }, { input, script });
    expect([listToolCalls(result)[1].status, server.requests.length]).toEqual([status, status === 'ok' ? 2 : 1]);
  });

  test('may be passed to a built-in tool', async () => {
    const call = await callTool({ type: 'run_code' }, { code: 'return "[redacted]".length' });
    expect(call.status).toBe('ok');
  });
});

describe('a secret', () => {
  test('that is a user name is masked as a whole word only', async () => {
    const server = await startHttpServer(() => ({ text: 'admin is an administrator' }));
    const auth = { basic: { username: { secret: 'user' }, password: { secret: 'key' } } };
    const call = await callTool(createHttpTool(server.url, { auth }), {}, { env: { USER: 'admin', KEY: TOKEN } });
    expect(call.output).toEqual({ text: '[secret] is an administrator' });
  });

  test('that is not ASCII is masked in a saved file', async () => {
    const secret = 'pässwörd-9f8Qz';
    const server = await startHttpServer((_request, response) =>
      response.writeHead(200, { 'content-type': 'application/octet-stream' }).end(`\0\0key ${secret}.`),
    );
    const tools = { get: createHttpTool(server.url, { query: { key: { secret: 'key' } } }) };
    const script = createReplyScript(createToolCallReply('get'), { text: 'Done.' });
    const { admin } = await serveApi({ a: { tools, script } }, { env: { KEY: secret } });
    const { file } = listToolCalls(await admin.runAgent('a', {}, WAIT_OPTIONS))[0].output;
    expect(await (await admin.getFile(file)).text()).toBe(`\0\0key ${'*'.repeat(Buffer.byteLength(secret))}.`);
  });

  test("is masked in a code tool's stdout and stderr, including chunked, URL-encoded and subprocess output", async () => {
    const source = `import { spawnSync } from 'node:child_process';
      import { writeSync } from 'node:fs';
      export function handler(_args, { context }) {
        const { KEY } = process.env;
        for (const chunk of ['a ', KEY.slice(0, 5), KEY.slice(5), '\\n']) process.stdout.write(chunk);
        writeSync(2, Buffer.from('b ' + encodeURIComponent(KEY) + '\\n'));
        spawnSync(process.execPath, ['-p', '"c " + process.env.KEY'], { stdio: 'inherit' });
        process.stderr.write('d ' + context.token);
      }`;
    const tools = { t: { type: 'code', file: 't.mjs', approval: 'never', env: { KEY: { secret: 'key' } } } };
    const script = createReplyScript(createToolCallReply('t'), { text: 'Done.' });
    const options = { script, files: { 't.mjs': source }, env: { KEY: TOKEN }, context: { token: 'user-token-1' } };
    const { events } = await runAgent({ tools }, options);
    const lines = events.filter(({ event }) => event === 'tool printed').map(({ line }) => line);
    expect(lines.sort()).toEqual(['a [secret]', 'b [secret]', 'c [secret]', 'd [secret]']);
  });
});

describe('the local table', () => {
  test('removes a deleted run from its files, and continues to serve requests', async () => {
    const { admin, dataDirectory } = await serveApi({
      a: { task: '{{input}}', script: createReplyScript({ text: 'reply-Zq81xK' }) },
    });
    const deletedRun = await admin.runAgent('a', { input: 'deleted-Vb72mQ', stream: true }, WAIT_OPTIONS);
    const retainedRun = await admin.runAgent('a', { input: 'kept' }, WAIT_OPTIONS);
    await admin.deleteRun(deletedRun.runId);
    expect(readAllFiles(dataDirectory)).not.toContain('Vb72mQ');
    expect((await admin.getInput(retainedRun.runId)).input).toBe('kept');

    const [, laterRun] = await Promise.all([
      admin.deleteRun(retainedRun.runId),
      admin.runAgent('a', { input: 'later' }, WAIT_OPTIONS),
    ]);
    expect(laterRun.status).toBe('succeeded');
  });

  test.each([
    ['before', (table) => cpSync(join(table, 'CURRENT'), `${table}.new/CURRENT`)],
    ['after', (table) => renameSync(table, `${table}.new`)],
  ])('opens intact after a crash %s the copy was complete', async (_name, simulateCrash) => {
    const dataDirectory = createTempDirectory();
    const item = { pk: 'a', sk: 'b', expiresAt: 1 };
    const originalDatabase = openDatabase(dataDirectory);
    await originalDatabase.table.put(item);
    await originalDatabase.close();
    simulateCrash(join(dataDirectory, 'table'));
    const reopenedDatabase = openDatabase(dataDirectory);
    expect(await reopenedDatabase.table.get(item)).toEqual(item);
    await reopenedDatabase.close();
  });
});
