import { createHmac } from 'node:crypto';
import { describe, expect, test } from '@jest/globals';
import { resumeRun } from '../../../lib/engine/lifecycle/cancel-and-resume.ts';
import { countRepeats } from '../../../lib/runs/alerts.ts';
import { deliverBatch } from '../../../lib/triggers/batch.ts';
import { deliverEvent } from '../../../lib/triggers/deliver.ts';
import { deliverDueSchedules } from '../../../lib/triggers/schedule.ts';
import { buildTriggerInputs } from '../../../lib/triggers/trigger-inputs.ts';
import { deliverWebhook, WebhookVerificationError } from '../../../lib/triggers/webhook.ts';
import { waitUntil } from '../../support/wait-until.ts';
import {
  compileTriggerManifest,
  createEnvelope,
  createGuardDutyEvent,
  createSecurityHubEvent,
  deployTriggeredAgent,
  runAlertBurst,
} from './support.ts';

const HOUR_MS = 3600_000;
const DEDUPE_BY_RESOURCE = [{ type: 'guardduty', dedupe: { key: '{{alert.type}} {{alert.resource}}', window: '1h' } }];

describe('findings', () => {
  test('a finding runs once across envelopes, triggers and recurrences, until its severity increases', async () => {
    const agent = await deployTriggeredAgent([
      { type: 'guardduty' },
      { type: 'eventbridge', pattern: { region: ['us-east-1'] } },
    ]);
    const updatedEvent = createGuardDutyEvent('a', { updatedAt: 'second' });
    const escalatedEvent = createGuardDutyEvent('a', { updatedAt: 'third', severity: 8 });
    const [{ runId }] = await agent.sendEvent(createGuardDutyEvent('a'));
    expect(await agent.collectOutcomes(createGuardDutyEvent('a'), updatedEvent, updatedEvent, escalatedEvent)).toEqual([
      'redelivered',
      'repeat',
      'redelivered',
      'started',
    ]);
    expect(await countRepeats(agent.runtime.table, await agent.runtime.runs.read(runId))).toBe(1);
    expect((await agent.listRuns()).map(({ caller }) => caller)).toEqual(['trigger:agent', 'trigger:agent']);
  });

  test('a GuardDuty finding that Security Hub forwards has outcome "redelivered"', async () => {
    const agent = await deployTriggeredAgent([{ type: 'guardduty' }, { type: 'securityhub' }]);
    const Id = 'arn:aws:guardduty:eu-west-1:111122223333:detector/d/finding/a';
    expect(
      await agent.collectOutcomes(createGuardDutyEvent('a', { severity: 8 }), createSecurityHubEvent({ Id })),
    ).toEqual(['started', 'redelivered']);
  });

  test('each open Security Hub finding starts a run with only that finding as input, and skips are logged', async () => {
    const agent = await deployTriggeredAgent([{ type: 'securityhub' }]);
    const event = createSecurityHubEvent(
      { Id: 'a', Workflow: { Status: 'RESOLVED' } },
      { Id: 'b', Workflow: { Status: 'SUPPRESSED' } },
      { Id: 'c', RecordState: 'ARCHIVED' },
      { Id: 'd', Compliance: { Status: 'PASSED' } },
      { Id: 'e' },
    );
    const { runId } = (await agent.sendEvent(event))[4];
    const { input } = (await agent.runtime.runs.read(runId)).created;
    expect(input).toEqual({ ...event, detail: { findings: [event.detail.findings[4]] } });
    expect(agent.events.filter(({ event }) => event === 'alert skipped').map(({ reason }) => reason)).toEqual(
      ['resolved', 'suppressed', 'archived', 'passed'].map((state) => `the finding is ${state}`),
    );
  });

  test("a customer's edit of a finding starts no run, even after the window", async () => {
    const agent = await deployTriggeredAgent([{ type: 'securityhub', dedupe: { window: '1h' } }]);
    await agent.sendEvent(createSecurityHubEvent({}));
    agent.clock.offsetMs = 2 * HOUR_MS;
    const edits = [{ Note: { Text: 'Seen.' } }, { Workflow: { Status: 'NOTIFIED' } }, { Severity: { Label: 'LOW' } }];
    expect(await agent.collectOutcomes(createSecurityHubEvent(...edits))).toEqual([
      'redelivered',
      'redelivered',
      'redelivered',
    ]);
    expect(await agent.collectOutcomes(createSecurityHubEvent({ UpdatedAt: 'second' }))).toEqual(['started']);
  });

  test('a control that passes and then fails again starts a new run', async () => {
    const agent = await deployTriggeredAgent([{ type: 'securityhub' }]);
    const history = createSecurityHubEvent(
      {},
      { UpdatedAt: '2', Compliance: { Status: 'PASSED' } },
      { UpdatedAt: '3' },
    );
    expect(await agent.collectOutcomes(history)).toEqual(['started', 'skipped', 'started']);
  });

  test('minSeverity and where skip findings, and an unknown severity is accepted', async () => {
    const agent = await deployTriggeredAgent([
      { type: 'guardduty', minSeverity: 'high', where: "alert.region == 'eu-west-1'" },
    ]);
    const changes = [{ severity: 6.9 }, { severity: 7 }, { severity: null }, { severity: 9, region: 'us-west-2' }];
    const events = changes.map((change, index) => createGuardDutyEvent(`f${index}`, change));
    expect(await agent.collectOutcomes(...events)).toEqual(['skipped', 'started', 'started', 'skipped']);
  });

  test('an alert for which where throws is stored as a failed run, and runs only if an operator resumes it', async () => {
    const agent = await deployTriggeredAgent([{ type: 'guardduty', where: "contains(input.detail.tags, 'prod')" }]);
    const [{ runId }] = await agent.sendEvent(createGuardDutyEvent('a'));
    expect(await agent.waitForEndOrPause(runId)).toMatchObject({
      status: 'failed',
      usage: { modelCalls: 0 },
      error: { message: expect.stringContaining('where') },
    });
    await resumeRun(agent.runtime, runId, 'on-call');
    expect((await agent.waitForEndOrPause(runId)).status).toBe('succeeded');
  });

  test('an event in an unknown format is deduplicated by its content', async () => {
    const agent = await deployTriggeredAgent([{ type: 'eventbridge', pattern: { source: ['shop'] } }]);
    const createOrderEvent = (number) => createEnvelope('shop', 'Order', { number });
    expect(
      await agent.collectOutcomes(
        createOrderEvent(1),
        createOrderEvent(1),
        createOrderEvent(2),
        createGuardDutyEvent('a'),
      ),
    ).toEqual(['started', 'redelivered', 'started']);
  });

  test('buildTriggerInputs splits findings only for an agent with triggers', () => {
    const event = createSecurityHubEvent({ Id: 'a' }, { Id: 'b', RecordState: 'ARCHIVED' });
    expect(
      buildTriggerInputs(compileTriggerManifest([{ type: 'securityhub' }]), event).map(({ alert }) => alert.id),
    ).toEqual(['a', 'b']);
    expect(buildTriggerInputs(compileTriggerManifest([]), event)).toEqual([{ input: event }]);
  });
});

