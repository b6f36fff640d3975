import { beforeEach, describe, expect, jest, test } from '@jest/globals';
import { resumeRun } from '../../../lib/engine/lifecycle/cancel-and-resume.ts';
import { commitRecord } from '../../../lib/engine/lifecycle/commit.ts';
import { reconcileOpenRuns, reconcileRun } from '../../../lib/engine/lifecycle/reconcile.ts';
import { computeRunId, startRun } from '../../../lib/engine/lifecycle/submit.ts';
import { getExecutionName } from '../../../lib/runs/log/run.ts';
import { buildRunResult } from '../../../lib/runs/projections/result.ts';
import { createStepFunctionsExecutions } from '../../../lib/runtime/aws/executions.ts';
import { cleanUpMachine } from '../../../lib/runtime/aws/machine-cleanup.ts';
import { CLEANUP_TAG } from '../../../lib/runtime/aws/settings.ts';
import { deployAgent } from '../../support/agent.ts';
import { createHttpTool, createReplyScript, createToolCallReply } from '../../support/scripts.ts';
import { startHttpServer } from '../../support/server.ts';

const STATE_MACHINE_PREFIX = 'arn:aws:states:us-east-1:111122223333:stateMachine:demo-';
const STANDARD_ARN = `${STATE_MACHINE_PREFIX}agent`;
const EXPRESS_ARN = STANDARD_ARN.replace('demo-', 'demo_');
const MINUTE_MS = 60_000;

const stateMachines = new Map();
const executions = new Map();
beforeEach(() => {
  stateMachines.clear();
  executions.clear();
});

function addStateMachine(arn, { type = arn === EXPRESS_ARN ? 'EXPRESS' : 'STANDARD', ...overrides } = {}) {
  stateMachines.set(arn, { type, status: 'ACTIVE', tags: [{ key: CLEANUP_TAG, value: 'true' }], ...overrides });
}

function addExecution(stateMachineArn, name) {
  const executionArn = `${stateMachineArn.replace(':stateMachine:', ':execution:')}:${name}`;
  executions.set(executionArn, { executionArn, stateMachineArn, status: 'RUNNING' });
  return executions.get(executionArn);
}

const listStartedStateMachines = () => [...executions.values()].map(({ stateMachineArn }) => stateMachineArn);

/** Mock Step Functions operations. A returned string is the name of an error. */
const operations = {
  StartExecution({ stateMachineArn, name }) {
    if (!stateMachines.has(stateMachineArn)) return 'StateMachineDoesNotExist';
    if (stateMachines.get(stateMachineArn).status === 'DELETING') return 'StateMachineDeleting';
    return addExecution(stateMachineArn, name);
  },
  ListExecutions({ stateMachineArn, nextToken = '0' }) {
    if (!stateMachines.has(stateMachineArn)) return 'StateMachineDoesNotExist';
    if (stateMachines.get(stateMachineArn).type === 'EXPRESS') return 'StateMachineTypeNotSupported';
    const runningExecutions = [...executions.values()].filter(
      (execution) => execution.stateMachineArn === stateMachineArn && execution.status === 'RUNNING',
    );
    const endIndex = Number(nextToken) + 1;
    return {
      executions: runningExecutions.slice(endIndex - 1, endIndex),
      nextToken: endIndex < runningExecutions.length ? String(endIndex) : undefined,
    };
  },
  StopExecution: ({ executionArn, error }) => Object.assign(executions.get(executionArn), { status: 'ABORTED', error }),
  DescribeExecution: ({ executionArn }) => executions.get(executionArn) ?? 'ExecutionDoesNotExist',
  DescribeStateMachine: ({ stateMachineArn }) => stateMachines.get(stateMachineArn) ?? 'StateMachineDoesNotExist',
  ListTagsForResource: ({ resourceArn }) => stateMachines.get(resourceArn) ?? 'ResourceNotFound',
  SendTaskSuccess: () => ({}),
};
const server = await startHttpServer(({ method, headers, body }, response) => {
  if (method === 'PUT') return {};
  const operation = operations[headers['x-amz-target'].split('.').at(-1)];
  const responseBody = operation?.(JSON.parse(body)) ?? 'AccessDeniedException';
  return typeof responseBody === 'string'
    ? response.writeHead(400).end(JSON.stringify({ __type: responseBody }))
    : responseBody;
});
Object.assign(process.env, {
  AWS_ENDPOINT_URL: server.url,
  AWS_REGION: 'us-east-1',
  AWS_ACCESS_KEY_ID: 'test',
  AWS_SECRET_ACCESS_KEY: 'test',
  STEPAGENT_TABLE: 'runs',
  STEPAGENT_MACHINE_PREFIX: STATE_MACHINE_PREFIX,
});

