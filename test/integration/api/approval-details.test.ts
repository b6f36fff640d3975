import { describe, expect, test } from '@jest/globals';
import { compilePath } from '../../../lib/compiler/index.ts';
import { describeApproval } from '../../../lib/core/approvals/describe.ts';
import { computeToolFingerprint } from '../../../lib/engine/policy/tool-fingerprint.ts';
import { buildSummaryKey } from '../../../lib/io/storage/keys.ts';
import { requestPreviewers } from '../../../lib/tools/request-preview.ts';
import { MODEL } from '../../support/agent.ts';
import { serveApi, WAIT_OPTIONS } from '../../support/api.ts';
import { createTempDirectory } from '../../support/files.ts';
import { createHttpTool, createReplyScript, createToolCallReply } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { waitUntil } from '../../support/wait-until.ts';

const createWriteTool = (url, overrides) => createHttpTool(url, { method: 'POST', ...overrides });
const createWriterAgent = (url, ...ids) => ({
  tools: { isolate: createWriteTool(url) },
  script: createReplyScript({ calls: ids.map((id) => ({ tool: 'isolate', input: { id } })) }, { text: 'Done.' }),
});
const listKeys = ({ approvals }) => approvals.map(({ runId, id }) => `${runId} ${id}`);

function compileTool(tool) {
  const directory = createTempDirectory({ 'agent.json': { model: MODEL, task: 'Go.', tools: { act: tool } } });
  return compilePath(directory)[0].manifest.tools[0];
}

describe('GET /approvals', () => {
  test("lists a run's second approval while its first call runs, and omits one that is denied concurrently", async () => {
    const response = Promise.withResolvers();
    const server = await startHttpServer(() => response.promise);
    const { admin } = await serveApi({ agent: createWriterAgent(server.url, 'a', 'b', 'c') });
    const { runId } = await admin.runAgent('agent', {}, WAIT_OPTIONS);
    const laterRun = await admin.runAgent('agent', {}, WAIT_OPTIONS);
    await admin.decide(runId, 'c1', { approved: true });
    await waitUntil(() => expect(server.requests).toHaveLength(1));

    expect((await admin.getRun(runId)).status).toBe('running');
    const page = await admin.listApprovals({ order: 'oldest', limit: 1 });
    expect([listKeys(page), page.total]).toEqual([[`${runId} c2`, `${runId} c3`], 5]);
    expect((await admin.getApproval(runId, 'c1')).outcome).toEqual({ status: 'running' });

    await admin.decide(runId, 'c2', { approved: false });
    // This page has only the later run, so the total counts the first from its summary.
    expect(await admin.listApprovals({ limit: 1 })).toMatchObject({ total: 4, cursor: expect.any(String) });
    const nextPage = await admin.listApprovals({ order: 'oldest', limit: 1, cursor: page.cursor });
    expect([nextPage.approvals[0].runId, nextPage.cursor]).toEqual([laterRun.runId, null]);
    response.resolve({});
    await admin.getRun(runId, WAIT_OPTIONS);
  });

  test('reads only the logs of the page, and upgrades a summary that has no count', async () => {
    const { admin, runtime } = await serveApi({
      agent: createWriterAgent((await startHttpServer(() => ({}))).url, 'a'),
    });
    const runIds = [];
    for (let count = 0; count < 3; count++) runIds.push((await admin.runAgent('agent', {}, WAIT_OPTIONS)).runId);
    await admin.cancel(runIds[1]);
    const key = buildSummaryKey(runIds[0]);
    await waitUntil(async () => expect((await runtime.table.get(key)).summary.status).toBe('waiting'));
    await runtime.table.put({ ...(await runtime.table.get(key)), version: 3, approvalCount: undefined });
    expect((await admin.listApprovals({ limit: 1 })).total).toBe(2);

    const readRunIds = new Set();
    const findRun = runtime.runs.find.bind(runtime.runs);
    runtime.runs.find = (runId) => readRunIds.add(runId) && findRun(runId);
    expect((await admin.listApprovals({ order: 'oldest', limit: 1 })).total).toBe(2);
    expect([...readRunIds]).toEqual([runIds[0]]);
  });
});