describe('dedupe', () => {
  test('concurrent alerts share one run, and each is counted once', async () => {
    const agent = await deployTriggeredAgent(DEDUPE_BY_RESOURCE);
    const events = Array.from({ length: 24 }, (_, index) => createGuardDutyEvent(`f${index % 12}`));
    const deliveries = (await Promise.all(events.map(agent.sendEvent))).flat();
    expect(deliveries.filter(({ outcome }) => outcome === 'started')).toHaveLength(1);
    expect(await agent.listRuns()).toHaveLength(1);
    expect(await countRepeats(agent.runtime.table, await agent.runtime.runs.read(deliveries[0].runId))).toBe(11);
  });

  test('an alert starts a new run if its severity is higher or the dedupe window has ended', async () => {
    const agent = await deployTriggeredAgent([
      { type: 'guardduty', dedupe: { key: '{{alert.type}}', window: { default: '1d', high: '1h' } } },
    ]);
    const events = [2, 8, 5, 8].map((severity, index) => createGuardDutyEvent(`f${index}`, { severity }));
    expect(await agent.collectOutcomes(...events)).toEqual(['started', 'started', 'repeat', 'repeat']);
    agent.clock.offsetMs = 2 * HOUR_MS;
    expect(await agent.collectOutcomes(events[2], createGuardDutyEvent('new'))).toEqual(['redelivered', 'started']);
  });

  test('a dedupe key with a missing value groups no alerts', async () => {
    const agent = await deployTriggeredAgent(DEDUPE_BY_RESOURCE);
    const events = ['a', 'b'].map((id) => createGuardDutyEvent(id, { resource: {} }));
    expect(await agent.collectOutcomes(...events)).toEqual(['started', 'started']);
  });

  test.each(['receipt#', 'log#', 'summary', 'group#'])(
    'a failure to write %s neither loses nor duplicates an alert',
    async (name) => {
      const agent = await deployTriggeredAgent(DEDUPE_BY_RESOURCE);
      const { table } = agent.runtime;
      const putItem = table.put.bind(table);
      table.put = async (item, condition) => {
        if (!`${item.pk} ${item.sk}`.includes(name)) return putItem(item, condition);
        table.put = putItem;
        throw new Error('The table is unavailable.');
      };
      await expect(agent.sendEvent(createGuardDutyEvent('a'))).rejects.toThrow('The table is unavailable.');
      const [{ runId }] = await agent.sendEvent(createGuardDutyEvent('b'));
      expect(await agent.waitForEndOrPause(runId)).toMatchObject({ status: 'succeeded' });
      expect(await agent.sendEvent(createGuardDutyEvent('a'))).toMatchObject([{ runId }]);
      expect(await agent.listRuns()).toHaveLength(1);
      expect(await countRepeats(table, await agent.runtime.runs.read(runId))).toBe(1);
    },
  );
});