/** Deploys an agent whose runs are in a local table, and whose executions are on the mock Step Functions server. */
async function createFixture(definition) {
  const agent = await deployAgent(definition, { script: createReplyScript(createToolCallReply('post')) });
  const services = { ...agent.runtime, executions: createStepFunctionsExecutions(STATE_MACHINE_PREFIX) };
  const deployedDefinition = await services.getDeployedDefinition({ agent: 'agent', origin: agent.origin });
  const readResult = async (runId) => buildRunResult(await services.runs.read(runId));
  return {
    agent,
    services,
    readResult,
    async submitRun() {
      const request = { id: computeRunId('user', 'agent'), caller: 'user', input: {}, context: {} };
      return (await startRun(services, deployedDefinition, request)).id;
    },
    async reconcileRunsAfterDelay(delayMs, runId) {
      agent.clock.offsetMs += delayMs;
      await reconcileOpenRuns(services, (run) => reconcileRun(services, run));
      return readResult(runId);
    },
  };
}

async function createWaitingRun() {
  const fixture = await createFixture({ tools: { post: createHttpTool(server.url, { method: 'POST' }) } });
  const { runId } = await fixture.agent.runUntilEndOrPause();
  await fixture.agent.runtime.executions.stop();
  addStateMachine(STANDARD_ARN);
  const execution = addExecution(STANDARD_ARN, getExecutionName(await fixture.services.runs.read(runId)));
  return { ...fixture, runId, execution };
}

const buildFailedResult = (code) => ({ status: 'failed', error: { code }, pending: [] });

describe('a run whose state machine is missing', () => {
  test.each(['standard', 'express'])('in %s mode stays queued for a grace period, and then fails', async (mode) => {
    const { submitRun, reconcileRunsAfterDelay, services } = await createFixture({ mode });
    const runId = await submitRun();
    // The state of an Express run is derived from the system clock, so it is stubbed.
    services.executions.getState = async () => 'absent';
    expect((await reconcileRunsAfterDelay(20 * MINUTE_MS, runId)).status).toBe('queued');
    expect(await reconcileRunsAfterDelay(20 * MINUTE_MS, runId)).toMatchObject(buildFailedResult('agent_removed'));
  });

  test('starts when the state machine has been created', async () => {
    const { submitRun, reconcileRunsAfterDelay } = await createFixture({});
    const runId = await submitRun();
    addStateMachine(STANDARD_ARN);
    await reconcileRunsAfterDelay(5 * MINUTE_MS, runId);
    expect(listStartedStateMachines()).toEqual([STANDARD_ARN]);
  });

  test.each([
    ['standard', STANDARD_ARN, EXPRESS_ARN],
    ['express', EXPRESS_ARN, STANDARD_ARN],
  ])("in %s mode starts on the agent's other state machine", async (mode, oldArn, newArn) => {
    const { submitRun, reconcileRunsAfterDelay } = await createFixture({ mode });
    addStateMachine(oldArn, { status: 'DELETING' });
    addStateMachine(newArn);
    await reconcileRunsAfterDelay(0, await submitRun());
    expect(listStartedStateMachines()).toEqual([newArn]);
  });

  test('stays queued while an Express state machine with its version 0.1 name is replaced', async () => {
    const { submitRun, readResult } = await createFixture({ mode: 'express' });
    addStateMachine(STANDARD_ARN, { type: 'EXPRESS' });
    expect((await readResult(await submitRun())).status).toBe('queued');
    expect(listStartedStateMachines()).toEqual([]);
  });

  test('fails immediately if it had started', async () => {
    const { runId, reconcileRunsAfterDelay } = await createWaitingRun();
    stateMachines.clear();
    executions.clear();
    expect(await reconcileRunsAfterDelay(0, runId)).toMatchObject(buildFailedResult('agent_removed'));
  });
});

