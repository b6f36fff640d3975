// Each test exercises one code path of the deployed functions. The proxy checks every call against the caller's role,
// and any denial fails the test.
import { EventEmitter, once } from 'node:events';
import { readFileSync } from 'node:fs';
import { EventBridge } from '@aws-sdk/client-eventbridge';
import { SNS } from '@aws-sdk/client-sns';
import { SQS } from '@aws-sdk/client-sqs';
import { beforeAll, describe, expect, jest, test } from '@jest/globals';
import { MODEL } from '../../support/agent.ts';
import { createCliProject } from '../../support/cli.ts';
import { getCorpusPath } from '../../support/corpus.ts';
import { createHttpTool, createReplyScript, createToolCallReply, listToolCalls } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';
import { ACCOUNT, REGION } from '../../support/template.ts';
import { waitUntil } from '../../support/wait-until.ts';
import { useCloud } from './support/cloud.ts';
import { evaluatePermission } from './support/iam.ts';

jest.setTimeout(180_000);

const service = await startHttpServer(() => ({ ok: true }));
const TOPIC_ARN = `arn:aws:sns:${REGION}:${ACCOUNT}:approvals`;
const SECRETS = {
  'desk-key': 'planted-desk-4c1e',
  'model-key': 'planted-model-9b2f',
  'hook-key': 'planted-hook-77aa',
  'chat-url': `${service.url}/planted-chat-31d0`,
};
const EMBEDDING_MODEL = 'bedrock/amazon.titan-embed-text-v2:0';
const allPermissions = [{ actions: ['*'], resources: ['*'] }];
const notificationTargets = [{ sns: TOPIC_ARN }, { webhook: { secret: 'chat-url' }, allowPrivate: true }];

const createFiles = (modelUrl) => ({
  'desk.json': {
    model: MODEL,
    task: 'Help with {{input}}',
    verdict: 'text',
    limits: { maxConcurrentRuns: 1, dailyCostUsd: 20 },
    memory: { session: true },
    triggers: [
      { type: 'guardduty', dedupe: { window: '1h' } },
      { type: 'webhook', verify: { hmac: { secret: 'hook-key' } } },
      { type: 'schedule', rate: '1h' },
      { type: 'securityhub', incident: { entities: ['instance'], window: '1h' } },
    ],
    tools: {
      runs: null,
      lookup: createHttpTool(service.url, { auth: { bearer: { secret: 'desk-key' } } }),
      block: createHttpTool(service.url, { method: 'POST', approval: { notify: notificationTargets } }),
    },
  },
  'reach.json': {
    model: { id: 'bedrock/global.anthropic.claude-sonnet-5', guardrail: { id: 'gr1234567890', version: '1' } },
    task: 'Look around.',
    memory: { longTerm: { embeddings: EMBEDDING_MODEL } },
    knowledge: {
      notes: { text: 'Rotate keys yearly.', embeddings: EMBEDDING_MODEL },
      wiki: { knowledgeBase: 'KB12345678' },
    },
    tools: {
      topic: { type: 'aws', action: 'sns:GetTopicAttributes', resources: [TOPIC_ARN] },
      audit: { type: 'aws', action: 'sns:ListTopics', role: `arn:aws:iam::${ACCOUNT}:role/Audit` },
      enrich: { type: 'lambda', function: 'enrich:live', effect: 'read' },
      summarise: { type: 'llm', model: 'bedrock/amazon.nova-lite-v1:0' },
      run_code: null,
      anything: { type: 'code', file: './anything.mjs', permissions: allPermissions },
    },
  },
  'chat.json': {
    model: { id: 'compatible/small', baseUrl: `${modelUrl}/v1`, apiKey: { secret: 'model-key' } },
    task: 'Chat.',
    interactive: true,
  },
  'respond.json': { steps: [{ id: 'help', agent: 'desk' }] },
  'anything.mjs': 'export const handler = () => 1;',
});

const cloud = useCloud(createFiles, SECRETS);
const answerScript = createReplyScript({ text: 'Done.' });
const blockScript = createReplyScript(createToolCallReply('block', { id: 'a' }), { text: 'Blocked.' });

/** Lists the IAM actions that the function has requested so far. */
function listActions(idFragment, agent) {
  const { name } = cloud.assembly.getFunction(idFragment, agent);
  return cloud.proxy.calls.filter(({ caller }) => caller === name).map(({ action }) => action);
}

beforeAll(() => new SNS(cloud.moto.config).createTopic({ Name: 'approvals' }));