describe('failure handling', () => {
  test("one agent's failure does not prevent the runs of others, and only failed messages are redelivered", async () => {
    const agent = await deployTriggeredAgent([{ type: 'guardduty' }]);
    const { runs } = agent.runtime;
    const createRun = runs.create.bind(runs);
    runs.create = (id, created) =>
      created.agent === 'other' ? Promise.reject(new Error('Simulated runs.create failure')) : createRun(id, created);
    const otherAgent = { manifest: compileTriggerManifest([{ type: 'guardduty', minSeverity: 'high' }], 'other') };
    const bodies = [
      JSON.stringify(createGuardDutyEvent('a', { severity: 8 })),
      JSON.stringify(createGuardDutyEvent('b')),
      '{',
    ];
    const messages = bodies.map((body, index) => ({ messageId: `m${index}`, body }));
    expect(await deliverBatch(agent.runtime, new Map([['other', otherAgent], ...agent.catalog]), messages)).toEqual({
      batchItemFailures: [{ itemIdentifier: 'm0' }, { itemIdentifier: 'm2' }],
    });
    expect(await agent.listRuns()).toHaveLength(2);
  });

  test('invalid input is stored as a failed run, which can be resumed after the agent is fixed', async () => {
    const agent = await deployTriggeredAgent([{ type: 'guardduty' }], { task: 'Triage {{input.detail.title}}.' });
    const [{ runId }] = await agent.sendEvent(createGuardDutyEvent('a'));
    expect(await agent.waitForEndOrPause(runId)).toMatchObject({
      status: 'failed',
      error: { message: expect.stringContaining('input.detail.title') },
    });
    agent.redeployAgent({ triggers: [{ type: 'guardduty' }] });
    await resumeRun(agent.runtime, runId, 'operator');
    expect(await agent.waitForEndOrPause(runId)).toMatchObject({ status: 'succeeded' });
  });

  test('an alert over dailyCostUsd is stored, and can be resumed on the next day', async () => {
    const model = { id: 'bedrock/us.anthropic.claude-sonnet-5', price: { input: 0, output: 1e6 } };
    const agent = await deployTriggeredAgent([{ type: 'guardduty' }], { model, limits: { dailyCostUsd: 0.5 } });
    await agent.sendEvent(createGuardDutyEvent('a'));
    await waitUntil(() => expect(agent.publishedEvents).toHaveLength(1));
    const [{ runId }] = await agent.sendEvent(createGuardDutyEvent('b'));
    expect(await agent.waitForEndOrPause(runId)).toMatchObject({ status: 'incomplete', stopReason: 'budget' });
    expect(agent.requests).toHaveLength(1);
    agent.clock.offsetMs = 24 * HOUR_MS;
    await resumeRun(agent.runtime, runId, 'operator');
    expect(await agent.waitForEndOrPause(runId)).toMatchObject({ status: 'succeeded' });
  });
});

