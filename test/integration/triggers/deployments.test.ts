import { expect, test } from '@jest/globals';
import { App, Stack } from 'aws-cdk-lib';
import { Template } from 'aws-cdk-lib/assertions';
import { Agent } from '../../../lib/constructs/index.ts';
import { buildRunEvent } from '../../../lib/engine/lifecycle/run-event.ts';
import { deliverEvent } from '../../../lib/triggers/deliver.ts';
import { MODEL } from '../../support/agent.ts';
import { createTempDirectory } from '../../support/files.ts';
import { listResources } from '../../support/template.ts';
import { compileTriggerManifest, createEnvelope, createGuardDutyEvent, deployTriggeredAgent } from './support.ts';

const [DEV, PROD] = ['Dev-0000000a', 'Prod-0000000b'];
const RUN_EVENT_PATTERN = { source: ['stepagent'] };

/** A deployment in which `agent` handles GuardDuty findings, and `listener` handles events that match `pattern`. */
async function createDeployment(name, pattern = RUN_EVENT_PATTERN, peers = []) {
  const agent = await deployTriggeredAgent([{ type: 'guardduty' }]);
  const services = { ...agent.runtime, deployment: { name, peers } };
  const manifest = compileTriggerManifest([{ type: 'eventbridge', pattern }], 'listener');
  const { origin } = agent.deployedDefinition;
  const catalog = new Map([...agent.catalog, ['listener', { manifest, origin }]]);
  const sendEvent = async (event) => (await deliverEvent(services, catalog, event))[0];
  const readEvent = async ({ runId }) => buildRunEvent(await services.runs.read(runId), name);
  const triageFinding = async () => {
    const delivery = await sendEvent(createGuardDutyEvent('finding'));
    await agent.waitForEndOrPause(delivery.runId);
    return readEvent(delivery);
  };
  return { sendEvent, readEvent, triageFinding };
}

function toVersion1Event({ detail: { deployment: _name, lineage: _lineage, instanceId: _id, ...detail }, ...event }) {
  return { ...event, detail };
}

test('a run event starts agents only in its source deployment and in peer deployments', async () => {
  const [devDeployment, prodDeployment] = await Promise.all([createDeployment(DEV), createDeployment(PROD)]);
  const peer = await createDeployment('Dev-0000000c', RUN_EVENT_PATTERN, [DEV]);
  const event = await devDeployment.triageFinding();
  expect(await prodDeployment.sendEvent(event)).toMatchObject({
    outcome: 'skipped',
    reason: expect.stringContaining('another deployment'),
  });
  expect((await devDeployment.sendEvent(event)).outcome).toBe('started');
  expect((await peer.sendEvent(event)).outcome).toBe('started');
});

test('an event with no deployment is accepted only by the deployment that stores its run', async () => {
  const [devDeployment, prodDeployment] = await Promise.all([createDeployment(DEV), createDeployment(PROD)]);
  const [devEvent, prodEvent] = [await devDeployment.triageFinding(), await prodDeployment.triageFinding()];
  expect(devEvent.detail.runId).toBe(prodEvent.detail.runId);
  expect((await prodDeployment.sendEvent(toVersion1Event(devEvent))).outcome).toBe('skipped');
  expect((await devDeployment.sendEvent(toVersion1Event(devEvent))).outcome).toBe('started');
  expect((await devDeployment.sendEvent(toVersion1Event(devEvent))).outcome).toBe('redelivered');
});

test.each([
  { detail: { deployment: [DEV, PROD] } },
  { 'detail.deployment': [{ exists: true }] },
  { $or: [{ detail: { deployment: [DEV] } }, { detail: { deployment: [{ prefix: 'Prod-' }] } }] },
])('a pattern with %j accepts both deployments, whose runs have the same id', async (patternOverrides) => {
  const devDeployment = await createDeployment(DEV);
  const prodDeployment = await createDeployment(PROD, { ...RUN_EVENT_PATTERN, ...patternOverrides });
  const events = [await devDeployment.triageFinding(), await prodDeployment.triageFinding()];
  for (const event of events) expect((await prodDeployment.sendEvent(event)).outcome).toBe('started');
});

test.each([
  [{ $or: [{ detail: { agent: ['agent'] } }, { detail: { deployment: [{ prefix: 'Security-' }] } }] }, 'skipped'],
  [{ detail: { $or: [{ agent: ['agent'] }, { agent: ['audit'], deployment: [DEV] }] } }, 'skipped'],
  [{ detail: { $or: [{ agent: ['agent'] }, { deployment: [DEV] }] } }, 'started'],
])("with %j, another deployment's event has outcome %s", async (patternOverrides, outcome) => {
  const devDeployment = await createDeployment(DEV);
  const prodDeployment = await createDeployment(PROD, { ...RUN_EVENT_PATTERN, ...patternOverrides });
  expect((await prodDeployment.sendEvent(await devDeployment.triageFinding())).outcome).toBe(outcome);
});

test("two deployments that subscribe to each other's events do not loop", async () => {
  const devDeployment = await createDeployment(DEV, { detail: { deployment: [PROD] } });
  const prodDeployment = await createDeployment(PROD, { detail: { deployment: [DEV] } });
  const prodEvent = await prodDeployment.readEvent(await prodDeployment.sendEvent(await devDeployment.triageFinding()));
  const devEvent = await devDeployment.readEvent(await devDeployment.sendEvent(prodEvent));
  expect(devEvent.detail.lineage).toEqual([`${DEV}/agent`, `${PROD}/listener`, `${DEV}/listener`]);
  expect(await prodDeployment.sendEvent(devEvent)).toMatchObject({
    outcome: 'skipped',
    reason: expect.stringContaining('own run'),
  });
});

test.each([
  [`${PROD}-agent`, `${'a'.repeat(24)}-1-0a1b2c3d`, 'started'],
  [`${DEV}-agent`, `${'a'.repeat(24)}-1-0a1b2c3d`, 'skipped'],
  [`${DEV}-agent`, `${'a'.repeat(24)}-2`, 'skipped'],
  ['orders', 'order-17', 'started'],
])("Step Functions' event about %s, execution %s, has outcome %s", async (stateMachineName, name, outcome) => {
  const prodDeployment = await createDeployment(PROD, { source: ['aws.states'] });
  const stateMachineArn = `arn:aws:states:us-east-1:111122223333:stateMachine:${stateMachineName}`;
  const event = createEnvelope('aws.states', 'Step Functions Execution Status Change', { stateMachineArn, name });
  expect((await prodDeployment.sendEvent(event)).outcome).toBe(outcome);
});

test('backends in one stack are peers, unless they have an agent name in common', () => {
  const stack = new Stack(new App({ outdir: createTempDirectory() }), 'Test');
  const createAgent = (id, name, triggers) =>
    new Agent(stack, id, { definition: { name, model: MODEL, task: 'Go.', triggers } });
  createAgent('Listener', 'listener', [{ type: 'eventbridge', pattern: RUN_EVENT_PATTERN }]);
  createAgent('StagedListener', 'listener');
  const triage = createAgent('Triage', 'triage');
  const peerLists = listResources(Template.fromStack(stack).toJSON(), 'AWS::Lambda::Function').flatMap(
    ({ Properties }) => Properties.Environment.Variables.STEPAGENT_PEER_DEPLOYMENTS ?? [],
  );
  expect(peerLists).toEqual([triage.backend.namePrefix]);
});