describe('runs', () => {
  test('a notification is sent to SNS and to a webhook, and a cancel resumes the execution to end it', async () => {
    await cloud.setModelScript(blockScript);
    const { runId, steps } = await cloud.runAgent('desk', {}, 'waiting');
    expect(steps[0].toolCalls[0].approval.noticeError).toBeUndefined();
    expect(listActions('Wait', 'desk')).toContain('sns:Publish');
    expect(JSON.parse(service.requests.at(-1).body)).toMatchObject({ runId, tool: 'block' });
    expect((await cloud.callApi('GET', '/as/approve/approvals')).approvals).toMatchObject([{ runId }]);

    await cloud.callApi('POST', `/as/operate/runs/${runId}/cancel`, {});
    await cloud.expectStatus(runId, 'cancelled');
    expect(await cloud.getExecution(`${runId}-1`)).toMatchObject({ error: 'Stepagent.Cancelled' });
  });

  test('a run over maxConcurrentRuns is queued, and starts when the active run ends', async () => {
    const replyEmitter = new EventEmitter();
    const blockedReply = once(replyEmitter, 'open').then(() => ({ text: 'Done.' }));
    await cloud.setModelScript(() => blockedReply);
    const [activeRun, queuedRun] = [await cloud.startRun('desk'), await cloud.startRun('desk')];
    expect((await cloud.listExecutions()).filter(({ name }) => name.startsWith(queuedRun.runId))).toEqual([]);
    replyEmitter.emit('open');
    for (const { runId } of [activeRun, queuedRun]) await cloud.expectStatus(runId, 'succeeded');
    expect([...listActions('Think', 'desk'), ...listActions('Format', 'desk')]).toContain('states:StartExecution');
  });

  test('a session stores its turns until it is deleted, and runs can be searched and listed', async () => {
    const calls = [{ tool: 'runs', input: { keywords: 'printer' } }, { tool: 'lookup' }];
    await cloud.setModelScript(createReplyScript({ text: 'Noted.' }, { calls }, { text: 'Found.' }));
    await cloud.runAgent('desk', { input: 'the printer', sessionId: 's' });
    const result = await cloud.runAgent('desk', { input: 'it again', sessionId: 's' });
    expect(listToolCalls(result)).toMatchObject([{ output: { total: 1 } }, { status: 'ok' }]);
    expect((await cloud.callApi('GET', '/as/run/agents/desk/sessions/s')).turns).toHaveLength(2);
    await cloud.callApi('DELETE', '/as/run/agents/desk/sessions/s');
    for (const permission of ['run', 'operate']) {
      expect((await cloud.callApi('GET', `/as/${permission}/runs`)).runs[0].runId).toBe(result.runId);
    }
  });

  test('a reply streams from the model to the caller', async () => {
    await cloud.setModelScript(answerScript);
    expect(await cloud.startRun('desk', { stream: true })).toContain('Done.');
    expect(listActions('Think', 'desk')).toContain('bedrock:InvokeModelWithResponseStream');
  });

  test('an interactive run waits for each message, and its model reads apiKey from a secret', async () => {
    await cloud.setModelScript(createReplyScript({ text: 'Hello?' }, { text: 'Go on.' }));
    const { runId } = await cloud.runAgent('chat', {}, 'waiting');
    await cloud.callApi('POST', `/as/run/runs/${runId}/messages`, { text: 'Hello.' });
    expect(await cloud.expectStatus(runId, 'waiting')).toMatchObject({ text: 'Go on.' });
    expect(cloud.model.requests[1].headers.authorization).toBe(`Bearer ${SECRETS['model-key']}`);
  });
});