describe('an approval', () => {
  test('has the request that is then sent, with no secret, header, context value or redacted value', async () => {
    const server = await startHttpServer((_request, response) => response.writeHead(403).end('Not allowed'));
    const tool = createWriteTool(`${server.url}/hosts/{id}?owner={{input.ssn}}&session={{context.session}}`, {
      parameters: { type: 'object', properties: { id: { type: 'string' }, pin: { type: 'string' } } },
      headers: { 'X-Team': '{{input.team}}' },
      body: {
        note: 'Isolated {id}',
        code: '{pin}',
        key: { secret: 'api-key' },
        site: '{{input.site}}',
        area: '{{input.ssn[0:3]}}',
      },
      approval: {
        message:
          'Isolate {{args.id}} ({{args.pin}}) of {{input.ssn}} in {{input.site}}, {{input.zone}}, {{input.line}}?',
      },
    });
    const reply = { text: 'It mines coins.', calls: [{ tool: 'isolate', input: { id: 'web 1', pin: 'pin-4455' } }] };
    const agent = {
      redact: ['ssn', 'pin'],
      tools: { isolate: tool },
      script: createReplyScript(reply, { text: 'Ok' }),
    };
    const { admin, createClient } = await serveApi({ agent }, { env: { API_KEY: 'key-778899' } });
    const caller = createClient('caller run');
    const request = {
      input: { ssn: '078-05-1120', team: 'blue-team', site: 'eu', line: 'a\nb' },
      context: { session: 'sess-123' },
    };
    const { runId, pending } = await caller.runAgent('agent', request, WAIT_OPTIONS);

    const approval = await admin.getApproval(runId, 'c1');
    const message = 'Isolate web 1 ([redacted]) of [redacted] in eu, (no value), a b?';
    expect(approval).toMatchObject({ status: 'pending', modelReason: 'It mines coins.', message });
    expect(approval.request).toEqual({
      method: 'POST',
      url: `${server.url}/hosts/web%201?owner=[redacted]&session=[redacted]`,
      body: { note: 'Isolated web 1', code: '[redacted]', key: '[secret]', site: 'eu', area: '[redacted]' },
    });
    expect(approval.references['{{input.ssn[0:3]}}']).toBe('[redacted]');
    expect(JSON.stringify(approval)).not.toMatch(/078-05|pin-4455|key-778899|blue-team|sess-123/);
    expect([pending[0].message, (await admin.getRun(runId)).pending[0].message]).toEqual([undefined, message]);
    await expect(caller.getApproval(runId, 'c1')).rejects.toMatchObject({ status: 403 });
    await expect(admin.getApproval(runId, 'c2')).rejects.toMatchObject({ status: 404 });

    await admin.decide(runId, 'c1', { approved: true, comment: 'Checked' }, WAIT_OPTIONS);
    expect([server.requests[0].url, JSON.parse(server.requests[0].body)]).toEqual([
      '/hosts/web%201?owner=078-05-1120&session=sess-123',
      { note: 'Isolated web 1', code: 'pin-4455', key: 'key-778899', site: 'eu', area: '078' },
    ]);
    expect(describeApproval(await admin.getApproval(runId, 'c1'))).toMatchObject({
      decision: 'Approved by admin. Comment: Checked',
      outcome: { isFailure: true, text: 'The call failed. HTTP 403 Forbidden: Not allowed' },
    });
  });

  test("has the verdict and reason of its own loop item's agent, in a tool step and in a child agent", async () => {
    const { url } = await startHttpServer(() => ({}));
    const triage = {
      task: 'Triage {{input.host}}',
      output: { schema: { type: 'object', properties: { verdict: { type: 'string' }, reason: { type: 'string' } } } },
      script: ({ prompt }) => {
        const verdict = prompt.includes('web') ? 'malicious' : 'benign';
        return { text: JSON.stringify({ verdict, reason: `It looks ${verdict}.` }) };
      },
    };
    const tool = createWriteTool(url, { approval: { message: '{{args.id}} is {{steps.triage.output.verdict}}' } });
    const steps = [
      { id: 'triage', agent: 'triage', input: { host: '{{item}}' } },
      { id: 'tag', tool, input: { id: '{{item}}' } },
      { id: 'respond', agent: 'responder' },
    ];
    const closeStep = { id: 'close', tool: createWriteTool(url, { approval: 'required' }) };
    const flow = { steps: [{ forEach: '{{input.hosts}}', concurrency: 2, steps }, closeStep] };
    const { admin } = await serveApi({ triage, responder: createWriterAgent(url, 'a'), flow });
    const { runId } = await admin.runWorkflow('flow', { input: { hosts: ['web', 'db'] } });
    const approveWhenPending = async (id) => {
      const approval = await waitUntil(() => admin.getApproval(runId, id));
      await admin.decide(runId, id, { approved: true });
      return approval;
    };

    await waitUntil(async () => expect((await admin.listApprovals()).total).toBe(2));
    for (const [index, host, verdict] of [
      [0, 'web', 'malicious'],
      [1, 'db', 'benign'],
    ]) {
      const modelReason = `It looks ${verdict}.`;
      expect(await approveWhenPending(`tag.${index}`)).toMatchObject({
        verdict,
        modelReason,
        message: `${host} is ${verdict}`,
      });
      const childApproval = await approveWhenPending(`respond.${index}:c1`);
      expect(childApproval).toMatchObject({ agent: 'responder', id: 'c1', verdict });
      expect(describeApproval(childApproval).modelReason.value).toBe('The model gave no reason.');
    }
    const { verdict, modelReason } = await approveWhenPending('close');
    expect([verdict, modelReason]).toEqual([undefined, undefined]);
    await admin.getRun(runId, WAIT_OPTIONS);
    expect(
      (await admin.listRunApprovals(runId)).map(({ agent, outcome }) => `${agent} ${outcome.status}`).sort(),
    ).toEqual([...Array(3).fill('flow ok'), ...Array(2).fill('responder ok')]);
  });

  test('has the label or verdict of an earlier run of its incident or session, and names that run', async () => {
    const { url } = await startHttpServer(() => ({}));
    const agent = {
      ...createWriterAgent(url),
      task: 'Assess {{input.id}}',
      output: { fields: { verdict: 'string' } },
      memory: { session: { turns: 5 } },
      triggers: [{ type: 'guardduty', incident: { entities: ['instance'], window: '1h' } }],
      script: ({ prompt }) =>
        prompt.includes('second') ? createToolCallReply('isolate') : { text: '{"verdict":"benign"}' },
    };
    const { admin } = await serveApi({ agent });
    const sendFinding = async (id) => {
      const resource = { resourceType: 'Instance', instanceDetails: { instanceId: 'i-0123456789abcdef0' } };
      const detail = {
        id,
        title: id,
        type: `Backdoor:EC2/${id}`,
        severity: 8,
        accountId: '111122223333',
        region: 'eu-west-1',
        resource,
      };
      const [{ runId }] = await admin.sendEvent({
        id,
        source: 'aws.guardduty',
        'detail-type': 'GuardDuty Finding',
        detail,
      });
      return admin.getRun(runId, WAIT_OPTIONS);
    };
    const sendTurn = (id) => admin.runAgent('agent', { input: { id }, sessionId: 'session' }, WAIT_OPTIONS);
    for (const startRun of [sendFinding, sendTurn]) {
      const { runId } = await startRun('first');
      await admin.sendFeedback(runId, { label: 'malicious' });
      const approval = await admin.getApproval((await startRun('second')).runId, 'c1');
      expect(describeApproval(approval).facts.at(-1).value).toBe(`malicious (from an earlier run, ${runId})`);
    }
  });

  test("does not claim that the model gave no reason if its agent step's output has no field for one", async () => {
    const { url } = await startHttpServer(() => ({}));
    const script = createReplyScript({ text: '{"verdict":"malicious","notes":"It mines coins."}' });
    const triage = { output: { fields: { verdict: 'string', notes: 'string' } }, script };
    const steps = [
      { id: 'triage', agent: 'triage' },
      { id: 'tag', tool: createWriteTool(url, { approval: 'required' }) },
    ];
    const { admin } = await serveApi({ triage, flow: { steps } });
    const approval = await admin.getApproval((await admin.runWorkflow('flow', {}, WAIT_OPTIONS)).runId, 'tag');
    expect([approval.verdict, approval.modelReason]).toEqual(['malicious', undefined]);
  });

  test('names the earlier attempt when a workflow is resumed after an unknown write, and is withdrawn if that succeeded', async () => {
    const { url } = await startHttpServer((_request, response) => response.writeHead(500).end());
    const { admin } = await serveApi({ flow: { steps: [{ id: 'pay', tool: createWriteTool(url) }] } });
    const { runId } = await admin.runWorkflow('flow', {}, WAIT_OPTIONS);
    const [{ id }] = (await admin.resume(runId, WAIT_OPTIONS)).pending;
    const approval = await admin.getApproval(runId, id);
    expect(approval.earlierAttempt).toEqual({ runId, callId: 'pay' });
    expect(describeApproval(approval).warning).toContain('may have happened');

    await admin.resolve(runId, 'pay', { succeeded: true }, WAIT_OPTIONS);
    expect(describeApproval(await admin.getApproval(runId, id))).toMatchObject({
      decision: expect.stringMatching(/^Withdrawn. An earlier attempt/),
      warning: undefined,
    });
    expect((await admin.listApprovals({ limit: 1 })).total).toBe(0);
  });

  test.each([
    [true, 'which did happen'],
    [false, 'did not happen'],
  ])(
    "reports that an earlier session turn's write was resolved with succeeded: %s",
    async (succeeded, expectedText) => {
      const { url } = await startHttpServer((_request, response) => response.writeHead(500).end());
      const script = ({ step }) => (step % 2 ? { calls: [{ tool: 'pay' }] } : { text: 'Done.' });
      const tools = { pay: createWriteTool(url, { approval: 'never' }) };
      const { admin } = await serveApi({ payer: { tools, script, memory: { session: true } } });
      const startTurn = () => admin.runAgent('payer', { sessionId: 'one' }, WAIT_OPTIONS);
      const [{ runId }, secondTurn] = [await startTurn(), await startTurn()];
      await admin.resolve(runId, 'c1', { succeeded });
      const expectedApproval = {
        earlierAttempt: { runId, callId: 'c1', succeeded },
        reason: expect.stringContaining(expectedText),
      };
      expect(await admin.getApproval(secondTurn.runId, 'c2')).toMatchObject(expectedApproval);
      expect((await admin.listApprovals()).approvals).toMatchObject([expectedApproval]);
    },
  );

  test('adds an instruction to state a reason to the system prompt, and no encrypted value to the log', async () => {
    const { url } = await startHttpServer(() => ({}));
    const trusted = { ...createWriterAgent(url, 'a'), tools: { isolate: createWriteTool(url, { approval: 'never' }) } };
    const { admin, models, runtime } = await serveApi({ agent: createWriterAgent(url, 'a'), trusted });
    const { runId } = await admin.runAgent('agent', {}, WAIT_OPTIONS);
    await admin.runAgent('trusted', {}, WAIT_OPTIONS);
    expect(models.agent.requests[0].system).toContain('give your reason');
    expect(models.trusted.requests[0].system).toBe('');
    expect((await runtime.runs.read(runId)).hasEncryptedValues).toBeUndefined();
  });

  test('omits a request that cannot be built, and still waits', async () => {
    const { url } = await startHttpServer(() => ({}));
    const script = createReplyScript(createToolCallReply('isolate', { id: '..' }));
    const { admin } = await serveApi({ agent: { tools: { isolate: createWriteTool(`${url}/hosts/{id}`) }, script } });
    const approval = await admin.getApproval((await admin.runAgent('agent', {}, WAIT_OPTIONS)).runId, 'c1');
    expect([approval.status, approval.request]).toEqual(['pending', undefined]);
  });
});

