import { randomUUID } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import { compileAgent } from '../../../lib/compiler/index.ts';
import { deliverEvent } from '../../../lib/triggers/deliver.ts';
import { deployAgent, MODEL } from '../../support/agent.ts';
import { listRuns } from '../../support/run-summaries.ts';

export const compileTriggerManifest = (triggers, name = 'agent') =>
  compileAgent({ model: MODEL, task: 'Triage.', triggers }, { directory: '.', name }).manifest;

export const createEnvelope = (source, type, detail) => ({
  id: randomUUID(),
  source,
  'detail-type': type,
  account: '999999999999',
  region: 'us-east-1',
  time: '2026-01-01T00:00:00Z',
  detail,
});

export const createGuardDutyEvent = (id, changes = {}) =>
  createEnvelope('aws.guardduty', 'GuardDuty Finding', {
    id,
    accountId: '111122223333',
    region: 'eu-west-1',
    type: 'Recon:EC2/Portscan',
    severity: 5,
    updatedAt: 'first',
    resource: { resourceType: 'Instance', instanceDetails: { instanceId: 'i-1' } },
    ...changes,
  });

export const createSecurityHubEvent = (...changes) =>
  createEnvelope('aws.securityhub', 'Security Hub Findings - Imported', {
    findings: changes.map((change) => ({
      Id: 'control-1',
      ProductArn: 'arn:aws:securityhub:eu-west-1::product/aws/securityhub',
      AwsAccountId: '111122223333',
      Severity: { Label: 'HIGH' },
      UpdatedAt: 'first',
      ...change,
    })),
  });

export async function deployTriggeredAgent(triggers, { script = () => ({ text: 'Done.' }), env, ...definition } = {}) {
  const agent = await deployAgent({ triggers, ...definition }, { script, env });
  const { runtime, origin } = agent;
  const deployedDefinition = await runtime.getDeployedDefinition({ agent: 'agent', origin });
  const catalog = new Map([['agent', deployedDefinition]]);
  const sendEvent = (event) => deliverEvent(runtime, catalog, event);
  const collectOutcomes = async (...events) => {
    const results = [];
    for (const event of events) results.push(...(await sendEvent(event)).map(({ outcome }) => outcome));
    return results;
  };
  const listStoredRuns = async () => {
    const results = [];
    for await (const run of listRuns(runtime.table, {}, runtime.now())) results.push(run);
    return results;
  };
  return { ...agent, deployedDefinition, catalog, sendEvent, collectOutcomes, listRuns: listStoredRuns };
}

/** Sends `eventCount` events, of which 30% are duplicates with a new envelope id, and records the model calls. */
export async function runAlertBurst(createFinding, { eventCount, maxConcurrentRuns, senderCount }) {
  const modelCalls = { ids: [], activeCount: 0, maxActiveCount: 0 };
  const createReply = async ({ prompt }) => {
    modelCalls.ids.push(/finding-\d+/.exec(prompt)[0]);
    modelCalls.maxActiveCount = Math.max(modelCalls.maxActiveCount, ++modelCalls.activeCount);
    // Block the first runs until `maxConcurrentRuns` is reached, and then long enough to observe any run above it.
    while (modelCalls.maxActiveCount < maxConcurrentRuns) await delay(10);
    await delay(modelCalls.ids.length <= maxConcurrentRuns ? 500 : 20);
    modelCalls.activeCount--;
    return { text: 'Done.' };
  };
  const limits = { maxConcurrentRuns };
  const agent = await deployTriggeredAgent([{ type: 'guardduty' }], {
    script: createReply,
    task: 'Triage {{alert.id}}.',
    limits,
  });
  const ids = Array.from({ length: eventCount * 0.7 }, (_, index) => `finding-${index}`);
  const duplicateIds = ids.slice(0, eventCount - ids.length);
  // Half of the duplicates race their original, and the rest arrive much later.
  const racingIds = ids.flatMap((id, index) => (index < duplicateIds.length && index % 2 ? [id, id] : [id]));
  const events = [...racingIds, ...duplicateIds.filter((_, index) => index % 2 === 0)]
    .map((id) => createFinding(id))
    .values();
  const deliveries = [];
  const sendEvents = async () => {
    for (const event of events) deliveries.push(...(await agent.sendEvent(event)));
  };
  await Promise.all(Array.from({ length: senderCount }, sendEvents));
  while (new Set(agent.publishedEvents.map(({ detail }) => detail.runId)).size < ids.length) await delay(50);
  const countOutcomes = (outcome) => deliveries.filter((delivery) => delivery.outcome === outcome).length;
  return {
    startedCount: countOutcomes('started'),
    redeliveredCount: countOutcomes('redelivered'),
    storedCount: (await agent.listRuns()).length,
    succeededCount: agent.publishedEvents.filter(({ detail }) => detail.status === 'succeeded').length,
    modelCallCount: modelCalls.ids.length,
    distinctFindingCount: new Set(modelCalls.ids).size,
    maxConcurrency: modelCalls.maxActiveCount,
  };
}