describe('triggers', () => {
  const getLatestRun = async () => (await cloud.callApi('GET', '/as/operate/runs')).runs[0];
  const deliverMessage = async (body) =>
    expect(await cloud.invokeFunction('Trigger', { Records: [{ messageId: 'm', body }] })).toEqual({
      batchItemFailures: [],
    });

  test("an alert is delivered through the stack's rule and queue, and starts one run despite redelivery", async () => {
    const alert = JSON.parse(readFileSync(getCorpusPath('alerts/guardduty-ec2-c2-dns.json'), 'utf8'));
    const entry = { Source: alert.source, DetailType: alert['detail-type'], Detail: JSON.stringify(alert.detail) };
    await new EventBridge(cloud.moto.config).putEvents({ Entries: [entry, { ...entry, Source: 'other' }] });
    const sqs = new SQS(cloud.moto.config);
    const { name } = cloud.assembly
      .listResourcesByType('SQS::Queue')
      .find(({ properties }) => properties.RedrivePolicy);
    const { QueueUrl } = await sqs.getQueueUrl({ QueueName: name });
    const { Messages } = await sqs.receiveMessage({ QueueUrl, MaxNumberOfMessages: 10 });
    expect(Messages).toHaveLength(1);

    await cloud.setModelScript(answerScript);
    for (const { Body } of [...Messages, ...Messages]) await deliverMessage(Body);
    const { runId } = await getLatestRun();
    expect(await cloud.expectStatus(runId, 'succeeded')).toMatchObject({ alert: { id: alert.detail.id } });
    expect(cloud.model.requests).toHaveLength(1);
  });

  test("a schedule's message starts a run", async () => {
    await cloud.setModelScript(answerScript);
    const [{ properties }] = cloud.assembly.listResourcesByType('Scheduler::Schedule');
    await deliverMessage(properties.Target.Input.replace('<aws.scheduler.scheduled-time>', '2027-01-01T09:00:00Z'));
    await waitUntil(() => expect(cloud.model.requests[0].prompt).toContain('2027-01-01T09:00:00Z'));
  });

  test("a finding's run is found by entity, labelled, reported, listed in its incident and backtested", async () => {
    const sendOperatorGet = (path) => cloud.callApi('GET', `/as/operate${path}`);
    const finding = JSON.parse(readFileSync(getCorpusPath('alerts/securityhub-imported-guardduty.json'), 'utf8'));
    const instanceId = 'i-0123456789abcdef0';
    finding.detail.findings[0].Resources = [{ Type: 'AwsEc2Instance', Id: instanceId }];
    await cloud.setModelScript(createReplyScript({ text: 'benign' }));
    await deliverMessage(JSON.stringify(finding));
    await cloud.waitUntilIdle();
    const { runs } = await sendOperatorGet(`/runs?entity=${instanceId}`);
    expect(runs).toMatchObject([{ status: 'succeeded', verdict: 'benign' }]);
    const [{ runId }] = runs;

    await cloud.callApi('POST', `/as/approve/runs/${runId}/feedback`, { label: 'malicious' });
    const report = await sendOperatorGet('/report?agent=desk');
    expect([report.labelledCount, report.agreement, report.incomplete]).toEqual([1, 0, undefined]);
    const { incidents } = await sendOperatorGet(`/incidents?entity=${instanceId}`);
    expect(await sendOperatorGet(`/incidents/${incidents[0].id}`)).toMatchObject({
      runs: [{ runId, label: 'malicious' }],
    });

    // The only POST is CloudFormation's DescribeStacks. The other requests are for the API function.
    const gateway = await startHttpServer(({ method, url }, response) =>
      method === 'GET'
        ? cloud.callApi(method, url)
        : response.end(
            `<DescribeStacksResponse><DescribeStacksResult><Stacks><member><Outputs><member><OutputKey>ApiUrl</OutputKey><OutputValue>${gateway.url}/</OutputValue></member></Outputs></member></Stacks></DescribeStacksResult></DescribeStacksResponse>`,
          ),
    );
    const { runCli } = createCliProject({
      'desk.json': createFiles()['desk.json'],
      'desk.script.json': { replies: [{ text: 'malicious' }] },
    });
    const env = {
      AWS_ENDPOINT_URL: gateway.url,
      AWS_REGION: REGION,
      AWS_ACCESS_KEY_ID: 'a',
      AWS_SECRET_ACCESS_KEY: 'b',
    };
    const args = 'backtest desk.json --stack Test --labelled --script desk.script.json --json'.split(' ');
    const backtest = await runCli(...args, { env });
    expect(backtest).toMatchObject({ code: 0 });
    expect(backtest.parseStdout().runs).toMatchObject([{ runId, outcome: 'fixed' }]);
  });
});