test.each([
  [
    {
      type: 'aws',
      action: 'ec2:StopInstances',
      region: '{{alert.region}}',
      role: 'arn:aws:iam::{{alert.account}}:role/R',
    },
    { action: 'ec2:StopInstances', region: 'eu-west-1', role: 'arn:aws:iam::111122223333:role/R' },
  ],
  [
    { type: 'sql', connection: { secret: 'db' }, query: 'DELETE FROM t WHERE id = :id', fixed: { id: 'a' } },
    { statement: 'DELETE FROM t WHERE id = $1', values: ['a'] },
  ],
  [{ type: 'lambda', function: 'isolate:live' }, { function: 'isolate:live' }],
  [
    { type: 'mcp', url: 'https://mcp.example.com/path' },
    { server: 'act', origin: 'https://mcp.example.com' },
  ],
  [createWriteTool({ secret: 'hook' }, { query: { host: '{id}' } }), { method: 'POST', url: '[secret]?host=a' }],
])('previews the request of %j', async (definition, expected) => {
  const { runner, config } = compileTool(definition);
  const scope = { alert: { region: 'eu-west-1', account: '111122223333' } };
  expect(await requestPreviewers[runner](config, { id: 'a' }, scope)).toMatchObject(expected);
});

describe('approval.message', () => {
  const createTool = (approval) => createWriteTool('https://example.com', { approval });

  test("is not part of the tool's fingerprint", () => {
    expect(computeToolFingerprint(compileTool(createTool({ message: 'Isolate {{args.id}}?' })))).toBe(
      computeToolFingerprint(compileTool(createTool('required'))),
    );
  });

  test.each([
    ['{{args.ids}}', /"ids", which is not an argument[\s\S]*"id"/],
    ['{{args.id', /never closed/],
  ])('%s does not compile', (message, expected) => {
    expect(() => compileTool(createTool({ message }))).toThrow(expected);
  });
});