describe('state machine cleanup', () => {
  test('fails the open runs of a removed agent, and stops every execution', async () => {
    const { services, runId, readResult } = await createWaitingRun();
    for (const name of ['second', 'third']) addExecution(STANDARD_ARN, name);
    await cleanUpMachine(services, STATE_MACHINE_PREFIX, STANDARD_ARN);
    expect(await readResult(runId)).toMatchObject(buildFailedResult('agent_removed'));
    expect([...executions.values()].map(({ status }) => status)).toEqual(['ABORTED', 'ABORTED', 'ABORTED']);
  });

  test('fails the open runs of a state machine that is already deleted', async () => {
    const { services, runId, readResult } = await createWaitingRun();
    stateMachines.clear();
    await cleanUpMachine(services, STATE_MACHINE_PREFIX, STANDARD_ARN);
    expect(await readResult(runId)).toMatchObject(buildFailedResult('agent_removed'));
  });

  test('does nothing after a rollback has removed the tag', async () => {
    const { services, runId, readResult, execution } = await createWaitingRun();
    addStateMachine(STANDARD_ARN, { tags: [] });
    await cleanUpMachine(services, STATE_MACHINE_PREFIX, STANDARD_ARN);
    expect([(await readResult(runId)).status, execution.status]).toEqual(['waiting', 'RUNNING']);
  });

  test("does not affect the Standard state machine's runs when a change to Express is rolled back", async () => {
    const { services, runId, readResult, execution } = await createWaitingRun();
    addStateMachine(EXPRESS_ARN);
    await cleanUpMachine(services, STATE_MACHINE_PREFIX, EXPRESS_ARN);
    expect([(await readResult(runId)).status, execution.status]).toEqual(['waiting', 'RUNNING']);
  });

  test('does not affect Express runs when the upgrade that renames their state machine is rolled back', async () => {
    const { services, submitRun, readResult } = await createFixture({ mode: 'express' });
    addStateMachine(EXPRESS_ARN);
    addStateMachine(STANDARD_ARN, { type: 'EXPRESS', tags: [] });
    const runId = await submitRun();
    await cleanUpMachine(services, STATE_MACHINE_PREFIX, EXPRESS_ARN);
    expect((await readResult(runId)).status).toBe('queued');
  });

  test('fails a waiting run with code "mode_changed" on a change to Express, and it resumes only in Standard mode', async () => {
    const { services, runId, readResult } = await createWaitingRun();
    addStateMachine(EXPRESS_ARN);
    await cleanUpMachine(services, STATE_MACHINE_PREFIX, STANDARD_ARN);
    stateMachines.delete(STANDARD_ARN);
    executions.clear();
    expect(await readResult(runId)).toMatchObject(buildFailedResult('mode_changed'));
    await resumeRun(services, runId, 'operator');
    expect(await readResult(runId)).toMatchObject(buildFailedResult('mode_changed'));
    addStateMachine(STANDARD_ARN);
    await resumeRun(services, runId, 'operator');
    expect(listStartedStateMachines()).toEqual([STANDARD_ARN]);
  });

  test('moves runs that wait for a concurrency slot to the new state machine', async () => {
    const { services, submitRun, readResult } = await createFixture({ limits: { maxConcurrentRuns: 1 } });
    addStateMachine(STANDARD_ARN);
    const [startedId, queuedId] = [await submitRun(), await submitRun()];
    addStateMachine(EXPRESS_ARN);
    await cleanUpMachine(services, STATE_MACHINE_PREFIX, STANDARD_ARN);
    expect(await readResult(startedId)).toMatchObject(buildFailedResult('mode_changed'));
    expect((await readResult(queuedId)).error).toBeNull();
    expect(listStartedStateMachines()).toEqual([STANDARD_ARN, EXPRESS_ARN]);
  });

  test('starts no queued run in the slot of a running run whose summary still says "queued"', async () => {
    const { services, submitRun } = await createFixture({ limits: { maxConcurrentRuns: 1 } });
    addStateMachine(STANDARD_ARN);
    const [startedId, queuedId] = [await submitRun(), await submitRun()];
    const snapshot = { type: 'started', system: '', task: '', tools: [], limits: {} };
    await commitRecord(services, await services.runs.read(startedId), () => snapshot);
    const appendSpy = jest.spyOn(services.runs, 'append');
    const queuedStatuses = [];
    appendSpy.mockImplementation(async (run, createRecord) => {
      if (run.id === startedId) queuedStatuses.push((await services.runs.read(queuedId)).status);
      return Object.getPrototypeOf(services.runs).append.call(services.runs, run, createRecord);
    });
    await cleanUpMachine(services, STATE_MACHINE_PREFIX, STANDARD_ARN);
    expect(queuedStatuses).toEqual(['failed']);
    expect(listStartedStateMachines()).toEqual([STANDARD_ARN]);
  });

  test('reconciliation fails an open run with code "interrupted" if the cleanup aborted its execution', async () => {
    const { runId, reconcileRunsAfterDelay, execution } = await createWaitingRun();
    Object.assign(execution, { status: 'ABORTED', error: 'Stepagent.MachineDeleted' });
    expect(await reconcileRunsAfterDelay(0, runId)).toMatchObject(buildFailedResult('interrupted'));
  });
});

describe('the custom resource', () => {
  async function sendRequest(RequestType, PhysicalResourceId) {
    const { handler } = await import('../../../lambdas/cleanup.ts');
    const ResourceProperties = { StateMachineArn: EXPRESS_ARN };
    server.requests.length = 0;
    await handler(
      { RequestType, PhysicalResourceId, ResourceProperties, RequestId: 'request', ResponseURL: server.url },
      { getRemainingTimeInMillis: () => MINUTE_MS },
    );
    const { headers, body } = server.requests.at(-1);
    expect(headers['content-type']).toBeUndefined();
    return JSON.parse(body);
  }

  test.each([
    ['Create', undefined, EXPRESS_ARN],
    ['Update', STANDARD_ARN, EXPRESS_ARN],
    ['Delete', 'generated-after-a-failed-create', 'generated-after-a-failed-create'],
  ])('responds to %s of %s without calling AWS', async (requestType, physicalId, PhysicalResourceId) => {
    const response = await sendRequest(requestType, physicalId);
    expect(response).toEqual({ Status: 'SUCCESS', RequestId: 'request', PhysicalResourceId });
    expect(server.requests).toHaveLength(1);
  });

  test('reports a failed cleanup', async () => {
    addStateMachine(STANDARD_ARN);
    expect(await sendRequest('Delete', STANDARD_ARN)).toMatchObject({
      Status: 'FAILED',
      Reason: expect.stringContaining('AccessDeniedException'),
      PhysicalResourceId: STANDARD_ARN,
    });
  });
});