describe('tools', () => {
  const runToolCalls = async (calls) => {
    await cloud.setModelScript(({ step, tools }) => (step === 1 && tools.length > 0 ? { calls } : { text: 'Done.' }));
    return listToolCalls(await cloud.runAgent('reach'));
  };

  test('aws, lambda, llm and run_code tools return status "ok" with a global inference profile and a guardrail', async () => {
    const traces = await runToolCalls([
      { tool: 'topic', input: { TopicArn: TOPIC_ARN } },
      { tool: 'audit' },
      { tool: 'enrich' },
      { tool: 'summarise', input: { prompt: 'Be brief.' } },
      { tool: 'run_code', input: { code: '6 * 7' } },
    ]);
    expect(traces).toMatchObject([
      { status: 'ok', output: { Attributes: { TopicArn: TOPIC_ARN } } },
      { status: 'ok', output: { Topics: [{ TopicArn: TOPIC_ARN }] } },
      { status: 'ok', output: { invoked: 'enrich:live' } },
      { status: 'ok', output: 'Done.' },
      { status: 'ok' },
    ]);
    expect(listActions('Think', 'reach')).toContain('bedrock:ApplyGuardrail');
  });

  test('semantic search returns a saved memory and knowledge passages', async () => {
    await runToolCalls([{ tool: 'memory_tool', input: { action: 'save', text: 'The printer is upstairs.' } }]);
    const traces = await runToolCalls([
      { tool: 'memory_tool', input: { action: 'recall', text: 'printer' } },
      { tool: 'search_notes', input: { query: 'keys' } },
      { tool: 'search_wiki', input: { query: 'keys' } },
    ]);
    expect(JSON.stringify(traces.map(({ output }) => output))).toMatch(/upstairs.*yearly.*Rotate the key/);
    expect(listActions('Format', 'reach')).toContain('bedrock:InvokeModel');
  });
});

describe('roles', () => {
  const evaluateAccess = (caller, action, resource) => evaluatePermission(cloud.assembly, caller, { action, resource });

  test('a code tool with wildcard permissions cannot access runs, directly or through a state machine or function', async () => {
    const { listResourcesByType, getFunction, getMachine } = cloud.assembly;
    const codeFunction = getFunction('Codeanything', 'reach');
    const [[table], [bucket]] = [listResourcesByType('DynamoDB::Table'), listResourcesByType('S3::Bucket')];
    const deniedRequests = [
      ['dynamodb:GetItem', table.arn],
      ['dynamodb:PartiQLSelect', table.arn],
      ['dynamodb:ExportTableToPointInTime', table.arn],
      ['dynamodb:Query', `${table.arn}/index/allRuns`],
      ['s3:ListBucket', bucket.arn],
      ['s3:PutBucketPolicy', bucket.arn],
      ['s3:GetObject', `${bucket.arn}/90d/blob`],
      ['states:StartExecution', getMachine('desk').arn],
      ['states:GetExecutionHistory', `${getMachine('desk').arn.replace(':stateMachine:', ':execution:')}:run-1`],
      // The API function trusts the identity in its event, and a tool's function does not check for approval.
      ...listResourcesByType('Lambda::Function').map(({ arn }) => ['lambda:InvokeFunction', arn]),
      ['lambda:UpdateFunctionCode', getFunction('Api').arn],
    ];
    for (const [action, resource] of deniedRequests) {
      expect([action, resource, await evaluateAccess(codeFunction, action, resource)]).toEqual([
        action,
        resource,
        'ExplicitlyDenied',
      ]);
    }
    expect(await evaluateAccess(codeFunction, 'dynamodb:GetItem', `${table.arn}-of-the-user`)).toBe('Allowed');
    expect(await evaluateAccess(codeFunction, 'lambda:InvokeFunction', `${codeFunction.arn}-of-the-user`)).toBe(
      'Allowed',
    );
  });

  test.each([
    ['desk-key', ['desk tool']],
    ['chat-url', ['desk tool']],
    ['model-key', ['chat model']],
    ['hook-key', ['api']],
    ['desk-key-backup', []],
  ])('GetSecretValue on %s is allowed only for %j', async (secret, expectedCallers) => {
    const { getFunction } = cloud.assembly;
    const callers = [
      ...['Api', 'Trigger', 'Sweep'].map((idFragment) => [idFragment.toLowerCase(), getFunction(idFragment)]),
      ...['desk', 'reach', 'chat'].flatMap((agent) => [
        [`${agent} tool`, getFunction('AgentTool', agent)],
        [`${agent} model`, getFunction('Think', agent)],
      ]),
      ['workflow', getFunction('Step', 'respond')],
      ['aws tool', getFunction('Codetopic', 'reach')],
    ];
    const arn = `arn:aws:secretsmanager:${REGION}:${ACCOUNT}:secret:${secret}-a1B2c3`;
    const decisions = await Promise.all(
      callers.map(([, caller]) => evaluateAccess(caller, 'secretsmanager:GetSecretValue', arn)),
    );
    expect(callers.filter((_, index) => decisions[index] === 'Allowed').map(([name]) => name)).toEqual(expectedCallers);
  });

  test('no secret that these tests used was stored or logged', async () => {
    const storedText = await cloud.readStoredText();
    expect(Object.keys(storedText).filter((location) => storedText[location].includes('planted-'))).toEqual([]);
  });
});