describe('the concurrency queue', () => {
  test('the most severe alert starts first', async () => {
    let releaseModelCalls = null;
    const releasePromise = new Promise((resolve) => {
      releaseModelCalls = resolve;
    });
    const createReply = () => releasePromise.then(() => ({ text: 'Done.' }));
    const agent = await deployTriggeredAgent([{ type: 'guardduty' }], {
      script: createReply,
      limits: { maxConcurrentRuns: 1 },
    });
    await agent.collectOutcomes(
      ...[1, 2, 9, 5, 8].map((severity) => createGuardDutyEvent(`s${severity}`, { severity })),
    );
    releaseModelCalls();
    await waitUntil(() => expect(agent.publishedEvents).toHaveLength(5));
    const endedRuns = agent.publishedEvents
      .map(({ detail }) => detail)
      .sort((a, b) => a.endedAt.localeCompare(b.endedAt));
    expect(endedRuns.map(({ alert }) => alert.id)).toEqual(['s1', 's9', 's8', 's5', 's2']);
  });

  test('a small alert burst starts one run per finding, within maxConcurrentRuns', async () => {
    expect(
      await runAlertBurst(createGuardDutyEvent, { eventCount: 40, maxConcurrentRuns: 3, senderCount: 10 }),
    ).toEqual({
      startedCount: 28,
      redeliveredCount: 12,
      storedCount: 28,
      succeededCount: 28,
      modelCallCount: 28,
      distinctFindingCount: 28,
      maxConcurrency: 3,
    });
  });

  test('a run that waits for approval publishes Run Waiting without its arguments, and releases its slot', async () => {
    const agent = await deployTriggeredAgent([{ type: 'guardduty' }], {
      script: () => ({ calls: [{ tool: 'sum', input: { expression: '41+1' } }] }),
      tools: { sum: { type: 'calculator', approval: 'required' } },
      limits: { maxConcurrentRuns: 1 },
    });
    await agent.collectOutcomes(createGuardDutyEvent('a'), createGuardDutyEvent('b'));
    await waitUntil(() =>
      expect(agent.publishedEvents.map((event) => event['detail-type'])).toEqual(['Run Waiting', 'Run Waiting']),
    );
    expect(agent.publishedEvents[0].detail.pending).toMatchObject([{ tool: 'sum' }]);
    expect(JSON.stringify(agent.publishedEvents)).not.toContain('41+1');
  });
});

test('run events start other agents, but never an agent in their lineage', async () => {
  const triggers = [{ type: 'eventbridge', pattern: { source: ['stepagent', 'aws.guardduty'] } }];
  const agent = await deployTriggeredAgent(triggers);
  const manifest = compileTriggerManifest([{ type: 'eventbridge', pattern: { source: ['stepagent'] } }], 'other');
  const catalog = new Map([...agent.catalog, ['other', { manifest }]]);
  const deliverPublishedEvent = async (index) => {
    await waitUntil(() => expect(agent.publishedEvents[index]).toBeDefined());
    return (await deliverEvent(agent.runtime, catalog, agent.publishedEvents[index])).map(({ outcome }) => outcome);
  };
  await agent.sendEvent(createGuardDutyEvent('a'));
  expect(await deliverPublishedEvent(0)).toEqual(['skipped', 'started']);
  expect(await deliverPublishedEvent(1)).toEqual(['skipped', 'skipped']);
});

