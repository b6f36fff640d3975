// The life cycle of one stack. `npm run test:deploy` runs it on MiniStack, and `npm run test:live` on AWS.
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CloudFormation } from '@aws-sdk/client-cloudformation';
import { DynamoDB } from '@aws-sdk/client-dynamodb';
import { S3 } from '@aws-sdk/client-s3';
import { SFN } from '@aws-sdk/client-sfn';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { Client } from '../../../../lib/client/index.ts';
import { REPOSITORY_ROOT } from '../../../support/cli.ts';
import { listToolCalls } from '../../../support/scripts.ts';
import { Project } from './project.ts';
import { approveCall, drainQueue, waitForResult, waitForTaskToken, waitUntil } from './runs.ts';

/** Random text does not compress, so a record that contains it is stored in the bucket. */
const LARGE_VALUE = randomBytes(60_000).toString('base64');

/**
 * Declares the tests, which must run in order. They deploy to the account and Region in `process.env`.
 * `prepareAccount(project)` runs before the first deployment, and `resolveApiUrl` converts the `ApiUrl` output.
 */
export function defineLifeCycleTests({ region, prepareAccount = () => {}, resolveApiUrl = (url) => url }) {
  const stackName = `stepagent-${randomBytes(4).toString('hex')}`;
  const project = new Project();
  const removeStack = spawnCleanupProcess(stackName);
  let outputs = null;
  let client = null;

  beforeAll(async () => {
    await project.initialize('release', 'life-cycle');
    writeFileSync(project.getPath('cdk.context.json'), JSON.stringify({ stackName }));
    // With the example's own trigger, the account's real findings would start runs.
    const triggers = [{ type: 'eventbridge', pattern: { source: [stackName] } }];
    project.updateAgent('guardduty-triage', { triggers, mode: 'express', limits: { maxSteps: 6, maxCostUsd: 0.25 } });
    await prepareAccount(project);
    outputs = await project.deploy();
    client = new Client({ url: resolveApiUrl(outputs.ApiUrl), aws: { region } });
  });
  afterAll(removeStack);

  async function startWaitingRun(agent, request) {
    const result = await waitForResult(client, await client.runAgent(agent, request));
    await waitForTaskToken(result);
    return result;
  }
  const requestCall = (tool, toolArguments) =>
    startWaitingRun('clerk', { context: { tool, arguments: toolArguments, queueUrl: outputs.TicketQueueUrl } });
  const requestTicket = (MessageBody) => requestCall('send_ticket', { MessageBody });
  const requestStamp = (tool) => requestCall(tool, { ticket: 'T-1' });
  const startChat = () => startWaitingRun('chat', { input: { message: 'alpha' } });

  async function expectChatReply(run, text) {
    await client.sendMessage(run.runId, { text });
    expect(await waitForResult(client, run)).toMatchObject({ status: 'waiting', text: expect.stringContaining(text) });
  }

  /** Approves a call that the previous release requested, and again if the upgrade has renewed the request. */
  async function approveUpgradedCall(run) {
    const result = await approveCall(client, run);
    if (result.status !== 'waiting') return result;
    const [{ tool, input }] = run.pending;
    expect(result.pending).toMatchObject([{ tool, input, reason: expect.any(String) }]);
    return approveCall(client, result);
  }

  /** Retries, because ListStateMachines is eventually consistent. */
  function expectMachineTypes(agent, expectedTypes) {
    return waitUntil(async () => {
      const { stateMachines } = await new SFN().listStateMachines({ maxResults: 1000 });
      const matchingStateMachines = stateMachines.filter(
        ({ name }) => name.startsWith(stackName) && name.endsWith(agent),
      );
      expect(matchingStateMachines.map(({ type }) => type)).toEqual(expectedTypes);
    });
  }

  async function runTriage(extraInput = {}) {
    const finding = JSON.parse(readFileSync(project.getPath('agents/guardduty-triage/finding.json'), 'utf8'));
    const startedRun = await client.runAgent('guardduty-triage', { input: { ...finding, ...extraInput } });
    const result = await waitForResult(client, startedRun);
    expect(result).toMatchObject({ status: 'succeeded', output: { verdict: expect.any(String) } });
    expect(listToolCalls(result)).toContainEqual(expect.objectContaining({ tool: 'lookup_asset', status: 'ok' }));
    return result;
  }

  test('an upgrade from the previous release preserves stored data, and its waiting runs can be resumed', async () => {
    const endedRun = await runTriage({ largeValue: LARGE_VALUE });
    const { file } = await client.uploadFile({ name: 'note.txt', bytes: Buffer.from('Stored before the upgrade.') });
    const ticketRun = await requestTicket('before the upgrade');
    const stampRuns = [await requestStamp('stamp_in_node'), await requestStamp('stamp_in_python')];
    const chatRun = await startChat();
    const runList = await client.listRuns();

    project.installPackage('current');
    expect(await project.deploy()).toEqual(outputs);

    expect(await client.listRuns()).toMatchObject(runList);
    expect(await client.getRun(endedRun.runId)).toMatchObject(endedRun);
    expect((await client.getInput(endedRun.runId)).input.largeValue).toBe(LARGE_VALUE);
    expect(await (await client.getFile(file)).text()).toBe('Stored before the upgrade.');

    expect(await approveUpgradedCall(ticketRun)).toMatchObject({ status: 'succeeded' });
    expect(await drainQueue(outputs.TicketQueueUrl)).toEqual(['before the upgrade']);
    for (const run of stampRuns) {
      expect(listToolCalls(await approveUpgradedCall(run))).toMatchObject([
        { status: 'ok', output: { stamp: 'T-1 stamped' } },
      ]);
    }
    await expectChatReply(chatRun, 'bravo');
    await runTriage();
  });

  test("an agent's update preserves a pending approval, unless the call's tool has changed", async () => {
    const unchangedRun = await requestTicket('before the update');
    const changedRun = await requestStamp('stamp_in_node');

    project.updateAgent('clerk', { system: 'Be brief. Call a tool at most once, even if it fails.' });
    writeFileSync(project.getPath('agents/stamp.mjs'), "export const handler = () => ({ stamp: 'changed' });");
    await project.deploy();

    expect(await approveCall(client, unchangedRun)).toMatchObject({ status: 'succeeded' });
    expect(await drainQueue(outputs.TicketQueueUrl)).toEqual(['before the update']);
    expect(listToolCalls(await approveCall(client, changedRun))[0]).toMatchObject({
      status: 'error',
      output: expect.stringContaining('changed'),
    });
    const newRun = await approveCall(client, await requestStamp('stamp_in_node'));
    expect(listToolCalls(newRun)).toMatchObject([{ status: 'ok', output: { stamp: 'changed' } }]);
  });

  test("a change of mode replaces an agent's state machine, and ends only that agent's waiting run", async () => {
    const chatRun = await startChat();
    const ticketRun = await requestTicket('before the change of mode');

    project.updateAgent('guardduty-triage', { mode: 'standard' });
    project.updateAgent('chat', { mode: 'express', interactive: false });
    await project.deploy();

    await expectMachineTypes('guardduty-triage', ['STANDARD']);
    await expectMachineTypes('chat', ['EXPRESS']);
    await runTriage();
    const expressRun = await client.runAgent('chat', { input: { message: 'charlie' } });
    expect(await waitForResult(client, expressRun)).toMatchObject({ status: 'succeeded' });
    expect(await client.getRun(chatRun.runId)).toMatchObject({ status: 'failed', error: { code: 'mode_changed' } });
    await expectExecutionStopped(chatRun);
    expect(await approveCall(client, ticketRun)).toMatchObject({ status: 'succeeded' });
    expect(await drainQueue(outputs.TicketQueueUrl)).toEqual(['before the change of mode']);
  });

  test('removing an agent fails its waiting run, and stops the execution', async () => {
    const ticketRun = await requestTicket('never approved');

    rmSync(project.getPath('agents/clerk.yaml'));
    // The next test needs an agent that can wait.
    project.updateAgent('chat', { mode: 'standard', interactive: true });
    await project.deploy();

    await expectMachineTypes('clerk', []);
    expect(await client.getRun(ticketRun.runId)).toMatchObject({ status: 'failed', error: { code: 'agent_removed' } });
    await expectExecutionStopped(ticketRun);
    await expect(approveCall(client, ticketRun)).rejects.toMatchObject({ status: 409 });
    expect(await drainQueue(outputs.TicketQueueUrl)).toEqual([]);
  });

  test('cdk destroy stops a waiting run, and retains the table and the bucket', async () => {
    const waitingRun = await startChat();

    await project.runCdk('destroy', '--force');

    await expect(new CloudFormation().describeStacks({ StackName: stackName })).rejects.toThrow('does not exist');
    await expectExecutionStopped(waitingRun);
    expect((await new DynamoDB().scan({ TableName: outputs.TableName, Limit: 1 })).Count).toBe(1);
    expect((await new S3().listObjectsV2({ Bucket: outputs.BucketName, MaxKeys: 1 })).KeyCount).toBe(1);
  });

  test('remove-stack.mjs deletes the retained table and bucket', async () => {
    await removeStack();
    await waitUntil(async () => {
      const { TableName, BucketName: Bucket } = outputs;
      await expect(new DynamoDB().describeTable({ TableName })).rejects.toHaveProperty(
        'name',
        'ResourceNotFoundException',
      );
      await expect(new S3().listObjectsV2({ Bucket })).rejects.toHaveProperty('name', 'NoSuchBucket');
    });
  });
}

/** AWS deletes a state machine's executions with it. MiniStack retains them with their last status. */
async function expectExecutionStopped({ executionArn }) {
  const outcome = await new SFN().describeExecution({ executionArn }).then(
    ({ status }) => status,
    ({ name }) => name,
  );
  expect(['ABORTED', 'ExecutionDoesNotExist']).toContain(outcome);
}

/** Starts remove-stack.mjs in its own process group, so that it survives Ctrl-C. The returned function triggers it. */
function spawnCleanupProcess(stackName) {
  const child = spawn(
    process.execPath,
    [join(REPOSITORY_ROOT, 'test/e2e/deploy/support/remove-stack.mjs'), stackName],
    {
      detached: true,
      stdio: ['pipe', 'inherit', 'inherit'],
      // Under Jest, spawn's default is the real environment and not the test's `process.env`.
      env: process.env,
    },
  );
  const exitPromise = once(child, 'exit');
  return async () => {
    child.stdin.end();
    const [exitCode] = await exitPromise;
    expect(exitCode).toBe(0);
  };
}
