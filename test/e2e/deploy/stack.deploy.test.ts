import { createHmac, randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { EventBridge } from '@aws-sdk/client-eventbridge';
import { S3 } from '@aws-sdk/client-s3';
import { SecretsManager } from '@aws-sdk/client-secrets-manager';
import { SFN } from '@aws-sdk/client-sfn';
import { SQS } from '@aws-sdk/client-sqs';
import { STS } from '@aws-sdk/client-sts';
import { afterAll, beforeAll, describe, expect, jest, test } from '@jest/globals';
import { MAX_DIRECT_FILE_BYTES } from '../../../lib/api/contract/limits.ts';
import { Client } from '../../../lib/client/index.ts';
import { startScriptedModel } from '../../../lib/testing/index.ts';
import { getCorpusPath } from '../../support/corpus.ts';
import { startChatServer } from '../../support/llama-server.ts';
import { createModelDefinition } from '../../support/real-triage.ts';
import { listToolCalls } from '../../support/scripts.ts';
import { ACCOUNT, REGION, startMiniStack } from './support/ministack.ts';
import { createReply } from './support/model-script.ts';
import { Project } from './support/project.ts';
import {
  approveCall,
  drainQueue,
  waitForResult,
  waitForTaskToken,
  waitForTriggeredRun,
  waitUntil,
} from './support/runs.ts';

jest.setTimeout(600_000);

const finding = JSON.parse(readFileSync(getCorpusPath('alerts/guardduty-ec2-c2-dns.json'), 'utf8'));
const { instanceId } = finding.detail.resource.instanceDetails;
const scriptedVerdict = { verdict: 'needs_review', summary: `${instanceId} is not in the inventory.` };

const scriptedModel = await startScriptedModel(createReply);
const miniStack = await startMiniStack(scriptedModel.url);
const chatServer = await startChatServer();
afterAll(() => Promise.all([miniStack.stop(), scriptedModel.close(), chatServer.stop()]));

let outputs = null;
let apiUrl = null;
let client = null;

beforeAll(async () => {
  const project = new Project();
  await project.initialize('current', 'stack');
  const triggers = [
    { type: 'eventbridge', pattern: { source: ['example.findings'] } },
    { type: 'webhook', verify: { hmac: { secret: 'webhook-key' } } },
  ];
  project.updateAgent('forwarded-triage', { triggers }, 'guardduty-triage');
  project.updateAgent('guardduty-triage', { model: createModelDefinition(chatServer.url) });
  await project.runCdk('bootstrap', `aws://${ACCOUNT}/${REGION}`);
  outputs = await project.deploy();
  apiUrl = miniStack.resolveApiUrl(outputs.ApiUrl);
  client = new Client({ url: apiUrl, aws: { region: REGION } });
});

const createClerkRequest = (tool, toolArguments = {}) => ({
  context: { tool, arguments: toolArguments, queueUrl: outputs.TicketQueueUrl },
});
const runClerk = async (...args) => waitForResult(client, await client.runAgent('clerk', createClerkRequest(...args)));

test('a real model triages a real GuardDuty finding', async () => {
  // The test delivers the event itself, because EventBridge accepts the source aws.guardduty only from AWS.
  const events = new EventBridge();
  const { Rules } = await events.listRules({});
  const { Name, EventPattern } = Rules.find((rule) => rule.EventPattern?.includes('aws.guardduty'));
  const MessageBody = JSON.stringify(finding);
  expect(await events.testEventPattern({ EventPattern, Event: MessageBody })).toMatchObject({ Result: true });
  const { Targets } = await events.listTargetsByRule({ Rule: Name });
  const sqs = new SQS({ useQueueUrlAsEndpoint: false });
  const { QueueUrl } = await sqs.getQueueUrl({ QueueName: Targets[0].Arn.split(':').at(-1) });
  await sqs.sendMessage({ QueueUrl, MessageBody });

  const result = await waitForTriggeredRun(client, 'guardduty-triage');
  expect(result).toMatchObject({
    status: 'succeeded',
    alert: { id: finding.detail.id },
    output: { verdict: expect.stringMatching(/^(true_positive|false_positive|needs_review)$/) },
  });
  expect(listToolCalls(result)).toContainEqual(
    expect.objectContaining({ tool: expect.stringMatching(/^lookup_/), status: 'ok' }),
  );
});

test('an event passes through the rule and the queue, and its run ends with a verdict', async () => {
  const entry = { Source: 'example.findings', DetailType: 'Finding', Detail: JSON.stringify(finding.detail) };
  await new EventBridge().putEvents({ Entries: [entry] });
  const result = await waitForTriggeredRun(client, 'forwarded-triage');
  expect(result).toMatchObject({ status: 'succeeded', output: scriptedVerdict });
  expect(listToolCalls(result)).toMatchObject([{ tool: 'lookup_asset', status: 'ok', output: { id: instanceId } }]);
});

describe('the REST API', () => {
  test('returns the events of a streamed run', async () => {
    const { runId } = await client.runAgent('clerk', { ...createClerkRequest('inspect_process'), stream: true });
    const events = await Array.fromAsync(client.events(runId));
    expect(events.map(({ event }) => event)).toEqual(expect.arrayContaining(['step', 'tool', 'done']));
    expect(events.at(-1).data).toMatchObject({ runId, status: 'succeeded' });
  });

  test('stores files that are uploaded directly or to a presigned URL, and attaches them to a run', async () => {
    const bytes = Buffer.alloc(MAX_DIRECT_FILE_BYTES + 1, 'a');
    const largeFile = await client.uploadFile({ name: 'large.txt', bytes });
    const smallFile = await client.uploadFile({ name: 'small.txt', bytes: Buffer.from('Printer on fire.') });
    const request = { ...createClerkRequest('inspect_process'), attachments: [smallFile.file, largeFile.file] };
    expect(await waitForResult(client, await client.runAgent('clerk', request))).toMatchObject({ status: 'succeeded' });
    expect(scriptedModel.requests.at(-1).prompt).toMatch(/Printer on fire\..*aaaaaaaa/s);
  });

  test('deletes a run with its objects in the bucket', async () => {
    const request = { ...createClerkRequest('inspect_process'), input: randomBytes(60_000).toString('base64') };
    const { runId } = await waitForResult(client, await client.runAgent('clerk', request));
    const listRunObjects = async () =>
      (await new S3().listObjectsV2({ Bucket: outputs.BucketName })).Contents.filter(({ Key }) => Key.includes(runId));
    expect(await listRunObjects()).not.toEqual([]);
    await client.deleteRun(runId);
    expect(await listRunObjects()).toEqual([]);
  });

  test('authenticates a webhook by its HMAC signature, without AWS credentials', async () => {
    const secret = randomBytes(16).toString('hex');
    await new SecretsManager().createSecret({ Name: 'webhook-key', SecretString: secret });
    const body = JSON.stringify({ detail: { resource: finding.detail.resource } });
    const sendWebhook = (key) =>
      client.webhook('forwarded-triage', body, {
        'x-hub-signature-256': `sha256=${createHmac('sha256', key).update(body).digest('hex')}`,
      });
    await expect(sendWebhook('another key')).rejects.toMatchObject({ status: 401 });
    const [delivery] = await sendWebhook(secret);
    expect(await waitForResult(client, delivery)).toMatchObject({ status: 'succeeded', output: scriptedVerdict });
  });

  test('rejects an unsigned request', async () => {
    const response = await fetch(`${apiUrl}/as/operate/runs`);
    expect([response.status, response.headers.get('content-type')]).toEqual([403, 'application/problem+json']);
  });

  test('lets a role with grantRun start a run, but not approve its call', async () => {
    const { Credentials } = await new STS().assumeRole({ RoleArn: outputs.RunnerRoleArn, RoleSessionName: 'test' });
    const { AccessKeyId: accessKeyId, SecretAccessKey: secretAccessKey, SessionToken: sessionToken } = Credentials;
    const credentials = { accessKeyId, secretAccessKey, sessionToken };
    const runnerClient = new Client({ url: apiUrl, aws: { region: REGION, credentials } });
    const request = createClerkRequest('send_ticket', { MessageBody: 'unapproved' });
    const waitingResult = await waitForResult(runnerClient, await runnerClient.runAgent('clerk', request));

    await expect(approveCall(runnerClient, waitingResult)).rejects.toMatchObject({ status: 403 });
    expect(await runnerClient.cancel(waitingResult.runId)).toMatchObject({ status: 'cancelled' });
    expect(await drainQueue(outputs.TicketQueueUrl)).toEqual([]);
  });
});

test('a write waits on a task token, and runs once after its approval', async () => {
  const waitingResult = await runClerk('send_ticket', { MessageBody: 'T-1' });
  await waitForTaskToken(waitingResult);
  expect(await drainQueue(outputs.TicketQueueUrl)).toEqual([]);

  const result = await approveCall(client, waitingResult);
  expect(result).toMatchObject({ status: 'succeeded', executionArn: waitingResult.executionArn });
  expect(await drainQueue(outputs.TicketQueueUrl)).toEqual(['T-1']);
});

test('stopping an execution cancels its run, and the run can be resumed', async () => {
  const waitingResult = await runClerk('send_ticket', { MessageBody: 'T-3' });
  await waitForTaskToken(waitingResult);
  await new SFN().stopExecution({ executionArn: waitingResult.executionArn });
  await waitUntil(async () => expect(await client.getRun(waitingResult.runId)).toMatchObject({ status: 'cancelled' }));

  const resumedResult = await waitForResult(client, await client.resume(waitingResult.runId));
  expect(resumedResult.executionArn).not.toBe(waitingResult.executionArn);
  expect(await approveCall(client, resumedResult)).toMatchObject({ status: 'succeeded' });
  expect(await drainQueue(outputs.TicketQueueUrl)).toEqual(['T-3']);
});

test("a workflow runs child agents, and resumes after a child's approval", async () => {
  const request = { input: finding, ...createClerkRequest('send_ticket', { MessageBody: 'T-2' }) };
  const waitingResult = await waitForResult(client, await client.runWorkflow('respond', request));
  expect(waitingResult).toMatchObject({ status: 'waiting', pending: [{ tool: 'send_ticket' }] });

  await approveCall(client, waitingResult);
  await waitUntil(async () => expect((await client.getRun(waitingResult.runId)).endedAt).not.toBeNull());
  expect(await client.getRun(waitingResult.runId)).toMatchObject({ status: 'succeeded', output: scriptedVerdict });
  expect(await drainQueue(outputs.TicketQueueUrl)).toEqual(['T-2']);
});

test("asTask() returns an agent's result to the user's state machine", async () => {
  const sfnClient = new SFN();
  const { executionArn } = await sfnClient.startExecution({
    stateMachineArn: outputs.CallerMachineArn,
    input: JSON.stringify(finding),
  });
  await waitUntil(async () => expect((await sfnClient.describeExecution({ executionArn })).status).not.toBe('RUNNING'));
  const execution = await sfnClient.describeExecution({ executionArn });
  expect(execution).toMatchObject({ status: 'SUCCEEDED' });
  expect(JSON.parse(execution.output)).toMatchObject({ status: 'succeeded', output: scriptedVerdict });
});

describe('tool functions', () => {
  test('a Python tool imports the arm64 wheels of its requirements.txt', async () => {
    const [call] = listToolCalls(await runClerk('render_ticket', { title: 'a < b' }));
    expect(call).toMatchObject({
      status: 'ok',
      output: { html: '<h1>a &lt; b</h1>', nativeModules: [expect.stringContaining('aarch64')], hasSocketGuard: true },
    });
  });

  test('a Node tool runs with the socket guard', async () => {
    expect(listToolCalls(await runClerk('inspect_process'))).toMatchObject([{ output: { hasSocketGuard: true } }]);
  });

  test.each([
    ['scan_table', 'TableName', 'TableName'],
    ['list_bucket', 'Bucket', 'BucketName'],
  ])(
    'IAM denies %s access to run data, although its permissions allow * on *',
    async (tool, parameterName, outputName) => {
      const [call] = listToolCalls(await runClerk(tool, { [parameterName]: outputs[outputName] }));
      expect(call).toMatchObject({ status: 'error', output: expect.stringContaining('explicit deny') });
    },
  );
});