test('a schedule runs once per scheduled time, in its time zone, with its input', async () => {
  const agent = await deployTriggeredAgent([
    { type: 'schedule', cron: '0 9 * * 1-5', timezone: 'Asia/Tokyo', input: { job: 1 } },
  ]);
  for (const time of ['05T00:00:00', '05T00:00:30', '05T09:00:00', '04T00:00:00', '06T00:00:01'])
    await deliverDueSchedules(agent.runtime, agent.catalog, Date.parse(`2026-01-${time}Z`));
  const runs = await agent.listRuns();
  expect(runs).toHaveLength(2);
  expect((await agent.runtime.runs.read(runs[0].runId)).created.input).toEqual({ job: 1 });
});

describe('webhooks', () => {
  const key = { secret: 'hook-key' };
  const text = '{"ref": 7, "level": "Warning"}';
  const computeSignature = (encoding, body = text) => createHmac('sha256', 'k3y').update(body).digest(encoding);
  const deployWebhookAgent = async (trigger) => {
    const agent = await deployTriggeredAgent([{ type: 'webhook', ...trigger }], { env: { HOOK_KEY: 'k3y' } });
    const postWebhook = (headers, body = text) =>
      deliverWebhook(agent.runtime, agent.deployedDefinition, {
        headers: new Headers(headers),
        body: Buffer.from(body),
        parseBody: () => JSON.parse(body),
      });
    return { ...agent, postWebhook };
  };

  test.each([
    [
      { hmac: key },
      'x-hub-signature-256',
      `sha256=${computeSignature('hex')}`,
      `sha256=${computeSignature('hex', 'other')}`,
    ],
    [{ hmac: key, header: 'X-Sig', encoding: 'base64' }, 'x-sig', computeSignature('base64'), computeSignature('hex')],
    [{ token: key }, 'authorization', 'Bearer k3y', 'Bearer k3'],
    [{ token: key, header: 'X-Key' }, 'x-key', 'k3y', ''],
  ])('%j is checked before the body is parsed', async (verifyConfig, header, validValue, invalidValue) => {
    const { postWebhook } = await deployWebhookAgent({ verify: verifyConfig });
    await expect(postWebhook({}, '{')).rejects.toThrow(WebhookVerificationError);
    await expect(postWebhook({ [header]: invalidValue })).rejects.toThrow(WebhookVerificationError);
    expect(await postWebhook({ [header]: validValue })).toMatchObject([{ outcome: 'started' }]);
  });

  test('a duplicate body has outcome "redelivered" for one hour without alert.id, and for longer with it', async () => {
    const headers = { authorization: 'Bearer k3y' };
    const unmappedAgent = await deployWebhookAgent({ verify: { token: key } });
    const mappedAgent = await deployWebhookAgent({
      verify: { token: key },
      alert: { id: '{{input.ref}}', severity: '{{input.level}}' },
    });
    const outcomes = [];
    for (const { postWebhook, clock } of [unmappedAgent, mappedAgent]) {
      for (const offsetMs of [0, 1000, 2 * HOUR_MS]) {
        clock.offsetMs = offsetMs;
        outcomes.push((await postWebhook(headers))[0].outcome);
      }
    }
    expect(outcomes).toEqual(['started', 'redelivered', 'started', 'started', 'redelivered', 'redelivered']);
    const [{ runId }] = await mappedAgent.listRuns();
    expect((await mappedAgent.waitForEndOrPause(runId)).alert).toMatchObject({ id: '7', severity: 'medium' });
  });
});
